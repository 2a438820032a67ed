//! Recognises the lines that a running program prints and that a document seldom has.

use tool_guardian_core::text;

use crate::failure_words;
use crate::words::{self, Word};

#[rustfmt::skip]
const STEP_STARTS: [&str; 16] = [
    "$ ", "+ ", "> ", "Get:", "Hit:", "npm ", "make", "[", "ok ", "PASS", "=== RUN", "--- ", "==> ", "Step ", "✓", "✔",
];
#[rustfmt::skip]
const STEP_VERBS: [&str; 24] = [
    "Building", "Checking", "Cloning", "Collecting", "Compiling", "Configuring", "Copying", "Downloaded", "Downloading",
    "Executing", "Extracting", "Fetching", "Generating", "Installed", "Installing", "Linking", "Preparing", "Pulling",
    "Resolving", "Running", "Selecting", "Setting", "Unpacking", "Updating",
];

/// Returns whether the line echoes a command, or says what a build or an installer is doing.
pub(crate) fn is_step(line: &str) -> bool {
    let content = line.trim();
    let first_word = content.split(' ').next().unwrap_or_default();
    let is_progress =
        STEP_VERBS.iter().any(|verb| verb.eq_ignore_ascii_case(first_word)) && content.split(' ').count() <= 8;
    match STEP_STARTS
        .iter()
        .find(|start| line.starts_with(**start) || !start.is_ascii() && content.starts_with(**start))
    {
        // These start a quotation, an item of a list or a link too.
        Some(&"> " | &"+ ") => {
            content.split(' ').count() <= 6 && content[1..].trim_start().starts_with(char::is_lowercase)
        }
        Some(&"[") => line[1..].starts_with([' ', 'I', 'i']) && content.contains("] ") && !content.contains("]("),
        Some(&"make") => line.starts_with("make[") || line.starts_with("make:"),
        Some(_) => true,
        None => is_progress || content.ends_with(" ok") || content.contains(" PASSED"),
    }
}

/// Prose often mentions errors, so this takes only `ERROR` near the start, an `error:`, or a count such as `3 failed`.
pub(crate) fn announces_failure(line: &str) -> bool {
    let start = text::prefix(line, 80);
    let words = words::of(start);
    let is_announcement = |word: &Word| {
        let before = &start[..word.start];
        let is_upper_case = !word.text.contains(char::is_lowercase) && word.start < 60;
        let opens_message = before.is_empty() || before.ends_with(": ") || before == "[";
        let is_count = before.strip_suffix(' ').is_some_and(|before| before.ends_with(|c: char| c.is_ascii_digit()));
        is_upper_case
            || (opens_message && start[word.end()..].starts_with([':', '[', ']']))
            || (is_count && word.text.starts_with("fail"))
            || before == "npm "
            || before == "[" && word.text == "exit"
            || before.starts_with("make") && before.contains("***")
    };
    failure_words::among(start, &words).any(is_announcement)
}

/// Returns whether the line starts with a place in a file, such as `src/a.rs:12` or `12:5`, and is no warning.
pub(crate) fn points_at_source(line: &str) -> bool {
    let is_place = |word: &str| {
        word.split_once([':', '(']).is_some_and(|(file, rest)| {
            let is_file = file.contains('.') && file.ends_with(char::is_alphabetic);
            let is_line_and_column = file.parse::<u32>().is_ok() && rest.parse::<u32>().is_ok();
            is_line_and_column || is_file && rest.starts_with(|first: char| first.is_ascii_digit())
        })
    };
    line.split_whitespace().take(2).any(is_place) && !line.contains("warning")
}
