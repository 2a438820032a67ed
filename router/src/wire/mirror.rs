//! The parts of a request that revision 2026-07-28 repeats in HTTP headers. Pure.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::json::{self, Object};

pub(crate) const VERSION_HEADER: &str = "mcp-protocol-version";
pub(crate) const SESSION_HEADER: &str = "mcp-session-id";
const MARK: &str = "x-mcp-header";
const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// Each header's name in lower case, and its value before encoding. `schema` is that of the tool being called.
pub(crate) fn headers(method: &str, params: &Object, schema: Option<&Value>) -> Vec<(String, String)> {
    let name = match method {
        "tools/call" | "prompts/get" => params.string("name"),
        "resources/read" => params.string("uri"),
        _ => None,
    };
    let mut headers = vec![("mcp-method".to_owned(), method.to_owned())];
    headers.extend(name.map(|name| ("mcp-name".to_owned(), name.into_owned())));
    for (header, path) in schema.and_then(marked).unwrap_or_default() {
        let raw = params
            .get("arguments")
            .and_then(|root| path.iter().try_fold(root, |raw, key| Object::of_raw(raw)?.get(key)));
        let value =
            raw.filter(|raw| *raw != "null").map(|raw| json::string(raw).map_or_else(|| raw.to_owned(), String::from));
        headers.extend(value.map(|value| (format!("mcp-param-{header}"), value)));
    }
    headers
}

/// A quick test on a raw definition, which spares parsing most schemas.
pub(crate) fn may_mark(definition: &str) -> bool {
    definition.contains(MARK)
}

/// Each marked argument's header and path. `None` if a mark breaks the rules, which makes the tool unusable over HTTP.
pub(crate) fn marked(schema: &Value) -> Option<Vec<(String, Vec<&str>)>> {
    let mut found = Vec::new();
    collect(schema, Some(Vec::new()), &mut found).map(|()| found)
}

/// `path` is `None` once the way has left the chain of `properties`.
fn collect<'a>(schema: &'a Value, path: Option<Vec<&'a str>>, found: &mut Vec<(String, Vec<&'a str>)>) -> Option<()> {
    if let Some(mark) = schema.get(MARK) {
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        let name = mark.as_str().filter(|name| !name.is_empty() && name.chars().all(is_token))?.to_ascii_lowercase();
        let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        let is_plain =
            kinds.iter().all(|kind| matches!(kind.as_str(), Some("string" | "integer" | "boolean" | "null")));
        let is_new = found.iter().all(|(known, _)| *known != name);
        found.push((name, path.clone().filter(|path| is_plain && is_new && !path.is_empty())?));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("default" | "examples" | "const" | "enum", _) => {}
            ("properties", Value::Object(properties)) => properties.iter().try_for_each(|(key, property)| {
                collect(property, path.as_ref().map(|path| [path.as_slice(), &[key]].concat()), found)
            })?,
            (_, Value::Array(items)) => items.iter().try_for_each(|item| collect(item, None, found))?,
            _ => collect(value, None, found)?,
        }
    }
    Some(())
}

pub(crate) fn encode(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && value.trim() == value;
    if is_plain && payload(value).is_none() {
        return value.to_owned();
    }
    [ENCODED.0, &BASE64_STANDARD.encode(value), ENCODED.1].concat()
}

/// Whether a header, as it arrived, says what the body does.
pub(crate) fn agrees(header: &str, value: &str) -> bool {
    match payload(header) {
        Some(encoded) => BASE64_STANDARD.decode(encoded).is_ok_and(|decoded| decoded == value.as_bytes()),
        None => header == value || value.strip_suffix(".0") == Some(header) || header.strip_suffix(".0") == Some(value),
    }
}

fn payload(header: &str) -> Option<&str> {
    header.strip_prefix(ENCODED.0)?.strip_suffix(ENCODED.1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn marked_arguments_are_mirrored_unless_null_and_a_misplaced_mark_is_refused() {
        let marked_as = |name: &str| json!({"type": "string", MARK: name});
        let schema = json!({"properties": {"a": {"properties": {"b": marked_as("B")}}, "c": marked_as("C")}});
        let params = Object::parse(r#"{"name":"t","arguments":{"a":{"b":"x"},"c":null}}"#).unwrap();
        assert_eq!(headers("tools/call", &params, Some(&schema))[2..], [("mcp-param-b".to_owned(), "x".to_owned())]);
        for wrong in [json!({"items": marked_as("A")}), marked_as("a b"), json!({"type": "number", MARK: "A"})] {
            assert_eq!(marked(&json!({"properties": {"p": wrong}})), None);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_text_stays_text_in_a_header(value in r"(=\?base64\?)?(\PC|[\r\n ]){0,9}(\?=)?") {
            let header = encode(&value);
            prop_assert!(agrees(&header, &value) && header.is_ascii() && !header.contains(['\r', '\n']));
        }
    }
}
