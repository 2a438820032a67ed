//! A JSON object that has been read one level deep.

use std::borrow::Cow;

use super::{Json, JsonBuf};

/// An object's members in their own order. The keys are decoded, and the values stay text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Object<'a> {
    /// Validates `text` and splits it. Returns `None` unless it is exactly one object.
    pub fn parse(text: &'a str) -> Option<Self> {
        Json::parse(text)?.object()
    }

    /// Returns a member. Of repeated keys the last counts, as in JavaScript and Python.
    pub fn get(&self, key: &str) -> Option<Json<'a>> {
        self.0.iter().rev().find(|(name, _)| name == key).map(|(_, value)| *value)
    }

    pub fn string(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.string()
    }

    pub fn object(&self, key: &str) -> Option<Object<'a>> {
        self.get(key)?.object()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(Json::is_true)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_ref())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Json<'a>)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), *value))
    }

    /// Replaces the member where it stands, or adds it at the end.
    pub fn set(&mut self, key: &'a str, value: Json<'a>) {
        match self.0.iter_mut().rev().find(|(name, _)| name == key) {
            Some(member) => member.1 = value,
            None => self.push(key, value),
        }
    }

    /// Adds a member at the end, even if its key is there already.
    pub fn push(&mut self, key: impl Into<Cow<'a, str>>, value: Json<'a>) {
        self.0.push((key.into(), value));
    }

    /// Removes every member with this key, and returns the value that counted.
    pub fn remove(&mut self, key: &str) -> Option<Json<'a>> {
        let value = self.get(key)?;
        self.retain(|name, _| name != key);
        Some(value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, Json<'a>) -> bool) {
        self.0.retain(|(key, value)| keep(key, *value));
    }

    pub fn to_json(&self) -> JsonBuf {
        let size: usize = self.iter().map(|(key, value)| key.len() + value.byte_len() + r#""":,"#.len()).sum();
        let mut text = String::with_capacity(size + 2);
        text.push('{');
        self.write_members(&mut text);
        text.push('}');
        JsonBuf(text)
    }

    /// Appends the members with commas between them, and without the braces.
    pub fn write_members(&self, output: &mut String) {
        for (position, (key, value)) in self.iter().enumerate() {
            if position > 0 {
                output.push(',');
            }
            super::push_quoted(output, key);
            output.push(':');
            output.push_str(value.as_str());
        }
    }
}

impl<'a, Key: Into<Cow<'a, str>>> FromIterator<(Key, Json<'a>)> for Object<'a> {
    fn from_iter<I: IntoIterator<Item = (Key, Json<'a>)>>(members: I) -> Self {
        Self(members.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

impl<'a> IntoIterator for Object<'a> {
    type Item = (Cow<'a, str>, Json<'a>);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
