//! Picks the rows of a table that may be worth showing: those at its ends, and its outliers.

use rustc_hash::FxHashMap;
use tool_guardian_core::text;

use super::columns::{Columns, Deviation};
use super::table::{Cell, RowText, Table};
use crate::focus::Focus;
use crate::{excerpt, rarity};

const ROW_CHARS: usize = 320;
const MOST_OUTLIERS: usize = 5_000;
const OUTLIERS_PER_REASON: usize = 20;

pub(super) struct NotableRows {
    /// The first and the last row come first, then the second and the second to last, and so on.
    pub(super) ends: Vec<Row>,
    /// These outliers are shown even if they make the summary longer than usual.
    pub(super) important: Vec<Row>,
    /// These outliers are shown if there is room to spare.
    pub(super) minor: Vec<Row>,
}

pub(super) struct Row {
    pub(super) position: usize,
    /// The row on one line, cut if it is wide.
    pub(super) text: String,
}

struct Outlier {
    row: Row,
    deviation: Deviation,
    /// How many outliers before this one deviate for the same reason.
    earlier_alike: usize,
}

impl NotableRows {
    pub(super) fn of(table: &Table, columns: &Columns, at_each_end: usize) -> Self {
        let (mut ends, mut outliers) = ends_and_outliers(table, columns, at_each_end);
        ends.sort_by_key(|row| row.position.min(columns.rows - 1 - row.position));
        rank(&mut outliers);

        let mut notable = Self { ends, important: Vec::new(), minor: Vec::new() };
        let mut rank_without_failures = 0;
        for outlier in outliers {
            if !outlier.deviation.reports_failure {
                rank_without_failures += 1;
            }
            if is_important(&outlier, rank_without_failures, columns.rows) {
                notable.important.push(outlier.row);
            } else {
                notable.minor.push(outlier.row);
            }
        }
        notable
    }
}

/// Returns the few rows that the call's arguments single out, the best match first.
pub(super) fn mentioned(table: &Table, focus: &Focus) -> Vec<Row> {
    const MOST_ROWS: usize = 8;
    let texts = if focus.is_empty() { Vec::new() } else { table.row_texts() };
    let mut positions = focus.matching(texts.iter());
    positions.truncate(MOST_ROWS);
    let mut rows = Vec::new();
    if !positions.is_empty() {
        table.for_each_row(|position, text, cells| {
            if positions.contains(&position) {
                let column = cells.iter().find(|cell| focus.place_in(cell.value).is_some()).map(|cell| &*cell.column);
                rows.push(Row { position, text: one_line(text, cells, column) });
            }
        });
    }
    rows.sort_by_key(|row| positions.iter().position(|position| *position == row.position));
    rows
}

/// Both lists are in the order of the table.
fn ends_and_outliers(table: &Table, columns: &Columns, at_each_end: usize) -> (Vec<Row>, Vec<Outlier>) {
    let threshold = rarity::threshold(columns.rows).max(0.02);
    let mut ends = Vec::new();
    let mut outliers = Vec::new();
    let mut reasons = ReasonCounts::default();
    table.for_each_row(|position, text, cells| {
        let deviation = columns.strongest_deviation(cells);
        let deviation = deviation.filter(|deviation| deviation.reports_failure || deviation.rarity <= threshold);
        let row = || {
            let deviating_column = deviation.map(|deviation| columns.all[deviation.column].name.as_str());
            Row { position, text: one_line(text, cells, deviating_column) }
        };
        if position < at_each_end || position + at_each_end >= columns.rows {
            ends.push(row());
        }
        if let Some(deviation) = deviation
            && outliers.len() < MOST_OUTLIERS
        {
            let earlier_alike = reasons.add(deviation.reason);
            // All extreme numbers of a column share one reason, and the most extreme of them may come late.
            let most_alike = if deviation.rarity < 0.001 { 10 * OUTLIERS_PER_REASON } else { OUTLIERS_PER_REASON };
            if earlier_alike < most_alike {
                outliers.push(Outlier { row: row(), deviation, earlier_alike });
            }
        }
    });
    (ends, outliers)
}

/// Puts failures first and then the rarest, except that one outlier for every reason goes before a second for any.
fn rank(outliers: &mut [Outlier]) {
    outliers.sort_by(|a, b| a.deviation.strongest_first(&b.deviation));
    let mut reasons = ReasonCounts::default();
    for outlier in outliers.iter_mut() {
        outlier.earlier_alike = reasons.add(outlier.deviation.reason);
    }
    outliers.sort_by_key(|outlier| outlier.earlier_alike > 0);
}

/// `rank` counts from 1, and leaves out the rows that report a failure.
fn is_important(outlier: &Outlier, rank: usize, total_rows: usize) -> bool {
    let Outlier { deviation, earlier_alike, .. } = *outlier;
    if deviation.reports_failure {
        return earlier_alike < 10;
    }
    // The further down the list a row is, the likelier it is harmless, so the rarer it has to be.
    let is_first_of_a_rare_reason = earlier_alike == 0 && deviation.rarity <= 0.01;
    let is_one_of_four_at_most = deviation.rarity * (total_rows as f64) < 4.5;
    let is_rare_enough =
        rank == 1 || (rank <= 3 && is_first_of_a_rare_reason) || (rank <= 12 && is_one_of_four_at_most);
    is_rare_enough && earlier_alike < 5
}

#[derive(Default)]
struct ReasonCounts(FxHashMap<u64, usize>);

impl ReasonCounts {
    /// Counts the reason, and returns how often it had been counted before.
    fn add(&mut self, reason: u64) -> usize {
        let count = self.0.entry(reason).or_default();
        *count += 1;
        *count - 1
    }
}

/// Returns the whole row if it is narrow. Of a wide one it returns the first cells and the one that deviates.
fn one_line(text: RowText, cells: &[Cell], deviating_column: Option<&str>) -> String {
    // A longer row is hardly short enough even without its indentation, so it is not copied to find out.
    const LONGEST_TRIED_BYTES: usize = 8 * ROW_CHARS;
    let whole = match text {
        RowText::Json(value) if value.byte_len() <= LONGEST_TRIED_BYTES => Some(value.compact().into_string()),
        RowText::Delimited(line) if line.len() <= LONGEST_TRIED_BYTES => {
            Some(line.replace('\n', "\\n").replace('\r', ""))
        }
        _ => None,
    };
    match whole {
        Some(whole) if whole.chars().count() <= ROW_CHARS => whole,
        _ => some_cells(cells, deviating_column),
    }
}

fn some_cells(cells: &[Cell], deviating_column: Option<&str>) -> String {
    let mut kept = Vec::new();
    let mut chars = 0;
    for Cell { column, value } in cells {
        let value = if deviating_column == Some(column) {
            excerpt::of_line(value, ROW_CHARS)
        } else if chars < ROW_CHARS * 2 / 3 {
            excerpt::start(value, 80)
        } else {
            continue;
        };
        kept.push(text::one_line(&format!("{}={value}", text::clip(column, 60))));
        chars += column.len() + value.chars().count() + "=, ".len();
    }
    let omitted = cells.len() - kept.len();
    if omitted > 0 {
        kept.push(format!("[…{}]", text::counted(omitted, "field")));
    }
    kept.join(", ")
}
