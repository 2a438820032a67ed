//! Reads JSON one level at a time and leaves every value as the text it arrived in.
//!
//! A `&str` called `raw` is valid JSON text. Working on it keeps big numbers, `1.10`, key order and lone
//! surrogates exact, at any depth.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

/// An object's members in their own order: decoded key, raw value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Object<'a>(pub(crate) Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// For text that has been validated: strings are skipped by their quotes, many times faster than checking them.
    pub(crate) fn of_raw(raw: &'a str) -> Option<Self> {
        let (mut parts, mut members) = (parts_of(raw, '{')?, Vec::new());
        while let (Some(key), Some(value)) = (parts.next(), parts.next()) {
            members.push((string(key)?, value));
        }
        Some(Self(members))
    }

    /// Of repeated keys the last counts, as in JavaScript and Python.
    pub(crate) fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rev().find(|(name, _)| name == key).map(|(_, raw)| *raw)
    }

    pub(crate) fn string(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key).and_then(string)
    }

    pub(crate) fn object(&self, key: &str) -> Option<Object<'a>> {
        self.get(key).and_then(Object::of_raw)
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<&'a str> {
        let raw = self.get(key)?;
        self.0.retain(|(name, _)| name != key);
        Some(raw)
    }

    /// Replaces the member where it stands, or adds it at the end.
    pub(crate) fn set(&mut self, key: &str, raw: &'a str) {
        match self.0.iter_mut().rev().find(|(name, _)| name == key) {
            Some(member) => member.1 = raw,
            None => self.0.push((Cow::Owned(key.to_owned()), raw)),
        }
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_ref())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn to_raw(&self) -> String {
        let size: usize = self.0.iter().map(|(key, value)| key.len() + value.len() + 4).sum();
        let mut raw = String::with_capacity(size + 2) + "{";
        for (index, (key, value)) in self.0.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            // Nearly every key needs no escape, and this runs several times in each call.
            if key.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
                raw.extend([comma, "\"", key, "\":", value]);
            } else {
                raw.extend([comma, &quote(key), ":", value]);
            }
        }
        raw + "}"
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;
        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a JSON object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                    members.push((string(key.get()).unwrap_or_default(), value.get()));
                }
                Ok(Object(members))
            }
        }
        deserializer.deserialize_map(Members)
    }
}

/// The raw items of an array.
pub(crate) fn items(text: &str) -> Option<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
    Some(items.into_iter().map(RawValue::get).collect())
}

/// As [`items`], for text that has been validated.
pub(crate) fn items_of_raw(raw: &str) -> Option<impl Iterator<Item = &str>> {
    parts_of(raw, '[')
}

/// An array's items, or an object's keys and values in turn.
fn parts_of(raw: &str, opening: char) -> Option<impl Iterator<Item = &str>> {
    let mut rest = raw.trim_ascii_start().strip_prefix(opening)?;
    Some(std::iter::from_fn(move || {
        let (bytes, mut at, mut depth) = (rest.as_bytes(), 0, 0usize);
        loop {
            match bytes.get(at)? {
                b'"' => at += string_length(&rest[at..])? - 1,
                b'{' | b'[' => depth += 1,
                b',' | b':' | b'}' | b']' if depth == 0 => break,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        let part = rest[..at].trim_ascii();
        rest = &rest[at + 1..];
        Some(part).filter(|part| !part.is_empty())
    }))
}

/// In bytes and with its quotes, of the string that `raw` starts with.
pub(crate) fn string_length(raw: &str) -> Option<usize> {
    let is_closing =
        |at: &usize| raw.as_bytes()[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0;
    memchr::memchr_iter(b'"', raw.as_bytes()).skip(1).find(is_closing).map(|at| at + 1)
}

/// `text` without the white space around it, if it is one JSON value.
pub(crate) fn validated(text: &str) -> Option<&str> {
    serde_json::from_str::<&RawValue>(text).ok().map(RawValue::get)
}

/// Decodes a raw string. A lone surrogate becomes U+FFFD, where serde_json would refuse the whole text, and a
/// large string is copied once, where serde_json would copy it twice.
pub(crate) fn string(raw: &str) -> Option<Cow<'_, str>> {
    let mut rest = raw.strip_prefix('"')?.strip_suffix('"')?;
    if !rest.contains('\\') {
        return Some(Cow::Borrowed(rest));
    }
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("\\u") {
            let units = std::iter::from_fn(|| {
                let unit = u16::from_str_radix(rest.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
                rest = &rest[6..];
                Some(unit)
            });
            let before = text.len();
            text.extend(char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)));
            if text.len() == before {
                return None;
            }
        } else {
            text.push(match rest.as_bytes().get(1)? {
                b'n' => '\n',
                b't' => '\t',
                b'r' => '\r',
                b'b' => '\u{8}',
                b'f' => '\u{c}',
                plain @ (b'"' | b'\\' | b'/') => char::from(*plain),
                _ => return None,
            });
            rest = &rest[2..];
        }
    }
    text.push_str(rest);
    Some(Cow::Owned(text))
}

