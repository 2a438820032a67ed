//! Finds the arguments that a tool marks with `x-mcp-header`.
//!
//! Revision 2026-07-28 repeats their values in HTTP headers.

use serde_json::Value;

use crate::catalogue::Tool;

const MARK: &str = "x-mcp-header";

#[derive(Debug, PartialEq)]
pub struct HeaderArgument<'a> {
    /// This is the name that follows `mcp-param-`, in lower case.
    pub header: String,
    /// These keys lead to the argument.
    pub path: Vec<&'a str>,
}

/// A mark breaks the specification, which makes its tool unusable over HTTP.
#[derive(Debug, PartialEq)]
pub struct InvalidMark;

pub fn of_tool(tool: &Tool) -> Result<Vec<HeaderArgument<'_>>, InvalidMark> {
    let mut found = Vec::new();
    // Searching the text first spares parsing nearly every schema.
    if tool.definition.as_str().contains(MARK) {
        collect(tool.schema(), Some(&[]), &mut found)?;
    }
    Ok(found)
}

/// `path` is `None` once the way here has left the chain of `properties`, where alone a mark may stand.
fn collect<'a>(
    schema: &'a Value,
    path: Option<&[&'a str]>,
    found: &mut Vec<HeaderArgument<'a>>,
) -> Result<(), InvalidMark> {
    if let Some(mark) = schema.get(MARK) {
        let header = header_name(mark)?;
        let is_repeated = found.iter().any(|known| known.header == header);
        match path {
            Some(path) if !path.is_empty() && !is_repeated && has_plain_type(schema) => {
                found.push(HeaderArgument { header, path: path.to_vec() });
            }
            _ => return Err(InvalidMark),
        }
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("default" | "examples" | "const" | "enum", _) => {}
            ("properties", Value::Object(properties)) => {
                for (key, property) in properties {
                    let inner_path = path.map(|path| [path, &[key]].concat());
                    collect(property, inner_path.as_deref(), found)?;
                }
            }
            (_, Value::Array(items)) => {
                for item in items {
                    collect(item, None, found)?;
                }
            }
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn header_name(mark: &Value) -> Result<String, InvalidMark> {
    let is_token_char = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    let name = mark.as_str().filter(|name| !name.is_empty() && name.chars().all(is_token_char));
    name.map(str::to_ascii_lowercase).ok_or(InvalidMark)
}

fn has_plain_type(schema: &Value) -> bool {
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    types.iter().all(|name| matches!(name.as_str(), Some("string" | "integer" | "boolean" | "null")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::tool_with_schema;

    fn marked_as(name: &str) -> Value {
        json!({"type": "string", MARK: name})
    }

    #[test]
    fn a_nested_argument_is_found_by_its_path() {
        let tool = tool_with_schema(json!({"properties": {"a": {"properties": {"b": marked_as("B")}}}}));
        assert_eq!(of_tool(&tool), Ok(vec![HeaderArgument { header: "b".to_owned(), path: vec!["a", "b"] }]));
    }

    #[test]
    fn a_misplaced_or_misnamed_mark_is_refused() {
        for wrong in [json!({"items": marked_as("A")}), marked_as("a b"), json!({"type": "number", MARK: "A"})] {
            assert_eq!(of_tool(&tool_with_schema(json!({"properties": {"p": wrong}}))), Err(InvalidMark));
        }
    }
}
