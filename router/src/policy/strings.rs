//! Every string in a call's arguments, at any depth. It reads the raw text, so a key given twice is seen twice.

use std::borrow::Cow;

use crate::json::{self, Object};

pub(super) struct Found<'a> {
    /// The top-level argument that holds it.
    pub(super) argument: &'a str,
    /// The last key before it.
    pub(super) key: &'a str,
    pub(super) text: Cow<'a, str>,
}

/// The first thing that `visit` finds. Keys are visited too: a tool may take a map of paths or URLs.
pub(super) fn find_map<T>(arguments: &str, mut visit: impl FnMut(&Found) -> Option<T>) -> Option<T> {
    Object::of_raw(arguments)?.0.iter().find_map(|(argument, raw)| {
        let mut key = Cow::Borrowed(&**argument);
        let name = Found { argument, key: "", text: key.clone() };
        visit(&name).or_else(|| {
            literals(raw).find_map(|(literal, is_key)| {
                let text = json::string(literal)?;
                if is_key {
                    key = text.clone();
                }
                visit(&Found { argument, key: if is_key { "" } else { &key }, text })
            })
        })
    })
}

/// Each string of `raw` with its quotes, and whether it is a key.
fn literals(mut raw: &str) -> impl Iterator<Item = (&str, bool)> {
    std::iter::from_fn(move || {
        raw = &raw[memchr::memchr(b'"', raw.as_bytes())?..];
        let literal;
        (literal, raw) = raw.split_at(json::string_length(raw)?);
        Some((literal, raw.trim_start().starts_with(':')))
    })
}
