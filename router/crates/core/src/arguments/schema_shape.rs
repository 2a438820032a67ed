//! Small models often copy the shape of a schema, and write `{"type": "object", "properties": {…}}` around arguments.

use crate::json::{Json, JsonBuf};
use crate::schema::DeclaredKeys;

const SCHEMA_KEYS: [&str; 6] = ["type", "required", "additionalProperties", "$schema", "title", "description"];

/// Returns the arguments without that wrapper, or `None` if there is none or it may be what the tool takes.
pub(super) fn unwrapped(arguments: Json, declared: &DeclaredKeys) -> Option<JsonBuf> {
    let inner = arguments.get("properties").filter(|inner| inner.is_object())?;
    let says_object = arguments.get("type").is_some_and(|kind| kind.as_str() == r#""object""#);
    let is_declared = |key: &str| declared.has_in_any_style(key);
    let mut inner_keys = inner.entries().map(|(key, _)| key);
    let is_wrapper = if declared.has("properties") {
        says_object && !declared.has("type") && inner != Json::EMPTY_OBJECT && inner_keys.all(|key| is_declared(&key))
    } else if inner.entries().next().is_none() {
        // A tool that declares nothing may take any object, a schema too.
        says_object && !declared.is_empty()
    } else {
        inner_keys.any(|key| is_declared(&key))
    };
    if !is_wrapper || arguments.entries().filter(|(key, _)| key == "properties").count() > 1 {
        return None;
    }
    let given: DeclaredKeys = inner.members().keys().collect();
    let mut members = inner.members();
    for (key, value) in arguments.entries() {
        let is_part_of_wrapper = key == "properties"
            || SCHEMA_KEYS.contains(&&*key) && !declared.has(&key)
            || key == "type" && says_object && given.has("type");
        // A key on both levels has two readings, and so has `"type": "object"` for a tool that takes a `type`.
        if !is_part_of_wrapper && (given.has(&key) || key == "type" && says_object) {
            return None;
        }
        if !is_part_of_wrapper {
            members.push(key, value);
        }
    }
    Some(members.to_json())
}
