//! The four figures of the README's first screen, each read from a cell of a report.

use anyhow::{Context, Result};

use crate::report::{Report, show_cell};

/// Returns the rows of that table: a report's name, what was measured, and the figure.
pub(crate) fn rows() -> Result<[(&'static str, &'static str, String); 4]> {
    let tokens = |column| cell("tokens", "Through the router", "The seven", column);
    let price = |table, row| cell("replay", table, row, "Price, total");
    let shown = |row| cell("ladder", "LogChunks", row, "Shown, %");
    let passed = |row| cell("prove", "smollm3-3b on our 24 tasks", row, "Passed");
    let big_results = |pages| price("Toolathlon, the held-out tasks", pages);
    Ok([
        (
            "tokens",
            "Tool definitions on every request, seven servers",
            format!("**{} tokens** in place of {}", tokens("Router")?, tokens("Direct")?),
        ),
        (
            "replay",
            "Price of other people's agent runs, replayed; 100% is no router",
            format!(
                "**{} to {}%** with big results, but **{}%** with small ones",
                big_results("router, right pages")?,
                big_results("router, all pages")?,
                price("tau-bench", "router")?
            ),
        ),
        (
            "ladder",
            "Lines on why a real build failed that survive shortening",
            format!("**{}%**, against {}% in the log's tail of that size", shown("Tool Guardian")?, shown("Tail")?),
        ),
        (
            "prove",
            "Our tasks that a real 3B model passes",
            format!("**{}** through the proxy, {} directly", passed("proxy")?, passed("direct")?),
        ),
    ])
}

fn cell(report: &str, table: &str, row: &str, column: &str) -> Result<String> {
    let tables = Report::read(report)?.tables;
    let found = tables.iter().find(|own| own.title == table).and_then(|table| {
        let column = table.columns.iter().position(|own| own == column)?;
        table.rows.iter().find(|own| own[0] == row)?.get(column)
    });
    found.map(show_cell).with_context(|| format!("reports/{report}.json has no cell {table} / {row} / {column}"))
}
