//! Small models often copy the shape of a schema, and write `{"type": "object", "properties": {…}}` around arguments.

use crate::json::{Json, JsonBuf};
use crate::schema::DeclaredKeys;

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
    for (key, value) in arguments.entries().filter(|(key, _)| key != "properties") {
        if is_schema_keyword(&key, value) && (!is_declared(&key) || given.has(&key)) {
            continue;
        }
        // Any other member is an argument that stands beside the wrapper. It has two readings if the wrapper has it
        // too, and so has `"type": "object"` for a tool that takes a `type`.
        if !says_object || given.has(&key) || key == "type" {
            return None;
        }
        members.push(key, value);
    }
    Some(members.to_json())
}

/// Returns whether a member says nothing but what a schema of an object says.
pub(super) fn is_schema_keyword(key: &str, value: Json) -> bool {
    match key {
        "type" => value.as_str() == r#""object""#,
        "required" => value.is_array(),
        "additionalProperties" => matches!(value.as_str(), "true" | "false"),
        "$schema" => value.is_string(),
        _ => false,
    }
}
