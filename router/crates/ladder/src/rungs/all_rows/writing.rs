//! Writes the chosen fields of a layout: first those outside the tables as JSON, and then each table.

use tool_guardian_core::text::{self, thousands};

use super::layout::{Field, Layout, Placement};
use super::path::{self, Step};
use crate::excerpt;

const HASH_DIGITS: usize = 10;
const LEFT_OUT_CHARS: usize = 300;
/// A reader loses count in a long row, so a table with few rows and many columns is written with a line for each column.
const MOST_ROWS_SIDEWAYS: usize = 5;

/// What is written of a layout.
#[derive(Clone)]
pub(super) struct Choice {
    /// There is an entry for each field.
    pub(super) is_shown: Vec<bool>,
    /// A longer value is cut.
    pub(super) width: usize,
    /// Whether the hashes of commits are cut to the few digits that git needs.
    pub(super) cuts_hashes: bool,
    /// Later rows of each table are left out.
    pub(super) most_rows: usize,
    /// These rows are written with wider values, because the call's arguments mention them. Each is a table and a row.
    pub(super) wanted_rows: Vec<(usize, usize)>,
}

pub(super) fn write(layout: &Layout, choice: &Choice) -> String {
    let outer = layout.fields.iter().zip(&choice.is_shown).filter(|(field, _)| field.table.is_none());
    let outer: Vec<_> = outer.filter(|(_, is_shown)| **is_shown).map(|(field, _)| field).collect();
    let mut parts = Vec::new();
    if !matches!(outer[..], [Field { path, placement: Placement::Pointer(_), .. }] if path.is_empty()) {
        let value = |field: &Field| match field.placement {
            Placement::Pointer(table) => format!("[…{} below]", text::counted(layout.tables[table].rows, "row")),
            _ => cut(field.texts().flatten().next().unwrap_or_default(), choice.width),
        };
        parts.push(path::nested(&outer.iter().map(|field| (&field.path[..], value(field))).collect::<Vec<_>>()));
        parts.extend(left_out(layout, choice, None));
    }
    parts.extend((0..layout.tables.len()).map(|table| write_table(layout, choice, table)));
    parts.join("\n")
}

pub(super) fn write_table(layout: &Layout, choice: &Choice, table: usize) -> String {
    let shown: Vec<_> = layout.columns(table).filter(|(at, _)| choice.is_shown[*at]).map(|(_, field)| field).collect();
    let (columns, others): (Vec<&Field>, Vec<&Field>) =
        shown.iter().partition(|field| matches!(field.placement, Placement::Column));
    let all_rows = layout.tables[table].rows;
    let rows = all_rows.min(choice.most_rows);
    let cell = |field: &Field, row: usize| {
        let Some(cell) = &field.cells[row] else { return String::new() };
        let is_wanted = choice.wanted_rows.contains(&(table, row));
        if choice.cuts_hashes && is_commit_hash(field, &cell.text) {
            return [&cell.text[..HASH_DIGITS], &cut(&cell.text[40..], choice.width)].concat();
        }
        cut(&cell.text, if is_wanted { choice.width.saturating_mul(4) } else { choice.width })
    };

    let mut lines = vec![title(layout, table, rows)];
    lines.extend(notes(layout, choice, &shown));
    lines.extend(left_out(layout, choice, Some(table)));
    if rows <= MOST_ROWS_SIDEWAYS && columns.len() > 12 {
        lines.push("Each line is one field, with its value in each row:".to_owned());
        for field in shown.iter().filter(|field| (0..rows).any(|row| field.is_written_in(row))) {
            let cells: Vec<_> = (0..rows).map(|row| cell(field, row)).collect();
            lines.push(format!("{}: {}", path::name(&field.path), cells.join("|")));
        }
        return lines.join("\n");
    }
    lines.push(columns.iter().map(|field| path::name(&field.path)).collect::<Vec<_>>().join("|"));
    for row in 0..rows {
        let exception = |field: &&Field| match field.cells[row] {
            Some(_) => format!("{}={}", path::name(&field.path), cell(field, row)),
            None => format!("no {}", path::name(&field.path)),
        };
        let exceptions = others.iter().filter(|field| field.is_written_in(row)).map(exception);
        lines.push(columns.iter().map(|field| cell(field, row)).chain(exceptions).collect::<Vec<_>>().join("|"));
    }
    if rows < all_rows {
        lines.push(format!("[… {}]", text::counted(all_rows - rows, "row")));
    }
    lines.join("\n")
}

