//! Splits one row into cells, one for each path. What the objects of an inner list hold at one path shares a cell.

use rustc_hash::FxHashMap;
use tool_guardian_core::json::{self, Json};

use super::node::Node;
use super::path::{self, Path, Step};
use crate::words::hash;

#[derive(Clone)]
pub(super) struct Cell {
    /// A string has no quotes here unless it could be misread without them.
    pub(super) text: String,
    /// The JSON of its only value, or of the one that all items of its list have.
    pub(super) sole_value: Option<String>,
    /// This is equal for cells whose lists have the same lengths.
    pub(super) shape: u64,
}

pub(super) fn of_row(row: &Node) -> Vec<(Path, Cell)> {
    let mut cells = Vec::new();
    match row {
        Node::List(items) => {
            for (index, item) in items.iter().enumerate() {
                // As a key, it keeps its number where only some items are written.
                add(item, vec![Step::Key(format!("[{index}]"))], &mut cells);
            }
        }
        _ => add(row, Vec::new(), &mut cells),
    }
    cells
}

fn add(node: &Node, path: Path, cells: &mut Vec<(Path, Cell)>) {
    match node {
        Node::Map(members) => {
            for (key, member) in members {
                add(member, path::with(&path, Step::Key(key.clone())), cells);
            }
        }
        Node::List(items) if items.iter().any(|item| matches!(item, Node::Map(_))) => add_list(node, &path, cells),
        _ => cells.push((path, Cell::of(node))),
    }
}

fn add_list(list: &Node, path: &[Step], cells: &mut Vec<(Path, Cell)>) {
    const MOST_PLACES: usize = 50_000;
    let items = list.items();
    let mut columns: Vec<(Path, Vec<(usize, Cell)>)> = Vec::new();
    let mut positions = FxHashMap::default();
    for (index, item) in items.iter().enumerate() {
        let mut own = Vec::new();
        add(item, path::with(path, Step::Each), &mut own);
        for (path, cell) in own {
            let position = *positions.entry(path.clone()).or_insert(columns.len());
            if position == columns.len() {
                columns.push((path, Vec::new()));
            }
            columns[position].1.push((index, cell));
        }
    }
    // Items that share few keys would make mostly empty lists.
    if columns.len() * items.len() > MOST_PLACES {
        return cells.push((path.to_vec(), Cell::of(list)));
    }
    cells.extend(columns.into_iter().map(|(path, column)| (path, Cell::of_list(column, items.len()))));
}

impl Cell {
    pub(super) fn of(node: &Node) -> Self {
        let json = node.to_json();
        let text = node.text().filter(|text| can_stand_bare(text)).map_or_else(|| json.clone(), str::to_owned);
        Self { text, sole_value: Some(json), shape: 0 }
    }

    /// An item that lacks the value leaves its place empty, so that the lists of one row line up.
    fn of_list(mut items: Vec<(usize, Self)>, length: usize) -> Self {
        if length == 1 && items.len() == 1 {
            return items.remove(0).1;
        }
        let mut text = "[".to_owned();
        let mut shape = 0;
        let mut place = 0;
        for (index, item) in &items {
            text.extend(std::iter::repeat_n(',', index - place));
            place = *index;
            let is_bare = !item.text.starts_with(['"', '[', '{']);
            if is_bare && item.text.contains([',', ']']) {
                json::push_quoted(&mut text, &item.text);
            } else {
                text += &item.text;
            }
            shape = hash((shape, index + 1, item.shape));
        }
        let first = items.first().and_then(|(_, item)| item.sole_value.clone());
        let sole_value = first.filter(|first| items.iter().all(|(_, item)| item.sole_value.as_ref() == Some(first)));
        Self { text: text + "]", sole_value, shape }
    }
}

fn can_stand_bare(text: &str) -> bool {
    let looks_like_a_literal = text.len() <= 40 && Json::parse(text).is_some();
    !text.is_empty()
        && text.trim() == text
        && !text.starts_with(['"', '[', '{'])
        && !text.contains(|c: char| c == '|' || c.is_control() || c == '\u{2028}' || c == '\u{2029}')
        && !looks_like_a_literal
}
