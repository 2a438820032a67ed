//! The rungs, and the order in which they are tried.
//!
//! A rung is a module with a function that takes the text and the room, and returns the shorter text. A rung for one
//! kind of text gets a variant in [`TextKind`] and an arm in [`summarise_by_content`]. A rung for any text gets a step
//! in [`first_that_fits`].

mod clean;
mod data;
mod diff;
mod error;
mod log;
mod page;
mod rows;

use crate::structure::Structure;
use crate::text_kind::TextKind;
use crate::{Rules, Shortened};

/// How long the shortened form of one text may be.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// The size that a rung is told to stay within.
    pub(crate) room: usize,
    /// A longer output is thrown away, because it saves too little or passes the ceiling.
    pub(crate) longest_accepted: usize,
    /// The text is over the ceiling, so even a document is cut.
    pub(crate) must_shorten: bool,
}

/// Returns the output of the first rung that applies to `text` and makes it short enough.
pub(crate) fn first_that_fits(text: &str, is_long_error: bool, rules: &Rules, budget: Budget) -> Option<Shortened> {
    let structure = Structure::of(text);
    let structure = structure.as_ref();
    let fits = |output: &str| output.chars().count() <= budget.longest_accepted;

    if is_long_error {
        let summary = error::summarise(text, structure, rules, budget.room);
        if fits(&summary) {
            return Some(Shortened { rule: "error", text: summary });
        }
    }
    if let Some(summary) = summarise_by_content(text, structure, rules, budget.room, 0)
        && fits(&summary.text)
    {
        return Some(summary);
    }
    // JSON or CSV would no longer parse once its repeated lines were replaced by a count.
    if structure.is_none()
        && let Some(cleaned) = clean::within(text, budget.longest_accepted)
    {
        return Some(Shortened { rule: "clean", text: cleaned });
    }
    if budget.must_shorten {
        let first_page = page::with_outline(text, structure, budget.room);
        if fits(&first_page) {
            return Some(Shortened { rule: "page", text: first_page });
        }
    }
    None
}

/// Runs the rung that is made for this kind of text. Returns `None` if there is none, or the text is too short for it.
///
/// A log or a table may arrive inside a JSON string. `enclosing_strings` counts the strings that `text` was taken from.
fn summarise_by_content(
    text: &str,
    structure: Option<&Structure>,
    rules: &Rules,
    room: usize,
    enclosing_strings: usize,
) -> Option<Shortened> {
    // A text over the ceiling is long enough for any rung, whatever that rung's own minimum is.
    let reaches = |minimum: usize| has_at_least(text, minimum.min(rules.ceiling_chars + 1));
    if let Some(structure) = structure {
        if !reaches(rules.struct_min_chars) {
            return None;
        }
        return data::summarise(structure, rules, room, enclosing_strings);
    }
    match TextKind::of(text) {
        TextKind::Diff => Some(Shortened { rule: "diff", text: diff::summarise(text, rules, room) }),
        TextKind::Log if reaches(rules.shell_min_chars) => {
            Some(Shortened { rule: "log", text: log::summarise(text, rules, room, log::Source::Output) })
        }
        TextKind::Log | TextKind::Document => None,
    }
}

/// Reads no further than it must, because the text may be huge.
fn has_at_least(text: &str, chars: usize) -> bool {
    text.chars().nth(chars.saturating_sub(1)).is_some()
}
