//! Splits text into the words that are indexed and searched for.

use std::collections::HashSet;

use rust_stemmers::{Algorithm, Stemmer};

use super::thesaurus;

pub(super) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// Returns the stems of the words that say what a text is about.
pub fn keyword_stems(text: &str) -> HashSet<String> {
    let mut stems = HashSet::new();
    for_each(text, |word| stems.extend(Some(stem(word)).filter(|stem| !thesaurus::is_filler(stem))));
    stems
}

/// Returns an identifier with spaces between its words, such as `read Text File` for `readTextFile`.
pub fn spelt_out(name: &str) -> String {
    alphanumeric_runs(name).flat_map(split_run).collect::<Vec<_>>().join(" ")
}

/// Calls `visit` with each word in lower case, except the stop words.
///
/// Identifiers are split at separators and at changes of case. Chinese, Japanese and Korean have no spaces to split at,
/// so each pair of neighbouring characters counts as a word.
pub(super) fn for_each(text: &str, mut visit: impl FnMut(&str)) {
    let mut lower_case = String::new();
    let mut emit = |word: &str| {
        lower_case.clear();
        lower_case.extend(word.chars().flat_map(char::to_lowercase));
        if !is_stop_word(&lower_case) {
            visit(&lower_case);
        }
    };
    for run in alphanumeric_runs(text) {
        // Most runs are plain words, which need no splitting.
        if run.bytes().all(|byte| byte.is_ascii_lowercase()) {
            emit(run);
            continue;
        }
        let words = split_run(run);
        for word in &words {
            if word.starts_with(is_cjk) && word.chars().count() > 2 {
                for pair in character_pairs(word) {
                    emit(pair);
                }
            } else {
                emit(word);
            }
        }
        // "GitHub" must match "github" as well as "hub".
        if run.is_ascii() && words.len() > 1 {
            emit(run);
        }
    }
}

fn alphanumeric_runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty())
}

/// Splits a run of letters and digits where its case or its script changes.
fn split_run(run: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut word_start = 0;
    for (previous, (at, current)) in run.chars().zip(run.char_indices().skip(1)) {
        if starts_word(previous, current, &run[at + current.len_utf8()..]) {
            words.push(&run[word_start..at]);
            word_start = at;
        }
    }
    words.push(&run[word_start..]);
    words
}

fn starts_word(previous: char, current: char, rest: &str) -> bool {
    if is_cjk(previous) != is_cjk(current) {
        return true;
    }
    // After an acronym, a capital begins a word only before two small letters. So "HTMLPage" splits and "URLs" does not.
    let small_letters_after = rest.chars().take(2).take_while(|c| c.is_lowercase()).count();
    current.is_uppercase() && (!previous.is_uppercase() || small_letters_after == 2)
}

fn character_pairs(word: &str) -> impl Iterator<Item = &str> {
    let starts = word.char_indices().map(|(at, _)| at);
    let ends = word.char_indices().skip(1).map(|(at, second)| at + second.len_utf8());
    starts.zip(ends).map(|(start, end)| &word[start..end])
}

fn is_cjk(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2ffff}')
}

/// Stop words are English function words and polite phrases. They are neither indexed nor searched for.
#[rustfmt::skip]
fn is_stop_word(word: &str) -> bool {
    matches!(
        word,
        "a" | "about" | "also" | "am" | "an" | "and" | "any" | "are" | "as" | "at" | "be" | "been" | "being" | "both"
        | "but" | "by" | "can" | "could" | "d" | "did" | "do" | "does" | "each" | "for" | "from" | "had" | "has"
        | "have" | "he" | "her" | "here" | "him" | "his" | "how" | "i" | "if" | "in" | "into" | "is" | "it" | "its"
        | "just" | "like" | "ll" | "m" | "may" | "me" | "might" | "more" | "most" | "much" | "must" | "my" | "need"
        | "no" | "not" | "of" | "on" | "or" | "other" | "our" | "please" | "re" | "s" | "shall" | "she" | "should"
        | "so" | "some" | "such" | "t" | "than" | "that" | "the" | "their" | "them" | "then" | "there" | "these"
        | "they" | "this" | "those" | "to" | "too" | "us" | "ve" | "very" | "want" | "was" | "we" | "were" | "what"
        | "when" | "where" | "which" | "while" | "who" | "why" | "will" | "with" | "would" | "you" | "your"
    )
}

/// Returns every spelling that is one deletion, swap, insertion or change away. A very short or long word gets none.
pub(super) fn one_edit_away(word: &str) -> Vec<String> {
    if !(4..=32).contains(&word.len()) || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Vec::new();
    }
    let mut edits = Vec::new();
    for at in 0..=word.len() {
        let (head, tail) = word.split_at(at);
        let after_one = tail.get(1..);
        if let Some(after_one) = after_one {
            edits.push(format!("{head}{after_one}"));
        }
        if let Some(after_two) = tail.get(2..) {
            edits.push(format!("{head}{}{}{after_two}", &tail[1..2], &tail[..1]));
        }
        for letter in 'a'..='z' {
            edits.push(format!("{head}{letter}{tail}"));
            if let Some(after_one) = after_one {
                edits.push(format!("{head}{letter}{after_one}"));
            }
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    fn words(text: &str) -> String {
        let mut words = Vec::new();
        super::for_each(text, |word| words.push(word.to_owned()));
        words.join(" ")
    }

    #[test]
    fn identifiers_split_and_stop_words_go() {
        assert_eq!(words("get_the-file.of n8n"), "get file n8n");
        assert_eq!(words("parseHTMLPage URLs"), "parse html page parsehtmlpage urls");
    }

    #[test]
    fn cjk_gives_bigrams() {
        assert_eq!(words("搜索网页abc，图"), "搜索 索网 网页 abc 图");
    }
}
