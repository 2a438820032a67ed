//! Draws the comparison of the arms: a bar chart for each figure that a user decides by.

use tool_guardian_core::text::thousands;

use super::escaped;
use crate::summary::Score;

const LABEL_WIDTH: f64 = 70.0;
const LONGEST_BAR: f64 = 270.0;
const ROW_HEIGHT: usize = 26;

/// One bar. Its length and the ends of its interval are shares of the longest possible bar.
struct Bar {
    length: f64,
    interval: Option<[f64; 2]>,
    text: String,
}

pub(super) fn figures(scores: &[Score]) -> String {
    let passed = |score: &Score| Bar {
        length: score.rate(),
        interval: Some(score.interval),
        text: format!("{} of {}", score.passed, score.trials),
    };
    let tokens = |title: &str, meaning: &str, value: fn(&Score) -> f64| {
        let largest = scores.iter().map(value).fold(1.0, f64::max);
        let bar = |score: &Score| Bar {
            length: value(score) / largest,
            interval: None,
            text: thousands(value(score).round() as usize),
        };
        figure(title, meaning, scores, bar)
    };
    [
        figure("Tasks passed", "More is better. The line is the 95% interval.", scores, passed),
        tokens("Peak context", "The window must hold this many tokens.", |score| score.peak_context as f64),
        tokens("Read anew per task", "A local server spends its time on these tokens.", |score| {
            score.read_anew_per_task
        }),
        tokens("Price per task", "In input tokens, with a prompt cache and with output.", |score| score.price_per_task),
    ]
    .concat()
}

fn figure(title: &str, meaning: &str, scores: &[Score], bar_of: impl Fn(&Score) -> Bar) -> String {
    let x = |share: f64| (LABEL_WIDTH + share * LONGEST_BAR).round();
    let mut shapes = String::new();
    for (row, score) in scores.iter().enumerate() {
        let Bar { length, interval, text } = bar_of(score);
        let (top, middle) = (row * ROW_HEIGHT + 3, row * ROW_HEIGHT + ROW_HEIGHT / 2);
        let (arm, width) = (escaped(&score.arm), (length * LONGEST_BAR).round().max(1.0));
        shapes += &format!(r#"<text x="0" y="{middle}">{arm}</text>"#);
        shapes += &format!(r#"<rect class="{arm}" x="{LABEL_WIDTH}" y="{top}" width="{width}" height="20"/>"#);
        if let Some([low, high]) = interval {
            shapes += &format!(r#"<line x1="{}" x2="{}" y1="{middle}" y2="{middle}"/>"#, x(low), x(high));
        }
        let end = interval.map_or(length, |[_, high]| high);
        shapes += &format!(r#"<text x="{}" y="{middle}">{text}</text>"#, x(end) + 6.0);
    }
    let height = scores.len() * ROW_HEIGHT;
    format!(
        "<figure><figcaption><b>{title}</b><br>{meaning}</figcaption>\
         <svg viewBox=\"0 0 430 {height}\" role=\"img\" aria-label=\"{title}\">{shapes}</svg></figure>\n"
    )
}
