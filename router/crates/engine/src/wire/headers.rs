//! MCP's HTTP headers, and the parts of a request that revision 2026-07-28 repeats in them. It does no I/O.

use base64::prelude::{BASE64_STANDARD, Engine};
use tool_guardian_core::json::Object;
use tool_guardian_core::schema::header_arguments::HeaderArgument;

pub const VERSION: &str = "mcp-protocol-version";
pub const SESSION: &str = "mcp-session-id";
const ENCODED_START: &str = "=?base64?";
const ENCODED_END: &str = "?=";

/// Returns each repeated part as its header's name in lower case and its value before encoding. `marked` lists the
/// arguments that the called tool wants repeated.
pub fn repeated(method: &str, params: &Object, marked: &[HeaderArgument]) -> Vec<(String, String)> {
    let name = match method {
        "tools/call" | "prompts/get" => params.string("name"),
        "resources/read" => params.string("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => params.string("taskId"),
        _ => None,
    };
    let mut headers = vec![("mcp-method".to_owned(), method.to_owned())];
    if let Some(name) = name {
        headers.push(("mcp-name".to_owned(), name.into_owned()));
    }
    for HeaderArgument { header, path } in marked {
        let value = params.get("arguments").and_then(|root| path.iter().try_fold(root, |parent, key| parent.get(key)));
        if let Some(value) = value.filter(|value| !value.is_null()) {
            headers.push((format!("mcp-param-{header}"), value.string_or_text().into_owned()));
        }
    }
    headers
}

/// Wraps a value in base64 unless a header can carry it as it is.
pub fn encode(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && value.trim() == value;
    if is_plain && base64_part(value).is_none() {
        return value.to_owned();
    }
    [ENCODED_START, &BASE64_STANDARD.encode(value), ENCODED_END].concat()
}

/// Returns whether a header, as it arrived, says what the body does.
pub fn agrees(header: &str, value: &str) -> bool {
    match base64_part(header) {
        Some(encoded) => BASE64_STANDARD.decode(encoded).is_ok_and(|decoded| decoded == value.as_bytes()),
        None => header == value || value.strip_suffix(".0") == Some(header) || header.strip_suffix(".0") == Some(value),
    }
}

fn base64_part(header: &str) -> Option<&str> {
    header.strip_prefix(ENCODED_START)?.strip_suffix(ENCODED_END)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn marked_arguments_are_repeated_unless_null() {
        let marked = [("b", vec!["a", "b"]), ("c", vec!["c"])]
            .map(|(header, path)| HeaderArgument { header: header.to_owned(), path });
        let params = Object::parse(r#"{"name":"t","arguments":{"a":{"b":"x"},"c":null}}"#).unwrap();
        assert_eq!(repeated("tools/call", &params, &marked)[2..], [("mcp-param-b".to_owned(), "x".to_owned())]);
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
