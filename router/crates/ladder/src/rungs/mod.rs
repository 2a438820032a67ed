//! The rungs, and the order in which they are tried.
//!
//! A rung is a module with a function that takes the text and the room, and returns the shorter text. A rung for one
//! kind of text gets a variant in [`TextKind`] and an arm in [`summarise_by_content`]. A rung for any text gets a step
//! in [`first_that_fits`].

mod all_rows;
mod clean;
mod data;
mod diff;
mod error;
mod files;
mod log;
mod page;
mod paths;
mod rows;
mod shares;
mod white_space;

use std::borrow::Cow;

use crate::focus::Focus;
use crate::structure::Structure;
use crate::text_kind::TextKind;
use crate::{Rules, Shortened, conversion};

/// What decides which parts of a text stay.
pub(crate) struct Criteria<'a> {
    pub(crate) rules: &'a Rules,
    pub(crate) focus: Focus,
    /// The text is that of a file, so the parts that are shown should be exact.
    pub(crate) is_file: bool,
}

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

/// A rung's name and its output.
struct Output {
    rule: &'static str,
    text: String,
}

/// Returns the output of the first rung that applies to `text` and makes it short enough.
pub(crate) fn first_that_fits(
    text: &str,
    is_long_error: bool,
    criteria: &Criteria,
    budget: Budget,
) -> Option<Shortened> {
    let own_structure = Structure::of(text);
    let is_long = has_at_least(text, criteria.rules.struct_min_chars) || budget.must_shorten;
    let convert = if budget.must_shorten { conversion::to_json_with_any_table } else { conversion::to_json };
    let converted = (own_structure.is_none() && is_long).then(|| convert(text)).flatten();
    let converted_structure = converted.as_deref().and_then(Structure::of);
    let structure = own_structure.as_ref().or(converted_structure.as_ref());
    let accepted = |Output { rule, text }: Output| {
        let is_short = text.chars().count() <= budget.longest_accepted;
        is_short.then_some(Shortened { rule, text, is_complete: false, can_select: structure.is_some() })
    };

    let error =
        || Output { rule: "error", text: error::summarise(text, own_structure.as_ref(), criteria, budget.room) };
    if let Some(summary) = is_long_error.then(error).and_then(accepted) {
        return Some(summary);
    }
    let compact = own_structure.as_ref().and_then(|json| white_space::remove(text, json, criteria));
    let summary = summarise_by_content(text, structure, criteria, budget, 0).and_then(accepted);
    // Valid JSON is worth more than a summary that is hardly shorter.
    let saves_enough = |summary: &Shortened, json: &str| summary.text.chars().count() * 5 <= json.chars().count() * 4;
    match (summary, compact) {
        (Some(summary), Some(json)) if saves_enough(&summary, &json) => return Some(summary),
        (_, Some(json)) => return Some(Shortened { rule: "json", text: json, is_complete: true, can_select: true }),
        (Some(summary), None) => return Some(summary),
        (None, None) => {}
    }
    // JSON or CSV would no longer parse once its repeated lines were replaced by a count.
    if own_structure.is_none()
        && let Some(cleaned) = clean::within(text, budget.longest_accepted)
    {
        return accepted(Output { rule: "clean", text: cleaned });
    }
    let page = || Output { rule: "page", text: page::preview(text, structure, criteria, budget.room) };
    budget.must_shorten.then(page).and_then(accepted)
}

/// Runs the rung that is made for this kind of text. Returns `None` if there is none, or the text is too short for it.
///
/// A log or a table may arrive inside a JSON string. `enclosing_strings` counts the strings that `text` was taken from.
fn summarise_by_content(
    text: &str,
    structure: Option<&Structure>,
    criteria: &Criteria,
    budget: Budget,
    enclosing_strings: usize,
) -> Option<Output> {
    let Criteria { rules, focus, .. } = criteria;
    let room = budget.room;
    // A text over the ceiling is long enough for any rung, whatever that rung's own minimum is.
    let reaches = |minimum: usize| budget.must_shorten || has_at_least(text, minimum);
    if let Some(structure) = structure {
        return reaches(rules.struct_min_chars)
            .then(|| data::summarise(structure, criteria, budget, enclosing_strings))?;
    }
    let kind = TextKind::of(text);
    if kind == TextKind::Diff {
        let text: &str = &if text.contains('\x1b') {
            anstream::adapter::strip_str(text).to_string().into()
        } else {
            Cow::Borrowed(text)
        };
        return Some(Output { rule: "diff", text: diff::summarise(text, criteria, room) });
    }
    if let Some(paths) = paths::listing::paths(text) {
        return budget.must_shorten.then(|| Output { rule: "paths", text: paths::summarise(&paths, focus, room) });
    }
    let files = reaches(rules.shell_min_chars).then(|| files::split(text, focus)).flatten();
    let is_summarised_as_log = match kind {
        TextKind::Log => reaches(rules.shell_min_chars),
        TextKind::Repetitive => budget.must_shorten,
        TextKind::Diff | TextKind::Document => false,
    };
    match files {
        Some(files) if kind != TextKind::Log || criteria.is_file => {
            budget.must_shorten.then(|| Output { rule: "files", text: files::summarise(text, &files, room) })
        }
        _ if is_summarised_as_log => {
            let names = files.map(|files| files::list(&files, room / 4) + "\n").unwrap_or_default();
            let summary = log::summarise(text, criteria, room - names.chars().count(), log::Source::Output);
            Some(Output { rule: "log", text: names + &summary })
        }
        _ => None,
    }
}

/// Reads no further than it must, because the text may be huge.
fn has_at_least(text: &str, chars: usize) -> bool {
    text.chars().nth(chars.saturating_sub(1)).is_some()
}
