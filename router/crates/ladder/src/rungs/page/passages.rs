//! Picks lines from anywhere in a document: those that the call's arguments mention, and those that announce a failure.

use super::start::is_only_links;
use crate::focus::Focus;
use crate::lines::{self, Line};
use crate::output_signs::announces_failure;
use crate::{excerpt, text_kind};

const MOST_PASSAGES: usize = 5;
const LINE_CHARS: usize = 400;
const MOST_FAILURE_LINES: usize = 8;

/// Returns the lines that best match the arguments, each with those that follow it.
pub(super) fn mentioned(whole: &str, focus: &Focus, room: usize) -> String {
    const TITLE: &str = "Lines that match the call's arguments:";
    if focus.is_empty() {
        return String::new();
    }
    let is_content = |line: &Line| !line.text.trim().is_empty() && !is_only_links(line.text);
    let lines: Vec<_> = lines::of(whole).filter(is_content).collect();
    let mut best = focus.matching(lines.iter().map(|line| line.text));
    best.truncate(4 * MOST_PASSAGES);
    best.sort_by_key(|position| !text_kind::is_heading(lines[*position].text));
    best.truncate(MOST_PASSAGES);

    let mut shown = std::collections::BTreeMap::new();
    let mut left = room.saturating_sub(TITLE.len());
    for (rank, position) in best.iter().enumerate() {
        // The best match gets half of the room.
        let mut share = if rank + 1 == best.len() { left } else { left / 2 };
        for line in &lines[*position..] {
            let entry = format!("\n{}: {}", line.number, around_match(line.text.trim_end(), focus));
            let chars = entry.chars().count();
            if chars > share || shown.insert(line.number, entry).is_some() {
                break;
            }
            share -= chars;
            left -= chars;
        }
    }
    if shown.is_empty() {
        String::new()
    } else {
        shown.into_values().fold(TITLE.to_owned(), |text, entry| text + &entry)
    }
}

/// Returns a short line whole, and of a long one the part that has a word of the arguments.
pub(super) fn around_match(line: &str, focus: &Focus) -> String {
    let place = focus.place_in(line).filter(|place| *place > LINE_CHARS / 2 && line.len() > LINE_CHARS);
    let start = line.floor_char_boundary(place.map_or(0, |place| place - LINE_CHARS / 4));
    [if start > 0 { "…" } else { "" }, &excerpt::start(&line[start..], LINE_CHARS)].concat()
}

/// Lists the lines that announce a failure, if there are only a few. The text may be a log that was not recognised.
pub(super) fn with_failures(whole: &str, room: usize) -> String {
    let failures = lines::of(whole).filter(|line| announces_failure(line.text));
    let failures: Vec<_> = failures.take(MOST_FAILURE_LINES + 1).collect();
    if failures.is_empty() || failures.len() > MOST_FAILURE_LINES {
        return String::new();
    }
    let mut listed = String::new();
    for line in &failures {
        listed += &format!("\n{}: {}", line.number, excerpt::start(line.text.trim(), room * 2 / 3 / failures.len()));
    }
    if listed.chars().count() < room { format!("Lines that report a failure:{listed}") } else { String::new() }
}

/// Returns the last few lines, where a program's output has its outcome.
pub(super) fn last(whole: &str, room: usize) -> String {
    let end = &whole[whole.ceil_char_boundary(whole.len().saturating_sub(room.saturating_sub(20)))..];
    match end.trim_end().split_once('\n') {
        Some((_, whole_lines)) => format!("The end:\n{whole_lines}"),
        None => String::new(),
    }
}
