//! Rows from JSON or from a delimited text, seen alike as named cells.

use std::borrow::Cow;

use crate::json::{self, Object};
use crate::ladder::structure::Delimited;

/// How far into a row's objects its cells are taken from.
const DEEPEST: usize = 3;

pub(in crate::ladder) enum Table<'a> {
    Json(Vec<Cow<'a, str>>),
    Delimited(&'a Delimited<'a>),
}

/// A column's name, such as `user.login`, and the value: JSON text, or a field as it is.
pub(super) type Cell<'a> = (Cow<'a, str>, &'a str);

impl<'a> Table<'a> {
    pub(in crate::ladder) fn of_values(values: Vec<&'a str>) -> Self {
        Self::Json(values.into_iter().map(Cow::Borrowed).collect())
    }

    /// With the rows that jq's `to_entries` would give.
    pub(in crate::ladder) fn of_members(members: Object<'a>) -> Self {
        let entry =
            |(key, value): &(Cow<str>, &str)| format!(r#"{{"key":{},"value":{value}}}"#, json::quote(key)).into();
        Self::Json(members.0.iter().map(entry).collect())
    }

    pub(in crate::ladder) fn len(&self) -> usize {
        let mut count = 0;
        match self {
            Self::Json(rows) => count = rows.len(),
            Self::Delimited(table) => table.for_each_row(|_, _| count += 1),
        }
        count
    }

    /// Each row's position, text and cells.
    pub(super) fn for_each_row(&self, mut visit: impl FnMut(usize, &str, &[Cell])) {
        match self {
            Self::Json(rows) => {
                let mut cells = Vec::new();
                for (position, row) in rows.iter().enumerate() {
                    cells.clear();
                    flatten(row, Cow::Borrowed(""), 0, &mut cells);
                    visit(position, row, &cells);
                }
            }
            Self::Delimited(table) => {
                let mut position = 0;
                table.for_each_row(|text, record| {
                    let names = table.header.iter().map(String::as_str).chain(["(extra field)"]);
                    visit(position, text, &names.map(Cow::Borrowed).zip(record).collect::<Vec<_>>());
                    position += 1;
                });
            }
        }
    }
}

fn flatten<'a>(raw: &'a str, name: Cow<'a, str>, depth: usize, cells: &mut Vec<Cell<'a>>) {
    let members = match raw.as_bytes().first() {
        Some(b'{') if depth < DEEPEST => Object::of_raw(raw).unwrap_or_default().0,
        Some(b'[') if depth == 0 => json::items(raw)
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(at, item)| (format!("[{at}]").into(), item))
            .collect(),
        _ => Vec::new(),
    };
    if members.is_empty() {
        cells.push((if depth == 0 { "value".into() } else { name.clone() }, raw));
    }
    for (key, value) in members {
        flatten(value, if depth == 0 { key } else { format!("{name}.{key}").into() }, depth + 1, cells);
    }
}
