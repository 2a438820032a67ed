//! The README's tables of figures, which are made of the reports' figures and nothing else.

use anyhow::{Context, Result};

use crate::report::Report;
use crate::{key_figures, workspace};

/// The README's second table lists the reports' headlines in this order.
pub const REPORTS: [&str; 12] = [
    "replay",
    "prove",
    "tasks",
    "scripts",
    "tokens",
    "ladder",
    "search",
    "proxy",
    "injection",
    "conformance",
    "clients",
    "speed",
];
const HEADER: &str = "| Measured | Figure | Method |\n|---|---|---|\n";

pub(crate) fn update() -> Result<()> {
    let path = workspace("README.md");
    Ok(std::fs::write(&path, with_current_figures(&std::fs::read_to_string(&path)?)?)?)
}

pub fn with_current_figures(readme: &str) -> Result<String> {
    let key_rows = key_figures::rows()?.map(|(report, what, figure)| row(report, what, &figure)).concat();
    let mut all_rows = String::new();
    for Report { name, headlines, .. } in REPORTS.iter().filter_map(|name| Report::read(name).ok()) {
        all_rows.extend(headlines.iter().map(|(what, figure)| row(&name, what, figure)));
    }

    let mut updated = String::new();
    let mut rest = readme;
    for rows in [key_rows, all_rows] {
        let (before, table) = rest.split_once(HEADER).context("the README has lost a table of figures")?;
        let old_rows = table.split_inclusive('\n').take_while(|line| line.starts_with('|'));
        rest = &table[old_rows.map(str::len).sum()..];
        updated.extend([before, HEADER, &rows]);
    }
    Ok(updated + rest)
}

fn row(report: &str, what: &str, figure: &str) -> String {
    format!("| {what} | {figure} | [{report}](reports/{report}.md) |\n")
}
