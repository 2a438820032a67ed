//! Finds the lists and logs inside JSON, JSON Lines or CSV, and hands each to its rung.
//!
//! `all_rows` is tried first, because it loses least. What follows is for data that is too large for it, or mostly text.
//!
//! A server seldom returns a bare list. It wraps the list in an object, beside a count or a cursor that the model
//! needs. So JSON is split into a *skeleton*, which holds the small fields as they are, and the large *parts* that were
//! taken out of it. Each part is summarised below the skeleton, under its jq path:
//!
//! ```text
//! {"total":400,"data":{"orders":[…105,585 chars: .data.orders below]},"next_cursor":"b2Zm"}
//! .data.orders: 400 rows. Keys: id, customer, …
//! ```

use tool_guardian_core::json::{self, Json, JsonBuf, Object};
use tool_guardian_core::text::thousands;

use super::all_rows::AllRows;
use super::rows::{self, Table};
use super::{Budget, Criteria, Output, page, shares};
use crate::structure::Structure;
use crate::{conversion, excerpt};

/// A value up to this size stays in the skeleton.
const SMALL_VALUE_BYTES: usize = 1_000;
/// An array with fewer items is not treated as a table. Its items are looked into one by one.
const FEWEST_ROWS: usize = 4;
/// An object with more members is treated as a table whose keys are ids.
const MOST_FIELDS: usize = 60;
/// Each level is read anew, so bounding the depth bounds the time.
const DEEPEST: usize = 40;
const MOST_ENCLOSING_STRINGS: usize = 2;
const LEAST_ROOM_FOR_A_PART: usize = 500;
/// This much is kept for the note that ends a part which had to be cut.
const CUT_NOTE_CHARS: usize = 20;

/// Loses as little as it can: it shows everything, or else every row, or else a summary of each table.
pub(super) fn summarise(
    structure: &Structure,
    criteria: &Criteria,
    budget: Budget,
    enclosing_strings: usize,
) -> Option<Output> {
    let (before, after) = match structure {
        Structure::Json { before, after, .. } | Structure::Stream { before, after, .. } => (*before, *after),
        Structure::Delimited(_) => ("", ""),
    };
    let room = budget.room.checked_sub(before.chars().count() + after.chars().count())?;
    let by_parts = |room: usize| match structure {
        Structure::Delimited(table) => Some(summarise_table(&Table::Delimited(table), criteria, room)),
        Structure::Stream { values, .. } => Some(summarise_table(&Table::Json(values), criteria, room)),
        Structure::Json { value, .. } => {
            summarise_value(*value, criteria, Budget { room, ..budget }, enclosing_strings)
        }
    };
    let as_rows = |text: String| Output { rule: "rows", text };
    let by_rows = || {
        // A user who has set how many rows to keep wants a summary.
        if criteria.rules.struct_keep_items.is_some() {
            return by_parts(room);
        }
        let Some(all_rows) = AllRows::of(structure, criteria) else { return by_parts(room) };
        if let Some(whole) = all_rows.whole(room) {
            return Some(as_rows(whole));
        }
        if let Some(reduced) = all_rows.reduced(criteria, room) {
            return Some(as_rows(reduced));
        }
        let first_rows = all_rows.first_rows(room / 4).map(|rows| format!("\n{rows}")).unwrap_or_default();
        let summary = by_parts(room - first_rows.chars().count())?;
        Some(Output { text: summary.text + &first_rows, ..summary })
    };
    let is_mostly_text = matches!(structure, Structure::Json { value, .. } if Skeleton::of(*value).is_mostly_text());
    let summary = if is_mostly_text { by_parts(room) } else { by_rows() }?;
    Some(Output { text: [before, &summary.text, after.trim_end()].concat(), ..summary })
}

/// Returns the value on one line, with each large part cut to about `part_chars` characters.
pub(super) fn outline(value: Json, part_chars: usize, room: usize) -> String {
    let line = Skeleton::of(value).filled_with(|part| {
        // Searching a huge part for failures would take too long, so only its start is shown.
        if part.value.byte_len() < 100 * part_chars {
            excerpt::of_line(part.value.compact().as_str(), part_chars)
        } else {
            excerpt::start(part.value.as_str(), part_chars)
        }
    });
    excerpt::start(&line, room)
}

fn summarise_table(table: &Table, criteria: &Criteria, room: usize) -> Output {
    Output { rule: "rows", text: rows::summarise(table, criteria, room) }
}

/// The summary is named after the rung of the first part that has one.
fn summarise_value(value: Json, criteria: &Criteria, budget: Budget, enclosing_strings: usize) -> Option<Output> {
    let skeleton = Skeleton::of(value);
    let mut text = String::new();
    if !skeleton.is_one_part() {
        let pointer =
            |part: &Part| format!("[…{} chars: {} below]", thousands(part.value.as_str().chars().count()), part.path);
        text = excerpt::start(&skeleton.filled_with(pointer), budget.room / 3);
    }
    let mut first_rule = None;
    for (position, part) in skeleton.parts.iter().enumerate() {
        let heading = if skeleton.is_one_part() { String::new() } else { format!("\n{}: ", part.path) };
        let sizes = skeleton.parts[position..].iter().map(|part| part.value.byte_len() + 200);
        let share = shares::largest(sizes, budget.room.saturating_sub(text.chars().count()));
        let room = share.saturating_sub(heading.chars().count() + CUT_NOTE_CHARS);
        if room < LEAST_ROOM_FOR_A_PART {
            return None;
        }
        text += &heading;
        let must_shorten = part.value.byte_len() > room;
        match summarise_part(part, criteria, Budget { room, must_shorten, ..budget }, enclosing_strings) {
            Some(summary) => {
                first_rule.get_or_insert(summary.rule);
                text += &summary.text;
            }
            None => text += &excerpt::start(part.value.as_str(), room),
        }
    }
    Some(Output { rule: first_rule?, text })
}

