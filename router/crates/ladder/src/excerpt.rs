//! Cuts one long line or value, and says in the place of each cut how many characters are missing.

use std::ops::Range;

use tool_guardian_core::text::{self, thousands};

use crate::{failure_words, terminal, words};

const BYTES_BEFORE_FAILURE: usize = 30;
const BYTES_AFTER_FAILURE: usize = 130;
/// Two failures count as one if this many words from the failure word on differ only in their values.
const WORDS_THAT_IDENTIFY_A_FAILURE: usize = 5;
/// A shorter rest is kept, because the note about it would save nothing.
const SHORTEST_CUT_BYTES: usize = 16;

/// Returns the line as a terminal shows it. If it is longer than `room`, only its start, its end and the text around each
/// different failure are kept. The failures may take it past `room`.
pub(crate) fn of_line(line: &str, room: usize) -> String {
    let line = terminal::visible(line);
    if line.chars().count() <= room {
        return line.into_owned();
    }
    let head_end = text::prefix(&line, room * 2 / 3).len();
    let tail_start = line.char_indices().nth_back(room / 6).map_or(0, |(at, _)| at);
    let mut kept = vec![0..head_end, tail_start..line.len()];
    kept.extend(around_failures(&line, room / 100 + 1));
    kept.sort_by_key(|range| range.start);

    let mut excerpt = String::new();
    let mut written_to = 0;
    for range in kept {
        if range.start > written_to {
            excerpt += &omission_note(&line[written_to..range.start]);
            written_to = range.start;
        }
        if range.end > written_to {
            excerpt += &line[written_to..range.end];
            written_to = range.end;
        }
    }
    excerpt
}

/// Returns the bytes around each of the first `most` different failures that the line reports.
fn around_failures(line: &str, most: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut seen_shapes = Vec::new();
    for word in failure_words::among(line, &words::of(line)) {
        let start = line.floor_char_boundary(word.start.saturating_sub(BYTES_BEFORE_FAILURE));
        let end = line.floor_char_boundary(word.start + BYTES_AFTER_FAILURE);
        let mut message = words::of(&line[word.start..end]);
        message.truncate(WORDS_THAT_IDENTIFY_A_FAILURE);
        let shape = words::shape(&message);
        if !seen_shapes.contains(&shape) {
            seen_shapes.push(shape);
            ranges.push(start..end);
        }
        if ranges.len() == most {
            break;
        }
    }
    ranges
}

/// Returns the first `chars` characters, with a note of how many follow.
pub(crate) fn start(value: &str, chars: usize) -> String {
    let (kept, rest) = value.split_at(text::prefix(value, chars).len());
    if rest.len() < SHORTEST_CUT_BYTES { value.to_owned() } else { [kept, &omission_note(rest)].concat() }
}

fn omission_note(omitted: &str) -> String {
    format!("[…{} chars]", thousands(omitted.chars().count()))
}
