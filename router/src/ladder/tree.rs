//! Structured data: the small fields as they are, with a summary in the place of each large list or log.

use super::rows::{self, Table};
use super::structure::Structure;
use super::{Rules, Shortened, excerpt};
use crate::json::{self, Object};
use crate::text::thousands;

/// A value up to this size, in bytes, is a field around the data: a count, a cursor, a link.
const SMALL: usize = 1_000;
/// Fewer large items than this are documents to look into, not rows.
const FEWEST_ROWS: usize = 4;
/// An object with more members than this is a table with the keys for ids.
const MOST_FIELDS: usize = 60;
/// Each level is parsed anew, so the depth bounds the time.
const DEEPEST: usize = 40;
const MOST_STRINGS_AROUND: usize = 2;
const LEAST_ROOM_FOR_A_PART: usize = 500;

/// `None` if nothing in it can be summarised.
pub(super) fn summarise(structure: &Structure, rules: &Rules, room: usize, depth: usize) -> Option<Shortened> {
    let (before, after) = match structure {
        Structure::Json { before, after, .. } | Structure::Stream { before, after, .. } => (*before, *after),
        Structure::Delimited(_) => ("", ""),
    };
    let room = room.checked_sub(before.chars().count() + after.chars().count())?;
    let of_rows = |table| Shortened { rule: "rows", text: rows::summarise(&table, rules, room) };
    let shortened = match structure {
        Structure::Delimited(table) => of_rows(Table::Delimited(table)),
        Structure::Stream { values, .. } => of_rows(Table::of_values(values.clone())),
        Structure::Json { value, .. } => of_value(value, rules, room, depth)?,
    };
    Some(Shortened { text: [before, &shortened.text, after.trim_end()].concat(), ..shortened })
}

/// The value with each large part cut to about `width`.
pub(super) fn outline(value: &str, width: usize, room: usize) -> String {
    let mut parts = Vec::new();
    let frame = frame(value, String::new(), 0, &mut parts);
    excerpt::start(
        &fill(&frame, &parts, |part| {
            if part.raw.len() < 100 * width {
                excerpt::of_line(&json::compact(part.raw), width)
            } else {
                excerpt::start(part.raw, width)
            }
        }),
        room,
    )
}

/// A large value that is not looked into further.
struct Part<'a> {
    /// As jq writes it.
    path: String,
    raw: &'a str,
}

/// Stands in the frame for each part. JSON text holds no control character.
const SLOT: char = '\0';

fn of_value(value: &str, rules: &Rules, room: usize, depth: usize) -> Option<Shortened> {
    let mut parts = Vec::new();
    let frame = frame(value, String::new(), 0, &mut parts);
    let is_whole = frame.len() == 1;
    let marked =
        fill(&frame, &parts, |part| format!("[…{} chars: {} below]", thousands(part.raw.chars().count()), part.path));
    let mut text = if is_whole { String::new() } else { excerpt::start(&marked, room / 3) };
    let mut rule = None;
    let mut summarised_bytes = 0;
    for (done, part) in parts.iter().enumerate() {
        let heading = if is_whole { String::new() } else { format!("\n{}: ", part.path) };
        let share = room.saturating_sub(text.chars().count()) / (parts.len() - done);
        let share = share.checked_sub(heading.chars().count() + 20).filter(|share| *share >= LEAST_ROOM_FOR_A_PART)?;
        let summary = of_part(part, rules, share, depth);
        summarised_bytes += summary.as_ref().map_or(0, |_| part.raw.len());
        rule = rule.or(summary.as_ref().map(|summary| summary.rule));
        text.extend([heading, summary.map_or_else(|| excerpt::start(part.raw, share), |summary| summary.text)]);
    }
    // What is mostly a document is better read from its first page.
    rule.filter(|_| summarised_bytes * 3 > value.len()).map(|rule| Shortened { rule, text })
}

fn of_part(part: &Part, rules: &Rules, room: usize, depth: usize) -> Option<Shortened> {
    let table = match json::string(part.raw) {
        Some(_) if depth >= MOST_STRINGS_AROUND => return None,
        Some(inner) => {
            let summary = super::summarise(&inner, Structure::of(&inner).as_ref(), rules, room - 30, depth + 1)?;
            return Some(Shortened { text: format!("the text in this string:\n{}", summary.text), ..summary });
        }
        None => {
            json::items(part.raw).map(Table::of_values).or_else(|| Object::of_raw(part.raw).map(Table::of_members))?
        }
    };
    (table.len() >= FEWEST_ROWS).then(|| Shortened { rule: "rows", text: rows::summarise(&table, rules, room) })
}

/// `raw` on one line, with a slot for each part.
fn frame<'a>(raw: &'a str, path: String, depth: usize, parts: &mut Vec<Part<'a>>) -> String {
    if raw.len() <= SMALL {
        return json::compact(raw);
    }
    let join = |framed: Vec<String>| framed.join(",");
    if let Some(Object(members)) =
        Object::of_raw(raw).filter(|members| members.0.len() <= MOST_FIELDS && depth < DEEPEST)
    {
        let member = |(key, value): (std::borrow::Cow<str>, &'a str)| {
            format!("{}:{}", json::quote(&key), frame(value, member_path(&path, &key), depth + 1, parts))
        };
        return format!("{{{}}}", join(members.into_iter().map(member).collect()));
    }
    if let Some(items) = json::items(raw).filter(|items| items.len() < FEWEST_ROWS && depth < DEEPEST) {
        let base = if path.is_empty() { "." } else { &path };
        let item = |(at, item)| frame(item, format!("{base}[{at}]"), depth + 1, parts);
        return format!("[{}]", join(items.into_iter().enumerate().map(item).collect()));
    }
    parts.push(Part { path, raw });
    SLOT.to_string()
}

pub(super) fn member_path(parent: &str, key: &str) -> String {
    let is_plain = key.starts_with(|first: char| !first.is_ascii_digit())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain { format!("{parent}.{key}") } else { format!("{parent}.{}", json::quote(key)) }
}

fn fill(frame: &str, parts: &[Part], show: impl Fn(&Part) -> String) -> String {
    let shown = parts.iter().map(show).chain([String::new()]);
    frame.split(SLOT).zip(shown).flat_map(|(fixed, shown)| [fixed.to_owned(), shown]).collect()
}
