//! The README's chart: tokens per task against the number of servers. Pure.

use tool_guardian_core::text::thousands;

use crate::catalogues::setups;
use crate::contenders::{COMPRESSOR, PYTHON};
use crate::report::Report;

pub const FILE: &str = "reports/tasks.svg";

/// The row, its name in the chart, its colour and its line's width.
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
    let x = |servers: usize| LEFT + 10.0 + (RIGHT - LEFT - 10.0) * (servers - 1) as f64 / (most_servers - 1) as f64;
    let y = |tokens: usize| {
        BOTTOM - (BOTTOM - TOP) * (tokens as f64 / TICKS[0] as f64).log((TICKS[TICKS.len() - 1] / TICKS[0]) as f64)
    };
    let text =
        |x: f64, y: f64, style: &str, words: &str| format!(r#"<text x="{x:.1}" y="{y:.1}" {style}>{words}</text>"#);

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
    parts.extend(
        sizes.iter().map(|servers| text(x(*servers), BOTTOM + 22.0, r#"text-anchor="middle""#, &servers.to_string())),
    );

    let mut labels = Vec::new();
    for (row, name, colour, width) in SERIES {
        let tokens = report.tables.iter().filter_map(|table| table.rows.iter().find(|own| own[0] == row)?[3].as_u64());
        let points: Vec<_> = sizes.iter().zip(tokens).map(|(servers, tokens)| (x(*servers), tokens as usize)).collect();
        let line: Vec<_> = points.iter().map(|(x, tokens)| format!("{x:.1},{:.1}", y(*tokens))).collect();
        parts.push(format!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#,
            line.join(" ")
        ));
        parts.extend(
            points
                .iter()
                .map(|(x, tokens)| format!(r#"<circle cx="{x:.1}" cy="{:.1}" r="3.5" fill="{colour}"/>"#, y(*tokens))),
        );
        labels.extend(points.last().map(|(_, tokens)| (*tokens, name, colour)));
    }
    labels.sort();
    let mut above = f64::NEG_INFINITY;
    for (tokens, name, colour) in labels.into_iter().rev() {
        above = (y(tokens) + 4.0).max(above + LINE_HEIGHT);
        parts.push(text(
            RIGHT + 12.0,
            above,
            &format!(r#"fill="{colour}""#),
            &format!("{name}: {}", thousands(tokens)),
        ));
    }
    parts.join("\n") + "\n</svg>\n"
}
