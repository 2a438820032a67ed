//! The README's tables of figures, which are made of the reports' headlines and nothing else.

use anyhow::{Context, Result};

use crate::report::Report;
use crate::workspace;

/// The README's two tables list their figures in this order.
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
/// This many reports are about real models, and make up the first table.
const LEADING_REPORTS: usize = 2;
const HEADER: &str = "| Measured | Figure | Method |\n|---|---|---|\n";

pub(crate) fn update() -> Result<()> {
    let path = workspace("README.md");
    Ok(std::fs::write(&path, with_current_figures(&std::fs::read_to_string(&path)?)?)?)
}

pub fn with_current_figures(readme: &str) -> Result<String> {
    let mut updated = String::new();
    let mut rest = readme;
    for names in <[_; 2]>::from(REPORTS.split_at(LEADING_REPORTS)) {
        let (before, table) = rest.split_once(HEADER).context("the README has lost a table of figures")?;
        let old_rows = table.split_inclusive('\n').take_while(|line| line.starts_with('|'));
        rest = &table[old_rows.map(str::len).sum()..];
        updated.extend([before, HEADER]);
        for Report { name, headlines, .. } in names.iter().filter_map(|name| Report::read(name).ok()) {
            let row =
                |(what, figure): &(String, String)| format!("| {what} | {figure} | [{name}](reports/{name}.md) |\n");
            updated.extend(headlines.iter().map(row));
        }
    }
    Ok(updated + rest)
}
