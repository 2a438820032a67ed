//! The `json` rung, which removes the white space between the tokens of JSON and changes nothing else.

use super::Criteria;
use crate::structure::Structure;

/// A smaller saving is not worth a change.
const LEAST_SAVING_PERCENT: usize = 2;
/// Indentation is never more than this many times as long as what it indents.
const LARGEST_RATIO: usize = 20;

/// Returns `None` if the text is no JSON, if it may be that of a file, or if it would still pass the ceiling.
pub(super) fn remove(text: &str, structure: &Structure, criteria: &Criteria) -> Option<String> {
    // A shell may print a file too, and the model needs its white space to edit it.
    let names_a_file = criteria.focus.values.iter().any(|value| value.contains(".json") && !value.contains("://"));
    if criteria.is_file || names_a_file || text.len() / LARGEST_RATIO > criteria.rules.ceiling_chars {
        return None;
    }
    let compact = match structure {
        Structure::Json { before, value, after } => [before, value.compact().as_str(), after].concat(),
        Structure::Stream { before, values, after } => {
            let lines: Vec<_> = values.iter().map(|value| value.compact().into_string()).collect();
            [before, lines.join("\n").as_str(), after].concat()
        }
        Structure::Delimited(_) => return None,
    };
    let saves_enough = compact.len() * 100 <= text.len() * (100 - LEAST_SAVING_PERCENT);
    (saves_enough && compact.chars().count() + crate::TRAILER_CHARS <= criteria.rules.ceiling_chars).then_some(compact)
}
