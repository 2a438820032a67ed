//! Lists every row of a short table on a line of its own, with only the columns that identify it.
//!
//! In a page of issues or commits no row is typical, and the model needs to know each of them. So each gets a line such
//! as `7041 | Crash on start | open`.

use tool_guardian_core::text;

use super::columns::{Column, Columns};
use super::table::{self, Table};
use crate::words;

const MOST_ROWS: usize = 100;
/// Values are cut to the first of these widths at which the list fits.
const VALUE_WIDTHS: [usize; 8] = [160, 100, 70, 50, 40, 30, 20, 14];

/// A sort of column that helps to identify a row. At most one column is chosen for each.
struct Role {
    /// The words with which the name of such a column ends, the likeliest first.
    names: &'static [&'static str],
    /// Most rows must have a value of their own in it.
    must_vary: bool,
}

const ROLES: [Role; 4] = [
    Role { names: &["id", "uuid", "sha", "uid"], must_vary: true },
    Role { names: &["number", "key", "identifier", "iid"], must_vary: true },
    Role {
        names: &["title", "subject", "summary", "name", "path", "filename", "login", "message", "text"],
        must_vary: true,
    },
    Role { names: &["state", "status", "conclusion", "level", "type"], must_vary: false },
];

/// Returns `None` if no column tells the rows apart, or if there are too many rows for the room.
pub(super) fn list(table: &Table, columns: &Columns, room: usize) -> Option<String> {
    if columns.rows > MOST_ROWS {
        return None;
    }
    let chosen = choose_columns(columns);
    if !chosen.iter().any(|column| varies(column, columns.rows)) {
        return None;
    }
    let mut rows: Vec<Vec<String>> = Vec::new();
    table.for_each_row(|_, _, cells| {
        let value_in = |column: &Column| match cells.iter().find(|cell| cell.column == column.name) {
            Some(cell) => table::display(cell.value),
            None => String::new(),
        };
        rows.push(chosen.iter().copied().map(value_in).collect());
    });
    let names: Vec<_> = chosen.iter().map(|column| text::one_line(&column.name)).collect();
    let left_out = columns.all.len() - chosen.len();
    let heading = format!("Every row, as {} ({left_out} other fields left out):", names.join(" | "));
    VALUE_WIDTHS.into_iter().map(|width| write(&heading, &rows, width)).find(|list| list.chars().count() <= room)
}

fn write(heading: &str, rows: &[Vec<String>], value_width: usize) -> String {
    let mut list = heading.to_owned();
    for row in rows {
        let values: Vec<_> = row.iter().map(|value| text::clip(value, value_width)).collect();
        list.push('\n');
        list += &values.join(" | ");
    }
    list
}

fn choose_columns(columns: &Columns) -> Vec<&Column> {
    let rows = columns.rows;
    let in_most_rows: Vec<_> = columns.all.iter().filter(|column| column.present() * 2 > rows).collect();
    let mut chosen: Vec<_> = ROLES.iter().filter_map(|role| best_for_role(role, &in_most_rows, rows)).collect();

    // If the names do not yield two columns that tell the rows apart, the first columns that do so are added.
    let is_nearly_unique = |column: &Column| column.distinct() * 10 >= rows * 9;
    for column in in_most_rows {
        let has_enough = chosen.iter().filter(|column| is_nearly_unique(column)).count() >= 2;
        let is_chosen = chosen.iter().any(|known| known.name == column.name);
        if !has_enough && !is_chosen && is_nearly_unique(column) {
            chosen.push(column);
        }
    }
    chosen
}

fn best_for_role<'a>(role: &Role, columns: &[&'a Column], rows: usize) -> Option<&'a Column> {
    // A row's own `title` goes before its `milestone.title`, and `id` goes before `order_id`.
    let rank = |column: &Column| {
        let words = words::of_identifier(&column.name);
        let last_word = words.last()?;
        let likelihood = role.names.iter().position(|name| name == last_word)?;
        let nesting = column.name.matches('.').count();
        let is_compound = words.len() > 1;
        Some((nesting, is_compound, likelihood))
    };
    let candidates = columns.iter().copied().filter(|column| !role.must_vary || varies(column, rows));
    let ranked = candidates.filter_map(|column| Some((rank(column)?, column)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, column)| column)
}

fn varies(column: &Column, rows: usize) -> bool {
    column.distinct() * 2 > rows
}
