//! Divides data into tables and the fields around them, and finds the columns that need not be written in every row.

use rustc_hash::FxHashMap;

use super::cell::{self, Cell};
use super::node::Node;
use super::path::{self, Path, Step};
use super::{grid, tree};
use crate::words::hash;

/// A shorter list stays JSON.
const SMALLEST_TABLE_BYTES: usize = 500;
const SMALLEST_LIST_OF_SCALARS_BYTES: usize = 4_000;
/// An object with this many members that are all alike is a table whose keys are ids.
const FEWEST_KEYED_ROWS: usize = 8;
/// Up to this many rows each get tables of their own if long lists are inside them.
const MOST_GROUPS: usize = 12;
const REPEATED_OBJECT_BYTES: std::ops::Range<usize> = 120..20_000;
const MOST_CELLS: usize = 400_000;
const MOST_FIELDS: usize = 4_000;

#[derive(Default)]
pub(super) struct Layout {
    pub(super) fields: Vec<Field>,
    pub(super) tables: Vec<Table>,
    /// The place of each larger object outside the tables, by its JSON.
    objects: FxHashMap<String, Path>,
}

pub(super) struct Table {
    pub(super) path: Path,
    pub(super) rows: usize,
    /// Says how the rows were made, if they are not the items of a list.
    pub(super) origin: &'static str,
}

/// A column of a table, or one value outside all tables.
pub(super) struct Field {
    /// A column's path starts at its row.
    pub(super) path: Path,
    /// The position of its table.
    pub(super) table: Option<usize>,
    pub(super) cells: Vec<Option<Cell>>,
    pub(super) placement: Placement,
}

pub(super) enum Placement {
    /// It is written in every row.
    Column,
    /// This JSON is written once above the rows. A row that has another value, or lacks one, says so at its end.
    Usual(String),
    /// This JSON is written once above the rows, and another column shows which rows have it.
    Constant(String),
    /// The few rows that have it say so at their end.
    Rare,
    /// It equals the field at this position in every row.
    CopyOf(usize),
    /// It stands for the table at this position.
    Pointer(usize),
}

impl Layout {
    /// Returns `None` if the data is far too large to be shown.
    pub(super) fn of(root: &Node) -> Option<Self> {
        let mut layout = Self::default();
        layout.add(root, Vec::new())?;
        Some(layout)
    }

    pub(super) fn columns(&self, table: usize) -> impl Iterator<Item = (usize, &Field)> {
        self.fields.iter().enumerate().filter(move |(_, field)| field.table == Some(table))
    }

    fn add(&mut self, node: &Node, path: Path) -> Option<()> {
        if self.fields.len() > MOST_FIELDS {
            return None;
        }
        if let Some(first) = self.earlier_place(node, &path) {
            self.add_value(format!("(the same as {})", path::for_jq(&first)), path);
            return Some(());
        }
        if let Some(rows) = grid::rows(node) {
            return self.add_table(&rows, path, grid::ORIGIN);
        }
        if let Some(rows) = tree::rows(node) {
            return self.add_table(&rows, path, tree::ORIGIN);
        }
        match node {
            Node::List(items) if is_table(node) => self.add_table(items, path, ""),
            Node::List(items) if items.iter().any(|item| matches!(item, Node::Map(_)) || is_large_list(item)) => {
                let mut items = items.iter().enumerate();
                items.try_for_each(|(index, item)| self.add(item, path::with(&path, Step::Index(index))))
            }
            Node::Map(members) if is_keyed_table(members) => {
                let row = |(key, value): &(String, Node)| {
                    Node::Map(vec![("key".into(), Node::Text(key.clone())), ("value".into(), value.clone())])
                };
                self.add_table(&members.iter().map(row).collect::<Vec<_>>(), path, ", as to_entries gives them")
            }
            Node::Map(members) => {
                members.iter().try_for_each(|(key, member)| self.add(member, path::with(&path, Step::Key(key.clone()))))
            }
            _ => {
                self.add_value(node.to_json(), path);
                Some(())
            }
        }
    }

    fn add_value(&mut self, text: String, path: Path) {
        let cell = Cell { text, sole_value: None, shape: 0 };
        self.fields.push(Field { path, table: None, cells: vec![Some(cell)], placement: Placement::Column });
    }

    /// Returns where an equal object stood before, as the author of an issue does who is also assigned to it.
    fn earlier_place(&mut self, node: &Node, path: &Path) -> Option<Path> {
        if node.members().is_empty() || !REPEATED_OBJECT_BYTES.contains(&node.bytes()) {
            return None;
        }
        let first = self.objects.entry(node.to_json()).or_insert_with(|| path.clone());
        (first != path).then(|| first.clone())
    }