fn summarise_part(part: &Part, criteria: &Criteria, budget: Budget, enclosing_strings: usize) -> Option<Output> {
    if part.value.is_string() {
        return summarise_string(part, criteria, budget, enclosing_strings);
    }
    let entries: Vec<_> = part.value.entries().map(|(key, value)| member_as_row(&key, value)).collect();
    let rows: Vec<_> = match part.value.items() {
        Some(items) => items.collect(),
        None => entries.iter().map(JsonBuf::as_json).collect(),
    };
    (rows.len() >= FEWEST_ROWS).then(|| summarise_table(&Table::Json(&rows), criteria, budget.room))
}

fn summarise_string(part: &Part, criteria: &Criteria, budget: Budget, enclosing_strings: usize) -> Option<Output> {
    if enclosing_strings >= MOST_ENCLOSING_STRINGS {
        return None;
    }
    let content = part.value.string()?;
    let own_structure = Structure::of(&content);
    let converted = own_structure.is_none().then(|| conversion::to_json(&content)).flatten();
    let structure = own_structure.or_else(|| Structure::of(converted.as_deref()?));
    let path = if part.path.is_empty() { "." } else { &part.path };
    let title = format!("the text in this string, as select {path} gives it:\n");
    let budget = Budget { room: budget.room.checked_sub(title.chars().count())?, ..budget };
    let page = || Output { rule: "page", text: page::preview(&content, structure.as_ref(), criteria, budget.room) };
    let summary = super::summarise_by_content(&content, structure.as_ref(), criteria, budget, enclosing_strings + 1)
        .or_else(|| budget.must_shorten.then(page))?;
    Some(Output { text: title + &summary.text, ..summary })
}

/// Returns the row that jq's `to_entries` makes of a member, so that the model can select it in the same form.
fn member_as_row(key: &str, value: Json) -> JsonBuf {
    Object::from_iter([("key", json::quote(key).as_json()), ("value", value)]).to_json()
}

/// A JSON value on one line, with its large parts taken out.
struct Skeleton<'a> {
    /// It holds one `PLACEHOLDER` for each part, in order.
    line: String,
    parts: Vec<Part<'a>>,
}

/// A large string, a long array or an object with many members.
struct Part<'a> {
    /// The path as jq writes it, such as `.data.orders`.
    path: String,
    value: Json<'a>,
}

impl<'a> Skeleton<'a> {
    /// JSON text never holds this character, so it cannot be mistaken for data.
    const PLACEHOLDER: char = '\0';

    fn of(value: Json<'a>) -> Self {
        let mut skeleton = Self { line: String::new(), parts: Vec::new() };
        skeleton.write(value, String::new(), 0);
        skeleton
    }

    /// Returns whether the whole value is a single part, as a bare list is.
    fn is_one_part(&self) -> bool {
        self.line.starts_with(Self::PLACEHOLDER)
    }

    /// Returns whether most of the value is in a few long strings, as when it wraps a log or a document.
    fn is_mostly_text(&self) -> bool {
        let bytes = |are_strings: bool| {
            let parts = self.parts.iter().filter(|part| part.value.is_string() == are_strings);
            parts.map(|part| part.value.byte_len()).sum::<usize>()
        };
        self.parts.len() <= FEWEST_ROWS && bytes(true) > 2 * (bytes(false) + self.line.len())
    }

    /// Returns the line with the text that `show` gives in the place of each part.
    fn filled_with(&self, show: impl Fn(&Part) -> String) -> String {
        let mut filled = String::new();
        let mut parts = self.parts.iter();
        for between_parts in self.line.split(Self::PLACEHOLDER) {
            filled += between_parts;
            if let Some(part) = parts.next() {
                filled += &show(part);
            }
        }
        filled
    }

    fn write(&mut self, value: Json<'a>, path: String, depth: usize) {
        if value.byte_len() <= SMALL_VALUE_BYTES {
            self.line += value.compact().as_str();
            return;
        }
        if depth < DEEPEST {
            if value.is_object() {
                let members: Object = value.entries().take(MOST_FIELDS + 1).collect();
                if members.len() <= MOST_FIELDS {
                    return self.write_object(&members, &path, depth);
                }
            } else if let Some(items) = value.items() {
                let items: Vec<_> = items.take(FEWEST_ROWS).collect();
                if items.len() < FEWEST_ROWS {
                    return self.write_array(&items, &path, depth);
                }
            }
        }
        self.line.push(Self::PLACEHOLDER);
        self.parts.push(Part { path, value });
    }

    fn write_object(&mut self, members: &Object<'a>, path: &str, depth: usize) {
        self.line.push('{');
        for (position, (key, value)) in members.iter().enumerate() {
            if position > 0 {
                self.line.push(',');
            }
            json::push_quoted(&mut self.line, key);
            self.line.push(':');
            self.write(value, member_path(path, key), depth + 1);
        }
        self.line.push('}');
    }

    fn write_array(&mut self, items: &[Json<'a>], path: &str, depth: usize) {
        let path = if path.is_empty() { "." } else { path };
        self.line.push('[');
        for (position, item) in items.iter().enumerate() {
            if position > 0 {
                self.line.push(',');
            }
            self.write(*item, format!("{path}[{position}]"), depth + 1);
        }
        self.line.push(']');
    }
}

fn member_path(parent: &str, key: &str) -> String {
    let is_identifier = key.starts_with(|first: char| !first.is_ascii_digit())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_identifier { format!("{parent}.{key}") } else { format!("{parent}.{}", json::quote(key)) }
}
