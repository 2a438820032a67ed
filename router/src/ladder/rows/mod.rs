//! A table: its count and columns, its first and last rows, and the rows that stand out.

mod columns;
mod identity;
mod table;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Rules, excerpt, rarity};
use crate::json::{self, Object};
use crate::text::{self, thousands};
use columns::{Columns, Oddity};
use table::Cell;
pub(super) use table::Table;

/// What a summary comes to, unless failures and rows that clearly stand out need more.
const USUAL_CHARS: usize = 800;
const ROWS_AT_EACH_END: usize = 3;
const ROW_CHARS: usize = 320;
const MOST_ODD_ROWS: usize = 5_000;
const ROWS_PER_REASON: usize = 20;
/// What the mark of a gap may take.
const GAP_CHARS: usize = 20;

struct OddRow {
    position: usize,
    text: String,
    oddity: Oddity,
    /// How many rows before it were odd in the same way.
    earlier: usize,
}

pub(super) fn summarise(table: &Table, rules: &Rules, room: usize) -> String {
    let columns = Columns::of(table);
    if let Some(summary) = with_inner_rows(table, &columns, rules, room) {
        return summary;
    }
    of_flat(table, &columns, rules, room)
}

fn of_flat(table: &Table, columns: &Columns, rules: &Rules, room: usize) -> String {
    let rows = columns.rows;
    let every_row =
        identity::list(table, columns, room * 4 / 5).map(|listed| format!("\n{listed}")).unwrap_or_default();
    let left = room.saturating_sub(every_row.chars().count() + 60 + GAP_CHARS);
    let keys = text::list_within(columns.all.iter().map(|column| column.summary(rows)), (left / 3).min(1_500));
    let heading = format!("{} rows. Keys: {keys}", thousands(rows));
    let left = left.saturating_sub(keys.chars().count());
    let usual = USUAL_CHARS.saturating_sub(keys.chars().count()).min(left);

    let at_each_end = rules.struct_keep_items.unwrap_or(ROWS_AT_EACH_END).min(room);
    let (mut ends, odd) = notable_rows(table, columns, at_each_end);
    ends.sort_by_key(|(position, _)| (*position).min(rows - 1 - position));

    let (mut shown, mut chars) = (BTreeMap::new(), 0);
    let mut show = |position: usize, text: &str, limit: usize| {
        let entry = format!("\nrow {}: {text}", position + 1);
        let with_entry = chars + entry.chars().count() + GAP_CHARS;
        if with_entry <= limit && !shown.contains_key(&position) {
            chars = with_entry;
            shown.insert(position, entry);
        }
    };
    let mut guesses = 0;
    let (strong, weak): (Vec<_>, Vec<_>) = odd.iter().partition(|row| {
        guesses += usize::from(!row.oddity.is_alarm);
        // The further down the list, the likelier a guess is noise, so the rarer it has to be.
        let is_sure = guesses <= 1
            || guesses <= 3 && row.earlier == 0 && row.oddity.rarity <= 0.01
            || guesses <= 12 && row.oddity.rarity * (rows as f64) < 4.5;
        row.oddity.is_alarm && row.earlier < 10 || row.earlier < 5 && is_sure
    });
    strong.iter().for_each(|row| show(row.position, &row.text, left * 3 / 4));
    for (rank, (position, text)) in ends.iter().enumerate() {
        show(*position, text, if rank < 2 || rules.struct_keep_items.is_some() { left } else { 0 });
    }
    weak.iter().for_each(|row| show(row.position, &row.text, usual));
    ends.iter().for_each(|(position, text)| show(*position, text, usual * 2 / 3));

    let unshown = odd.iter().filter(|row| !shown.contains_key(&row.position)).count();
    let warning = if unshown > 0 { format!("\n[more rows stand out: {unshown} or more]") } else { String::new() };
    [heading, with_gaps(shown, rows), warning, every_row].concat()
}

