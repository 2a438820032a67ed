//! Checks that a text is one JSON value, by RFC 8259.
//!
//! Every message passes through here, and serde_json runs three times the instructions over a small one. The tests hold
//! this code to serde_json's verdicts. Each function takes a position, and returns the position after what it has read.

use smallvec::SmallVec;

use super::strings::next_special;

/// Returns the value without the white space around it.
pub(super) fn value(text: &str) -> Option<&str> {
    let bytes = text.as_bytes();
    let start = white_space(bytes, 0);
    let end = value_end(bytes, start)?;
    (white_space(bytes, end) == bytes.len()).then(|| &text[start..end])
}

/// This is a loop and not a recursion, so that no depth can overflow the stack.
fn value_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    let mut closing_brackets = SmallVec::<[u8; 16]>::new();
    loop {
        if closing_brackets.last() == Some(&b'}') {
            at = key_and_colon(bytes, at)?;
        }
        at = match bytes.get(at)? {
            b'"' => string(bytes, at)?,
            opening @ (b'{' | b'[') => {
                let closing = if *opening == b'{' { b'}' } else { b']' };
                at = white_space(bytes, at + 1);
                if *bytes.get(at)? != closing {
                    closing_brackets.push(closing);
                    continue;
                }
                at + 1
            }
            b't' => word(bytes, at, b"true")?,
            b'f' => word(bytes, at, b"false")?,
            b'n' => word(bytes, at, b"null")?,
            _ => number(bytes, at)?,
        };
        // A value has ended. Closing brackets may follow, and then a comma must, unless nothing is left open.
        loop {
            let Some(closing) = closing_brackets.last() else { return Some(at) };
            at = white_space(bytes, at);
            match bytes.get(at)? {
                b',' => break,
                byte if byte == closing => closing_brackets.pop(),
                _ => return None,
            };
            at += 1;
        }
        at = white_space(bytes, at + 1);
    }
}

fn key_and_colon(bytes: &[u8], at: usize) -> Option<usize> {
    if *bytes.get(at)? != b'"' {
        return None;
    }
    let colon = white_space(bytes, string(bytes, at)?);
    (*bytes.get(colon)? == b':').then(|| white_space(bytes, colon + 1))
}

/// A lone surrogate passes, because the grammar allows it and JavaScript writes it.
#[inline]
fn string(bytes: &[u8], opening_quote: usize) -> Option<usize> {
    let mut at = opening_quote + 1;
    loop {
        at = next_special(bytes, at)?;
        at += match bytes[at..] {
            [b'"', ..] => return Some(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
    }
}

fn number(bytes: &[u8], mut at: usize) -> Option<usize> {
    if bytes.get(at) == Some(&b'-') {
        at += 1;
    }
    at = if bytes.get(at) == Some(&b'0') { at + 1 } else { digits(bytes, at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(bytes, at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        let has_sign = matches!(bytes.get(at + 1), Some(b'+' | b'-'));
        at = digits(bytes, if has_sign { at + 2 } else { at + 1 })?;
    }
    Some(at)
}

fn digits(bytes: &[u8], at: usize) -> Option<usize> {
    let count = bytes.get(at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then_some(at + count)
}

fn word(bytes: &[u8], at: usize, word: &[u8]) -> Option<usize> {
    bytes[at..].starts_with(word).then_some(at + word.len())
}

#[inline]
pub(super) fn white_space(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\r' | b'\t') = bytes.get(at) {
        at += 1;
    }
    at
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::value;

    fn assert_agrees_with_serde_json(text: &str) {
        assert_eq!(value(text), serde_json::from_str::<&RawValue>(text).ok().map(RawValue::get), "{text:?}");
    }

    #[test]
    fn every_slip_of_one_character_is_judged_as_serde_json_judges_it() {
        let valid =
            r#" {"a" : [-0.5e+10, 12E3, 0, true,false, null, { }, []], "é\"\u00E9\ud83d":"longer than a word\\"} "#;
        assert!(value(valid).is_some());
        for (at, replaced) in valid.char_indices() {
            let (before, from, after) = (&valid[..at], &valid[at..], &valid[at + replaced.len_utf8()..]);
            for text in [before, from, &format!("{before}{after}")] {
                assert_agrees_with_serde_json(text);
            }
            for slip in "{}[]\",:\\/ \n\r\t\u{c}\0\u{1f}\u{7f}\u{a0}01+-.eubxé".chars() {
                assert_agrees_with_serde_json(&format!("{before}{slip}{from}"));
                assert_agrees_with_serde_json(&format!("{before}{slip}{after}"));
            }
        }
    }

    #[test]
    fn every_short_run_of_tokens_is_judged_as_serde_json_judges_it() {
        let tokens = ["{", "}", "[", "]", ",", ":", "\"\"", "1"];
        let mut texts = vec![String::new()];
        for _ in 0..5 {
            texts = texts.iter().flat_map(|text| tokens.map(|token| format!("{text}{token}"))).collect();
            texts.iter().for_each(|text| assert_agrees_with_serde_json(text));
        }
    }

    #[test]
    fn depth_has_no_limit() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        assert!(value(&deep).is_some() && value(&deep[1..]).is_none());
    }
}
