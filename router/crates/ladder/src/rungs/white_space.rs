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
    let names_a_file = criteria.focus.values.iter().any(|value| may_print_a_file(value));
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

/// Returns whether an argument names a JSON file, or is a command that prints files.
fn may_print_a_file(argument: &str) -> bool {
    const PRINTERS: [&str; 9] = ["cat", "bat", "head", "tail", "sed", "less", "more", "type", "Get-Content"];
    let mut commands =
        argument.split(['&', ';', '\n', '"', '\'']).map(|command| command.trim().split(' ').collect::<Vec<_>>());
    let prints =
        |words: Vec<&str>| matches!(words[..], ["git", "show", ..]) || words.len() > 1 && PRINTERS.contains(&words[0]);
    argument.contains(".json") && !argument.contains("://") || commands.any(prints)
}
