//! Reads parts of a result's original text, for a model that was given the shortened one and needs more.
//!
//! It can ask for a [`window`] of lines, the lines that match a pattern ([`grep`]), the [`snippets`] that best fit some
//! words, or what a [`jq`] filter selects.

pub mod grep;
pub mod jq;
pub mod snippets;
pub mod window;

/// The most that one reply reads back. Some clients cut a result at 10 KiB, and the reply's closing lines need room too.
pub const PAGE_BYTES: usize = 9_600;
