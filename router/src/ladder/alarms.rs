//! Words that report a failure. They put a line first; lines without one are still found by being rare.

use super::words::{self, Word};

/// The words of `line` that report one: not `0 errors`, `failed=0`, or a name such as `error_handler.rs`.
pub(super) fn among<'a>(line: &'a str, words: &'a [Word<'a>]) -> impl Iterator<Item = &'a Word<'a>> {
    let is_alarm =
        |(at, word): &(usize, &Word)| !word.is_value && is_failure(word.text) && !is_denied(line, words, *at);
    // A test that passed may have anything in its name.
    let is_pass = words.first().is_some_and(|first| ["✓", "✔", "√", "ok", "PASS", "PASSED"].contains(&first.text));
    words.iter().enumerate().filter(move |_| !is_pass).filter(is_alarm).map(|(_, word)| word)
}

/// Whether `line` announces a failure, as in `ERROR` or `error:`, and does not just have the word in a sentence.
pub(super) fn is_emphatic(line: &str) -> bool {
    let is_announced = |word: &Word| {
        word.text.starts_with(char::is_uppercase) || !line[word.start + word.text.len()..].starts_with(' ')
    };
    among(line, &words::of(line)).any(is_announced)
}

#[rustfmt::skip]
fn is_failure(word: &str) -> bool {
    let mut lower = [0; 12];
    if word.len() > "Exception".len() && word.ends_with("Exception") || word.len() > 5 && word.ends_with("Error") {
        return !word.starts_with(char::is_lowercase) || word.contains('.');
    }
    let Some(lower) = lower.get_mut(..word.len()) else { return false };
    lower.copy_from_slice(word.as_bytes());
    lower.make_ascii_lowercase();
    matches!(
        &*lower,
        b"abort" | b"aborted" | b"cannot" | b"corrupt" | b"corrupted" | b"crash" | b"crashed" | b"crit" | b"critical"
        | b"denied" | b"emerg" | b"err" | b"error" | b"errored" | b"errors" | b"exception" | b"fail" | b"failed"
        | b"failing" | b"failure" | b"failures" | b"fatal" | b"killed" | b"panic" | b"panicked" | b"refused"
        | b"rejected" | b"segfault" | b"segmentation" | b"severe" | b"traceback" | b"unable" | b"unhandled"
        | b"unreachable"
    )
}

fn is_denied(line: &str, words: &[Word], at: usize) -> bool {
    let word = &words[at];
    let between = |left: &Word, right: &Word| &line[left.start + left.text.len()..right.start];
    if let Some(next) = words.get(at + 1).filter(|next| between(word, next).contains([':', '='])) {
        let is_nothing = matches!(next.text, "0" | "none" | "None" | "null" | "nil" | "false");
        // `error: 0 is not a port` goes on.
        let goes_on =
            || words.get(at + 2).is_some_and(|after| between(next, after) == " " && between(word, next) == ": ");
        if is_nothing && (word.text.ends_with(['s', 'd']) || !goes_on()) {
            return true;
        }
        if next.text.bytes().all(|byte| byte.is_ascii_digit()) {
            return false;
        }
    }
    let denies =
        |before: &Word| matches!(before.text, "0" | "no" | "No" | "zero" | "without") && between(before, word) == " ";
    at > 0 && denies(&words[at - 1]) && word.text.contains(char::is_lowercase)
}

#[cfg(test)]
mod tests {
    use super::super::words;

    fn is_alarming(line: &str) -> bool {
        super::among(line, &words::of(line)).next().is_some()
    }

    #[test]
    fn a_failure_is_told_from_a_mention_of_one() {
        let failures = "error[E0308]: types|npm ERR! gone|3 failed, 0 skipped|passed: 0 failed: \
            3|java.io.IOException: x|KeyError: 'a'|\x1b[31mFATAL\x1b[0m x|Build failed.|error: 0 is \
            no port";
        assert_eq!(failures.split('|').find(|line| !is_alarming(line)), None);
        let mentions = "0 errors, 0 warnings|src/error_handler.rs|errors=0 ok|Failures: 0, Errors: 0|no errors \
            found|test error::parses ... ok|\"error\": null|calling onError";
        assert_eq!(mentions.split('|').find(|line| is_alarming(line)), None);
    }
}
