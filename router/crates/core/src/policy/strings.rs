//! Visits every string in a call's arguments, at any depth.
//!
//! It reads the raw text, so a key that is given twice is seen twice.

use std::borrow::Cow;

use crate::json::Json;

pub(super) struct ArgumentString<'a> {
    /// This names the top-level argument that holds the string.
    pub(super) argument: &'a str,
    /// This is the last key before the string, or empty if the string is itself a key.
    pub(super) key: &'a str,
    pub(super) text: Cow<'a, str>,
}

/// Returns the first thing that `visit` finds. Keys are visited too, since a tool may take a map of paths or URLs.
pub(super) fn find_map<T>(arguments: Json, mut visit: impl FnMut(&ArgumentString) -> Option<T>) -> Option<T> {
    for (argument, value) in arguments.entries() {
        let argument = &*argument;
        if let Some(found) = visit(&ArgumentString { argument, key: "", text: argument.into() }) {
            return Some(found);
        }
        let mut last_key = Cow::Borrowed(argument);
        for (literal, is_key) in value.all_strings() {
            let Some(text) = literal.string() else { continue };
            if is_key {
                last_key = text.clone();
            }
            let key = if is_key { "" } else { &last_key };
            if let Some(found) = visit(&ArgumentString { argument, key, text }) {
                return Some(found);
            }
        }
    }
    None
}
