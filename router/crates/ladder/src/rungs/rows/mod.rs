//! The last choice of the `rows` rung: a summary of a table whose rows do not all fit.
//!
//! Each row is compared with the others, column by column. A row is kept if it is an *outlier*, which means that it has
//! a rare value, an extreme number, a word for failure, or a key too many or too few. The first and last rows are kept
//! too, under a heading that describes the columns:
//!
//! ```text
//! 400 rows. Keys: id, status (shipped ×399, failed ×1), amount (5.54 to 399.91)
//! row 1: {"id":"a00033","status":"shipped","amount":354.69}
//! [… 259 rows]
//! row 261: {"id":"a062a2","status":"failed","amount":293.68}
//! [… 138 rows]
//! row 400: {"id":"a09753","status":"shipped","amount":127.08}
//! ```
//!
//! `table` reads the rows as cells, and `features` describes one cell. `columns` counts those features in a first pass
//! over the table, and `notable` picks the rows to show in a second.

mod columns;
mod features;
mod notable;
mod table;

use std::collections::BTreeMap;

use tool_guardian_core::json::Json;
use tool_guardian_core::text::{self, thousands};

use super::Criteria;
use columns::Columns;
use notable::{NotableRows, Row};
pub(super) use table::Table;

/// A summary is about this long, unless failures and clear outliers need more.
const USUAL_CHARS: usize = 800;
const ROWS_AT_EACH_END: usize = 3;
const MOST_KEYS_CHARS: usize = 1_500;
/// This much is kept for the number of rows and for the warning that some outliers are not shown.
const COUNT_AND_WARNING_CHARS: usize = 60;
/// This much is counted for each note such as `[… 259 rows]`.
const GAP_NOTE_CHARS: usize = 20;

pub(super) fn summarise(table: &Table, criteria: &Criteria, room: usize) -> String {
    let columns = Columns::of(table);
    let Some((list_name, inner_rows)) = inner_rows(table, &columns) else {
        return summarise_rows(table, &columns, criteria, room);
    };
    let outer = summarise_rows(table, &columns, criteria, room / 2);
    let outer = format!("{outer}\nAll their {} lists together: ", text::one_line(list_name));
    let inner = summarise(&Table::Json(&inner_rows), criteria, room.saturating_sub(outer.chars().count()));
    outer + &inner
}

/// Some tables have a row for each day or each file, with most of the data in a list inside the row. For those, this
/// returns the name of that column and the items of all its lists.
fn inner_rows<'a>(table: &Table<'a>, columns: &'a Columns) -> Option<(&'a str, Vec<Json<'a>>)> {
    let Table::Json(rows) = table else { return None };
    let largest = columns.all.iter().max_by_key(|column| column.bytes)?;
    let table_bytes: usize = rows.iter().map(|row| row.byte_len()).sum();
    if largest.bytes * 2 < table_bytes || largest.bytes < 500 * rows.len() {
        return None;
    }
    let mut inner_rows = Vec::new();
    for row in *rows {
        let cell = largest.name.split('.').try_fold(*row, Json::get);
        if let Some(items) = cell.and_then(Json::items) {
            inner_rows.extend(items);
        }
    }
    (inner_rows.len() >= 2 * rows.len()).then_some((&largest.name, inner_rows))
}

fn summarise_rows(table: &Table, columns: &Columns, criteria: &Criteria, room: usize) -> String {
    let rules = criteria.rules;
    let room = room.saturating_sub(COUNT_AND_WARNING_CHARS + GAP_NOTE_CHARS);
    let descriptions = columns.all.iter().map(|column| column.description(columns.rows));
    let keys = text::list_within(descriptions, (room / 3).min(MOST_KEYS_CHARS));
    let room = room.saturating_sub(keys.chars().count());
    let usual = USUAL_CHARS.saturating_sub(keys.chars().count()).min(room);

    let at_each_end = rules.struct_keep_items.unwrap_or(ROWS_AT_EACH_END).min(room);
    let NotableRows { ends, important, minor } = NotableRows::of(table, columns, at_each_end);
    // The first and the last row may take any room that is left, and so may further ones that the user asked for.
    let required_ends = if rules.struct_keep_items.is_some() { ends.len() } else { ends.len().min(2) };

    let mut selection = Selection::default();
    selection.add(&notable::mentioned(table, &criteria.focus), room / 3);
    selection.add(&important, room * 3 / 4);
    selection.add(&ends[..required_ends], room);
    selection.add(&minor, usual);
    selection.add(&ends, usual * 2 / 3);

    let hidden = important.iter().chain(&minor).filter(|row| !selection.has(row)).count();
    let warning = if hidden > 0 { format!("\n[more rows stand out: {hidden} or more]") } else { String::new() };
    let shown = selection.into_text(columns.rows);
    format!("{} rows. Keys: {keys}{shown}{warning}", thousands(columns.rows))
}

/// The rows that a summary shows.
#[derive(Default)]
struct Selection {
    entries_by_position: BTreeMap<usize, String>,
    chars: usize,
}

impl Selection {
    fn has(&self, row: &Row) -> bool {
        self.entries_by_position.contains_key(&row.position)
    }

    /// Adds each of the rows with which the whole selection stays within `limit` characters.
    fn add(&mut self, rows: &[Row], limit: usize) {
        for row in rows {
            let entry = format!("\nrow {}: {}", row.position + 1, row.text);
            let chars = self.chars + entry.chars().count() + GAP_NOTE_CHARS;
            if chars <= limit && !self.has(row) {
                self.chars = chars;
                self.entries_by_position.insert(row.position, entry);
            }
        }
    }

    fn into_text(self, total_rows: usize) -> String {
        let mut text = String::new();
        let mut next_position = 0;
        for (position, entry) in self.entries_by_position {
            text += &gap_note(position - next_position);
            text += &entry;
            next_position = position + 1;
        }
        text + &gap_note(total_rows - next_position)
    }
}

fn gap_note(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\n[… {}]", text::counted(rows, "row")) }
}
