//! Draws the tokens that shortening saved, with a bar for each hour, day or month.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use tool_guardian_engine::store::history::Row;

use crate::usage::stats::{CHARS_PER_TOKEN, chars_saved, signed_thousands};
use crate::usage::time_of;

const ROW_HEIGHT: usize = 22;
const LABEL_WIDTH: f64 = 130.0;
const LONGEST_BAR: f64 = 680.0;
/// The finest period is taken that needs no more bars than this.
const MOST_BARS: usize = 45;

/// Each has its name, and how its start is written.
const PERIODS: [(&str, &str); 4] =
    [("hour", "%Y-%m-%d %H:00"), ("day", "%Y-%m-%d"), ("week", "%G week %V"), ("month", "%Y-%m")];

/// A period without calls has no bar. Returns nothing for a log without calls.
pub(super) fn figure(rows: &[Row]) -> String {
    let results = rows.iter().filter(|row| row.is_call() || chars_saved(row) != 0);
    let savings: Vec<_> = results.filter_map(|row| Some((time_of(row)?, chars_saved(row)))).collect();
    let times = || savings.iter().map(|(time, _)| *time);
    let Some((first, last)) = times().min().zip(times().max()) else { return String::new() };
    let totals_by = |format: &str| {
        let mut totals = BTreeMap::<String, i64>::new();
        for (time, chars) in &savings {
            *totals.entry(time.format(format).to_string()).or_default() += chars;
        }
        totals
    };
    let mut periods = PERIODS.iter().skip(usize::from(last - first >= TimeDelta::days(1)));
    let (period, format) = periods.find(|(_, format)| totals_by(format).len() <= MOST_BARS).unwrap_or(&PERIODS[3]);
    let totals = totals_by(format);

    let largest = totals.values().map(|chars| chars.abs()).max().unwrap_or_default().max(1);
    let mut shapes = String::new();
    for (row, (label, chars)) in totals.iter().enumerate() {
        let (top, middle) = (row * ROW_HEIGHT + 3, row * ROW_HEIGHT + ROW_HEIGHT / 2);
        let width = (LONGEST_BAR * chars.abs() as f64 / largest as f64).round().max(1.0);
        let class = if *chars < 0 { "other" } else { "router" };
        let (end, tokens) = (LABEL_WIDTH + width + 6.0, signed_thousands(chars / CHARS_PER_TOKEN));
        shapes += &format!(r#"<text x="0" y="{middle}">{label}</text>"#);
        shapes += &format!(r#"<rect class="{class}" x="{LABEL_WIDTH}" y="{top}" width="{width}" height="16"/>"#);
        shapes += &format!(r#"<text x="{end}" y="{middle}">{tokens}</text>"#);
    }
    let (title, height) = (format!("Tokens saved in each {period}"), totals.len() * ROW_HEIGHT);
    let has_loss = totals.values().any(|chars| *chars < 0);
    let legend = if has_loss { "<br>An orange bar is a loss: more was fetched again than was saved." } else { "" };
    format!(
        "<figure class=\"time\"><figcaption><b>{title}</b>{legend}</figcaption>\
         <svg viewBox=\"0 0 920 {height}\" role=\"img\" aria-label=\"{title}\">{shapes}</svg></figure>\n"
    )
}
