//! Finds the lists and logs inside JSON, JSON Lines or CSV, and hands each to its rung.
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

use super::rows::{self, Table};
use crate::structure::Structure;
use crate::{Rules, Shortened, excerpt};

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
/// This much is kept for the words that introduce the summary of a string's content.
const STRING_TITLE_CHARS: usize = 30;

/// Returns `None` if too little of the data can be summarised.
pub(super) fn summarise(
    structure: &Structure,
    rules: &Rules,
    room: usize,
    enclosing_strings: usize,
) -> Option<Shortened> {
    let (before, after) = match structure {
        Structure::Json { before, after, .. } | Structure::Stream { before, after, .. } => (*before, *after),
        Structure::Delimited(_) => ("", ""),
    };
    let room = room.checked_sub(before.chars().count() + after.chars().count())?;
    let summary = match structure {
        Structure::Delimited(table) => summarise_table(&Table::Delimited(table), rules, room),
        Structure::Stream { values, .. } => summarise_table(&Table::Json(values), rules, room),
        Structure::Json { value, .. } => summarise_value(*value, rules, room, enclosing_strings)?,
    };
    Some(Shortened { rule: summary.rule, text: [before, &summary.text, after.trim_end()].concat() })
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

fn summarise_table(table: &Table, rules: &Rules, room: usize) -> Shortened {
    Shortened { rule: "rows", text: rows::summarise(table, rules, room) }
}

/// The summary is named after the rung of the first part that has one.
fn summarise_value(value: Json, rules: &Rules, room: usize, enclosing_strings: usize) -> Option<Shortened> {
    let skeleton = Skeleton::of(value);
    let mut text = String::new();
    if !skeleton.is_one_part() {
        let pointer =
            |part: &Part| format!("[…{} chars: {} below]", thousands(part.value.as_str().chars().count()), part.path);
        text = excerpt::start(&skeleton.filled_with(pointer), room / 3);
    }
    let mut first_rule = None;
    let mut summarised_bytes = 0;
    for (position, part) in skeleton.parts.iter().enumerate() {
        let heading = if skeleton.is_one_part() { String::new() } else { format!("\n{}: ", part.path) };
        let even_share = room.saturating_sub(text.chars().count()) / (skeleton.parts.len() - position);
        let part_room = even_share.saturating_sub(heading.chars().count() + CUT_NOTE_CHARS);
        if part_room < LEAST_ROOM_FOR_A_PART {
            return None;
        }
        text += &heading;
        match summarise_part(part.value, rules, part_room, enclosing_strings) {
            Some(summary) => {
                first_rule.get_or_insert(summary.rule);
                summarised_bytes += part.value.byte_len();
                text += &summary.text;
            }
            None => text += &excerpt::start(part.value.as_str(), part_room),
        }
    }
    // A value that is mostly a document is better read from its first page.
    if summarised_bytes * 3 <= value.byte_len() {
        return None;
    }
    Some(Shortened { rule: first_rule?, text })
}

fn summarise_part(part: Json, rules: &Rules, room: usize, enclosing_strings: usize) -> Option<Shortened> {
    if part.is_string() {
        return summarise_string(part, rules, room, enclosing_strings);
    }
    let entries: Vec<_> = part.entries().map(|(key, value)| member_as_row(&key, value)).collect();
    let rows: Vec<_> = match part.items() {
        Some(items) => items.collect(),
        None => entries.iter().map(JsonBuf::as_json).collect(),
    };
    if rows.len() < FEWEST_ROWS {
        return None;
    }
    Some(summarise_table(&Table::Json(&rows), rules, room))
}

fn summarise_string(string: Json, rules: &Rules, room: usize, enclosing_strings: usize) -> Option<Shortened> {
    if enclosing_strings >= MOST_ENCLOSING_STRINGS {
        return None;
    }
    let content = string.string()?;
    let structure = Structure::of(&content);
    let room = room - STRING_TITLE_CHARS;
    let summary = super::summarise_by_content(&content, structure.as_ref(), rules, room, enclosing_strings + 1)?;
    Some(Shortened { rule: summary.rule, text: format!("the text in this string:\n{}", summary.text) })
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
