//! Splits a line into words, and tells the fixed words of a message from the values in it.
//!
//! A path, an identifier or a time is one word. The text may be in any language. This runs on every line of a log that
//! may have 100 MB, so it works on bytes with a lookup table.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

#[derive(Clone, Copy)]
pub(crate) struct Word<'a> {
    pub(crate) text: &'a str,
    /// The byte of its line at which the word starts.
    pub(crate) start: usize,
    /// The word is expected to differ from line to line, as a number, a time or an id does.
    pub(crate) is_value: bool,
}

impl Word<'_> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

// Each class of byte is one bit, so that the classes found in a word can be collected in one number.
const SEPARATOR: u8 = 0;
const LETTER: u8 = 1;
const DIGIT: u8 = 2;
const NON_ASCII: u8 = 4;
/// This punctuation does not end a word.
const JOINER: u8 = 8;

const CLASS_OF_BYTE: [u8; 256] = {
    let mut classes = [SEPARATOR; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' => LETTER,
            b'0'..=b'9' => DIGIT,
            0x80.. => NON_ASCII,
            b'_' | b'-' | b'.' | b'/' | b'\\' | b'@' | b'+' | b'%' | b'#' | b'$' | b'*' | b'~' | b'&' => JOINER,
            _ => SEPARATOR,
        };
        byte += 1;
    }
    classes
};

pub(crate) fn of(line: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    split_into(line, &mut words);
    words
}

/// Replaces the content of `words` with the words of `line`, so that one allocation serves a whole log.
pub(crate) fn split_into<'a>(line: &'a str, words: &mut Vec<Word<'a>>) {
    words.clear();
    let bytes = line.as_bytes();
    let mut start = 0;
    while start < bytes.len() {
        if class_at(bytes, start) == SEPARATOR {
            start += separator_length(&bytes[start..]);
            continue;
        }
        let (end, classes) = word_end_and_classes(bytes, start);
        let mut text = &line[start..end];
        if classes == JOINER {
            // A ruler such as `-----` is the same word at any length.
            text = &text[..1];
        } else if bytes[end - 1] == b'.' {
            text = text.trim_end_matches('.');
        }
        words.push(Word { text, start, is_value: classes & DIGIT != 0 || is_hex_id(text) });
        start = end;
    }
}

/// This runs for every byte, so it avoids `get` and a closure, which are slow in the unoptimised build of the tests.
fn class_at(bytes: &[u8], at: usize) -> u8 {
    if at < bytes.len() { CLASS_OF_BYTE[bytes[at] as usize] } else { SEPARATOR }
}

/// A colour code is skipped as a whole, up to the letter that ends it. Some programs spell its first byte as `^[`.
fn separator_length(bytes: &[u8]) -> usize {
    if (bytes.starts_with(b"\x1b[") || bytes.starts_with(b"^[["))
        && let Some(last) = bytes.iter().take(32).position(u8::is_ascii_alphabetic)
    {
        return last + 1;
    }
    1
}

/// Returns where the word that begins at `start` ends, and the classes of the bytes in it.
fn word_end_and_classes(bytes: &[u8], start: usize) -> (usize, u8) {
    let mut at = start;
    let mut classes = 0;
    loop {
        let mut class = class_at(bytes, at);
        // Nearly all words are ASCII, and this tight loop reads them without the checks below.
        if classes & NON_ASCII == 0 {
            while class & (LETTER | DIGIT | JOINER) != 0 {
                classes |= class;
                at += 1;
                class = class_at(bytes, at);
            }
        }
        if class != SEPARATOR {
            // Chinese and Japanese put no space around a number, so the word ends where the two meet.
            if (classes | class) & (DIGIT | NON_ASCII) == DIGIT | NON_ASCII {
                break;
            }
            classes |= class;
            at += 1;
        } else if bytes.get(at) != Some(&b':') {
            break;
        } else if class_at(bytes, at - 1) == DIGIT && class_at(bytes, at + 1) == DIGIT {
            // This colon is inside a time such as `12:30`.
            at += 1;
        } else if bytes.get(at + 1) == Some(&b':') {
            // These colons are inside a path such as `tests::parse`.
            at += 2;
        } else {
            break;
        }
    }
    (at, classes)
}

fn is_hex_id(word: &str) -> bool {
    word.len() >= 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns a hash that is equal for lines that differ only in their values, such as `took 5 ms` and `took 71 ms`.
pub(crate) fn shape(words: &[Word]) -> u64 {
    let mut shape = 0;
    for word in words {
        shape = hash((shape, if word.is_value { "" } else { word.text }));
    }
    shape
}

/// Splits a name into lower-case words: `readTextFile` and `read_text_file` both give `read`, `text` and `file`.
pub(crate) fn of_identifier(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
        previous = character;
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// This hash has no random seed, so a text is summarised in the same way on every run.
pub(crate) fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// Returns a number below `bound` that looks random but depends only on `seed`.
pub(crate) fn pseudo_random(seed: usize, bound: usize) -> usize {
    (hash(seed) >> 16) as usize % bound
}
