//! Changes chosen places in JSON text, and leaves every other byte as it was.

use std::ops::Range;

use crate::json::{self, Json, JsonBuf};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Edit {
    /// Where the value lies in the text.
    pub(super) value: Range<usize>,
    pub(super) change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    Replace(JsonBuf),
    /// The value is a member, and gets this key.
    Rename(String),
    /// The value is a member, and is taken out with its key.
    Remove,
}

/// Applies all edits in one pass. Of two edits for one place the earlier wins, and of two nested ones the outer wins.
pub(super) fn apply(root: Json, mut edits: Vec<Edit>) -> JsonBuf {
    let text = root.as_str();
    edits.sort_by_key(|edit| edit.value.start);
    let mut edited = String::with_capacity(text.len());
    let mut copied_to = 0;
    for Edit { value, change } in edits {
        if value.start < copied_to {
            continue;
        }
        let start = if matches!(change, Change::Replace(_)) { value.start } else { start_of_key(text, value.start) };
        edited.push_str(&text[copied_to..start]);
        copied_to = value.end;
        match change {
            Change::Replace(new) => edited.push_str(new.as_str()),
            Change::Rename(key) => edited.extend([json::quote(&key).as_str(), ":", &text[value]]),
            Change::Remove => match text[value.end..].trim_start().strip_prefix(',') {
                Some(after_comma) => copied_to = text.len() - after_comma.len(),
                None => edited.truncate(edited.trim_end().trim_end_matches(',').len()),
            },
        }
    }
    JsonBuf::assembled(edited + &text[copied_to..])
}

/// Returns where the key begins whose value begins at `value_start`.
fn start_of_key(text: &str, value_start: usize) -> usize {
    let is_escaped = |quote: &usize| text[..*quote].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
    let mut quotes = text[..value_start].rmatch_indices('"').map(|(at, _)| at).filter(|quote| !is_escaped(quote));
    quotes.nth(1).unwrap_or(value_start)
}

/// Adds a value at `keys`, and makes the objects on the way. Returns `None` if something else is there already.
pub(super) fn insert(root: Json, keys: &[&str], value: Json) -> Option<JsonBuf> {
    let mut object = root.object()?;
    let (key, inner_keys) = keys.split_first()?;
    let inner = match (inner_keys, object.get(key)) {
        ([], Some(existing)) if existing != value => return None,
        ([], _) => value.to_buf(),
        (_, existing) => insert(existing.unwrap_or(Json::EMPTY_OBJECT), inner_keys, value)?,
    };
    object.set(key, inner.as_json());
    Some(object.to_json())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_members_can_be_removed_and_the_others_keep_their_text() {
        let root = Json::literal(r#"{ "a\"\\" : 1 , "b\ud83d":"\",", "c" :[3] }"#);
        let without = |positions: &[usize]| {
            let values = root.entries().enumerate().filter(|(position, _)| positions.contains(position));
            let remove = |value: Json| Edit { value: value.span_in(root.as_str()), change: Change::Remove };
            apply(root, values.map(|(_, (_, value))| remove(value)).collect()).as_json().compact().into_string()
        };
        assert_eq!(without(&[0]), r#"{"b\ud83d":"\",","c":[3]}"#);
        assert_eq!(without(&[1, 2]), r#"{"a\"\\":1}"#);
        assert_eq!(without(&[0, 2]), r#"{"b\ud83d":"\","}"#);
        assert_eq!(without(&[0, 1, 2]), "{}");
    }
}
