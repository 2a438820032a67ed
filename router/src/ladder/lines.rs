//! Lines as every notice, summary and page numbers them. A huge line counts as several, so that a line number can
//! reach each part of it.

/// In bytes. A longer line gives up pieces from its start until the rest is this short.
pub(crate) const LONGEST: usize = 8_000;
const PIECE: usize = 3_000;

#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    /// From 1.
    pub(crate) number: usize,
    /// Where it starts in the whole text, in bytes.
    pub(crate) start: usize,
    /// With its line end, if it has one.
    pub(crate) text: &'a str,
}

pub(crate) fn of(text: &str) -> impl Iterator<Item = Line<'_>> {
    Line { number: 0, start: 0, text: "" }.following(text)
}

impl Line<'_> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(crate) fn following(self, whole: &str) -> impl Iterator<Item = Line<'_>> + use<'_> {
        let (mut number, mut end) = (self.number, self.end());
        std::iter::from_fn(move || {
            let (start, rest) = (end, whole.get(end..).filter(|rest| !rest.is_empty())?);
            let length = match memchr::memchr(b'\n', &rest.as_bytes()[..rest.len().min(LONGEST)]) {
                Some(at) => at + 1,
                None if rest.len() <= LONGEST => rest.len(),
                None => rest.floor_char_boundary(PIECE),
            };
            (number, end) = (number + 1, start + length);
            Some(Line { number, start, text: &rest[..length] })
        })
    }

    /// Nearest first. It stops at a huge line, whose pieces can be counted only from its start.
    pub(crate) fn preceding(self, whole: &str) -> impl Iterator<Item = Line<'_>> + use<'_> {
        let before = whole[..self.start].split_inclusive('\n').rev();
        let whole_lines = before.take_while(|text| text.ends_with('\n') && text.len() <= LONGEST);
        whole_lines.scan((self.number, self.start), |(number, start), text| {
            (*number, *start) = (*number - 1, *start - text.len());
            Some(Line { number: *number, start: *start, text })
        })
    }
}
