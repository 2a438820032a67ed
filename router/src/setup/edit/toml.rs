//! Edits TOML.

use serde::Serialize;
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike};

/// The error has the line and the cause, and none of the file's text, which may be secret.
pub(super) fn parse(text: &str) -> Result<Value, String> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err("the text is not UTF-8. Save the file as UTF-8.".to_owned());
    }
    toml_edit::de::from_str(text).map_err(|error| {
        let line = 1 + text.bytes().take(error.span().unwrap_or_default().start).filter(|byte| *byte == b'\n').count();
        format!("line {line}: {}. Correct the TOML there.", error.message().trim())
    })
}

pub(super) fn rewrite(text: &str, old: &Value, new: &Value) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    change(document.as_table_mut(), old.as_object()?, new.as_object()?, 0)?;
    Some(document.to_string())
}

fn change(table: &mut dyn TableLike, old: &Map<String, Value>, new: &Map<String, Value>, depth: usize) -> Option<()> {
    old.keys().filter(|key| !new.contains_key(*key)).for_each(|key| drop(table.remove(key)));
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        match (old.get(key), value, table.get_mut(key)) {
            (Some(Value::Object(old)), Value::Object(new), Some(item)) if item.is_table_like() => {
                // A table with no header of its own would vanish with its last entry.
                item.as_table_mut().filter(|_| new.is_empty()).into_iter().for_each(|table| table.set_implicit(false));
                let depth = if item.is_inline_table() { INLINE_FROM } else { depth + 1 };
                change(item.as_table_like_mut()?, old, new, depth)?;
            }
            (_, _, Some(Item::Value(standing))) => {
                // The comments around a value stay.
                let decor = standing.decor().clone();
                *standing = item(value, INLINE_FROM)?.into_value().ok()?;
                *standing.decor_mut() = decor;
            }
            _ => drop(table.insert(key, item(value, depth)?)),
        }
    }
    Some(())
}

/// `[mcp_servers.name]` gets a header, and its `env` is written on one line.
const INLINE_FROM: usize = 2;

fn item(value: &Value, depth: usize) -> Option<Item> {
    let Some(members) = value.as_object().filter(|_| depth < INLINE_FROM) else {
        return value.serialize(toml_edit::ser::ValueSerializer::new()).ok().map(Item::Value);
    };
    let mut table = Table::new();
    table.set_implicit(!members.is_empty());
    change(&mut table, &Map::new(), members, depth + 1)?;
    Some(Item::Table(table))
}
