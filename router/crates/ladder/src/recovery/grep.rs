//! Lists the lines that match a pattern, with their numbers and their neighbours, as `grep -n -C 2` does.

use std::collections::BTreeMap;

use regex::{Regex, RegexBuilder};
use tool_guardian_core::text;

use crate::lines::{self, Line};

const CONTEXT_LINES: usize = 2;
const CONTEXT_LINE_CHARS: usize = 200;
/// Of a long matching line, this much is shown on each side of the start of a match.
const BYTES_AROUND_MATCH: usize = 200;
const MOST_MATCHES_PER_LINE: usize = 5;

pub struct Matches {
    pub text: String,
    /// How many matching lines `text` shows.
    pub shown: usize,
    /// How many lines match in the whole text.
    pub total: usize,
    /// The first matching line for which there was no room.
    pub next_line: Option<usize>,
}

/// Compiles what the model typed, ignoring case. It is taken as plain text if it is no valid regular expression, or
/// matches nothing in `whole` as one.
pub fn pattern(typed: &str, whole: &str) -> Option<Regex> {
    let compile =
        |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).crlf(true).build().ok();
    compile(typed).filter(|regex| regex.is_match(whole)).or_else(|| compile(&regex::escape(typed)))
}

/// Shows the matches from `first_line` on that fit in the limits. One is always shown, so that paging advances.
pub fn search(whole: &str, pattern: &Regex, first_line: usize, most_lines: usize, most_bytes: usize) -> Matches {
    let mut entries_by_line = BTreeMap::new();
    let mut bytes = 0;
    let mut shown = 0;
    let mut total = 0;
    let mut next_line = None;
    for (line, first_match) in matching_lines(whole, pattern) {
        total += 1;
        if line.number < first_line || next_line.is_some() {
            continue;
        }
        let mut added = context_entries(whole, line);
        added.retain(|(number, _)| !entries_by_line.contains_key(number));
        added.push((line.number, format!("{}: {}", line.number, around_matches(whole, line, first_match, pattern))));
        bytes += added.iter().map(|(_, entry)| entry.len() + "\n--".len()).sum::<usize>();
        if shown > 0 && (bytes > most_bytes || entries_by_line.len() + added.len() > most_lines) {
            next_line = Some(line.number);
        } else {
            shown += 1;
            entries_by_line.extend(added);
        }
    }
    Matches { text: join_with_gaps(entries_by_line), shown, total, next_line }
}

/// Returns each matching line, with the byte of `whole` at which its first match starts. The search runs over the
/// whole text, so that a match may span the pieces of a huge line.
pub fn matching_lines<'a>(whole: &'a str, pattern: &'a Regex) -> impl Iterator<Item = (Line<'a>, usize)> {
    let mut lines = lines::of(whole);
    let mut from = 0;
    std::iter::from_fn(move || {
        let match_start = pattern.find_at(whole, from)?.start();
        let line = lines.find(|line| line.end() > match_start)?;
        from = line.end();
        Some((line, match_start))
    })
}

/// Returns the number and the entry of each neighbour. A very long line gets none, since it is its own context.
fn context_entries(whole: &str, line: Line) -> Vec<(usize, String)> {
    if line.text.len() >= lines::LONGEST / 4 {
        return Vec::new();
    }
    let entry = |near: Line| format!("{}- {}", near.number, text::clip(near.text.trim_end(), CONTEXT_LINE_CHARS));
    let neighbours = line.preceding(whole).take(CONTEXT_LINES).chain(line.following(whole).take(CONTEXT_LINES));
    neighbours.map(|near| (near.number, entry(near))).collect()
}

fn join_with_gaps(entries_by_line: BTreeMap<usize, String>) -> String {
    let mut text = String::new();
    let mut previous = None;
    for (number, entry) in entries_by_line {
        if let Some(previous) = previous {
            text += if number > previous + 1 { "\n--\n" } else { "\n" };
        }
        text += &entry;
        previous = Some(number);
    }
    text
}

/// Returns a short line whole, and of a long one the text around its first few matches.
fn around_matches(whole: &str, line: Line, first_match: usize, pattern: &Regex) -> String {
    let is_complete = line.text.ends_with('\n') || line.end() == whole.len();
    if is_complete && line.text.len() <= 3 * BYTES_AROUND_MATCH {
        return line.text.trim_end().to_owned();
    }
    let mut shown = String::new();
    let mut shown_to = line.start;
    let mut match_start = first_match;
    for _ in 0..MOST_MATCHES_PER_LINE {
        let start = whole.floor_char_boundary(match_start.saturating_sub(BYTES_AROUND_MATCH)).max(shown_to);
        if start > shown_to {
            shown.push('…');
        }
        // The excerpt may run on into the next piece of a huge line, but not past a line break.
        shown_to = whole.floor_char_boundary(match_start + BYTES_AROUND_MATCH);
        if let Some(line_break) = whole[match_start..shown_to].find('\n') {
            shown_to = match_start + line_break + 1;
        }
        shown += whole[start..shown_to].trim_end_matches(['\r', '\n']);
        if shown_to >= line.end() {
            return shown;
        }
        match pattern.find_at(&whole[..line.end()], shown_to) {
            Some(next) => match_start = next.start(),
            None => return shown + "…",
        }
    }
    shown + "… [more matches in this line]"
}
