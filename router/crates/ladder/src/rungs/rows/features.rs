//! Describes one cell by several features, in each of which it can be compared with the rest of its column.
//!
//! In a column of mail addresses every value is different, so no value is rare. But `nobody` has no `@`, and that
//! feature is rare.

use tool_guardian_core::text;

use crate::failure_words;
use crate::words::{self, Word, hash};

/// Only this much of a long value is looked at.
const EXAMINED_CHARS: usize = 400;

#[derive(Clone, Copy)]
pub(super) enum Feature {
    WholeValue,
    /// The words of the value, with its numbers and ids left out.
    Shape,
    /// Whether it is a number, a text, empty and so on, and whether it is in quotes.
    Type,
    /// The first word, or the year of a date.
    FirstWord,
    LastWord,
    /// Which of the marks in addresses, paths, times and dates it has.
    Punctuation,
}

impl Feature {
    pub(super) const ALL: [Self; 6] =
        [Self::WholeValue, Self::Shape, Self::Type, Self::FirstWord, Self::LastWord, Self::Punctuation];
}

pub(super) struct Features {
    /// These are in the order of [`Feature::ALL`].
    hashes: [u64; Feature::ALL.len()],
    pub(super) number: Option<f64>,
    pub(super) reports_failure: bool,
}

impl Features {
    pub(super) fn of(value: &str) -> Self {
        let start = text::prefix(value, EXAMINED_CHARS);
        let content = start.trim_matches('"');
        let is_quoted = content.len() < start.len();
        let number = parse_number(content, value);
        let words = if number.is_some() { Vec::new() } else { words::of(start) };

        // A hex id is all digits now and then, and must not be rare for that.
        let shape = if number.is_some() || is_hex_id(&words) { hash(("number", 0)) } else { words::shape(&words) };
        let value_type = hash((type_name(content, number, is_quoted), is_quoted));
        let first_word = hash(year_of_date(content).unwrap_or(fixed_text(words.first())));
        let last_word = hash(fixed_text(words.last()));
        let punctuation = if number.is_some() { 0 } else { punctuation_bits(content) };
        Self {
            hashes: [hash(value), shape, value_type, first_word, last_word, punctuation],
            number,
            reports_failure: failure_words::are_among(start, &words),
        }
    }

    /// Returns a number that is equal for cells that are alike in this feature.
    pub(super) fn get(&self, feature: Feature) -> u64 {
        self.hashes[feature as usize]
    }
}

/// `content` is the examined part of `value`, without quotes.
fn parse_number(content: &str, value: &str) -> Option<f64> {
    if !content.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
        return None;
    }
    let number = content.parse::<f64>().ok().filter(|number| number.is_finite())?;
    // `12e4` is more likely a hex id. An exponent counts only in an unquoted number that has a point or a sign too.
    if content.contains(['e', 'E']) && !(content.len() == value.len() && content.contains(['.', '-', '+'])) {
        return None;
    }
    Some(number)
}

fn type_name(content: &str, number: Option<f64>, is_quoted: bool) -> &'static str {
    if content.is_empty() {
        "empty"
    } else if number.is_some_and(|number| number < 0.0) {
        "negative"
    } else if ["null", "NULL", "None", "NaN", "N/A", "n/a"].contains(&content) {
        "nothing"
    } else if is_quoted {
        "text"
    } else if number.is_some() || is_hex(content) {
        "number"
    } else if content.starts_with(['[', '{']) {
        "nested"
    } else {
        "text"
    }
}

fn is_hex_id(words: &[Word]) -> bool {
    matches!(words, [word] if word.is_value && is_hex(word.text))
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns the `2025-` of `2025-03-14`.
fn year_of_date(content: &str) -> Option<&str> {
    content.get(..5).filter(|year| year.ends_with('-') && content.get(7..8) == Some("-"))
}

/// Returns the word's text, or nothing if it is a value such as a number.
fn fixed_text<'a>(word: Option<&Word<'a>>) -> &'a str {
    match word {
        Some(word) if !word.is_value => word.text,
        _ => "",
    }
}

/// Sets one bit for each of `@`, `/`, `:` and `-` that occurs.
fn punctuation_bits(content: &str) -> u64 {
    let mut bits = 0;
    for byte in content.bytes() {
        if matches!(byte, b'@' | b'/' | b':' | b'-') {
            bits |= 1 << (byte % 64);
        }
    }
    bits
}
