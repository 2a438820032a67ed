//! Shortens a big tool result for a model, and reads parts of the original back.
//!
//! There are several ways to shorten a text. Each is called a *rung*, and the order in which they are tried is the
//! *ladder*. The first rung whose output is short enough wins:
//!
//! | Rung | Applies to | Keeps |
//! |---|---|---|
//! | `error` | a long error | its start, its end and each cause |
//! | `rows` | JSON, CSV and other data | every row as a table, or else the columns and the unusual rows |
//! | `diff` | a unified diff | every change with less context, or else counts and some changes for each file |
//! | `paths` | a listing of files | the names in each folder |
//! | `files` | several files in one text | each file's name and start |
//! | `log` | a program's output | the likely cause of a failure, rare lines, and counts of the rest |
//! | `json` | any other JSON | everything except white space |
//! | `clean` | anything but JSON and CSV | everything except colour codes and repeats |
//! | `page` | anything over the size limit | an outline and the start |
//!
//! [`shorten`] is the way in, and `rungs/mod.rs` holds the order. The caller stores the original, and [`recovery`]
//! reads from it when the model asks for what was left out.
//!
//! Nothing here does I/O, and the same input always gives the same output. Sizes are in characters unless a name says
//! bytes. A parameter called `room` is the number of characters that a function's output may take.
//!
//! This crate is no public API. It changes with the `tool-guardian` command, in any release.

mod conversion;
mod excerpt;
mod failure_words;
mod focus;
pub mod lines;
mod output_signs;
mod rarity;
pub mod recovery;
mod rules;
mod rungs;
mod stack_trace;
mod structure;
mod terminal;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod text_kind;
mod words;

pub use conversion::python::python_data_as_json;
pub use rules::{Rules, reads_files};
use rungs::{Budget, Criteria};
use tool_guardian_core::json::Json;

/// This much is left free under the ceiling, for the warnings and the hint that may follow a result.
const TRAILER_CHARS: usize = 300;

pub struct Shortened {
    /// The rung's name. It is stored in the call log, so it must not change.
    pub rule: &'static str,
    pub text: String,
    /// Only white space is gone, so the text needs no notice and the original need not be kept.
    pub is_complete: bool,
    /// Whether the original is data on which a jq filter can run.
    pub can_select: bool,
}

/// What the caller knows about a result besides its text.
#[derive(Clone, Copy, Default)]
pub struct Circumstances<'a> {
    pub is_error: bool,
    /// Whether the text is that of a file, which the model may go on to edit.
    pub is_file: bool,
    /// The arguments of the call, which often say what the model is after.
    pub arguments: Option<Json<'a>>,
    /// The length of the notice that the caller will put above the shortened text. It counts toward every limit.
    pub notice_chars: usize,
}

/// Returns a shorter form of `text`, or `None` if the text should be passed on as it is.
pub fn shorten(text: &str, rules: &Rules, circumstances: Circumstances) -> Option<Shortened> {
    let chars = text.chars().count();
    if chars < rules.compact_above_chars {
        return None;
    }
    let exit_code = exit_code_line(text);
    let reserved = circumstances.notice_chars + exit_code.map_or(0, |line| line.chars().count() + 1);
    let budget = budget(chars, reserved, rules)?;
    let is_long_error = circumstances.is_error && chars > rules.error_summary_chars;
    let criteria = Criteria { rules, focus: focus::Focus::of(circumstances.arguments), is_file: circumstances.is_file };

    let mut shortened = rungs::first_that_fits(text, is_long_error, &criteria, budget)?;
    if let Some(line) = exit_code
        && !shortened.text.contains(line)
    {
        shortened.text.push('\n');
        shortened.text.push_str(line);
    }
    Some(shortened)
}

/// Returns the sizes for a text of `chars` characters, or `None` if the `reserved` ones alone would undo the saving.
fn budget(chars: usize, reserved: usize, rules: &Rules) -> Option<Budget> {
    let under_ceiling = rules.ceiling_chars.saturating_sub(TRAILER_CHARS);
    let after_least_saving = chars * (100 - rules.least_saving_percent) / 100;
    let longest_accepted = after_least_saving.min(under_ceiling).checked_sub(reserved)?;
    let must_shorten = chars > rules.ceiling_chars;
    // A text under the ceiling can pass whole, so a rung is not made to drop something important just to save enough.
    let room = if must_shorten { longest_accepted } else { under_ceiling.saturating_sub(reserved) };
    Some(Budget { room, longest_accepted, must_shorten })
}

/// Finds the `[exit code: 1]` with which shells and sandboxes end their output. The model must never miss it.
fn exit_code_line(text: &str) -> Option<&str> {
    const LONGEST: usize = 60;
    // Most texts have none, and a search from the start is many times faster than one from the end.
    let starts = memchr::memmem::find_iter(text.as_bytes(), b"[exit code:");
    // Source code may quote one, but not on a line of its own or at the very end.
    let is_marker = |start: &usize| {
        *start == 0 || text[..*start].ends_with('\n') || text.len() - start <= LONGEST && text.trim_end().ends_with(']')
    };
    let start = starts.filter(is_marker).last()?;
    let line = tool_guardian_core::text::prefix(&text[start..], LONGEST);
    let end = line.lines().next()?.find(']')?;
    Some(&line[..=end])
}
