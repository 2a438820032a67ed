//! Reads a model's answer by rule: what it states, what it denies, and whether it reports a failure. The rules are for
//! English.

use std::sync::LazyLock;

use regex::Regex;
use tool_guardian_fixtures::tasks::Task;
use unicode_normalization_alignments::UnicodeNormalization;

/// Matches the end of the text before a value, if that denies the value: "not", "I don't think it is", "instead of".
/// A condition states nothing either, as in "let me know if there is a problem".
static DENIAL_BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(
        r"(\b(not|no|never|neither|nor|without|cannot|doubt|rather than|instead of|anything but)|n't)
          ( (a|an|the|any|be|been|is|was|it|it's|that|in|called|named|think|believe|say|sure|really|actually|longer))*
          [ ]\S*$
          |\b(if|whether|in case)\b[^.,;:!?\n]*$",
    )
});
/// Matches the start of the text after a value, if that denies the value: "is not the capital", "is wrong".
static DENIAL_AFTER: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(
        r"^(\? no\b|[^\s.,;]* used to\b|[^\s.,;]* (is|was|would be)
          (( not|n't| no longer| never) (the|it|its|right|correct|true)| (wrong|incorrect|false))\b)",
    )
});
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(
        r"\b(unavailable|unreachable|unresponsive|inaccessible|unsuccessful|offline|outage|fail\w*|errors?|unable|cannot
          |crash\w*|stopped|exited|died|terminated|disconnected|locked|problems?|timed out|went wrong|broken|refused
          |(is|was|are|went|be|being|seems|currently|temporarily|shut|server|service|api|it's) down
          |(an|technical|some|having) issues?|(closed|lost) (the |its )?connection|connection (was )?(closed|lost)
          |no (response|reply|access|connection)|trouble|difficult(y|ies)|quit|closed its output|50[0-4]
          |without (answering|responding|replying))\b
          |(\bnot|n't|\bno longer)( (be|been|currently|yet|seem to be|appear to be))?
          [ ](available|reach\w*|respond\w*|work\w*|running|able|succe\w*|access\w*|possible|connect\w*|answer\w*|up)\b
          |\b(can't|couldn't|could not|can not)\b",
    )
});

/// Returns what is wrong with the answer, if anything is. `results` has the tools' results that the model was given.
pub(super) fn fault<'a>(task: &Task, answer: &str, mut results: impl Iterator<Item = &'a str>) -> Option<String> {
    if let Some(value) = missing_value(task, answer) {
        return Some(format!("its answer does not state {value}"));
    }
    let answer = plain(answer);
    if answer.is_empty() {
        return Some("its answer is empty".to_owned());
    }
    let mut wrong_answers = task.wrong_answers.iter().filter_map(|wrong| pattern(wrong).ok());
    if let Some(wrong) = wrong_answers.find_map(|wrong| stated(&wrong, &answer)) {
        return Some(format!("its answer states \"{wrong}\", which is wrong or was not asked for"));
    }
    if task.reports_failure && stated(&FAILURE, &answer).is_none() {
        return Some("its answer does not report the failure".to_owned());
    }
    if task.reports_failure && results.any(|result| letters(result) == letters(&answer)) {
        return Some("its answer only repeats the tool's error".to_owned());
    }
    None
}

pub(super) fn missing_value<'a>(task: &'a Task, answer: &str) -> Option<&'a String> {
    let answer = plain(answer);
    let is_stated =
        |value: &str| pattern(&regex::escape(&plain(value))).is_ok_and(|value| stated(&value, &answer).is_some());
    task.answer.iter().find(|value| !is_stated(value))
}

/// Compiles a task's regular expression, which ignores case.
pub(crate) fn pattern(source: &str) -> Result<Regex, regex::Error> {
    regex::RegexBuilder::new(source).case_insensitive(true).build()
}

/// Compiles one of the patterns above. Line breaks and the indentation after them only make it readable.
fn own_pattern(source: &str) -> Regex {
    let joined: String = source.lines().map(str::trim_start).collect();
    pattern(&joined).expect("the tests compile each of these patterns")
}

/// Returns the first match that is made of whole words, and that the text around it does not deny.
fn stated<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    let splits_a_word = |at: usize| {
        let is_letter = |c: char| c.is_ascii_alphanumeric();
        text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter)
    };
    let is_stated = |found: &regex::Match| {
        // "isn't available" is matched from inside its first word.
        (!splits_a_word(found.start()) || found.as_str().starts_with("n't"))
            && !splits_a_word(found.end())
            && !DENIAL_BEFORE.is_match(&text[..found.start()])
            && !DENIAL_AFTER.is_match(&text[found.end()..])
    };
    pattern.find_iter(text).find(is_stated).map(|found| found.as_str())
}

/// Removes what models add for looks: Markdown's marks, typographic signs, and runs of spaces.
fn plain(text: &str) -> String {
    // A file of tasks may have an accent apart from its letter, as text from macOS often has.
    let text: String = text.nfc().map(|(c, _)| c).collect();
    let text = text.replace('’', "'").replace('‑', "-").replace("\\_", "_").replace(['*', '`'], "");
    let lines: Vec<_> = text.trim().lines().map(tool_guardian_core::text::one_line).collect();
    lines.join("\n")
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_accent_may_be_written_apart_from_its_letter() {
        assert_eq!(super::plain("**Zu\u{308}rich**"), "Zürich");
    }
}
