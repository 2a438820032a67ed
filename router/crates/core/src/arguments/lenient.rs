//! Reads JSON that a model wrote inside a string.
//!
//! A mistake that has only one meaning, such as a trailing comma, is mended. Text that is cut off is never completed.

use super::Unreadable;
use crate::json::{Json, JsonBuf};

/// Models sometimes encode JSON as a string more than once.
const MOST_STRING_LAYERS: usize = 3;

/// Returns the object that `given` is, or holds as a string. Nothing at all (`null`, `""`, `[]`) is an empty object.
pub fn parse_object(given: Json) -> Result<JsonBuf, Unreadable> {
    let mut current = given.to_buf();
    for _ in 0..=MOST_STRING_LAYERS {
        let value = current.as_json();
        match value.string() {
            None if value.is_object() => return Ok(current),
            None if value.is_null() || value.as_str() == "[]" => return Ok(JsonBuf::empty_object()),
            None => break,
            Some(text) if text.trim().is_empty() => return Ok(JsonBuf::empty_object()),
            Some(text) => current = parse(&text).ok_or_else(|| Unreadable::NotAnObject(syntax_error(&text)))?,
        }
    }
    Err(Unreadable::NotAnObject(None))
}

/// serde_json's syntax errors give a position and never quote the text, so they are safe to repeat.
fn syntax_error(text: &str) -> Option<String> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).err().map(|error| error.to_string())
}

/// Reads `text` as JSON, mended if need be. The value comes back on one line.
pub(super) fn parse(text: &str) -> Option<JsonBuf> {
    match Json::parse(text) {
        Some(value) if value.as_str().contains(['\n', '\r']) => Some(value.compact()),
        Some(value) => Some(value.to_buf()),
        None => Json::parse(&mend(text)?).map(Json::compact),
    }
}

/// Mends single quotes, Python's constants, trailing commas, line breaks in strings and lone backslashes.
fn mend(text: &str) -> Option<String> {
    const PYTHON: [(&str, &str); 3] = [("True", "true"), ("False", "false"), ("None", "null")];
    let mut mended = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        if first == '"' || first == '\'' {
            rest = mend_string(after, first, &mut mended)?;
        } else if let Some((word, constant)) = PYTHON.iter().find(|(word, _)| rest.starts_with(word)) {
            mended.push_str(constant);
            rest = &rest[word.len()..];
        } else {
            let is_trailing_comma =
                first == ',' && after.trim_start().starts_with([']', '}']) && !mended.trim_end().ends_with(['[', '{']);
            if !is_trailing_comma {
                mended.push(first);
            }
            rest = after;
        }
    }
    Some(mended)
}

/// Writes one string as JSON, and returns what follows it. `text` begins just after the opening `quote`.
fn mend_string<'t>(text: &'t str, quote: char, mended: &mut String) -> Option<&'t str> {
    let mut has_lone_backslash = false;
    let mut has_doubtful_escape = false;
    let mut characters = text.chars();
    mended.push('"');
    loop {
        match characters.next()? {
            '\\' => match characters.next()? {
                '\'' => mended.push('\''),
                escaped @ ('"' | '\\' | '/' | 'n' | 'r' | 't' | 'b' | 'f' | 'u') => {
                    has_doubtful_escape |= escaped.is_alphabetic() || escaped == '\\';
                    mended.extend(['\\', escaped]);
                }
                other => {
                    has_lone_backslash = true;
                    mended.extend(['\\', '\\', other]);
                }
            },
            end if end == quote => break,
            special if special == '"' || special < ' ' => mended.push_str(&format!("\\u{:04x}", u32::from(special))),
            plain => mended.push(plain),
        }
    }
    mended.push('"');
    // In `C:\dir\new` the `\n` may or may not be a line break, and `\\host\share` may start with one
    // backslash or two, so such a string is refused.
    if has_lone_backslash && has_doubtful_escape { None } else { Some(characters.as_str()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mistakes_with_one_meaning_are_mended() {
        assert_eq!(
            parse(r"{'a': 'it\'s', 'b': [True, None,], 're': '\d+',}").unwrap().as_str(),
            r#"{"a":"it's","b":[true,null],"re":"\\d+"}"#
        );
        assert_eq!(parse("{\n \"n\": 1.10\n}").unwrap().as_str(), r#"{"n":1.10}"#);
    }

    #[test]
    fn cut_off_or_doubtful_text_is_refused() {
        for text in [
            r#"{"path": "\\host\share"}"#,
            r#"{"a": 1"#,
            r#"{"a": "b"#,
            r#"{"path": "C:\dir\new"}"#,
            "{a: 1}",
            "{,}",
            "path=/tmp",
            "[1]",
            "5",
        ] {
            assert!(parse_object(crate::json::quote(text).as_json()).is_err(), "{text}");
        }
    }
}
