//! The `error` rung, for the long text of a failed call.
//!
//! An error that is one line of JSON keeps its short fields, and has its long ones cut. Any other error is summarised
//! as a log is, which keeps its start, its end and each line that reports a cause.

use super::{Criteria, data, log};
use crate::structure::Structure;

/// A larger JSON object holds more than a message and its details.
const LARGEST_JSON_BYTES: usize = 40_000;
const FIELD_CHARS: usize = 500;

pub(super) fn summarise(text: &str, structure: Option<&Structure>, criteria: &Criteria, room: usize) -> String {
    // The message may stand between two long fields, where cutting the line as a whole would lose it.
    if let Some(Structure::Json { before, value, after }) = structure
        && value.is_object()
        && value.byte_len() < LARGEST_JSON_BYTES
        && !value.as_str().contains('\n')
    {
        let outline = data::outline(*value, FIELD_CHARS, room / 2);
        return format!("{before}{outline}{after}");
    }
    log::summarise(text, criteria, room, log::Source::Error)
}
