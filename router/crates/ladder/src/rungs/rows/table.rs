//! Presents JSON values and the records of a CSV text in one way, as rows of named cells.

use std::borrow::Cow;

use tool_guardian_core::json::{self, Json};
use tool_guardian_core::text;

use crate::structure::Delimited;

/// Objects inside a row are split into cells down to this level.
const DEEPEST: usize = 3;

pub(crate) enum Table<'a> {
    Json(&'a [Json<'a>]),
    Delimited(&'a Delimited<'a>),
}

/// A row as it stands in the result.
#[derive(Clone, Copy)]
pub(super) enum RowText<'a> {
    Json(Json<'a>),
    Delimited(&'a str),
}

pub(super) struct Cell<'a> {
    /// The name has dots for a member of an inner object, as in `user.login`.
    pub(super) column: Cow<'a, str>,
    /// The value as it is written, which is JSON text or a CSV field. Cells of both sorts are compared as plain text.
    pub(super) value: &'a str,
}

impl<'a> Table<'a> {
    pub(super) fn row_texts(&self) -> Vec<&'a str> {
        match self {
            Self::Json(rows) => rows.iter().map(|row| row.as_str()).collect(),
            Self::Delimited(table) => {
                let mut texts = Vec::new();
                table.for_each_row(|text, _| texts.push(text));
                texts
            }
        }
    }

    /// Calls `visit` with each row's position, text and cells.
    pub(super) fn for_each_row(&self, mut visit: impl FnMut(usize, RowText, &[Cell])) {
        match self {
            Self::Json(rows) => {
                let mut cells = Vec::new();
                for (position, row) in rows.iter().enumerate() {
                    cells.clear();
                    flatten(*row, Cow::Borrowed(""), 0, &mut cells);
                    visit(position, RowText::Json(*row), &cells);
                }
            }
            Self::Delimited(table) => {
                let mut position = 0;
                table.for_each_row(|text, record| {
                    let names = table.header.iter().map(String::as_str).chain(["(extra field)"]);
                    let cells: Vec<_> =
                        names.zip(record).map(|(name, value)| Cell { column: name.into(), value }).collect();
                    visit(position, RowText::Delimited(text), &cells);
                    position += 1;
                });
            }
        }
    }
}

/// Returns a cell's value on one line, without the quotes of a JSON string.
pub(super) fn display(value: &str) -> String {
    let line = text::one_line(json::unquote(value).as_deref().unwrap_or(value));
    if line.is_empty() { "\"\"".to_owned() } else { line }
}

/// Adds a cell for each member of an object, and for each item of a row that is an array. Any other value is one cell.
fn flatten<'a>(value: Json<'a>, name: Cow<'a, str>, depth: usize, cells: &mut Vec<Cell<'a>>) {
    let cells_before = cells.len();
    if depth == 0
        && let Some(items) = value.items()
    {
        for (position, item) in items.enumerate() {
            flatten(item, format!("[{position}]").into(), 1, cells);
        }
    } else if depth < DEEPEST {
        for (key, member) in value.entries() {
            let inner_name = if depth == 0 { key } else { format!("{name}.{key}").into() };
            flatten(member, inner_name, depth + 1, cells);
        }
    }
    if cells.len() == cells_before {
        let column = if depth == 0 { "value".into() } else { name };
        cells.push(Cell { column, value: value.as_str() });
    }
}
