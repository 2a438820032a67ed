//! Edits YAML by its indentation. A value in flow style is written anew; the caller checks that the result reads back.

use serde_json::Value;

pub(super) fn rewrite(text: &str, old: &Value, new: &Value) -> String {
    block(&text.lines().collect::<Vec<_>>(), old, new).unwrap_or_else(|| fresh(new, 0))
}

/// The lines of a mapping or a list in block style. `None` if they are not that.
fn block(lines: &[&str], old: &Value, new: &Value) -> Option<String> {
    let indent = lines.iter().find(|line| is_content(line)).map_or(0, |line| indent_of(line));
    let is_start = |line: &str| is_content(line) && indent_of(line) == indent && is_item(line) == old.is_array();
    let starts: Vec<_> = (0..lines.len()).filter(|at| is_start(lines[*at])).collect();
    let members: Vec<(Option<&String>, &Value)> = match (old, new) {
        (Value::Object(old), Value::Object(new)) if !new.is_empty() => {
            old.iter().map(|(key, value)| (Some(key), value)).collect()
        }
        (Value::Array(old), Value::Array(new)) if !new.is_empty() => old.iter().map(|item| (None, item)).collect(),
        _ => return None,
    };
    if starts.len() != members.len() || starts.first().is_some_and(|at| lines[*at].trim_start().starts_with(['{', '[']))
    {
        return None;
    }

    let (mut text, mut done) = (String::new(), 0);
    for (number, (key, value)) in members.into_iter().enumerate() {
        let (start, next) = (starts[number], starts.get(number + 1).copied().unwrap_or(lines.len()));
        let end = (start..next).rfind(|at| is_content(lines[*at]))? + 1;
        text += &joined(&lines[done..start]);
        text += &match key.map(|key| (key, new.get(key))) {
            None if new.as_array()?.contains(value) => joined(&lines[start..end]),
            None | Some((_, None)) => String::new(),
            Some((_, Some(wanted))) if wanted == value => joined(&lines[start..end]),
            Some((key, Some(wanted))) => {
                let inner = (end > start + 1).then(|| block(&lines[start + 1..end], value, wanted)).flatten();
                inner.map_or_else(|| member(key, wanted, indent), |inner| format!("{}\n{inner}", lines[start]))
            }
        };
        done = end;
    }
    let added: Value = match new {
        Value::Array(new) => {
            new.iter().filter(|item| old.as_array().is_some_and(|old| !old.contains(item))).cloned().collect()
        }
        _ => new
            .as_object()?
            .iter()
            .filter(|(key, _)| old.get(key).is_none())
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
    };
    let (added, rest) = (fresh(&added, indent), joined(&lines[done..]));
    Some(if done == 0 { rest + &added } else { text + &added + &rest })
}

fn fresh(value: &Value, indent: usize) -> String {
    let item = |item: &Value| match item.as_object().filter(|members| !members.is_empty()) {
        Some(_) => format!("{:indent$}- {}", "", fresh(item, indent + 2).trim_start()),
        None => format!("{:indent$}- {item}\n", ""),
    };
    match value {
        Value::Array(items) => items.iter().map(item).collect(),
        _ => value.as_object().into_iter().flatten().map(|(key, value)| member(key, value, indent)).collect(),
    }
}

fn member(key: &str, value: &Value, indent: usize) -> String {
    let is_block = value.as_object().is_some_and(|members| !members.is_empty()) || value[0].is_object();
    let value = if is_block { format!("\n{}", fresh(value, indent + 2)) } else { format!(" {value}\n") };
    format!("{:indent$}{}:{value}", "", tool_guardian_engine::config::project::yaml_key(key))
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