    fn add_table(&mut self, rows: &[Node], path: Path, origin: &'static str) -> Option<()> {
        let table = self.tables.len();
        self.fields.push(Field {
            path: path.clone(),
            table: None,
            cells: Vec::new(),
            placement: Placement::Pointer(table),
        });
        self.tables.push(Table { path, rows: rows.len(), origin });

        let first = self.fields.len();
        let mut positions = FxHashMap::<Path, usize>::default();
        for (row_number, row) in rows.iter().enumerate() {
            for (path, cell) in cell::of_row(row) {
                let position = *positions.entry(path.clone()).or_insert(self.fields.len());
                if position == self.fields.len() {
                    if (position - first) * rows.len() > MOST_CELLS || position > MOST_FIELDS {
                        return None;
                    }
                    let cells = vec![None; rows.len()];
                    self.fields.push(Field { path, table: Some(table), cells, placement: Placement::Column });
                }
                self.fields[position].cells[row_number] = Some(cell);
            }
        }
        if origin == grid::ORIGIN {
            self.fields[first + 1..]
                .sort_by_cached_key(|field| (field.path.len(), path::name(&field.path).len(), path::name(&field.path)));
        }
        self.place_columns(first);
        // The columns of a sheet stay side by side, under its first row.
        for field in self.fields[first..].iter_mut().filter(|field| origin == grid::ORIGIN && field.path.len() == 1) {
            field.placement = Placement::Column;
        }
        Some(())
    }

    fn place_columns(&mut self, first: usize) {
        let mut by_content = FxHashMap::<u64, usize>::default();
        let mut shapes = FxHashMap::<u64, usize>::default();
        for position in first..self.fields.len() {
            let field = &self.fields[position];
            let shape: Vec<_> = field.cells.iter().map(|cell| cell.as_ref().map(|cell| cell.shape)).collect();
            let is_shape_shown = *shapes.entry(hash((field.path.first(), shape))).or_insert(position) != position;
            let texts: Vec<_> = field.texts().collect();
            let original = *by_content.entry(hash(&texts)).or_insert(position);
            let is_copy = original != position && self.fields[original].texts().eq(texts);
            let placement = field.cheapest_placement(is_shape_shown, is_copy.then_some(original));
            self.fields[position].placement = placement;
        }
    }
}

impl Field {
    pub(super) fn texts(&self) -> impl Iterator<Item = Option<&str>> {
        self.cells.iter().map(|cell| cell.as_ref().map(|cell| cell.text.as_str()))
    }

    /// Returns whether this row must give its own value.
    pub(super) fn is_written_in(&self, row: usize) -> bool {
        let cell = self.cells[row].as_ref();
        match &self.placement {
            Placement::Column => true,
            Placement::Usual(usual) => {
                cell.is_none_or(|cell| cell.shape != 0 || cell.sole_value.as_ref() != Some(usual))
            }
            Placement::Rare => cell.is_some(),
            Placement::Constant(_) | Placement::CopyOf(_) | Placement::Pointer(_) => false,
        }
    }

    fn cheapest_placement(&self, is_shape_shown: bool, original: Option<usize>) -> Placement {
        let rows = self.cells.len();
        let present: Vec<_> = self.cells.iter().flatten().collect();
        let mut counts = FxHashMap::<&str, usize>::default();
        for cell in present.iter().filter(|cell| cell.shape == 0 || is_shape_shown) {
            if let Some(value) = &cell.sole_value {
                *counts.entry(value).or_default() += 1;
            }
        }
        let (usual, count) = counts.into_iter().max_by_key(|(value, count)| (*count, *value)).unwrap_or_default();
        let has_lists = present.iter().any(|cell| cell.shape != 0);
        let is_full = present.len() == rows && !has_lists;
        let name = path::name(&self.path).len() + "|=".len();
        if count == present.len() && (is_full || is_shape_shown) {
            return Placement::Constant(usual.to_owned());
        }
        let column_bytes: usize = present.iter().map(|cell| cell.text.len() + 1).sum();
        if let Some(original) = original.filter(|_| column_bytes > 2 * name) {
            return Placement::CopyOf(original);
        }
        if present.len() * 4 <= rows && present.len() * name < 4 * rows {
            return Placement::Rare;
        }
        let exceptions = rows - count;
        // A state is what the model looks for beside an id, so it stays in the rows.
        let is_state = super::worth::names_a_state(&self.path);
        if exceptions * 6 <= rows && exceptions * name < count * (usual.len() + 1) && !has_lists && !is_state {
            return Placement::Usual(usual.to_owned());
        }
        Placement::Column
    }
}

fn is_large_list(node: &Node) -> bool {
    !node.items().is_empty() && node.bytes() >= SMALLEST_TABLE_BYTES
}

fn is_table(node: &Node) -> bool {
    let items = node.items();
    if items.iter().all(Node::is_scalar) {
        return !items.is_empty() && node.bytes() >= SMALLEST_LIST_OF_SCALARS_BYTES;
    }
    let are_groups = items.len() <= MOST_GROUPS && items.iter().any(has_long_list);
    items.len() >= 2 && node.bytes() >= SMALLEST_TABLE_BYTES && !are_groups
}

/// Returns whether the node holds a list of objects that is too long for a cell.
fn has_long_list(node: &Node) -> bool {
    let is_long = node.items().len() >= 30 && !node.items().iter().all(Node::is_scalar);
    is_long || node.items().iter().any(has_long_list) || node.members().iter().any(|(_, member)| has_long_list(member))
}

fn is_keyed_table(members: &[(String, Node)]) -> bool {
    let first_key = |node: &'_ Node| node.members().first().map(|(key, _)| key.clone());
    let Some(usual) = members.get(FEWEST_KEYED_ROWS - 1).map(|(_, member)| first_key(member)) else { return false };
    let alike = members.iter().filter(|(_, member)| first_key(member) == usual).count();
    // Many scalars are a table only if there are far more of them than any object has fields.
    let are_records = members.iter().all(|(_, member)| member.members().len() >= 2);
    alike * 10 >= members.len() * 9 && (are_records || members.len() > 300)
}