fn title(layout: &Layout, table: usize, shown_rows: usize) -> String {
    let table = &layout.tables[table];
    let place = if table.path.is_empty() { String::new() } else { format!("{}: ", path::for_jq(&table.path)) };
    let part = if shown_rows < table.rows { format!("the first {} of ", thousands(shown_rows)) } else { String::new() };
    format!("{place}{part}{}{}", text::counted(table.rows, "row"), table.origin)
}

/// Returns the lines that give what is not written in every row.
fn notes(layout: &Layout, choice: &Choice, shown: &[&Field]) -> Vec<String> {
    let (mut in_all, mut in_some, mut usual, mut copies) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for field in shown {
        let entry = |value: &str| -> (&[Step], String) { (&field.path, cut(value, choice.width.saturating_mul(2))) };
        match &field.placement {
            Placement::Constant(value) if field.cells.iter().all(Option::is_some) => in_all.push(entry(value)),
            Placement::Constant(value) => in_some.push(entry(value)),
            Placement::Usual(value) => usual.push(entry(value)),
            Placement::CopyOf(original) => {
                copies.push(format!("{} = {}", path::name(&field.path), path::name(&layout.fields[*original].path)));
            }
            Placement::Column | Placement::Rare | Placement::Pointer(_) => {}
        }
    }
    let has_cut_hashes =
        choice.cuts_hashes && shown.iter().any(|field| field.texts().flatten().any(|text| is_commit_hash(field, text)));
    let notes = [
        ("In every row", path::nested(&in_all)),
        ("In every row that has these parts", path::nested(&in_some)),
        ("Unless a row says otherwise", path::nested(&usual)),
        ("Equal columns", copies.join(", ")),
        ("Hashes", if has_cut_hashes { format!("cut to their first {HASH_DIGITS} digits") } else { String::new() }),
    ];
    notes.into_iter().filter(|(_, note)| !note.is_empty()).map(|(label, note)| format!("{label}: {note}")).collect()
}

/// Names what is hidden. An object of which nothing is shown is named once.
fn left_out(layout: &Layout, choice: &Choice, table: Option<usize>) -> Option<String> {
    let own = || layout.fields.iter().zip(&choice.is_shown).filter(|(field, _)| field.table == table);
    let shown_starts: rustc_hash::FxHashSet<_> = own()
        .filter(|(_, is_shown)| **is_shown)
        .flat_map(|(field, _)| (1..=field.path.len()).map(|length| &field.path[..length]))
        .collect();
    let mut hidden: Vec<&[Step]> = Vec::new();
    let mut count = 0;
    for (field, _) in own().filter(|(_, is_shown)| !**is_shown) {
        count += 1;
        let mut starts = (1..=field.path.len()).map(|length| &field.path[..length]);
        hidden.push(starts.find(|start| !shown_starts.contains(start)).unwrap_or(&field.path));
    }
    hidden.dedup();
    hidden.sort_by_key(|path| path.len());
    let names = text::list_within(hidden.into_iter().map(path::name), LEFT_OUT_CHARS);
    (count > 0).then(|| format!("[{} left out: {names}]", text::counted(count, "field")))
}

/// Only git takes the start of a hash for all of it, so a `sha` of a web API stays whole.
fn is_commit_hash(field: &Field, text: &str) -> bool {
    text.bytes().take_while(u8::is_ascii_hexdigit).count() == 40
        && path::keys(&field.path).next_back().is_some_and(|key| key.eq_ignore_ascii_case("commit"))
}

fn cut(value: &str, width: usize) -> String {
    const NARROW: usize = 100;
    if value.len() <= width {
        return value.to_owned();
    }
    // A part of an id or a path is of no use.
    if value.len() <= NARROW && !value.contains(' ') && value.is_ascii() {
        return value.to_owned();
    }
    if width < NARROW { text::clip(value, width).into_owned() } else { excerpt::start(value, width) }
}
