//! Collects the lines that a summary shows, and writes them in the log's order with a note for each gap between them.

use std::collections::BTreeMap;

use tool_guardian_core::text::{self, thousands};

use crate::lines::Line;
use crate::{excerpt, terminal};

/// This much is counted for each note such as `[… 1,200 lines]`.
const GAP_NOTE_CHARS: usize = 20;

pub(super) struct Selection {
    entries_by_line: BTreeMap<usize, String>,
    chars: usize,
}

impl Selection {
    pub(super) fn new() -> Self {
        // With no line selected, the whole log is one gap.
        Self { entries_by_line: BTreeMap::new(), chars: GAP_NOTE_CHARS }
    }

    /// Returns how many characters the selection will take at most once it is written.
    pub(super) fn chars(&self) -> usize {
        self.chars
    }

    pub(super) fn has(&self, line: &Line) -> bool {
        self.entries_by_line.contains_key(&line.number)
    }

    /// Adds the line, cut to about `width` and followed by `note`, unless the selection would then pass `limit`.
    pub(super) fn add(&mut self, line: &Line, width: usize, note: &str, limit: usize) {
        if !self.has(line) && self.chars < limit {
            self.insert(line, &(excerpt::of_line(line.text, width) + note), limit);
        }
    }

    /// Does the same with only the start of the line, and without the spaces that align its columns.
    pub(super) fn add_start(&mut self, line: &Line, width: usize, limit: usize) {
        self.insert(line, &text::clip(&text::one_line(&terminal::visible(line.text)), width), limit);
    }

    fn insert(&mut self, line: &Line, shown: &str, limit: usize) {
        let entry = format!("{}: {shown}\n", line.number);
        // The line splits a gap in two, but there is no gap on a side where its neighbour is selected.
        let neighbours = [line.number - 1, line.number + 1];
        let closed_gaps = neighbours.iter().filter(|number| self.entries_by_line.contains_key(number)).count();
        let chars = (self.chars + entry.chars().count() + GAP_NOTE_CHARS).saturating_sub(closed_gaps * GAP_NOTE_CHARS);
        if chars <= limit {
            self.chars = chars;
            self.entries_by_line.insert(line.number, entry);
        }
    }

    /// Adds the few blank lines between this line and the next selected one, which take less room than a gap's note.
    pub(super) fn close_blank_gaps(&mut self, line: &Line, log: &str) {
        const MOST_BLANK_LINES: usize = 2;
        if !self.has(line) {
            return;
        }
        let sides: [Vec<_>; 2] = [
            line.preceding(log).take(MOST_BLANK_LINES + 1).collect(),
            line.following(log).take(MOST_BLANK_LINES + 1).collect(),
        ];
        for side in sides {
            let gap = &side[..side.iter().position(|near| self.has(near)).unwrap_or(0)];
            if gap.iter().all(|near| terminal::visible(near.text).is_empty()) {
                for near in gap {
                    self.add(near, 0, "", usize::MAX);
                }
            }
        }
    }

    pub(super) fn into_text(self, total_lines: usize) -> String {
        let mut text = String::new();
        let mut previous = 0;
        for (number, entry) in self.entries_by_line {
            text += &gap_note(number - previous - 1);
            text += &entry;
            previous = number;
        }
        text += &gap_note(total_lines - previous);
        text.trim_end().to_owned()
    }
}

fn gap_note(lines: usize) -> String {
    match lines {
        0 => String::new(),
        1 => "[… 1 line]\n".to_owned(),
        _ => format!("[… {} lines]\n", thousands(lines)),
    }
}
