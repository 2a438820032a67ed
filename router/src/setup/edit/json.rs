//! Edits JSON with comments.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Map, Value};

pub(super) fn rewrite(text: &str, old: &Value, new: &Value) -> Option<String> {
    if text.trim().is_empty() {
        return Some(format!("{new:#}\n"));
    }
    let root = CstRootNode::parse(text, &ParseOptions::default()).ok()?;
    edit_node(&root.object_value_or_set().into(), old, new)?;
    Some(root.to_string())
}

/// Returns `None` if the node has to be replaced whole.
fn edit_node(node: &CstNode, old: &Value, new: &Value) -> Option<()> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => edit_object(&node.as_object()?, old, new),
        (Value::Array(old), Value::Array(new)) => edit_array(&node.as_array()?, old, new),
        _ => None,
    }
}

fn edit_object(object: &CstObject, old: &Map<String, Value>, new: &Map<String, Value>) -> Option<()> {
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        if let Some(member) = object.get(key) {
            if edit_node(&member.value()?, &old[key], value).is_none() {
                member.set_value(to_cst(value));
            }
        } else {
            object.append(key, to_cst(value));
        }
    }
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        if let Some(member) = object.get(key) {
            member.remove();
        }
    }
    Some(())
}

/// Items can only be changed in their places, removed, or added at the end. For any other change this returns `None`.
fn edit_array(array: &CstArray, old: &[Value], new: &[Value]) -> Option<()> {
    if super::is_changed_in_place(old, new) {
        for (element, (old, new)) in array.elements().into_iter().zip(old.iter().zip(new)) {
            if old != new && edit_node(&element, old, new).is_none() {
                match element.as_string_lit() {
                    Some(text) => text.replace_with(to_cst(new))?,
                    None => element.as_number_lit()?.replace_with(to_cst(new))?,
                };
            }
        }
        return Some(());
    }
    let kept: Vec<_> = old.iter().filter(|item| new.contains(item)).cloned().collect();
    let added = new.strip_prefix(kept.as_slice())?;
    for (element, item) in array.elements().into_iter().zip(old) {
        if !new.contains(item) {
            element.remove();
        }
    }
    for item in added {
        array.append(to_cst(item));
    }
    Some(())
}

fn to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), to_cst(value))).collect())
        }
    }
}
