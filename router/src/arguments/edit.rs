//! Changes one place in raw JSON and leaves the text of every other value as it was.

use crate::json::{self, Object};

/// Keys and array positions, from the outside in.
pub(super) type Path = Vec<String>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Edit {
    pub(super) path: Path,
    /// `None` takes the member out.
    pub(super) raw: Option<String>,
}

pub(super) fn path_of_pointer(pointer: &str) -> Path {
    pointer.split('/').skip(1).map(|segment| segment.replace("~1", "/").replace("~0", "~")).collect()
}

pub(super) fn value_at<'a>(raw: &'a str, path: &[String]) -> Option<&'a str> {
    path.iter().try_fold(raw, |raw, segment| match Object::parse(raw) {
        Some(object) => object.get(segment),
        None => json::items(raw)?.get(segment.parse::<usize>().ok()?).copied(),
    })
}

/// Applies all edits in one pass. Of two for one place, or one inside the other, the outer and earlier counts.
pub(super) fn apply(raw: &str, edits: &[Edit]) -> Option<String> {
    rewrite(raw, &edits.iter().collect::<Vec<_>>(), 0)
}

fn rewrite(raw: &str, edits: &[&Edit], depth: usize) -> Option<String> {
    if edits.is_empty() {
        return Some(raw.to_owned());
    }
    if let Some(edit) = edits.iter().find(|edit| edit.path.len() == depth) {
        return edit.raw.clone();
    }
    let mut by_segment = std::collections::HashMap::<&str, Vec<&Edit>>::new();
    edits.iter().for_each(|edit| by_segment.entry(&edit.path[depth]).or_default().push(edit));
    let child = |segment: &str, raw| rewrite(raw, by_segment.get(segment).map_or(&[], Vec::as_slice), depth + 1);
    if let Some(object) = Object::parse(raw) {
        let members =
            object.0.iter().filter_map(|(key, value)| Some(format!("{}:{}", json::quote(key), child(key, value)?)));
        return Some(format!("{{{}}}", members.collect::<Vec<_>>().join(",")));
    }
    let items = json::items(raw)?.into_iter().enumerate().filter_map(|(index, item)| child(&index.to_string(), item));
    Some(format!("[{}]", items.collect::<Vec<_>>().join(",")))
}

/// Adds a value at `keys`, making the objects on the way. `None` if something else is already there.
pub(super) fn insert(raw: &str, keys: &[&str], value: &str) -> Option<String> {
    let mut object = Object::parse(raw)?;
    let (key, inner_keys) = keys.split_first()?;
    let inner = match (inner_keys, object.get(key)) {
        ([], Some(existing)) if existing != value => return None,
        ([], _) => value.to_owned(),
        (_, existing) => insert(existing.unwrap_or("{}"), inner_keys, value)?,
    };
    object.set(key, &inner);
    Some(object.to_raw())
}
