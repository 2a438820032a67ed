//! Owned JSON text. Edits happen in place, because a result may be large.

use std::fmt;
use std::ops::Range;

use serde_json::Value;

use super::Json;

/// Debug builds validate what is assembled by hand, up to this size.
const LONGEST_CHECKED: usize = 16 * 1024;

/// The text of one valid JSON value. [`Json`] is the borrowed form, and has the methods for reading.
#[derive(Clone, Eq, Hash, PartialEq)]
pub struct JsonBuf(pub(super) String);

impl JsonBuf {
    pub fn empty_object() -> Self {
        Json::EMPTY_OBJECT.to_buf()
    }

    /// Takes text that the caller has put together from valid JSON values and punctuation.
    pub fn assembled(text: String) -> Self {
        debug_assert!(text.len() > LONGEST_CHECKED || Json::parse(&text).is_some(), "not JSON: {text}");
        Self(text)
    }

    /// Cuts `text` down to the value at `span`, which [`Json::span_in`] gave. The value is never held twice.
    pub fn cut_from(mut text: String, span: Range<usize>) -> Self {
        text.truncate(span.end);
        text.drain(..span.start);
        Self::assembled(text)
    }

    pub fn array<'a>(items: impl IntoIterator<Item = Json<'a>>) -> Self {
        let mut text = String::from("[");
        for item in items {
            if text.len() > 1 {
                text.push(',');
            }
            text.push_str(item.as_str());
        }
        text.push(']');
        Self(text)
    }

    pub fn as_json(&self) -> Json<'_> {
        Json(&self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn byte_len(&self) -> usize {
        self.0.len()
    }

    /// Returns the value at `span`, which [`Json::span_in`] gave.
    #[inline]
    pub fn value_at(&self, span: Range<usize>) -> Json<'_> {
        Json(&self.0[span])
    }

    pub fn into_string(self) -> String {
        self.0
    }

    /// Replaces a member of an object where it stands, or adds it at the end. Any other value is left as it is.
    pub fn set(&mut self, key: &str, value: Json) {
        let object = self.as_json();
        if !object.is_object() {
            return;
        }
        if let Some(old) = object.get(key) {
            return self.replace(old.span_in(&self.0), value);
        }
        let mut member = String::from(if object.entries().next().is_some() { "," } else { "" });
        super::push_quoted(&mut member, key);
        member.extend([":", value.as_str()]);
        self.0.reserve_exact(member.len());
        self.0.insert_str(self.0.len() - 1, &member);
    }

    /// Replaces the value at `span`, which [`Json::span_in`] gave.
    pub fn replace(&mut self, span: Range<usize>, value: Json) {
        self.0.reserve_exact(value.byte_len().saturating_sub(span.len()));
        self.0.replace_range(span, value.as_str());
    }

    /// Adds an item to the array whose `]` stands at `closing_bracket`. Returns where that bracket stands now.
    pub fn push_item(&mut self, closing_bracket: usize, item: Json) -> usize {
        let is_first = self.0[..closing_bracket].trim_ascii_end().ends_with('[');
        let comma = if is_first { "" } else { "," };
        self.0.reserve_exact(comma.len() + item.byte_len());
        self.0.insert_str(closing_bracket, item.as_str());
        self.0.insert_str(closing_bracket, comma);
        closing_bracket + comma.len() + item.byte_len()
    }
}

impl From<Value> for JsonBuf {
    fn from(tree: Value) -> Self {
        Self(tree.to_string())
    }
}

impl From<u64> for JsonBuf {
    fn from(number: u64) -> Self {
        Self(number.to_string())
    }
}

impl fmt::Display for JsonBuf {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl fmt::Debug for JsonBuf {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
