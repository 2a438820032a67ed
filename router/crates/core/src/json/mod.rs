//! JSON that stays the text it arrived in.
//!
//! Parsing into a tree and printing again would change `1.10`, big numbers, key order and lone surrogates. So a value
//! is validated once, when it enters, and is then read one level at a time as slices of that text.

mod buffer;
mod object;
mod scan;
mod strings;
mod validate;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde_json::Value;
use serde_json::value::RawValue;

pub use buffer::JsonBuf;
pub use object::Object;

/// The text of one valid JSON value, with no white space around it. [`JsonBuf`] is the owned form.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub const NULL: Json<'static> = Json("null");
    pub const EMPTY_OBJECT: Json<'static> = Json("{}");

    /// Validates `text`. Returns `None` unless it is exactly one JSON value.
    pub fn parse(text: &'a str) -> Option<Self> {
        validate::value(text).map(Self)
    }

    /// Takes JSON that is written out in our own source.
    pub fn literal(text: &'static str) -> Self {
        debug_assert!(Json::parse(text).is_some(), "not JSON: {text}");
        Self(text)
    }

    pub fn as_str(self) -> &'a str {
        self.0
    }

    pub fn byte_len(self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn to_buf(self) -> JsonBuf {
        JsonBuf(self.0.to_owned())
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    #[inline]
    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    #[inline]
    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    #[inline]
    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    #[inline]
    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    #[inline]
    pub fn is_number(self) -> bool {
        self.0.starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    /// Returns the members, or `None` if this is not an object.
    pub fn object(self) -> Option<Object<'a>> {
        self.is_object().then(|| self.members())
    }

    /// Returns the members. Anything but an object has none.
    pub fn members(self) -> Object<'a> {
        self.entries().collect()
    }

    /// Goes through the members without collecting them. Anything but an object has none.
    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        let mut parts = scan::Parts::of(self.0, '{');
        std::iter::from_fn(move || parts.next_member().map(|(key, value)| (key, Json(value))))
    }

    /// Returns one member of an object. Of repeated keys the last counts, as in JavaScript and Python.
    pub fn get(self, key: &str) -> Option<Json<'a>> {
        self.entries().filter(|(name, _)| name == key).last().map(|(_, value)| value)
    }

    /// Returns the items, or `None` if this is not an array.
    #[inline]
    pub fn items(self) -> Option<impl Iterator<Item = Json<'a>>> {
        self.is_array().then(|| scan::Parts::of(self.0, '[').map(Json))
    }

    /// Decodes a string. A lone surrogate becomes U+FFFD, where serde_json would refuse the whole text.
    #[inline]
    pub fn string(self) -> Option<Cow<'a, str>> {
        strings::decode(self.0)
    }

    /// Returns the number of characters in a string, without decoding it.
    pub fn string_chars(self) -> Option<usize> {
        strings::decoded_chars(self.0)
    }

    /// Returns the content of a string, and the JSON text of any other value.
    #[inline]
    pub fn string_or_text(self) -> Cow<'a, str> {
        self.string().unwrap_or(Cow::Borrowed(self.0))
    }

    /// Goes through every string at any depth, keys included, and says of each whether it is a key.
    pub fn all_strings(self) -> impl Iterator<Item = (Json<'a>, bool)> {
        scan::string_literals(self.0).map(|(literal, is_key)| (Json(literal), is_key))
    }

    /// Returns whether more than `levels` arrays and objects enclose some value.
    #[inline]
    pub fn is_deeper_than(self, levels: usize) -> bool {
        // Each level takes two brackets, so short text needs no scan.
        self.0.len() > 2 * levels && scan::depth(self.0) > levels
    }

    /// Removes the white space between tokens, which also puts the value on one line.
    pub fn compact(self) -> JsonBuf {
        JsonBuf(scan::compact(self.0))
    }

    /// Builds a tree. Returns `None` for what a tree cannot hold, such as `1e999` or more than 127 levels.
    pub fn to_tree(self) -> Option<Value> {
        serde_json::from_str(self.0).ok()
    }

    /// Builds the nearest tree. A lone surrogate becomes U+FFFD, and `1e999` the largest float. The caller must have
    /// bounded the depth.
    pub(crate) fn to_nearest_tree(self) -> Value {
        if let Some(tree) = self.to_tree() {
            tree
        } else if let Some(items) = self.items() {
            items.map(Self::to_nearest_tree).collect()
        } else if self.is_object() {
            self.entries().map(|(key, value)| (key, value.to_nearest_tree())).collect()
        } else if let Some(text) = self.string() {
            text.into()
        } else {
            Value::from(if self.0.starts_with('-') { f64::MIN } else { f64::MAX })
        }
    }

    /// Returns where this value lies in `whole`, the text that it was read from.
    #[inline]
    pub fn span_in(self, whole: &str) -> Range<usize> {
        let start = self.0.as_ptr() as usize - whole.as_ptr() as usize;
        start..start + self.0.len()
    }
}

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(value: &'a RawValue) -> Self {
        Self(value.get())
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0)
    }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0)
    }
}

