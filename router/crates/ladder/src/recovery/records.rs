//! Finds the records of a text, so that a search can give each whole: the rows of JSON, or the commits of `git log`.

use std::ops::Range;

use crate::conversion;
use crate::structure::Structure;

/// The rows inside a larger one are taken in its place.
const LARGEST_ROW_BYTES: usize = 24_000;
/// So are those inside one of this size, if there are many. It is more likely a wrapper around the real rows.
const SMALLEST_WRAPPER_BYTES: usize = 4_000;
const MANY_ROWS: usize = 30;

pub(super) enum Records {
    /// Each is JSON, a member of a JSON object, or a value as Python prints it.
    Rows(Vec<Range<usize>>),
    /// Each is some whole lines.
    Blocks(Vec<Range<usize>>),
    /// Each is some whole lines, and the first line of the text is their header.
    Delimited(Vec<Range<usize>>),
    None,
}

/// An array or an object whose end has not come yet.
struct Open {
    bracket: u8,
    start: usize,
    /// The start of its current member or item.
    part_start: usize,
    /// Its members whose values are objects, with their keys.
    object_members: Vec<Range<usize>>,
}

impl Records {
    pub(super) fn of(whole: &str) -> Self {
        match Structure::of(whole) {
            Some(Structure::Delimited(table)) => {
                let mut rows = Vec::new();
                table.for_each_row(|row, _| {
                    let start = (row.as_ptr() as usize).wrapping_sub(whole.as_ptr() as usize);
                    rows.extend((!row.is_empty()).then(|| start..start + row.len()));
                });
                Self::Delimited(rows)
            }
            Some(Structure::Json { value, .. }) => Self::Rows(rows(whole, value.span_in(whole).start)),
            Some(Structure::Stream { values, .. }) => Self::Rows(values.iter().map(|row| row.span_in(whole)).collect()),
            None => match conversion::from_brackets(whole) {
                Some((start, _)) => Self::Rows(rows(whole, start)),
                None => conversion::records::split(whole).map_or(Self::None, Self::Blocks),
            },
        }
    }

    pub(super) fn ranges(&self) -> &[Range<usize>] {
        match self {
            Self::Rows(ranges) | Self::Blocks(ranges) | Self::Delimited(ranges) => ranges,
            Self::None => &[],
        }
    }
}

/// Returns the outermost objects and lists that are items of a list, or members of an object with many such. It only
/// matches brackets, so that it also reads Python's values and JSON that was cut off.
fn rows(whole: &str, start: usize) -> Vec<Range<usize>> {
    const DEEPEST: usize = 200;
    let mut rows: Vec<Range<usize>> = Vec::new();
    let mut open: Vec<Open> = Vec::new();
    let mut quote = None;
    let mut bytes = whole.bytes().enumerate().skip(start);
    while let Some((at, byte)) = bytes.next().filter(|_| open.len() < DEEPEST) {
        match (byte, quote) {
            (b'\\', Some(_)) => drop(bytes.next()),
            (_, Some(closing)) => quote = quote.filter(|_| byte != closing),
            (b'"' | b'\'', None) => quote = Some(byte),
            (b'[' | b'{' | b'(', None) => {
                open.push(Open { bracket: byte, start: at, part_start: at + 1, object_members: Vec::new() })
            }
            (b',', None) => {
                if let Some(parent) = open.last_mut() {
                    parent.part_start = at + 1;
                }
            }
            (b']' | b'}' | b')', None) => {
                let Some(closed) = open.pop() else { break };
                let earlier = rows.partition_point(|row| row.start < closed.start);
                if closed.object_members.len() >= MANY_ROWS {
                    rows.splice(earlier.., closed.object_members);
                }
                let Some(parent) = open.last_mut() else { break };
                let length = at - closed.start;
                if length >= LARGEST_ROW_BYTES || length >= SMALLEST_WRAPPER_BYTES && rows.len() - earlier >= MANY_ROWS
                {
                    continue;
                }
                if parent.bracket == b'[' {
                    rows.truncate(earlier);
                    rows.push(closed.start..at + 1);
                } else if parent.bracket == b'{' && closed.bracket == b'{' {
                    parent.object_members.push(parent.part_start..at + 1);
                }
            }
            _ => {}
        }
    }
    rows
}
