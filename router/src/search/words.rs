//! Cuts text into the words that are indexed and searched for.

use rust_stemmers::{Algorithm, Stemmer};

pub(super) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// An identifier with spaces between its words.
pub(crate) fn spelt_out(name: &str) -> String {
    let spell = |run: &str| {
        let characters: Vec<_> = run.char_indices().collect();
        let spaced =
            |at: usize| (at > 0 && starts_word(&characters, at)).then_some(' ').into_iter().chain([characters[at].1]);
        (0..characters.len()).flat_map(spaced).collect::<String>()
    };
    name.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()).map(spell).collect::<Vec<_>>().join(" ")
}

/// Calls `emit` with each lower-case word. Identifiers split at separators and at changes of case. Chinese, Japanese
/// and Korean, which have no spaces to split at, give each pair of neighbouring characters.
pub(super) fn for_each(text: &str, mut emit: impl FnMut(&str)) {
    let mut lower = String::new();
    let mut emit = |word: &str| {
        lower.clear();
        lower.extend(word.chars().flat_map(char::to_lowercase));
        if !is_stop_word(&lower) {
            emit(&lower);
        }
    };
    for run in text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
        if run.bytes().all(|byte| byte.is_ascii_lowercase()) {
            emit(run);
            continue;
        }
        let characters: Vec<(usize, char)> = run.char_indices().collect();
        let slice =
            |from: usize, to: usize| &run[characters[from].0..characters.get(to).map_or(run.len(), |(at, _)| *at)];
        let mut start = 0;
        for end in 1..=characters.len() {
            if end < characters.len() && !starts_word(&characters, end) {
                continue;
            }
            if is_cjk(characters[start].1) && end - start > 2 {
                (start..end - 1).for_each(|first| emit(slice(first, first + 2)));
            } else {
                emit(slice(start, end));
            }
            start = end;
        }
        // "GitHub" must meet "github" as well as "hub".
        if run.is_ascii() && (1..characters.len()).any(|at| starts_word(&characters, at)) {
            emit(run);
        }
    }
}

fn starts_word(characters: &[(usize, char)], at: usize) -> bool {
    let (before, here) = (characters[at - 1].1, characters[at].1);
    // The capital that ends an acronym begins the next word, as in "HTMLPage", unless only a plural follows: "URLs".
    let lower_after = characters[at + 1..].iter().take(2).take_while(|(_, c)| c.is_lowercase()).count();
    is_cjk(before) != is_cjk(here) || here.is_uppercase() && (!before.is_uppercase() || lower_after == 2)
}

fn is_cjk(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2ffff}')
}

/// English function words, and the courtesies of a request.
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

/// Every spelling that is one deletion, swap, change or insertion away. Empty for a word too short to guess at.
pub(super) fn one_edit_away(word: &str) -> Vec<String> {
    if !(4..=32).contains(&word.len()) || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Vec::new();
    }
    let mut edits = Vec::new();
    for at in 0..=word.len() {
        let (head, tail) = word.split_at(at);
        let after = tail.get(1..);
        edits.extend(after.map(|after| [head, after].concat()));
        edits.extend(tail.get(2..).map(|rest| [head, &tail[1..2], &tail[..1], rest].concat()));
        for letter in 'a'..='z' {
            edits.extend([Some(tail), after].into_iter().flatten().map(|rest| format!("{head}{letter}{rest}")));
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
