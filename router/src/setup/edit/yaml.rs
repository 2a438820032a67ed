//! Edits YAML by its indentation. A value in flow style is written anew; the caller checks that the result reads back.

use serde_json::Value;
use tool_guardian_engine::config::project::yaml_key;

use crate::setup::values;

pub(super) fn rewrite(text: &str, old: &Value, new: &Value) -> String {
    let lines: Vec<_> = text.lines().collect();
    edit_block(&lines, old, new).unwrap_or_else(|| render(new, 0))
}

/// Edits the lines of a mapping or a list in block style. Returns `None` if they are not that.
fn edit_block(lines: &[&str], old: &Value, new: &Value) -> Option<String> {
    // The items of a list have no key.
    let old_members: Vec<(Option<&String>, &Value)> = match (old, new) {
        (Value::Object(old), Value::Object(new)) if !new.is_empty() => {
            old.iter().map(|(key, value)| (Some(key), value)).collect()
        }
        (Value::Array(old), Value::Array(new)) if !new.is_empty() => old.iter().map(|item| (None, item)).collect(),
        _ => return None,
    };
    let indent = lines.iter().find(|line| is_content(line)).map_or(0, |line| indent_of(line));
    let starts_member = |line: &str| is_content(line) && indent_of(line) == indent && is_item(line) == old.is_array();
    let starts: Vec<_> = (0..lines.len()).filter(|index| starts_member(lines[*index])).collect();
    let is_flow_style = starts.first().is_some_and(|index| lines[*index].trim_start().starts_with(['{', '[']));
    if starts.len() != old_members.len() || is_flow_style {
        return None;
    }

    let is_changed_in_place = old.is_array() && super::is_changed_in_place(values::items(old), values::items(new));
    let mut text = String::new();
    let mut lines_done = 0;
    for (number, (key, old_value)) in old_members.into_iter().enumerate() {
        let start = starts[number];
        let next_start = starts.get(number + 1).copied().unwrap_or(lines.len());
        let end = (start..next_start).rfind(|index| is_content(lines[*index]))? + 1;
        text += &joined(&lines[lines_done..start]);
        if let Some(key) = key {
            if let Some(new_value) = new.get(key) {
                text += &edit_member(&lines[start..end], key, old_value, new_value, indent);
            }
        } else if is_changed_in_place && new[number] != *old_value {
            text += &edit_item(&lines[start..end], old_value, &new[number], indent);
        } else if is_changed_in_place || values::items(new).contains(old_value) {
            text += &joined(&lines[start..end]);
        }
        lines_done = end;
    }
    let added = if is_changed_in_place { String::new() } else { render(&additions(old, new), indent) };
    let rest = joined(&lines[lines_done..]);
    Some(if lines_done == 0 { rest + &added } else { text + &added + &rest })
}

/// The first of `lines` has the key.
fn edit_member(lines: &[&str], key: &str, old: &Value, new: &Value, indent: usize) -> String {
    if old == new {
        return joined(lines);
    }
    if lines.len() > 1
        && let Some(block) = edit_block(&lines[1..], old, new)
    {
        return format!("{}\n{block}", lines[0]);
    }
    render_member(key, new, indent)
}

/// Without its dash, an item that is a mapping is a block like any other.
fn edit_item(lines: &[&str], old: &Value, new: &Value, indent: usize) -> String {
    let first = lines[0].replacen('-', " ", 1);
    match edit_block(&[&[first.as_str()], &lines[1..]].concat(), old, new) {
        Some(block) if old.is_object() && is_content(&first) => {
            format!("{:indent$}-{}", "", block.get(indent + 1..).unwrap_or_default())
        }
        _ => render_item(new, indent),
    }
}

/// Returns the items or members of `new` that `old` does not have.
fn additions(old: &Value, new: &Value) -> Value {
    if let Value::Array(items) = new {
        return items.iter().filter(|item| !values::items(old).contains(item)).cloned().collect();
    }
    let added = values::members(new).filter(|(key, _)| old.get(key).is_none());
    added.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn render(value: &Value, indent: usize) -> String {
    match value {
        Value::Array(items) => items.iter().map(|item| render_item(item, indent)).collect(),
        _ => values::members(value).map(|(key, value)| render_member(key, value, indent)).collect(),
    }
}

fn render_item(item: &Value, indent: usize) -> String {
    if has_members(item) {
        format!("{:indent$}- {}", "", render(item, indent + 2).trim_start())
    } else {
        format!("{:indent$}- {item}\n", "")
    }
}

fn render_member(key: &str, value: &Value, indent: usize) -> String {
    let is_block = has_members(value) || value[0].is_object();
    let value = if is_block { format!("\n{}", render(value, indent + 2)) } else { format!(" {value}\n") };
    format!("{:indent$}{}:{value}", "", yaml_key(key))
}

fn has_members(value: &Value) -> bool {
    value.as_object().is_some_and(|members| !members.is_empty())
}

fn joined(lines: &[&str]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#') && !line.starts_with("---") && !line.starts_with('%')
}

fn is_item(line: &str) -> bool {
    line.trim() == "-" || line.trim_start().starts_with("- ")
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
