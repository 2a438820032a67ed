//! Edits JSON with comments.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::Value;

pub(super) fn rewrite(text: &str, old: &Value, new: &Value) -> Option<String> {
    if text.trim().is_empty() {
        return Some(format!("{new:#}\n"));
    }
    let root = CstRootNode::parse(text, &ParseOptions::default()).ok()?;
    change(&root.object_value_or_set().into(), old, new)?;
    Some(root.to_string())
}

/// `None` if the node has to be replaced whole.
fn change(node: &CstNode, old: &Value, new: &Value) -> Option<()> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let object = node.as_object()?;
            for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
                match object.get(key) {
                    Some(member) => {
                        change(&member.value()?, &old[key], value).unwrap_or_else(|| member.set_value(input(value)))
                    }
                    None => drop(object.append(key, input(value))),
                }
            }
            old.keys()
                .filter(|key| !new.contains_key(*key))
                .filter_map(|key| object.get(key))
                .for_each(|member| member.remove());
        }
        (Value::Array(old), Value::Array(new)) => {
            let kept: Vec<_> = old.iter().filter(|item| new.contains(item)).cloned().collect();
            let (array, added) = (node.as_array()?, new.strip_prefix(&kept[..])?);
            array
                .elements()
                .into_iter()
                .zip(old)
                .filter(|(_, item)| !new.contains(item))
                .for_each(|(element, _)| element.remove());
            added.iter().for_each(|item| drop(array.append(input(item))));
        }
        _ => return None,
    }
    Some(())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
