//! Reads and edits the nested objects and lists of a config, which may have any shape.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// Returns the object or list at `keys`. If it is missing, `empty` is put there first.
pub(crate) fn container_at<'a>(file: &'a mut Value, keys: &[impl AsRef<str>], empty: Value) -> Result<&'a mut Value> {
    let mut place = file;
    for key in keys {
        ensure!(place.is_object() || place.is_null(), "what should hold \"{}\" is no object; correct it", key.as_ref());
        place = &mut place[key.as_ref()];
    }
    if place.is_null() {
        *place = empty;
    }
    ensure!(
        place.is_object() || place.is_array(),
        "\"{}\" is neither an object nor a list; correct it",
        keys.last().map_or("", AsRef::as_ref)
    );
    Ok(place)
}

/// Adds `item` to the list at `keys`, unless it is there.
pub(super) fn add_to_list(file: &mut Value, keys: &[&str], item: Value) -> Result<()> {
    let container = container_at(file, keys, json!([]))?;
    let list = container.as_array_mut().with_context(|| format!("{} must be a list", keys.join(".")))?;
    if !list.contains(&item) {
        list.push(item);
    }
    Ok(())
}

pub(super) fn add_missing(list: &mut Vec<Value>, items: &[Value]) {
    let missing: Vec<_> = items.iter().filter(|item| !list.contains(item)).cloned().collect();
    list.extend(missing);
}

/// Returns the members of an object. Any other value has none.
pub(super) fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Returns the items of a list. Any other value has none.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the items of a list, or else the value as the only item.
pub(super) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

pub(super) fn lists_name(list: &Value, name: &str) -> bool {
    items(list).iter().any(|listed| listed == name)
}

pub(super) fn is_empty_container(value: &Value) -> bool {
    *value == json!([]) || *value == json!({})
}
