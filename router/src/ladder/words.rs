//! Cuts a line into words, in any language and fast enough for a log of 100 MB.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub(super) text: &'a str,
    /// In bytes from the start of its line.
    pub(super) start: usize,
    /// A number, a time, an id: something that is expected to differ from line to line.
    pub(super) is_value: bool,
}

const LETTER: u8 = 1;
const DIGIT: u8 = 2;
const WIDE: u8 = 4;
/// Stays inside a word, so that a path or an identifier is one.
const JOINER: u8 = 8;
const ESCAPE: u8 = 0x1b;

/// 0 for a byte that separates words.
const CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' => LETTER,
            b'0'..=b'9' => DIGIT,
            0x80.. => WIDE,
            b'_' | b'-' | b'.' | b'/' | b'\\' | b'@' | b'+' | b'%' | b'#' | b'$' | b'*' | b'~' | b'^' | b'&' => JOINER,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// Replaces the content of `words`, so that one allocation serves a whole log.
pub(super) fn split<'a>(line: &'a str, words: &mut Vec<Word<'a>>) {
    words.clear();
    let bytes = line.as_bytes();
    let class = |at: usize| bytes.get(at).map_or(0, |byte| CLASSES[usize::from(*byte)]);
    let mut at = 0;
    while at < bytes.len() {
        if class(at) == 0 {
            let is_sequence = bytes[at] == ESCAPE && bytes.get(at + 1) == Some(&b'[');
            let final_letter = || bytes[at..].iter().take(32).position(u8::is_ascii_alphabetic);
            at += 1 + is_sequence.then(final_letter).flatten().unwrap_or(0);
            continue;
        }
        let (start, mut seen) = (at, 0);
        loop {
            while seen & WIDE == 0 && class(at) & !WIDE != 0 {
                (seen, at) = (seen | class(at), at + 1);
            }
            match class(at) {
                0 if bytes.get(at) != Some(&b':') => break,
                0 if class(at - 1) & class(at + 1) == DIGIT => at += 1,
                0 if bytes.get(at + 1) == Some(&b':') => at += 2,
                0 => break,
                // Scripts without spaces put their numbers straight between words.
                next if (seen | next) & (DIGIT | WIDE) == DIGIT | WIDE => break,
                next => (seen, at) = (seen | next, at + 1),
            }
        }
        let text = &line[start..at];
        let text = if seen == JOINER {
            &text[..1]
        } else if bytes[at - 1] == b'.' {
            text.trim_end_matches('.')
        } else {
            text
        };
        let is_hex = || text.len() >= 6 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        words.push(Word { text, start, is_value: seen & DIGIT != 0 || is_hex() });
    }
}

pub(super) fn of(line: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    split(line, &mut words);
    words
}

/// Equal for lines that differ only in their values.
pub(super) fn shape(words: &[Word]) -> u64 {
    words.iter().fold(0, |shape, word| hash((shape, if word.is_value { "" } else { word.text })))
}

/// `readTextFile` and `read_text_file` both give `read`, `text`, `file`.
pub(super) fn of_identifier(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (character, before) in name.chars().zip(" ".chars().chain(name.chars())) {
        spaced.extend((character.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.extend(character.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The same on every run.
pub(super) fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