pub(crate) fn quote(text: &str) -> String {
    if text.len() <= 64 && !text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        return ["\"", text, "\""].concat();
    }
    serde_json::to_string(text).expect("a string always serialises")
}

pub(crate) fn is_number(raw: &str) -> bool {
    raw.starts_with(|first: char| first == '-' || first.is_ascii_digit())
}

/// Where `part`, a slice of `whole`, lies in it.
pub(crate) fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - whole.as_ptr() as usize;
    start..start + part.len()
}

/// Sets a member of a raw object where it lies, which may be large. Anything else is left as it is.
pub(crate) fn put(object: &mut String, key: &str, raw: &str) {
    let Some(members) = Object::of_raw(object) else { return };
    let (place, text) = match members.get(key) {
        Some(old) => (span(object, old), raw.to_owned()),
        None => {
            let end = object.trim_ascii_end().len() - 1;
            (end..end, [if members.is_empty() { "" } else { "," }, &quote(key), ":", raw].concat())
        }
    };
    object.reserve_exact(text.len());
    object.replace_range(place, &text);
}

/// Cuts `text` down to `range` inside its own allocation, so that a large payload is never held twice.
pub(crate) fn carve(mut text: String, range: Range<usize>) -> String {
    text.truncate(range.end);
    text.drain(..range.start);
    text
}

/// Each byte of `raw` with whether it belongs to a string, quotes included.
fn bytes_in_strings(raw: &str) -> impl Iterator<Item = (u8, bool)> + '_ {
    let (mut inside, mut escaped) = (false, false);
    raw.bytes().map(move |byte| {
        let was_inside = inside;
        inside ^= byte == b'"' && !escaped;
        escaped = inside && byte == b'\\' && !escaped;
        (byte, was_inside || inside)
    })
}

/// How many arrays and objects enclose the deepest value: 0 for a scalar.
pub(crate) fn depth(raw: &str) -> usize {
    let (mut current, mut deepest) = (0usize, 0);
    for (byte, _) in bytes_in_strings(raw).filter(|(_, in_string)| !in_string) {
        match byte {
            b'{' | b'[' => current += 1,
            b'}' | b']' => current = current.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(current);
    }
    deepest
}

/// `raw` without the white space between its tokens, and so on one line.
pub(crate) fn compact(raw: &str) -> String {
    let kept = bytes_in_strings(raw).filter(|(byte, in_string)| *in_string || !byte.is_ascii_whitespace());
    String::from_utf8(kept.map(|(byte, _)| byte).collect()).expect("only whole ASCII characters were removed")
}

/// Builds the tree. The caller has bounded the depth: serde_json's own bound is one level short of ours.
pub(crate) fn tree_of_bounded(raw: &str) -> Option<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(raw);
    deserializer.disable_recursion_limit();
    Value::deserialize(&mut deserializer).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    #[test]
    fn members_keep_their_text_and_order() {
        let raw = r#"{"z":1.10,"a":18446744073709551617,"s":"\ud83d"}"#;
        assert_eq!(Object::parse(raw).unwrap().to_raw(), raw);
    }

    #[test]
    fn surrogates_pair_up_and_a_lone_one_is_replaced() {
        assert_eq!(string(r#""\ud83d\ude00 \ud83d!\u00e9""#).unwrap(), "😀 \u{fffd}!é");
    }

    #[test]
    fn brackets_and_spaces_in_strings_are_text() {
        let raw = "{ \"a\" : [ \"[[ \\\" \\\\\" ,\n {} ] }";
        assert_eq!((depth(raw), compact(raw).as_str()), (3, r#"{"a":["[[ \" \\",{}]}"#));
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn decoding_undoes_quoting(text in any::<String>(), control in 0u8..32) {
            let text = format!("{text}{}\\", char::from(control));
            let quoted = quote(&text);
            prop_assert_eq!(string(&quoted).unwrap(), text);
        }
    }

    #[test]
    fn validated_text_splits_as_the_parser_splits_it() {
        for raw in [
            r#"{}"#,
            r#" { "a\\" : [1, {"b": "]\","}] , "\u00e9": "\\\"}" ,"":null}"#,
            "[]",
            r#"[ "a:b" , [[]], -1.10 ]"#,
            "7",
        ] {
            assert_eq!(Object::of_raw(raw).map(|object| object.0), Object::parse(raw).map(|object| object.0));
            assert_eq!(items_of_raw(raw).map(Iterator::collect), items(raw));
        }
    }
}
