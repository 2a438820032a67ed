//! Lists the lines that match a pattern, with their numbers and their neighbours, as `grep -n -C 2` does.
//! Where the text has records, it lists the records that match.

use std::collections::BTreeMap;
use std::ops::Range;

use regex::Regex;
use tool_guardian_core::json::Json;
use tool_guardian_core::text;

use super::Limits;
use super::records::Records;
use crate::lines::{self, Line};
use crate::{excerpt, stack_trace};

const CONTEXT_LINES: usize = 2;
const CONTEXT_LINE_CHARS: usize = 200;
/// Of a long matching line, this much is shown on each side of the start of a match.
const BYTES_AROUND_MATCH: usize = 200;
const MOST_MATCHES_PER_LINE: usize = 5;
const MOST_TRACE_LINES: usize = 60;
const RECORD_LINE_CHARS: usize = 3_000;

/// A line's number, and the byte at which a row on that line starts.
type Place = (usize, usize);
type Entry = (Place, String);

struct Hit<'a> {
    line: Line<'a>,
    /// The byte of the whole text at which the match starts.
    at: usize,
    record: Option<Range<usize>>,
}

pub struct Matches {
    pub text: String,
    /// How many matching lines `text` shows.
    pub shown: usize,
    /// How many lines match in the whole text.
    pub total: usize,
    /// The first matching line for which there was no room.
    pub next_line: Option<usize>,
    /// Whether records were counted in the place of lines.
    pub has_records: bool,
}

/// Shows the matches from `first_line` on that fit in the limits. One is always shown, so that paging advances.
///
/// `context` is the number of lines on each side of a match. Without it, a match in a record gets that whole record.
pub fn search(whole: &str, pattern: &Regex, context: Option<usize>, first_line: usize, limits: Limits) -> Matches {
    let records = if context.is_none() { Records::of(whole) } else { Records::None };
    let mut entries = BTreeMap::new();
    if let (Records::Delimited(_), Some(header)) = (&records, lines::of(whole).next()) {
        entries.extend([record_line_entry(header, '-')]);
    }
    let mut matches = Matches { text: String::new(), shown: 0, total: 0, next_line: None, has_records: false };
    let (mut size, mut first_shown) = (0, None);
    for hit in hits(whole, pattern, records.ranges()) {
        matches.total += 1;
        matches.has_records |= hit.record.is_some();
        if hit.line.number < first_line || matches.next_line.is_some() {
            continue;
        }
        let added = match (&records, hit.record.clone()) {
            (Records::Rows(_), Some(row)) => vec![row_entry(whole, &hit, row, pattern, limits)],
            (_, Some(block)) => block_entries(whole, &hit, block, pattern, limits),
            (_, None) => line_entries(whole, &hit, pattern, context, limits),
        };
        // A neighbour that is there already may turn out to match too.
        let is_new = |(place, _): &&Entry| !entries.contains_key(place);
        let new_lines = added.iter().filter(is_new).count();
        size += added.iter().filter(is_new).map(|(_, entry)| limits.size.of(entry) + "\n--".len()).sum::<usize>();
        // The next page starts at a line, so this one must get past its first.
        let has_advanced = hit.line.number > *first_shown.get_or_insert(hit.line.number);
        if has_advanced && (size > limits.size.most() || entries.len() + new_lines > limits.lines) {
            matches.next_line = Some(hit.line.number);
            // The next page has all rows of that line.
            if matches!(records, Records::Rows(_)) {
                matches.shown -= entries.split_off(&(hit.line.number, 0)).len().min(matches.shown - 1);
            }
            continue;
        }
        matches.shown += 1;
        for (place, entry) in added {
            if place.0 == hit.line.number || !entries.contains_key(&place) {
                entries.insert(place, entry);
            }
        }
    }
    Matches { text: join_with_gaps(entries, !matches!(records, Records::Rows(_))), ..matches }
}

/// Returns the first match of each record, and of each line outside the records.
fn hits<'a>(whole: &'a str, pattern: &'a Regex, records: &'a [Range<usize>]) -> impl Iterator<Item = Hit<'a>> {
    let mut lines = lines::of(whole).peekable();
    let mut from = 0;
    std::iter::from_fn(move || {
        let at = pattern.find_at(whole, from)?.start();
        while lines.next_if(|line| line.end() <= at).is_some() {}
        let line = *lines.peek()?;
        let next_record = records.get(records.partition_point(|record| record.end <= at));
        let record = next_record.filter(|record| record.start <= at).cloned();
        from = match (&record, next_record) {
            (Some(own), _) => own.end,
            (None, next) => line.end().min(next.map_or(usize::MAX, |next| next.start)),
        };
        Some(Hit { line, at, record })
    })
}

