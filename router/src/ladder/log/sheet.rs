//! The lines chosen from a log, numbered, with each gap between them marked.

use std::collections::BTreeMap;

use crate::ladder::excerpt;
use crate::ladder::lines::Line;
use crate::text::thousands;

/// What the mark of a gap may take.
const GAP_CHARS: usize = 22;

pub(super) struct Sheet {
    entries: BTreeMap<usize, String>,
    /// What it will take when written.
    pub(super) chars: usize,
}

impl Sheet {
    pub(super) fn new() -> Self {
        Self { entries: BTreeMap::new(), chars: GAP_CHARS }
    }

    pub(super) fn has(&self, line: &Line) -> bool {
        self.entries.contains_key(&line.number)
    }

    /// Adds the line, cut to `width`, unless that takes the sheet past `limit`. True if the line is on the sheet.
    pub(super) fn add(&mut self, line: &Line, width: usize, suffix: &str, limit: usize) -> bool {
        if self.has(line) || self.chars >= limit {
            return self.has(line);
        }
        let entry = format!("{}: {}{suffix}\n", line.number, excerpt::of_line(line.text, width));
        let neighbours =
            [line.number - 1, line.number + 1].iter().filter(|number| self.entries.contains_key(number)).count();
        let chars = (self.chars + entry.chars().count() + GAP_CHARS).saturating_sub(neighbours * GAP_CHARS);
        if chars <= limit {
            self.chars = chars;
            self.entries.insert(line.number, entry);
        }
        chars <= limit
    }

    pub(super) fn write(mut self, lines: usize) -> String {
        self.entries.insert(lines + 1, String::new());
        let (mut text, mut previous) = (String::new(), 0);
        for (number, entry) in self.entries {
            match number - previous - 1 {
                0 => {}
                1 => text += "[… 1 line]\n",
                gap => text += &format!("[… {} lines]\n", thousands(gap)),
            }
            text += &entry;
            previous = number;
        }
        text.trim_end().to_owned()
    }
}