/// The rows at the ends, and those that stand out, the most telling first.
fn notable_rows(table: &Table, columns: &Columns, at_each_end: usize) -> (Vec<(usize, String)>, Vec<OddRow>) {
    let (mut ends, mut odd, mut by_reason) = (Vec::new(), Vec::new(), FxHashMap::<u64, usize>::default());
    let threshold = rarity::threshold(columns.rows).max(0.02);
    table.for_each_row(|position, text, cells| {
        let oddity = columns.oddity(cells).filter(|oddity| oddity.is_alarm || oddity.rarity <= threshold);
        let shown = || row_text(table, text, cells, oddity.map(|oddity| columns.all[oddity.column].name.as_str()));
        if position < at_each_end || position + at_each_end >= columns.rows {
            ends.push((position, shown()));
        }
        if let Some(oddity) = oddity.filter(|_| odd.len() < MOST_ODD_ROWS) {
            let earlier = *by_reason.entry(oddity.reason).and_modify(|count| *count += 1).or_default();
            // The farthest number may come late, and they all share one reason.
            if earlier < ROWS_PER_REASON || oddity.rarity < 0.001 && earlier < 10 * ROWS_PER_REASON {
                odd.push(OddRow { position, text: shown(), oddity, earlier });
            }
        }
    });
    odd.sort_by(|a, b| b.oddity.is_alarm.cmp(&a.oddity.is_alarm).then(a.oddity.rarity.total_cmp(&b.oddity.rarity)));
    by_reason.clear();
    for row in &mut odd {
        row.earlier = *by_reason.entry(row.oddity.reason).and_modify(|count| *count += 1).or_default();
    }
    odd.sort_by_key(|row| row.earlier > 0);
    (ends, odd)
}

/// A wide row keeps its first cells and the one that makes it odd.
fn row_text(table: &Table, text: &str, cells: &[Cell], odd_column: Option<&str>) -> String {
    if text.len() <= 8 * ROW_CHARS {
        let whole = if matches!(table, Table::Json(_)) {
            json::compact(text)
        } else {
            text.replace('\n', "\\n").replace('\r', "")
        };
        if whole.chars().count() <= ROW_CHARS {
            return whole;
        }
    }
    let (mut kept, mut chars) = (Vec::new(), 0);
    for (name, value) in cells {
        let is_odd = odd_column == Some(name);
        if is_odd || chars < ROW_CHARS * 2 / 3 {
            let value = if is_odd { excerpt::of_line(value, ROW_CHARS) } else { excerpt::start(value, 80) };
            kept.push(text::one_line(&format!("{}={value}", text::clip(name, 60))));
            chars += name.len() + value.chars().count() + 3;
        }
    }
    let omitted = cells.len() - kept.len();
    kept.extend((omitted > 0).then(|| format!("[…{}]", text::counted(omitted, "field"))));
    kept.join(", ")
}

fn with_gaps(mut shown: BTreeMap<usize, String>, rows: usize) -> String {
    shown.insert(rows, String::new());
    let (mut text, mut next) = (String::new(), 0);
    for (position, entry) in shown {
        if position > next {
            text += &format!("\n[… {}]", text::counted(position - next, "row"));
        }
        text += &entry;
        next = position + 1;
    }
    text
}

/// Where the rows are groups and most of the data is in a list inside each, those lists are the table to look at.
fn with_inner_rows(table: &Table, columns: &Columns, rules: &Rules, room: usize) -> Option<String> {
    let Table::Json(rows) = table else { return None };
    let largest = columns.all.iter().max_by_key(|column| column.bytes)?;
    if largest.bytes * 2 < rows.iter().map(|row| row.len()).sum() || largest.bytes < 500 * rows.len() {
        return None;
    }
    let list_in =
        |row| json::items(largest.name.split('.').try_fold(row, |inner, key| Object::parse(inner)?.get(key))?);
    let inner = Table::of_values(rows.iter().filter_map(|row| list_in(&**row)).flatten().collect());
    if inner.len() < 2 * rows.len() {
        return None;
    }
    let outer = format!(
        "{}\nAll their {} lists together: ",
        of_flat(table, columns, rules, room / 2),
        text::one_line(&largest.name)
    );
    let inner = summarise(&inner, rules, room.saturating_sub(outer.chars().count()));
    Some(outer + &inner)
}