/// Returns `text` as a JSON string.
pub fn quote(text: &str) -> JsonBuf {
    let mut quoted = String::with_capacity(text.len() + 2);
    push_quoted(&mut quoted, text);
    JsonBuf(quoted)
}

/// Decodes text that may be a JSON string, such as a CSV field. Returns `None` unless it stands between quotes and its
/// escapes are valid. Nothing else about it is checked.
pub fn unquote(text: &str) -> Option<Cow<'_, str>> {
    strings::decode(text)
}

/// Appends `text` to `output` as a JSON string.
pub fn push_quoted(output: &mut String, text: &str) {
    strings::encode(text, output);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn members_keep_their_text_and_order() {
        let text = r#"{"z":1.10,"a":18446744073709551617,"s":"\ud83d"}"#;
        assert_eq!(Object::parse(text).unwrap().to_json().as_str(), text);
    }

    #[test]
    fn surrogates_pair_up_and_a_lone_one_is_replaced() {
        let escaped = Json::literal(r#""\ud83d\ude00 \ud83d!\u00e9""#);
        assert_eq!(escaped.string().unwrap(), "😀 \u{fffd}!é");
        assert_eq!(escaped.string_chars(), Some(5));
    }

    #[test]
    fn brackets_and_spaces_in_strings_are_text() {
        let value = Json::literal("{ \"a\" : [ \"[[ \\\" \\\\\" ,\n {} ] }");
        assert!(value.is_deeper_than(2) && !value.is_deeper_than(3));
        assert_eq!(value.compact().as_str(), r#"{"a":["[[ \" \\",{}]}"#);
    }

    #[test]
    fn the_shortest_text_of_a_depth_is_measured() {
        assert!(Json::literal("[[[]]]").is_deeper_than(2) && !Json::literal("[[[]]]").is_deeper_than(3));
    }

    #[test]
    fn validated_text_splits_as_the_parser_splits_it() {
        for text in [
            r#"{}"#,
            r#"{ }"#,
            r#"{"a":1 ,"b" :true	}"#,
            r#" { "a\\" : [1, {"b": "]\","}] , "\u00e9": "\\\"}" ,"":null}"#,
            "[]",
            r#"[ "a:b" , [[]], -1.10 ]"#,
            "7",
        ] {
            let value = Json::parse(text).unwrap();
            let parsed_items = serde_json::from_str::<Vec<&RawValue>>(text).ok();
            let parsed_members = serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok();
            assert_eq!(
                value.object().map(|members| members.iter().map(|(key, value)| (key.to_owned(), value)).collect()),
                parsed_members.map(|members| members
                    .into_iter()
                    .map(|(key, value)| (key, Json::from(value)))
                    .collect::<BTreeMap<_, _>>())
            );
            assert_eq!(
                value.items().map(Vec::from_iter),
                parsed_items.map(|items| items.into_iter().map(Json::from).collect())
            );
        }
    }

    #[test]
    fn a_member_is_set_where_it_stands_or_added_at_the_end() {
        let mut object = Json::literal(r#"{"a": 1.10, "b":2 }"#).to_buf();
        object.set("b", Json::NULL);
        object.set("c\"", Json::EMPTY_OBJECT);
        assert_eq!(object.as_str(), r#"{"a": 1.10, "b":null ,"c\"":{}}"#);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn quoting_agrees_with_serde_json_and_decoding_undoes_it(text in any::<String>(), control in 0u8..32) {
            for text in [format!("{text}{}\\", char::from(control)), text] {
                let quoted = quote(&text);
                prop_assert_eq!(quoted.as_str(), serde_json::to_string(&text).unwrap());
                prop_assert_eq!(quoted.as_json().string_chars(), Some(text.chars().count()));
                prop_assert_eq!(quoted.as_json().string().unwrap(), text);
            }
        }
    }
}
