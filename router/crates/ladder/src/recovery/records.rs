//! Finds the records of a text, so that a search can give each whole: the rows of JSON, or the commits of `git log`.

use std::ops::Range;

use crate::conversion;
use crate::structure::Structure;

/// The rows inside a larger one are taken in its place.
const LARGEST_ROW_BYTES: usize = 24_000;

pub(super) enum Records {
    /// Each is JSON, or a value as Python prints it.
    Rows(Vec<Range<usize>>),
    /// Each is some whole lines.
    Blocks(Vec<Range<usize>>),
    /// Each is a line under a header.
    Delimited,
    None,
}

pub(super) fn of(whole: &str) -> Records {
    match Structure::of(whole) {
        Some(Structure::Delimited(_)) => Records::Delimited,
        Some(Structure::Json { value, .. }) => Records::Rows(rows(whole, value.span_in(whole).start)),
        Some(Structure::Stream { values, .. }) => Records::Rows(values.iter().map(|row| row.span_in(whole)).collect()),
        None => match conversion::from_brackets(whole) {
            Some((start, _)) => Records::Rows(rows(whole, start)),
            None => conversion::records::split(whole).map_or(Records::None, Records::Blocks),
        },
    }
}

/// Returns the outermost objects and lists that are items of a list. It only matches brackets, so that it also reads
/// Python's values and JSON that was cut off.
fn rows(whole: &str, start: usize) -> Vec<Range<usize>> {
    let mut rows: Vec<Range<usize>> = Vec::new();
    let mut open = Vec::new();
    let mut quote = None;
    let mut bytes = whole.bytes().enumerate().skip(start);
    while let Some((at, byte)) = bytes.next() {
        match (byte, quote) {
            (b'\\', Some(_)) => drop(bytes.next()),
            (_, Some(closing)) => quote = quote.filter(|_| byte != closing),
            (b'"' | b'\'', None) => quote = Some(byte),
            (b'[' | b'{' | b'(', None) => open.push((byte, at)),
            (b']' | b'}' | b')', None) => {
                let (Some((_, from)), Some((parent, _))) = (open.pop(), open.last()) else { break };
                // The only item of a list is often a wrapper around the real rows.
                let holds_many = rows.len() >= 30 && rows[rows.len() - 30].start > from;
                if *parent == b'[' && at - from < LARGEST_ROW_BYTES && !holds_many {
                    rows.truncate(rows.partition_point(|row| row.start < from));
                    rows.push(from..at + 1);
                }
            }
            _ => {}
        }
    }
    rows
}
