//! Tells how surely a line that has a word or a mark for failure reports one.

use crate::words::{self, Word};
use crate::{failure_words, terminal};

/// With these words a CI service says that a step has failed. What came just before is the likeliest cause.
#[rustfmt::skip]
const RUNNER_PHRASES: [&str; 8] = [
    "Process completed with exit code", "The command \"", "Job failed", "script returned exit code", "Exited with code",
    "marked build as failure", "exited with code '", "[exit code:",
];
/// Shells and sandboxes start a line with one of these when something went wrong.
const SHELL_MARKERS: [&str; 4] = ["[killed by signal", "[stderr", "[sandbox", "[timeout"];
const WARNING_WORDS: [&str; 8] = ["warning", "warn", "w", "notice", "deprecated", "debug", "retrying", "ignored"];
const FAILURE_MARKS: [char; 7] = ['✗', '✘', '✕', '✖', '×', '❌', '●'];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    None,
    /// The line has a word for failure in passing, or is a warning.
    Mention,
    /// The line announces a failure, as `error:` and `FAILED` do.
    Report,
    /// The line says that a whole step or command has failed.
    FailedStep,
}

/// Returns whether a line with this word can be one that [`may_be_failure`].
pub(super) fn may_start_failure(word: &str) -> bool {
    let is_in_marker = SHELL_MARKERS.iter().any(|marker| marker[1..].starts_with(word));
    failure_words::may_start_one(word) || word == "E" || word.starts_with(FAILURE_MARKS) || is_in_marker
}

/// This is asked of many lines, so it only looks words up.
pub(super) fn may_be_failure(line: &str, words: &[Word]) -> bool {
    let first_words = &words[..words.len().min(4)];
    let is_mark = |word: &Word| word.text == "E" || word.text.starts_with(FAILURE_MARKS);
    let has_mark = first_words.iter().any(is_mark) || line.starts_with('[') || line.starts_with("not ok");
    failure_words::are_among(line, words) || has_mark && has_failure_mark(terminal::visible(line).trim_start())
}

/// `line` must be one that [`may_be_failure`].
pub(super) fn of(line: &str) -> Severity {
    let line = terminal::visible(line);
    let line = tool_guardian_core::text::prefix(line.trim_start(), 400);
    let words = words::of(line);
    let is_exit = |word: &Word| word.text.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("exit"));
    let first_failure = failure_words::among(line, &words).next();
    let mut before_failure =
        words.iter().take_while(|word| first_failure.is_none_or(|failure| word.start < failure.start));
    if first_failure.is_some() && RUNNER_PHRASES.iter().any(|phrase| line.contains(phrase)) {
        Severity::FailedStep
    } else if before_failure.any(|word| WARNING_WORDS.iter().any(|warning| word.text.eq_ignore_ascii_case(warning))) {
        Severity::Mention
    } else if has_failure_mark(line) || failure_words::is_emphatic(line) || first_failure.is_some_and(is_exit) {
        Severity::Report
    } else {
        Severity::Mention
    }
}

/// pytest starts the lines of an error with `E`, and other test runners use a cross or `not ok`. A test that is
/// expected to fail has a mark after its `not ok`.
fn has_failure_mark(line: &str) -> bool {
    line.starts_with("E  ")
        || line.starts_with(FAILURE_MARKS) && !line.contains("Console")
        || line.starts_with("not ok") && !line.contains("# TODO")
        || SHELL_MARKERS.iter().any(|marker| line.starts_with(marker))
}

/// Returns whether the line is the one with which a test runner marks a test as failed.
pub(super) fn names_failed_test(line: &str) -> bool {
    let line = terminal::visible(line);
    let is_verdict = |word: &Word| ["FAILED", "FAIL", "FAILURE"].contains(&word.text);
    let start = line.trim_start();
    words::of(&line).iter().any(is_verdict) || start.starts_with(FAILURE_MARKS) || start.starts_with("not ok")
}
