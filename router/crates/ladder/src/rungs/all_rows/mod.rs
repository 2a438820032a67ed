//! The first choice of the `rows` rung: all rows of some data, with as little left out as the room allows.
//!
//! A list of objects is written as a table, so that its keys stand once, and so does a value that all rows share:
//!
//! ```text
//! {"total":3,"orders":[…3 rows below]}
//! .orders: 3 rows
//! In every row: {"currency":"EUR"}
//! id|customer.name|items[].sku
//! 71|Ann|[A-1,B-7]
//! ```
//!
//! If that is too long, long values are cut, and then the columns that say least are left out. If even the essential
//! columns do not fit, this gives up, and `rows` summarises the table.
//!
//! `node` reads the data, and `links`, `grid` and `tree` simplify three common forms of it. `layout` finds the tables
//! and splits their rows with `cell`. `worth` judges the columns, this module chooses among them, and `writing` writes.

mod cell;
mod grid;
mod layout;
mod links;
mod node;
mod path;
mod tree;
mod worth;
mod writing;

use tool_guardian_core::text;

use super::{Criteria, paths};
use crate::structure::Structure;
use layout::{Field, Layout, Placement};
use worth::Worth;
use writing::Choice;

/// Once something is left out, further columns and longer values are added only up to this share of the room.
const USUAL_SHARE: f64 = 0.5;
/// This share may be used if that keeps every column which says something.
const GENEROUS_SHARE: f64 = 0.75;
/// Columns are left out before values are cut to less than this.
const USUAL_WIDTH: usize = 200;
/// Rows are left out before values are cut to less than this.
const LEAST_WIDTH: usize = 24;
/// More rows than this are listed only if they have titles. Bare ids tell less than a summary does.
const MOST_UNTITLED_ROWS: usize = 350;
const MOST_ENDINGS_CHARS: usize = 600;
const MOST_WANTED_ROWS: usize = 5;

pub(super) struct AllRows {
    layout: Layout,
    worths: Vec<Worth>,
    whole: Choice,
    /// The last lines, which say how the data was simplified.
    remarks: String,
}

impl AllRows {
    /// Returns `None` if the data is far too large to be shown.
    pub(super) fn of(structure: &Structure, criteria: &Criteria) -> Option<Self> {
        let node::Parsed { mut root, keys_with_json_text } = node::parse(structure)?;
        let mut remarks = String::new();
        let mut removed = links::Removed::default();
        links::remove_derived(&mut root, &mut removed);
        if removed.links > 0 {
            let endings =
                text::list_within(&removed.endings, (criteria.rules.ceiling_chars / 25).min(MOST_ENDINGS_CHARS));
            remarks += &format!(
                "\n[{} left out, each another link plus one of: {endings}]",
                text::counted(removed.links, "link")
            );
        }
        if !keys_with_json_text.is_empty() {
            let keys = text::one_line(&text::list_within(keys_with_json_text, 100));
            remarks += &format!("\n[These hold JSON as a string, for which select needs fromjson: {keys}]");
        }
        let layout = Layout::of(&root)?;
        let whole = Choice {
            is_shown: vec![true; layout.fields.len()],
            width: usize::MAX,
            cuts_hashes: false,
            most_rows: usize::MAX,
            wanted_rows: wanted_rows(&layout, criteria),
        };
        Some(Self { worths: worth::of_fields(&layout, &criteria.focus), layout, whole, remarks })
    }

    /// Returns everything, if that fits.
    pub(super) fn whole(&self, room: usize) -> Option<String> {
        self.within(&self.whole, room)
    }

    /// Returns every row with its most useful values, or `None` if even the essential ones do not fit.
    pub(super) fn reduced(&self, criteria: &Criteria, room: usize) -> Option<String> {
        let usual = (room as f64 * USUAL_SHARE) as usize;
        let generous = (room as f64 * GENEROUS_SHARE) as usize;
        let narrow = Choice { width: USUAL_WIDTH, ..self.whole.clone() };
        if self.fits(&narrow, usual) {
            return self.widest(narrow, usual);
        }
        let telling = self.with_fields(|worth| worth.is_essential || worth.score >= worth::LITTLE);
        if let Some(uncut) = self.within(&Choice { width: usize::MAX, ..telling.clone() }, generous) {
            return Some(uncut);
        }
        if let Some(size) = self.size(&telling).filter(|size| *size <= generous) {
            return self.widest(telling, usual.max(size));
        }
        let most_rows = self.layout.tables.iter().map(|table| table.rows).max().unwrap_or(0);
        if most_rows > MOST_UNTITLED_ROWS && !self.has_titles() {
            return self.within(&telling, room);
        }
        let essential = self.with_fields(|worth| worth.is_essential);
        if let Some(size) = self.size(&essential).filter(|size| *size <= room) {
            // A table whose essential columns fill the usual size still gets a few more.
            let limit = usual.max(size + room / 8).min(room);
            return self.within(&self.with_worthiest(essential, limit), room);
        }
        let narrowest = Choice { width: LEAST_WIDTH, ..essential };
        let with_whole_hashes = Choice { width: 3 * LEAST_WIDTH, ..narrowest.clone() };
        let mut choices = [with_whole_hashes, Choice { cuts_hashes: true, ..narrowest }].into_iter();
        match choices.find(|choice| self.fits(choice, room)) {
            Some(choice) => self.widest(choice, room),
            None => self.paths(criteria, room),
        }
    }

