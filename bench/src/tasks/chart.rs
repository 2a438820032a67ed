//! Draws the README's chart of tokens per task against the number of servers.

use tool_guardian_core::text::thousands;

use super::tokens_per_task;
use crate::catalogues::setups;
use crate::contenders::{COMPRESSOR, PYTHON};
use crate::report::Report;

pub const FILE: &str = "reports/tasks.svg";

/// Each series has its row in the report, its name in the chart, its colour and its line's width.
const SERIES: [(&str, &str, &str, u8); 5] = [
    ("direct", "Loaded directly", "#555555", 2),
    (COMPRESSOR, "mcp-compressor", "#cc79a7", 2),
    (PYTHON, "Python tool-guardian", "#d55e00", 2),
    ("compact", "Ours, compact", "#009e73", 3),
    ("router", "Ours, router", "#0072b2", 3),
];
const TICKS: [usize; 8] = [500, 1_000, 2_000, 5_000, 10_000, 20_000, 50_000, 100_000];
const LEFT: f64 = 70.0;
const RIGHT: f64 = 520.0;
const TOP: f64 = 60.0;
const BOTTOM: f64 = 360.0;
const LINE_HEIGHT: f64 = 16.0;

pub fn svg(report: &Report) -> String {
    let sizes: Vec<_> = setups().iter().map(|(_, servers)| servers.len()).collect();
    let most_servers = sizes.iter().copied().max().unwrap_or(2);

    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 415" width="740" font-family="sans-serif" font-size="13">"#.to_owned(),
        r#"<rect width="740" height="415" fill="white"/>"#.to_owned(),
        text(16.0, 24.0, r#"font-size="16" font-weight="bold""#, "Input tokens per task"),
        text(16.0, 43.0, "", "A scripted agent, not a model. Logarithmic scale; lower is better."),
        text((LEFT + RIGHT) / 2.0, BOTTOM + 42.0, r#"text-anchor="middle""#, "Servers"),
    ];
    for tick in TICKS {
        parts.push(format!(r##"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="#e2e2e2"/>"##, y(tick)));
        parts.push(text(LEFT - 8.0, y(tick) + 4.0, r#"text-anchor="end""#, &thousands(tick)));
    }
    for &servers in &sizes {
        parts.push(text(x(servers, most_servers), BOTTOM + 22.0, r#"text-anchor="middle""#, &servers.to_string()));
    }

    let mut labels = Vec::new();
    for (row, name, colour, width) in SERIES {
        let mut points = Vec::new();
        let mut last_tokens = None;
        let tokens_by_setup = report.tables.iter().filter_map(|table| tokens_per_task(table, row));
        for (&servers, tokens) in sizes.iter().zip(tokens_by_setup) {
            points.push((x(servers, most_servers), y(tokens)));
            last_tokens = Some(tokens);
        }
        parts.extend(line_with_dots(&points, colour, width));
        if let Some(tokens) = last_tokens {
            labels.push((tokens, name, colour));
        }
    }
    parts.extend(end_labels(labels));
    parts.join("\n") + "\n</svg>\n"
}

fn line_with_dots(points: &[(f64, f64)], colour: &str, width: u8) -> Vec<String> {
    let line = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect::<Vec<_>>().join(" ");
    let mut parts =
        vec![format!(r#"<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#)];
    for (x, y) in points {
        parts.push(format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5" fill="{colour}"/>"#));
    }
    parts
}

/// Writes each name beside the end of its line, or lower where it would overlap the name above.
fn end_labels(mut labels: Vec<(usize, &str, &str)>) -> Vec<String> {
    labels.sort();
    let mut parts = Vec::new();
    let mut baseline = f64::NEG_INFINITY;
    for (tokens, name, colour) in labels.into_iter().rev() {
        baseline = (y(tokens) + 4.0).max(baseline + LINE_HEIGHT);
        let words = format!("{name}: {}", thousands(tokens));
        parts.push(text(RIGHT + 12.0, baseline, &format!(r#"fill="{colour}""#), &words));
    }
    parts
}

fn x(servers: usize, most_servers: usize) -> f64 {
    LEFT + 10.0 + (RIGHT - LEFT - 10.0) * (servers - 1) as f64 / (most_servers - 1) as f64
}

/// The scale is logarithmic, from the first tick at the bottom to the last at the top.
fn y(tokens: usize) -> f64 {
    let lowest = TICKS[0] as f64;
    let highest = TICKS[TICKS.len() - 1] as f64;
    BOTTOM - (BOTTOM - TOP) * (tokens as f64 / lowest).log(highest / lowest)
}

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" {style}>{words}</text>"#)
}
