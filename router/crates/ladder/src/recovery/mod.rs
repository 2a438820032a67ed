//! Reads parts of a result's original text, for a model that was given the shortened one and needs more.
//!
//! It can ask for a [`window`] of lines, the lines that match a pattern ([`grep`]), the [`snippets`] that best fit some
//! words, or what a [`jq`] filter selects.

pub mod grep;
pub mod jq;
pub mod pattern;
mod records;
pub mod snippets;
pub mod window;

/// A reply reads this much back unless the model asks for more. Some clients cut a result at 10 KiB, and the reply's
/// closing lines need room too.
pub const PAGE_BYTES: usize = 9_600;

/// How much one reply may hold.
#[derive(Clone, Copy)]
pub struct Limits {
    pub lines: usize,
    pub size: Size,
}

#[derive(Clone, Copy)]
pub enum Size {
    Bytes(usize),
    Chars(usize),
}

impl Size {
    fn most(self) -> usize {
        let (Self::Bytes(most) | Self::Chars(most)) = self;
        most
    }

    fn of(self, text: &str) -> usize {
        match self {
            Self::Bytes(_) => text.len(),
            Self::Chars(_) => text.chars().count(),
        }
    }
}
