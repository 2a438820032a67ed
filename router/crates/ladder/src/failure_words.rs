//! Finds the English words with which a line or a value reports a failure, such as `error` and `refused`.
//!
//! What has such a word is shown first. The list need not be complete, because a failure in other words or in another
//! language is still found by being rare.

use crate::words::{self, Word};

/// A line with one of these near its start is that of a test which passed.
const PASS_MARKS: [&str; 6] = ["✓", "✔", "√", "ok", "PASS", "Passed"];
/// So is a line with one of these anywhere.
const PASS_WORDS: [&str; 5] = ["PASSED", "SKIPPED", "XFAIL", "XPASS", "STARTED"];

/// Returns those of the line's `words` that report a failure. `0 errors`, `failed=0` and `error_handler.rs` do not.
pub(crate) fn among<'a>(line: &'a str, words: &'a [Word<'a>]) -> impl Iterator<Item = &'a Word<'a>> {
    let candidates = words.iter().enumerate().filter(move |(position, word)| {
        !word.is_value
            && (is_one(word.text) && !is_negated(line, words, *position) || starts_phrase(&words[*position..]))
    });
    let mut has_failed = None;
    candidates.map(|(_, word)| word).take_while(move |_| *has_failed.get_or_insert_with(|| !has_passed(words)))
}

/// Returns whether these are the words of a test that passed, which may have anything in its name.
pub(crate) fn has_passed(words: &[Word]) -> bool {
    let first_word = words.iter().find(|word| !word.is_value && word.text.len() > 1);
    let ends_well =
        matches!(words, [.., dots, last] if dots.text == "." && ["ok", "OK", "ignored"].contains(&last.text));
    let has_mark = ends_well
        || first_word.is_some_and(|first| PASS_MARKS.contains(&first.text))
        || words.iter().any(|word| PASS_WORDS.contains(&word.text));
    has_mark && !words.iter().any(|word| word.text == "FAILED")
}

/// Returns whether the word is one for failure, or the first of a phrase for it.
pub(crate) fn may_start_one(word: &str) -> bool {
    is_one(word)
        || ["not", "no", "could", "timed", "undefined", "exit", "exited"]
            .iter()
            .any(|first| first.eq_ignore_ascii_case(word))
}

/// Some failures take two words, such as `not found`. An exit is one only with a code other than 0. Each first word
/// must be in [`may_start_one`] too.
fn starts_phrase(words: &[Word]) -> bool {
    let [first, second, rest @ ..] = words else { return false };
    match first.text {
        "not" | "Not" => matches!(second.text, "found" | "Found" | "permitted" | "defined"),
        "no" | "No" => second.text == "such",
        "could" | "Could" => second.text == "not",
        "timed" | "Timed" => second.text == "out",
        "undefined" => matches!(second.text, "reference" | "symbol" | "method"),
        "exit" | "Exit" | "exited" | "Exited" => {
            let mut after = std::iter::once(second).chain(rest).map(|word| word.text);
            let code = after.find(|word| !["with", "code", "status", "exit", "non-zero"].contains(word));
            let is_statement = first.text.len() > 4 || !second.is_value;
            is_statement && code.and_then(|code| code.parse::<i64>().ok()).is_some_and(|code| code != 0)
        }
        _ => false,
    }
}

pub(crate) fn are_among(line: &str, words: &[Word]) -> bool {
    among(line, words).next().is_some()
}

/// Returns whether the line announces a failure, as `ERROR` and `error:` do, and does not just mention one in passing.
pub(crate) fn is_emphatic(line: &str) -> bool {
    let is_stressed = |word: &Word| word.text.starts_with(char::is_uppercase) || !line[word.end()..].starts_with(' ');
    among(line, &words::of(line)).any(is_stressed)
}

pub(crate) fn is_one(word: &str) -> bool {
    let has_suffix = |suffix: &str| word.len() > suffix.len() && word.ends_with(suffix);
    if has_suffix("Exception") || has_suffix("Error") {
        // `KeyError` and `java.io.IOException` name an exception, but `onError` names a function.
        return !word.starts_with(char::is_lowercase) || word.contains('.');
    }
    // Every word of a log comes through here, so it is lower-cased on the stack. No listed word is longer than this.
    let mut buffer = [0; 12];
    let Some(lower_case) = buffer.get_mut(..word.len()) else { return false };
    lower_case.copy_from_slice(word.as_bytes());
    lower_case.make_ascii_lowercase();
    is_listed(lower_case)
}

#[rustfmt::skip]
fn is_listed(word: &[u8]) -> bool {
    matches!(
        word,
        b"abort" | b"aborted" | b"cannot" | b"corrupt" | b"corrupted" | b"crash" | b"crashed" | b"crit" | b"critical"
        | b"denied" | b"emerg" | b"err" | b"error" | b"errored" | b"errors" | b"exception" | b"fail" | b"failed"
        | b"failing" | b"failure" | b"failures" | b"fatal" | b"killed" | b"panic" | b"panicked" | b"refused"
        | b"rejected" | b"segfault" | b"segmentation" | b"severe" | b"traceback" | b"unable" | b"unhandled"
        | b"unreachable"
    )
}

/// Returns whether the neighbours of the word at `position` say that nothing failed, as in `errors: 0` or `no errors`.
fn is_negated(line: &str, words: &[Word], position: usize) -> bool {
    let word = &words[position];
    let between = |left: &Word, right: &Word| &line[left.end()..right.start];

    if let Some(value) = words.get(position + 1)
        && between(word, value).contains([':', '='])
    {
        let is_nothing = matches!(value.text, "0" | "none" | "None" | "null" | "nil" | "false");
        let is_counter = word.text.ends_with(['s', 'd']);
        // In `error: 0 is not a port`, the 0 begins a sentence.
        let begins_sentence =
            between(word, value) == ": " && words.get(position + 2).is_some_and(|after| between(value, after) == " ");
        if is_nothing && (is_counter || !begins_sentence) {
            return true;
        }
        // In `passed: 0 failed: 3`, the 0 before the word belongs to another counter.
        if value.text.bytes().all(|byte| byte.is_ascii_digit()) {
            return false;
        }
    }
    let Some(before) = words[..position].last() else { return false };
    // In `worker 0 ERROR`, the word is a log level and the 0 does not count it.
    matches!(before.text, "0" | "no" | "No" | "zero" | "without")
        && between(before, word) == " "
        && word.text.contains(char::is_lowercase)
}

#[cfg(test)]
mod tests {
    use crate::words;

    fn reports_failure(line: &str) -> bool {
        super::are_among(line, &words::of(line))
    }

    #[test]
    fn a_failure_is_told_from_a_mention_of_one() {
        let failures = "error[E0308]: types|npm ERR! gone|3 failed, 0 skipped|passed: 0 failed: \
            3|java.io.IOException: x|KeyError: 'a'|\x1b[31mFATAL\x1b[0m x|Build failed.|error: 0 is \
            no port";
        assert_eq!(failures.split('|').find(|line| !reports_failure(line)), None);
        let mentions = "0 errors, 0 warnings|src/error_handler.rs|errors=0 ok|Failures: 0, Errors: 0|no errors \
            found|test error::parses ... ok|\"error\": null|calling onError";
        assert_eq!(mentions.split('|').find(|line| reports_failure(line)), None);
    }
}
