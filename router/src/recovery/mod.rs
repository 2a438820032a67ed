//! Reads parts of an archived text: a window of lines, the matches of a pattern, or what a jq filter selects.

pub(crate) mod grep;
pub(crate) mod jq;
pub(crate) mod select;
pub(crate) mod snippets;
pub(crate) mod window;

/// Under the smallest cut-off that a client is known to apply, 10 KiB, with room for the closing lines.
pub(crate) const PAGE_BYTES: usize = 9_600;
