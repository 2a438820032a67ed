//! Splits a text into numbered lines.
//!
//! Every summary, notice and page takes its line numbers from here, so they all agree. A huge line, such as minified
//! JSON, counts as several, so that the model can reach each part of it by number.

/// No line has more bytes than this. Pieces are split off the start of a longer one until the rest is short enough.
pub const LONGEST: usize = 8_000;
pub const PIECE_BYTES: usize = 3_000;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// The first line has number 1.
    pub number: usize,
    /// The byte of the whole text at which the line starts.
    pub start: usize,
    /// The text includes the line break, if there is one.
    pub text: &'a str,
}

pub fn of(text: &str) -> impl Iterator<Item = Line<'_>> {
    let before_first = Line { number: 0, start: 0, text: "" };
    before_first.following(text)
}

impl Line<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Returns the lines of `whole` after this one.
    pub fn following(self, whole: &str) -> impl Iterator<Item = Line<'_>> + use<'_> {
        let mut number = self.number;
        let mut start = self.end();
        std::iter::from_fn(move || {
            let rest = whole.get(start..).filter(|rest| !rest.is_empty())?;
            number += 1;
            let line = Line { number, start, text: &rest[..first_line_length(rest)] };
            start = line.end();
            Some(line)
        })
    }

    /// Returns the lines of `whole` before this one, nearest first. It stops at a huge line, because the pieces of one
    /// can be counted only from its start.
    pub fn preceding(self, whole: &str) -> impl Iterator<Item = Line<'_>> + use<'_> {
        let mut number = self.number;
        let mut start = self.start;
        let before = whole[..start].split_inclusive('\n').rev();
        before.take_while(|text| text.ends_with('\n') && text.len() <= LONGEST).map(move |text| {
            number -= 1;
            start -= text.len();
            Line { number, start, text }
        })
    }
}

fn first_line_length(text: &str) -> usize {
    match memchr::memchr(b'\n', &text.as_bytes()[..text.len().min(LONGEST)]) {
        Some(at) => at + 1,
        None if text.len() <= LONGEST => text.len(),
        None => text.floor_char_boundary(PIECE_BYTES),
    }
}
