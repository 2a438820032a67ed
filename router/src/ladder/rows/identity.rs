//! For a short list of rows that really differ, such as a page of issues: a line for each, with what identifies it.

use super::columns::{Column, Columns, plain};
use super::table::Table;
use crate::ladder::words;
use crate::text;

pub(super) const MOST_ROWS: usize = 100;

/// For each role, the usual names, the likeliest first.
const ROLES: [&[&str]; 4] = [
    &["id", "uuid", "sha", "uid"],
    &["number", "key", "identifier", "iid"],
    &["title", "subject", "summary", "name", "path", "filename", "login", "message", "text"],
    &["state", "status", "conclusion", "level", "type"],
];

/// `None` if the rows are alike, or too many for the room.
pub(super) fn list(table: &Table, columns: &Columns, room: usize) -> Option<String> {
    let chosen = choose(columns);
    if columns.rows > MOST_ROWS || !chosen.iter().any(|column| column.distinct() * 2 > columns.rows) {
        return None;
    }
    let mut rows = Vec::new();
    table.for_each_row(|_, _, cells| {
        let value = |column: &&Column| {
            cells.iter().find(|(name, _)| *name == column.name).map_or_else(String::new, |(_, value)| plain(value))
        };
        rows.push(chosen.iter().map(value).collect::<Vec<_>>());
    });
    let names: Vec<_> = chosen.iter().map(|column| text::one_line(&column.name)).collect();
    let listed = |width: usize| {
        let line = |row: &Vec<String>| {
            format!("\n{}", row.iter().map(|value| text::clip(value, width)).collect::<Vec<_>>().join(" | "))
        };
        format!(
            "Every row, as {} ({} other fields left out):{}",
            names.join(" | "),
            columns.all.len() - chosen.len(),
            rows.iter().map(line).collect::<String>()
        )
    };
    [160, 100, 70, 50, 40, 30, 20, 14].into_iter().map(listed).find(|listed| listed.chars().count() <= room)
}

fn choose(columns: &Columns) -> Vec<&Column> {
    let usual = || columns.all.iter().filter(|column| column.present() * 2 > columns.rows);
    let is_distinct = |column: &&Column| column.distinct() * 10 >= columns.rows * 9;
    let for_role = |role: usize| {
        // A row's own `title` goes before its `milestone.title`, and `id` before `order_id`.
        let rank = |column: &Column| {
            let name = words::of_identifier(&column.name);
            let position = ROLES[role].iter().position(|usual| name.last().is_some_and(|last| last == usual))?;
            let is_state = role == ROLES.len() - 1;
            (is_state || column.distinct() * 2 > columns.rows).then_some((
                column.name.matches('.').count(),
                name.len() > 1,
                position,
            ))
        };
        usual()
            .filter_map(|column| Some((rank(column)?, column)))
            .min_by_key(|(rank, _)| *rank)
            .map(|(_, column)| column)
    };
    let mut chosen: Vec<_> = (0..ROLES.len()).filter_map(for_role).collect();
    // Where the names say nothing, the first columns that tell the rows apart will do.
    for column in usual().filter(is_distinct) {
        if chosen.iter().filter(|column| is_distinct(column)).count() < 2
            && !chosen.iter().any(|known| known.name == column.name)
        {
            chosen.push(column);
        }
    }
    chosen
}
