//! The README's table of figures, which is made of the reports' headlines and nothing else.

use anyhow::{Context, Result};

use crate::report::Report;
use crate::workspace;

/// The README's table lists their figures in this order.
pub const REPORTS: [&str; 8] = ["tasks", "tokens", "ladder", "search", "injection", "conformance", "clients", "speed"];
const HEADER: &str = "| Measured | Figure | Method |\n|---|---|---|\n";

pub(crate) fn update() -> Result<()> {
    let path = workspace("README.md");
    Ok(std::fs::write(&path, with_current_figures(&std::fs::read_to_string(&path)?)?)?)
}

pub fn with_current_figures(readme: &str) -> Result<String> {
    let (before, rest) = readme.split_once(HEADER).context("the README has lost its table of figures")?;
    let after: String = rest.split_inclusive('\n').skip_while(|line| line.starts_with('|')).collect();
    let mut rows = String::new();
    for Report { name, headlines, .. } in REPORTS.into_iter().filter_map(|name| Report::read(name).ok()) {
        rows.extend(
            headlines.iter().map(|(what, figure)| format!("| {what} | {figure} | [{name}](reports/{name}.md) |\n")),
        );
    }
    Ok([before, HEADER, &rows, &after].concat())
}
