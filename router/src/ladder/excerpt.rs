//! One line, or one value, made short enough to show.

use super::{alarms, lines, words};
use crate::text::{self, thousands};

/// Its start, its end, and what stands around each distinct failure between them, in about `room` characters.
pub(super) fn of_line(line: &str, room: usize) -> String {
    const AROUND: (usize, usize) = (30, 130);
    let line = anstream::adapter::strip_str(line).to_string().trim_end().replace('\r', " ");
    if line.chars().count() <= room {
        return line;
    }
    let mut kept = vec![
        0..text::prefix(&line, room / 2).len(),
        line.char_indices().nth_back(room / 4).map_or(0, |(at, _)| at)..line.len(),
    ];
    let (all_words, mut causes) = (words::of(&line), Vec::new());
    for alarm in alarms::among(&line, &all_words) {
        let end = line.floor_char_boundary(alarm.start + AROUND.1);
        let cause = words::shape(&words::of(&line[alarm.start..end]).into_iter().take(5).collect::<Vec<_>>());
        if !causes.contains(&cause) && causes.len() <= room / 100 {
            causes.push(cause);
            kept.push(line.floor_char_boundary(alarm.start.saturating_sub(AROUND.0))..end);
        }
    }
    kept.sort_by_key(|range| range.start);

    let (mut excerpt, mut shown) = (String::new(), 0);
    for range in kept {
        if range.start > shown {
            excerpt += &omission(&line[shown..range.start]);
        }
        excerpt += &line[shown.max(range.start)..shown.max(range.end)];
        shown = shown.max(range.end);
    }
    excerpt
}

/// The first `chars` characters, and how many follow.
pub(super) fn start(value: &str, chars: usize) -> String {
    let (kept, rest) = value.split_at(text::prefix(value, chars).len());
    // A mark is longer than a few characters.
    if rest.len() < 16 { value.to_owned() } else { [kept, &omission(rest)].concat() }
}

fn omission(omitted: &str) -> String {
    format!("[…{} chars]", thousands(omitted.chars().count()))
}

/// The whole lines, unchanged, that fit in `room`; or as much of the first line as does.
pub(super) fn first_page(whole: &str, room: usize) -> &str {
    let most = text::prefix(whole, room);
    let whole_lines = lines::of(whole).map(|line| line.end()).take_while(|end| *end <= most.len()).last();
    whole_lines.filter(|end| *end > most.len() / 2).map_or(most, |end| &whole[..end])
}
