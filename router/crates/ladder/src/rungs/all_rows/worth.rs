//! Judges how much each field helps a model to act, from its name, its depth and its values.
//!
//! A row's id, name and state are *essential*: rows are left out before these are. Any other field has a worth, and the
//! least worthy go first.

use rustc_hash::FxHashSet;

use super::layout::{Field, Layout, Placement};
use super::path::{self, Step};
use crate::focus::Focus;
use crate::{failure_words, words};

/// A field that is worth less says little: it is empty, a flag, a link, a token or a detail of style.
pub(super) const LITTLE: f64 = 0.0;

const IDS: [&str; 8] = ["id", "uuid", "sha", "uid", "commit", "hash", "oid", "row"];
const NUMBERS: [&str; 6] = ["number", "key", "identifier", "iid", "sku", "code"];
const NAMES: [&str; 10] =
    ["title", "heading", "subject", "summary", "name", "path", "filename", "login", "message", "text"];
const STATES: [&str; 6] = ["state", "status", "conclusion", "level", "result", "phase"];
#[rustfmt::skip]
const CONTENTS: [&str; 16] = [
    "amount", "body", "content", "count", "cursor", "description", "email", "error", "next", "price", "quantity",
    "reason", "ref", "score", "total", "value",
];
#[rustfmt::skip]
const DECORATIONS: [&str; 20] = [
    "annotations", "avatar", "color", "etag", "font", "format", "gravatar", "icon", "links", "node", "padding",
    "payload", "permissions", "photo", "reactions", "signature", "style", "theme", "thumbnail", "verification",
];

#[derive(Clone, Copy, Default)]
pub(super) struct Worth {
    pub(super) score: f64,
    pub(super) is_essential: bool,
    /// Whether it tells in words what each row is about, as a title does.
    pub(super) is_title: bool,
}

/// What the values of one field are like.
struct Values {
    rows: usize,
    /// How many rows have a value that is not empty.
    filled: usize,
    distinct: usize,
    links: usize,
    flags: usize,
    times: usize,
    failures: usize,
}

pub(super) fn of_fields(layout: &Layout, focus: &Focus) -> Vec<Worth> {
    let values: Vec<_> = layout.fields.iter().map(Values::of).collect();
    let mut worths: Vec<_> = (layout.fields.iter().zip(&values))
        .map(|(field, values)| Worth { score: score(field, values, focus), ..Worth::default() })
        .collect();
    // A copy is not written, so its original must stand in for it.
    let shown_as = |position: usize| match layout.fields[position].placement {
        Placement::CopyOf(original) => original,
        _ => position,
    };
    for position in 0..worths.len() {
        let original = shown_as(position);
        worths[original].score = worths[original].score.max(worths[position].score);
    }
    for table in 0..layout.tables.len() {
        let filled: Vec<_> =
            layout.columns(table).filter(|(at, _)| values[*at].filled * 2 > values[*at].rows).collect();
        let varying: Vec<_> = filled.iter().copied().filter(|(at, _)| values[*at].varies()).collect();
        let title = best_named(&varying, &NAMES);
        let mut identifying: Vec<_> =
            [best_named(&varying, &IDS), best_named(&varying, &NUMBERS), title].into_iter().flatten().collect();
        // If the names do not yield two columns that tell the rows apart, the first columns that do so are added.
        for (position, _) in varying.iter().filter(|(position, _)| values[*position].links == 0) {
            if identifying.len() < 2 && !identifying.contains(position) {
                identifying.push(*position);
            }
        }
        for position in identifying.into_iter().chain(best_named(&filled, &STATES)) {
            worths[shown_as(position)].is_essential = true;
        }
        if let Some(title) = title {
            worths[shown_as(title)].is_title = true;
        }
    }
    worths
}

pub(super) fn names_a_state(path: &[Step]) -> bool {
    path.len() == 1 && last_words(path).last().is_some_and(|word| STATES.contains(&word.as_str()))
}

fn last_words(path: &[Step]) -> Vec<String> {
    words::of_identifier(path::keys(path).next_back().unwrap_or_default())
}

/// A row's own `title` goes before its `milestone.title`, and `id` goes before `order_id`.
fn best_named(columns: &[(usize, &Field)], names: &[&str]) -> Option<usize> {
    let rank = |(position, field): &(usize, &Field)| {
        let words = last_words(&field.path);
        let likelihood = names.iter().position(|name| Some(*name) == words.last().map(String::as_str))?;
        Some((field.path.len(), words.len() > 1, likelihood, *position))
    };
    columns.iter().filter_map(rank).min().map(|(.., position)| position)
}

fn score(field: &Field, values: &Values, focus: &Focus) -> f64 {
    let words = last_words(&field.path);
    let ends_in = |names: &[&str]| words.last().is_some_and(|word| names.contains(&word.as_str()));
    let all_words: Vec<_> = path::keys(&field.path).flat_map(words::of_identifier).collect();
    // `node_id` is a token, but GraphQL wraps every row in a `node`.
    let is_decoration =
        |word: &String| DECORATIONS.contains(&word.as_str()) && (word != "node" || words.contains(word));
    let most = |count: usize| count * 2 > values.filled;
    let depth = path::keys(&field.path).count().clamp(1, 4) - 1;
    let is_asked_for = path::keys(&field.path).next_back().is_some_and(|key| focus.has_term(key));
    // A row's own address is how a model cites it, and often the only place that says where it belongs.
    let is_own_link = depth == 0 && matches!(&words[..], [word] if word == "url" || word == "link");
    let signs = [
        (true, 1.5 - 0.4 * depth as f64),
        (ends_in(&IDS) || ends_in(&NUMBERS) || ends_in(&NAMES) || ends_in(&STATES) || ends_in(&CONTENTS), 1.5),
        (values.rows > 1 && values.varies(), 1.0),
        (values.rows > 1 && values.distinct == 1, -1.0),
        (values.failures > 0 && values.failures * 4 <= values.rows.max(4), 3.0),
        (is_asked_for, 4.0),
        (values.filled == 0, -5.0),
        (most(values.flags), -1.2),
        (most(values.times), -1.0),
        (most(values.links), if is_own_link { 0.8 } else { -2.6 }),
        (all_words.iter().any(is_decoration), -4.5),
    ];
    signs.iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum()
}

impl Values {
    fn of(field: &Field) -> Self {
        let contents = field.texts().flatten().map(|text| text.trim_matches(['"', '[', ']', '{', '}', ',']));
        let filled: Vec<_> = contents.filter(|content| !content.is_empty() && *content != "null").collect();
        let count = |holds: fn(&str) -> bool| filled.iter().filter(|content| holds(content)).count();
        Self {
            rows: field.cells.len(),
            filled: filled.len(),
            distinct: filled.iter().collect::<FxHashSet<_>>().len(),
            links: count(|content| content.contains("://") && !content.contains(' ')),
            flags: count(|content| content.starts_with("true") || content.starts_with("false")),
            times: count(|content| content.get(10..11) == Some("T") && content.get(13..14) == Some(":")),
            failures: count(|content| content.len() < 200 && failure_words::are_among(content, &words::of(content))),
        }
    }

    fn varies(&self) -> bool {
        self.distinct * 2 > self.rows
    }
}
