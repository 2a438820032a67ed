//! The lines that match a pattern, numbered and with context.

use std::collections::BTreeMap;

use regex::{Regex, RegexBuilder};

use crate::ladder::lines::{self, Line};
use crate::text;

const CONTEXT_LINES: usize = 2;
/// Bytes shown of a long line: around a match, and of a line of context.
const AROUND_MATCH: usize = 200;
const CONTEXT_CHARS: usize = 200;

pub(crate) struct Matches {
    pub(crate) text: String,
    pub(crate) shown: usize,
    /// Matching lines in the whole text.
    pub(crate) total: usize,
    /// The first matching line that found no room.
    pub(crate) next_line: Option<usize>,
}

/// Without regard to case. A pattern that is no regex, or that finds nothing as one, is plain text.
pub(crate) fn pattern(typed: &str, whole: &str) -> Option<Regex> {
    let compile =
        |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).crlf(true).build().ok();
    compile(typed).filter(|regex| regex.is_match(whole)).or_else(|| compile(&regex::escape(typed)))
}

pub(crate) fn search(whole: &str, pattern: &Regex, first_line: usize, most_lines: usize, most_bytes: usize) -> Matches {
    let mut matches = Matches { text: String::new(), shown: 0, total: 0, next_line: None };
    let (mut entries, mut bytes) = (BTreeMap::new(), 0);
    for (line, at) in matching_lines(whole, pattern) {
        matches.total += 1;
        if line.number < first_line || matches.next_line.is_some() {
            continue;
        }
        let hit = format!("{}: {}", line.number, around_matches(whole, line, at, pattern));
        let neighbours = line.preceding(whole).take(CONTEXT_LINES).chain(line.following(whole).take(CONTEXT_LINES));
        let context =
            neighbours.filter(|near| !entries.contains_key(&near.number) && line.text.len() < lines::LONGEST / 4);
        let context = context
            .map(|near| (near.number, format!("{}- {}", near.number, text::clip(near.text.trim_end(), CONTEXT_CHARS))));
        let added: Vec<_> = context.chain([(line.number, hit)]).collect();
        bytes += added.iter().map(|(_, entry)| entry.len() + "\n--".len()).sum::<usize>();
        if matches.shown > 0 && (bytes > most_bytes || entries.len() + added.len() > most_lines) {
            matches.next_line = Some(line.number);
        } else {
            matches.shown += 1;
            entries.extend(added);
        }
    }
    let mut previous = None;
    for (number, entry) in entries {
        let separator = previous.map_or("", |previous| if number > previous + 1 { "\n--\n" } else { "\n" });
        matches.text.extend([separator, &entry]);
        previous = Some(number);
    }
    matches
}

/// Each with where its first match starts. The search runs over the whole text, so that a match may span the
/// pieces of a huge line.
pub(crate) fn matching_lines<'a>(whole: &'a str, pattern: &'a Regex) -> impl Iterator<Item = (Line<'a>, usize)> {
    let (mut lines, mut from) = (lines::of(whole), 0);
    std::iter::from_fn(move || {
        let line = lines.next().filter(|_| from < whole.len())?;
        let at = pattern.find_at(whole, from)?.start();
        let line = if line.end() > at { line } else { lines.find(|line| line.end() > at)? };
        from = line.end();
        Some((line, at))
    })
}

/// A short line whole; of a long one, what surrounds its matches.
fn around_matches(whole: &str, line: Line, first: usize, pattern: &Regex) -> String {
    const MOST_PER_LINE: usize = 5;
    if line.text.len() <= 3 * AROUND_MATCH && (line.text.ends_with('\n') || line.end() == whole.len()) {
        return line.text.trim_end().to_owned();
    }
    let (mut shown, mut end, mut next) = (String::new(), line.start, Some(first));
    for _ in 0..MOST_PER_LINE {
        let Some(at) = next else { break };
        let start = whole.floor_char_boundary(at.saturating_sub(AROUND_MATCH)).max(end);
        shown.extend((start > end).then_some("…"));
        end = whole.floor_char_boundary(at + AROUND_MATCH);
        end = whole[at..end].find('\n').map_or(end, |length| at + length + 1);
        shown += whole[start..end].trim_end_matches(['\r', '\n']);
        next =
            (end < line.end()).then(|| pattern.find_at(&whole[..line.end()], end)).flatten().map(|found| found.start());
    }
    shown.extend((end < line.end()).then_some(if next.is_some() { "… [more matches in this line]" } else { "…" }));
    shown
}