    /// Lists the first rows of the largest table, if they have titles. The newest or the best usually come first.
    pub(super) fn first_rows(&self, room: usize) -> Option<String> {
        let tables = self.layout.tables.iter().enumerate();
        let (table, _) = tables.max_by_key(|(_, table)| table.rows).filter(|_| self.has_titles())?;
        let essential = Choice { width: 80, cuts_hashes: true, ..self.with_fields(|worth| worth.is_essential) };
        let written = |most_rows| writing::write_table(&self.layout, &Choice { most_rows, ..essential.clone() }, table);
        [100, 70, 50, 30, 20, 10].into_iter().map(written).find(|text| text.chars().count() <= room)
    }

    /// A tree that is too large for a row for each node is listed folder by folder.
    fn paths(&self, criteria: &Criteria, room: usize) -> Option<String> {
        let table = self.layout.tables.iter().position(|table| table.origin == tree::ORIGIN)?;
        let (_, column) = self.layout.columns(table).next().filter(|_| self.layout.tables.len() == 1)?;
        let paths: Vec<_> = column.texts().flatten().map(|path| path.trim_matches('"')).collect();
        Some(paths::summarise(&paths, &criteria.focus, room))
    }

    fn has_titles(&self) -> bool {
        self.worths.iter().any(|worth| worth.is_title)
    }

    /// A copy is not named once anything is left out, because its name would take the room of data.
    fn with_fields(&self, is_wanted: impl Fn(&Worth) -> bool) -> Choice {
        let is_shown = |(field, worth): (&Field, &Worth)| match field.placement {
            Placement::Pointer(_) => true,
            Placement::CopyOf(_) => false,
            _ => is_wanted(worth),
        };
        let is_shown = self.layout.fields.iter().zip(&self.worths).map(is_shown).collect();
        Choice { is_shown, width: USUAL_WIDTH, ..self.whole.clone() }
    }

    /// Adds the fields that give the most for their size, as long as they fit.
    fn with_worthiest(&self, mut choice: Choice, limit: usize) -> Choice {
        let candidates = self.with_fields(|worth| worth.score >= worth::LITTLE).is_shown;
        let mut ranked: Vec<_> = (self.layout.fields.iter().enumerate())
            .filter(|(position, _)| candidates[*position] && !choice.is_shown[*position])
            .map(|(position, field)| (position, estimated_chars(field)))
            .collect();
        let rank = |(position, chars): &(usize, usize)| self.worths[*position].score - 0.6 * (*chars as f64).ln();
        ranked.sort_by(|a, b| rank(b).total_cmp(&rank(a)));

        let mut left = limit.saturating_sub(self.size(&choice).unwrap_or(limit));
        let mut added = Vec::new();
        for (position, chars) in ranked {
            if chars <= left {
                left -= chars;
                choice.is_shown[position] = true;
                added.push(position);
            }
        }
        // The sizes were estimates.
        while !self.fits(&choice, limit)
            && let Some(position) = added.pop()
        {
            choice.is_shown[position] = false;
        }
        choice
    }

    /// Gives long values the room that is left.
    fn widest(&self, mut choice: Choice, limit: usize) -> Option<String> {
        let mut too_wide = limit;
        while too_wide > choice.width + 1 + choice.width / 20 {
            let wider = Choice { width: choice.width.midpoint(too_wide), ..choice.clone() };
            if self.fits(&wider, limit) {
                choice = wider;
            } else {
                too_wide = wider.width;
            }
        }
        self.within(&choice, limit)
    }

    fn fits(&self, choice: &Choice, room: usize) -> bool {
        self.within(choice, room).is_some()
    }

    fn size(&self, choice: &Choice) -> Option<usize> {
        self.within(choice, usize::MAX).map(|text| text.chars().count())
    }

    fn within(&self, choice: &Choice, room: usize) -> Option<String> {
        let text = writing::write(&self.layout, choice) + &self.remarks;
        (text.chars().count() <= room).then_some(text)
    }
}

fn estimated_chars(field: &Field) -> usize {
    let name = path::name(&field.path).len() + 2;
    let chars = |text: &str| text::prefix(text, USUAL_WIDTH + 15).chars().count();
    let written = field.texts().enumerate().filter(|(row, _)| field.is_written_in(*row));
    let per_value = if matches!(field.placement, Placement::Column) { 1 } else { name };
    let own: usize = written.map(|(_, text)| text.map_or(0, chars) + per_value).sum();
    match &field.placement {
        Placement::Constant(value) | Placement::Usual(value) => name + own + chars(value),
        _ => name + own,
    }
}

fn wanted_rows(layout: &Layout, criteria: &Criteria) -> Vec<(usize, usize)> {
    let mut wanted = Vec::new();
    for (position, table) in layout.tables.iter().enumerate() {
        let columns: Vec<_> = layout.columns(position).map(|(_, field)| field).collect();
        let text_of = |row: usize| {
            let cells = columns.iter().filter_map(|field| Some(field.cells[row].as_ref()?.text.as_str()));
            cells.collect::<Vec<_>>().join(" ")
        };
        let rows = criteria.focus.matching((0..table.rows).map(text_of));
        wanted.extend(rows.into_iter().take(MOST_WANTED_ROWS).map(|row| (position, row)));
    }
    wanted
}
