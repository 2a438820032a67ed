//! Changes chosen places in JSON text, and leaves the text of every other value as it was.

use std::collections::HashMap;

use crate::json::{Json, JsonBuf, Object};

/// A path lists keys and array positions, from the outside in.
pub(super) type Path = Vec<String>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Edit {
    pub(super) path: Path,
    /// `None` takes the member out.
    pub(super) replacement: Option<JsonBuf>,
}

pub(super) fn path_of_pointer(pointer: &str) -> Path {
    pointer.split('/').skip(1).map(|segment| segment.replace("~1", "/").replace("~0", "~")).collect()
}

pub(super) fn value_at<'a>(root: Json<'a>, path: &[String]) -> Option<Json<'a>> {
    path.iter().try_fold(root, |parent, segment| match parent.items() {
        Some(mut items) => items.nth(segment.parse().ok()?),
        None => parent.get(segment),
    })
}

/// Applies all edits in one pass. Of two edits for one place the earlier wins, and of two nested ones the outer wins.
pub(super) fn apply(root: Json, edits: &[Edit]) -> Option<JsonBuf> {
    rewrite(root, &edits.iter().collect::<Vec<_>>(), 0)
}

/// Returns `None` if the value is taken out. The first `depth` segments of each edit's path lead to `value`.
fn rewrite(value: Json, edits: &[&Edit], depth: usize) -> Option<JsonBuf> {
    if edits.is_empty() {
        return Some(value.to_buf());
    }
    if let Some(edit) = edits.iter().find(|edit| edit.path.len() == depth) {
        return edit.replacement.clone();
    }
    let mut by_segment = HashMap::<&str, Vec<&Edit>>::new();
    for edit in edits {
        by_segment.entry(&edit.path[depth]).or_default().push(edit);
    }
    let rewrite_child =
        |segment: &str, child| rewrite(child, by_segment.get(segment).map_or(&[], Vec::as_slice), depth + 1);
    if let Some(object) = value.object() {
        let members: Vec<_> =
            object.iter().filter_map(|(key, child)| Some((key, rewrite_child(key, child)?))).collect();
        return Some(members.iter().map(|(key, child)| (*key, child.as_json())).collect::<Object>().to_json());
    }
    let mut items = Vec::new();
    for (position, item) in value.items()?.enumerate() {
        if let Some(rewritten) = rewrite_child(&position.to_string(), item) {
            items.push(rewritten);
        }
    }
    Some(JsonBuf::array(items.iter().map(JsonBuf::as_json)))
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
