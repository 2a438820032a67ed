//! Edits TOML, and keeps its comments and layout.

use serde::Serialize;
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike};

/// From this depth on, tables are written on one line. So `[mcp_servers.name]` gets a header, and its `env` does not.
const INLINE_DEPTH: usize = 2;

/// A mistake holds none of the file's text, which may be secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Mistake {
    #[error("the text is not UTF-8. Save the file as UTF-8.")]
    NotUtf8,
    #[error("line {line}: {cause}. Correct the TOML there.")]
    Syntax { line: usize, cause: String },
}

pub(super) fn parse(text: &str) -> Result<Value, Mistake> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Mistake::NotUtf8);
    }
    toml_edit::de::from_str(text).map_err(|error| {
        let offset = error.span().unwrap_or_default().start;
        let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        Mistake::Syntax { line, cause: error.message().trim().to_owned() }
    })
}

pub(super) fn rewrite(text: &str, old: &Value, new: &Value) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    edit_table(document.as_table_mut(), old.as_object()?, new.as_object()?, 0)?;
    Some(document.to_string())
}

fn edit_table(
    table: &mut dyn TableLike,
    old: &Map<String, Value>,
    new: &Map<String, Value>,
    depth: usize,
) -> Option<()> {
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        table.remove(key);
    }
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        match (old.get(key), value, table.get_mut(key)) {
            (Some(Value::Object(old)), Value::Object(new), Some(item)) if item.is_table_like() => {
                // A table with no header of its own would vanish with its last entry.
                if new.is_empty()
                    && let Some(emptied) = item.as_table_mut()
                {
                    emptied.set_implicit(false);
                }
                let depth = if item.is_inline_table() { INLINE_DEPTH } else { depth + 1 };
                edit_table(item.as_table_like_mut()?, old, new, depth)?;
            }
            (_, _, Some(Item::Value(existing))) => {
                // The comments around a value stay.
                let decor = existing.decor().clone();
                *existing = to_item(value, INLINE_DEPTH)?.into_value().ok()?;
                *existing.decor_mut() = decor;
            }
            _ => {
                table.insert(key, to_item(value, depth)?);
            }
        }
    }
    Some(())
}

fn to_item(value: &Value, depth: usize) -> Option<Item> {
    match value {
        Value::Object(members) if depth < INLINE_DEPTH => {
            let mut table = Table::new();
            table.set_implicit(!members.is_empty());
            edit_table(&mut table, &Map::new(), members, depth + 1)?;
            Some(Item::Table(table))
        }
        _ => value.serialize(toml_edit::ser::ValueSerializer::new()).ok().map(Item::Value),
    }
}