/// Returns each matching line, with the byte of `whole` at which its first match starts. The search runs over the
/// whole text, so that a match may span the pieces of a huge line.
pub fn matching_lines<'a>(whole: &'a str, pattern: &'a Regex) -> impl Iterator<Item = (Line<'a>, usize)> {
    hits(whole, pattern, &[]).map(|hit| (hit.line, hit.at))
}

/// A row that is larger than the page is shown by its start, which says what it is, and the text around the match.
fn row_entry(whole: &str, hit: &Hit, row: Range<usize>, pattern: &Regex, limits: Limits) -> Entry {
    let text = whole[row.clone()].trim_start();
    let is_member = text.starts_with(['"', '\'']) && text.ends_with('}');
    let enclosed = if is_member { format!("{{{text}}}") } else { text.to_owned() };
    let mut shown = Json::parse(&enclosed).map_or_else(|| enclosed.clone(), |row| row.compact().into_string());
    if limits.size.of(&shown) > limits.size.most() {
        let around = around_matches(whole, hit.line, hit.at, pattern);
        shown = format!("{} {}", excerpt::start(&shown, CONTEXT_LINE_CHARS), around.trim_start());
    }
    ((hit.line.number, row.start), format!("{}: {shown}", hit.line.number))
}

/// A record that is larger than the page is shown from its start as far as it fits, with the line that matches.
fn block_entries(whole: &str, hit: &Hit, block: Range<usize>, pattern: &Regex, limits: Limits) -> Vec<Entry> {
    let is_inside = |line: &Line| block.contains(&line.start);
    let first = hit.line.preceding(whole).take_while(is_inside).last().unwrap_or(hit.line);
    let mut lines = std::iter::once(first).chain(first.following(whole).take_while(is_inside));
    let mut entries = vec![match_entry(whole, hit.line, hit.at, pattern)];
    let mut size = limits.size.of(&entries[0].1) + CONTEXT_LINE_CHARS;
    while let Some(line) = lines.next() {
        let entry = record_line_entry(line, if pattern.is_match(line.text) { ':' } else { '-' });
        size += limits.size.of(&entry.1) + 1;
        if entries.len() > 1 && (size > limits.size.most() || entries.len() > limits.lines) {
            let last = lines.last().unwrap_or(line).number;
            entries.push(((line.number, 1), format!("[… the record goes on from line {} to {last}]", line.number)));
            break;
        }
        if line.number != hit.line.number || line.text.len() <= RECORD_LINE_CHARS {
            entries.push(entry);
        }
    }
    entries
}

fn record_line_entry(line: Line, mark: char) -> Entry {
    ((line.number, 0), format!("{}{mark} {}", line.number, excerpt::start(line.text.trim_end(), RECORD_LINE_CHARS)))
}

/// A very long line gets no neighbours unless they are asked for, since it is its own context. An entry of a log goes
/// on for as long as its stack trace does.
fn line_entries(whole: &str, hit: &Hit, pattern: &Regex, context: Option<usize>, limits: Limits) -> Vec<Entry> {
    let line = hit.line;
    let (before, after) = match context {
        Some(lines) => (lines, lines),
        None if line.text.len() >= lines::LONGEST / 4 => (0, 0),
        None => {
            let following = line.following(whole).take(MOST_TRACE_LINES).enumerate();
            let trace =
                following.take_while(|(distance, near)| *distance == 0 || stack_trace::is_trace_line(near.text));
            (CONTEXT_LINES, trace.count().max(CONTEXT_LINES))
        }
    };
    let mut entries = vec![match_entry(whole, line, hit.at, pattern)];
    let sides: [&mut dyn Iterator<Item = Line>; 2] =
        [&mut line.preceding(whole).take(before), &mut line.following(whole).take(after)];
    for side in sides {
        let mut size = limits.size.of(&entries[0].1) / 2;
        entries.extend(side.take(limits.lines / 2).map(neighbour_entry).take_while(|(_, entry)| {
            size += limits.size.of(entry) + 1;
            size <= limits.size.most() / 2
        }));
    }
    entries
}

fn match_entry(whole: &str, line: Line, at: usize, pattern: &Regex) -> Entry {
    ((line.number, 0), format!("{}: {}", line.number, around_matches(whole, line, at, pattern)))
}

fn neighbour_entry(line: Line) -> Entry {
    ((line.number, 0), format!("{}- {}", line.number, text::clip(line.text.trim_end(), CONTEXT_LINE_CHARS)))
}

fn join_with_gaps(entries: BTreeMap<Place, String>, marks_gaps: bool) -> String {
    let mut text = String::new();
    let mut previous = None;
    for ((number, _), entry) in entries {
        if let Some(previous) = previous {
            text += if marks_gaps && number > previous + 1 { "\n--\n" } else { "\n" };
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
