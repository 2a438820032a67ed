//! JSON that a model wrote inside a string. Slips with one meaning are mended; cut-off text is never completed.

use super::Unreadable;
use crate::json;

const MOST_STRING_LAYERS: usize = 3;

/// The raw object that `raw` is, or holds as a string. Nothing at all (`null`, `""`) is an empty one.
pub(crate) fn parse_object(raw: &str) -> Result<String, Unreadable> {
    let mut raw = raw.to_owned();
    for _ in 0..=MOST_STRING_LAYERS {
        match json::string(&raw) {
            None if raw.starts_with('{') => return Ok(raw),
            None if raw == "null" || raw == "[]" => return Ok("{}".to_owned()),
            None => break,
            Some(text) if text.trim().is_empty() => return Ok("{}".to_owned()),
            Some(text) => {
                // serde_json's syntax errors give a position and never quote the text.
                let cause =
                    || serde_json::from_str::<serde::de::IgnoredAny>(&text).err().map(|error| error.to_string());
                raw = parse(&text).ok_or_else(|| Unreadable::NotAnObject(cause()))?;
            }
        }
    }
    Err(Unreadable::NotAnObject(None))
}

/// `text` as raw JSON on one line.
pub(super) fn parse(text: &str) -> Option<String> {
    match json::validated(text) {
        Some(raw) if raw.contains(['\n', '\r']) => Some(json::compact(raw)),
        Some(raw) => Some(raw.to_owned()),
        None => json::validated(&mend(text)?).map(json::compact),
    }
}

/// Single quotes, Python's constants, trailing commas, line breaks in strings and lone backslashes.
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
            mended.extend((!is_trailing_comma).then_some(first));
            rest = after;
        }
    }
    Some(mended)
}

/// Writes the string that `text` continues, and returns what follows it.
fn mend_string<'t>(text: &'t str, quote: char, mended: &mut String) -> Option<&'t str> {
    let (mut has_lone_backslash, mut has_letter_escape) = (false, false);
    let mut characters = text.chars();
    mended.push('"');
    loop {
        match characters.next()? {
            '\\' => match characters.next()? {
                '\'' => mended.push('\''),
                escaped @ ('"' | '\\' | '/' | 'n' | 'r' | 't' | 'b' | 'f' | 'u') => {
                    has_letter_escape |= escaped.is_alphabetic();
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
    // In `C:\dir\new` the `\n` may or may not be a line break.
    (!(has_lone_backslash && has_letter_escape)).then_some(characters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_with_one_meaning_are_mended() {
        assert_eq!(
            parse(r"{'a': 'it\'s', 'b': [True, None,], 're': '\d+',}").unwrap(),
            r#"{"a":"it's","b":[true,null],"re":"\\d+"}"#
        );
        assert_eq!(parse("{\n \"n\": 1.10\n}").unwrap(), r#"{"n":1.10}"#);
    }

    #[test]
    fn cut_off_or_doubtful_text_is_refused() {
        for text in [r#"{"a": 1"#, r#"{"a": "b"#, r#"{"path": "C:\dir\new"}"#, "{a: 1}", "{,}", "path=/tmp", "[1]", "5"]
        {
            assert!(parse_object(&json::quote(text)).is_err(), "{text}");
        }
    }
}
