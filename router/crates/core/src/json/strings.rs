//! Encodes and decodes JSON strings.

use std::borrow::Cow;

/// Returns the position of the first quote, backslash or control character from `at` on. Only those end a string or
/// need an escape.
#[inline]
pub(super) fn next_special(bytes: &[u8], mut at: usize) -> Option<usize> {
    // Eight bytes are tested at once, as one number. Most keys and names end within the first eight.
    const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);
    let bytes_below = |word: u64, limit: u8| word.wrapping_sub(EACH_BYTE * u64::from(limit)) & !word & (EACH_BYTE << 7);
    let bytes_equal_to = |word: u64, byte: u8| bytes_below(word ^ (EACH_BYTE * u64::from(byte)), 1);
    while let Some(chunk) = bytes.get(at..)?.first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let found = bytes_below(word, b' ') | bytes_equal_to(word, b'"') | bytes_equal_to(word, b'\\');
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    bytes[at..].iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\')).map(|offset| at + offset)
}

pub(super) fn encode(text: &str, output: &mut String) {
    if next_special(text.as_bytes(), 0).is_some() {
        output.push_str(&serde_json::to_string(text).expect("a string always serialises"));
    } else {
        output.push('"');
        output.push_str(text);
        output.push('"');
    }
}

/// Returns `None` if `quoted` is not a string. A large one is copied once, where serde_json would copy it twice.
pub(super) fn decode(quoted: &str) -> Option<Cow<'_, str>> {
    let mut rest = quoted.strip_prefix('"')?.strip_suffix('"')?;
    if next_special(rest.as_bytes(), 0).is_none() {
        return Some(Cow::Borrowed(rest));
    }
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("\\u") {
            rest = decode_utf16_run(rest, &mut text)?;
        } else {
            text.push(unescape(*rest.as_bytes().get(1)?)?);
            rest = &rest[2..];
        }
    }
    text.push_str(rest);
    Some(Cow::Owned(text))
}

/// Decodes the `\uXXXX` escapes that `escapes` starts with, and returns what follows them. They are taken together
/// because two may form one character.
fn decode_utf16_run<'a>(escapes: &'a str, text: &mut String) -> Option<&'a str> {
    let mut rest = escapes;
    let units = std::iter::from_fn(|| {
        let unit = u16::from_str_radix(rest.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
        rest = &rest[6..];
        Some(unit)
    });
    text.extend(char::decode_utf16(units).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER)));
    (rest.len() < escapes.len()).then_some(rest)
}

fn unescape(letter: u8) -> Option<char> {
    match letter {
        b'n' => Some('\n'),
        b't' => Some('\t'),
        b'r' => Some('\r'),
        b'b' => Some('\u{8}'),
        b'f' => Some('\u{c}'),
        b'"' | b'\\' | b'/' => Some(char::from(letter)),
        _ => None,
    }
}

/// Returns how many characters [`decode`] would give, without making a copy of what may be a large text.
pub(super) fn decoded_chars(quoted: &str) -> Option<usize> {
    let mut rest = quoted.strip_prefix('"')?.strip_suffix('"')?;
    let mut chars = rest.chars().count();
    let mut run = String::new();
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        let escapes = &rest[at..];
        if escapes.starts_with("\\u") {
            run.clear();
            rest = decode_utf16_run(escapes, &mut run)?;
            chars -= escapes.len() - rest.len() - run.chars().count();
        } else {
            rest = escapes.get(2..)?;
            chars -= 1;
        }
    }
    Some(chars)
}
