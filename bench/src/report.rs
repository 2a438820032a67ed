//! A report: its method, its tables, and the figures that the README repeats.

use anyhow::Result;
use comfy_table::{CellAlignment, presets};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tool_guardian_core::text::thousands;

use crate::{readme, workspace};

#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub struct Report {
    /// Its files are `reports/<name>.md` and `.json`.
    pub name: String,
    pub title: String,
    pub method: String,
    pub tables: Vec<Table>,
    /// Each is a row of the README: what was measured, and the figure.
    pub headlines: Vec<(String, String)>,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub struct Table {
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

/// A row of cells of mixed types.
#[macro_export]
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$(serde_json::json!($cell)),*] };
}

impl Report {
    pub fn new(name: &str, title: &str, method: &str) -> Self {
        let (name, title, method) = (name.to_owned(), title.to_owned(), method.to_owned());
        Self { name, title, method, tables: Vec::new(), headlines: Vec::new() }
    }

    pub fn table(&mut self, title: &str, columns: &[&str], rows: Vec<Vec<Value>>) {
        let columns = columns.iter().map(|column| (*column).to_owned()).collect();
        self.tables.push(Table { title: title.to_owned(), columns, rows });
    }

    pub fn headline(&mut self, what: &str, figure: String) {
        self.headlines.push((what.to_owned(), figure));
    }

    pub fn read(name: &str) -> Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(workspace(&format!("reports/{name}.json")))?)?)
    }

    /// Prints the report, writes its files, and brings the README's figures up to date.
    pub fn publish(&self) -> Result<()> {
        let markdown = self.markdown();
        println!("{markdown}");
        std::fs::write(workspace(&format!("reports/{}.md", self.name)), markdown)?;
        std::fs::write(workspace(&format!("reports/{}.json", self.name)), serde_json::to_string_pretty(self)? + "\n")?;
        readme::update()
    }

    /// A report that lacks a data set is only printed, so that the published one keeps all its figures.
    pub fn publish_if_complete(&self, is_complete: bool) -> Result<()> {
        if is_complete {
            return self.publish();
        }
        println!("{}\nA public set is missing, so reports/{}.md was not written.", self.markdown(), self.name);
        Ok(())
    }

    pub fn markdown(&self) -> String {
        let tables: String =
            self.tables.iter().map(|table| format!("\n## {}\n\n{}\n", table.title, table.markdown())).collect();
        format!("# {}\n\n{}\n{tables}", self.title, self.method)
    }
}

impl Table {
    fn markdown(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::ASCII_MARKDOWN).set_header(&self.columns);
        table.add_rows(self.rows.iter().map(|row| row.iter().map(show_cell)));
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table.to_string()
    }
}

/// Returns a cell as it stands in a Markdown table.
pub(crate) fn show_cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.replace('|', "\\|"),
        Value::Null => "-".to_owned(),
        number => number.as_u64().map_or_else(|| number.to_string(), |whole| thousands(whole as usize)),
    }
}

/// Rounds to one decimal.
pub fn percent(part: usize, whole: usize) -> f64 {
    rounded(100.0 * part as f64 / whole as f64, 1)
}

pub(crate) fn rounded(number: f64, decimals: i32) -> f64 {
    (number * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

pub fn milliseconds(time: std::time::Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
