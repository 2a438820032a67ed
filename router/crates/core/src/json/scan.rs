//! Walks over text that is known to be valid JSON. Skipping a string by its quotes is many times faster than
//! validating it again.

use std::borrow::Cow;

use super::strings::{self, next_special};
use super::validate::white_space;

/// An array's items, or an object's keys and values in turn.
pub(super) struct Parts<'a> {
    text: &'a str,
    /// This is just after the bracket, comma or colon that stands before the next part.
    at: usize,
}

impl<'a> Parts<'a> {
    /// There are no parts if `text` does not start with `opening`.
    pub(super) fn of(text: &'a str, opening: char) -> Self {
        Self { text, at: if text.starts_with(opening) { 1 } else { text.len() } }
    }

    /// Returns an object's next key, decoded, and its value.
    pub(super) fn next_member(&mut self) -> Option<(Cow<'a, str>, &'a str)> {
        let bytes = self.text.as_bytes();
        let start = white_space(bytes, self.at) + 1;
        let end = next_special(bytes, start)?;
        let key = if bytes[end] == b'"' {
            self.at = white_space(bytes, end + 1) + 1;
            Cow::Borrowed(&self.text[start..end])
        } else {
            strings::decode(self.next()?)?
        };
        Some((key, self.next()?))
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let bytes = self.text.as_bytes();
        let start = white_space(bytes, self.at);
        let rest = bytes.get(start..)?;
        let length = match rest.first()? {
            b'"' => string_length(rest)?,
            b'{' | b'[' => container_length(rest)?,
            b'}' | b']' => return None,
            _ => rest.iter().position(|byte| matches!(byte, b',' | b'}' | b']' | ..=b' '))?,
        };
        self.at = white_space(bytes, start + length) + 1;
        Some(&self.text[start..start + length])
    }
}

/// Returns the length of the array or object that `bytes` starts with.
fn container_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    let mut depth = 1;
    while depth > 0 {
        match bytes.get(at)? {
            b'"' => at += string_length(&bytes[at..])? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    Some(at)
}

/// Returns each string of `text` with its quotes, and whether it is a key.
pub(super) fn string_literals(mut text: &str) -> impl Iterator<Item = (&str, bool)> {
    std::iter::from_fn(move || {
        let start = memchr::memchr(b'"', text.as_bytes())?;
        let end = start + string_length(&text.as_bytes()[start..])?;
        let literal = &text[start..end];
        text = &text[end..];
        Some((literal, text.trim_start().starts_with(':')))
    })
}

/// Returns the length, quotes included, of the string that `bytes` starts with.
#[inline]
fn string_length(bytes: &[u8]) -> Option<usize> {
    let at = next_special(bytes, 1)?;
    if bytes[at] == b'"' { Some(at + 1) } else { length_of_string_with_escapes(bytes, at) }
}

/// A long text has an escape for each line, so this goes from quote to quote and skips the rest.
fn length_of_string_with_escapes(bytes: &[u8], first_escape: usize) -> Option<usize> {
    let is_escaped = |quote: usize| bytes[..quote].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
    let mut quotes = memchr::memchr_iter(b'"', &bytes[first_escape..]).map(|offset| first_escape + offset);
    quotes.find(|quote| !is_escaped(*quote)).map(|quote| quote + 1)
}

/// Returns how many arrays and objects enclose the deepest value, which is 0 for a scalar.
pub(super) fn depth(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 0;
    let mut current = 0usize;
    let mut deepest = 0;
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at += string_length(&bytes[at..]).map_or(0, |length| length - 1),
            b'{' | b'[' => current += 1,
            b'}' | b']' => current = current.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(current);
        at += 1;
    }
    deepest
}

/// Returns `text` without the white space between its tokens.
pub(super) fn compact(text: &str) -> String {
    let bytes = text.as_bytes();
    let mut compacted = String::with_capacity(text.len());
    let mut run_start = 0;
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        if *byte == b'"' {
            at += string_length(&bytes[at..]).unwrap_or(1);
            continue;
        }
        if byte.is_ascii_whitespace() {
            compacted.push_str(&text[run_start..at]);
            run_start = at + 1;
        }
        at += 1;
    }
    compacted + &text[run_start..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_string_ends_at_its_own_closing_quote(text in r#"[a"\\é]{0,60}"#) {
            let quoted = serde_json::to_string(&text).unwrap();
            let followed = format!(r#"{quoted},"next""#);
            prop_assert_eq!(super::string_length(followed.as_bytes()), Some(quoted.len()));
        }
    }
}
