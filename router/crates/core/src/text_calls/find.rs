//! Finds tool calls that a model wrote into its text: as JSON (bare, Hermes, LM Studio), Qwen's XML, Harmony or Mistral.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

#[derive(Debug, PartialEq)]
pub struct TextCall {
    pub name: String,
    /// This is always an object. If the call was written as XML, its values are all strings.
    pub arguments: Value,
    /// This is where the call stands in the text, without any marker around it.
    pub span: Range<usize>,
}

/// Matches the start of a call, up to where its arguments begin. Group 1, 2 or 3 is the tool's name. A call in JSON has
/// its name inside, so only its `{` is matched.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let xml = r#"<function=["']?([\w.-]+)["']?>"#;
    let harmony = r"to=functions\.([\w.-]+)[^{}]{0,120}";
    let mistral = r"([\w.-]+)(?:\[CALL_ID\]\w+)?\[ARGS\]\s*";
    let json = r"\{";
    Regex::new(&[xml, harmony, mistral, json].join("|")).expect("a fixed pattern")
});
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)<parameter=["']?([\w.-]+)["']?>\n?(.*?)\n?</parameter>"#).expect("a fixed pattern")
});

/// Returns the calls in the order of the text. A call that is cut off is left out.
pub fn find(text: &str) -> Vec<TextCall> {
    let mut calls = Vec::new();
    let mut from = 0;
    while let Some(opening) = OPENING.captures_at(text, from) {
        match call_at(text, &opening) {
            Some(call) => {
                from = call.span.end;
                calls.push(call);
            }
            None => from = opening.get_match().end(),
        }
    }
    calls
}

fn call_at(text: &str, opening: &Captures) -> Option<TextCall> {
    let start = opening.get_match().start();
    let after_opening = opening.get_match().end();
    if let Some(name) = opening.get(1) {
        let (arguments, end) = xml_arguments_at(text, after_opening)?;
        Some(TextCall { name: name.as_str().to_owned(), arguments, span: start..end })
    } else if let Some(name) = opening.get(2).or(opening.get(3)) {
        let (arguments, end) = object_at(text, after_opening)?;
        Some(TextCall { name: name.as_str().to_owned(), arguments, span: start..end })
    } else {
        let (object, end) = object_at(text, start)?;
        let (name, arguments) = name_and_arguments(&object)?;
        Some(TextCall { name, arguments, span: start..end })
    }
}

/// Returns the JSON object that begins at `start`, and the position of its end.
fn object_at(text: &str, start: usize) -> Option<(Value, usize)> {
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
    let object = values.next()?.ok().filter(Value::is_object)?;
    Some((object, start + values.byte_offset()))
}

fn name_and_arguments(object: &Value) -> Option<(String, Value)> {
    let call = if object["function"].is_object() { &object["function"] } else { object };
    let arguments = match ["arguments", "parameters", "args"].iter().find_map(|key| call.get(key))? {
        Value::String(text) => serde_json::from_str(text).ok()?,
        arguments => arguments.clone(),
    };
    // A tool's definition has a name and parameters too, so its description tells it from a call.
    if !arguments.is_object() || call.get("description").is_some() {
        return None;
    }
    Some((call["name"].as_str()?.to_owned(), arguments))
}

/// Returns the `<parameter>` elements from `start` on as an object, and the position of the call's end.
fn xml_arguments_at(text: &str, start: usize) -> Option<(Value, usize)> {
    const CLOSING: &str = "</function>";
    let before_next_call = text[start..].split("<function=").next()?;
    let (body, _) = before_next_call.split_once(CLOSING)?;
    let parameters = PARAMETER.captures_iter(body).map(|found| (found[1].to_owned(), Value::from(&found[2])));
    Some((parameters.collect::<Map<_, _>>().into(), start + body.len() + CLOSING.len()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_form_is_read() {
        for text in [
            r#"<tool_call>{"name": "get", "arguments": {"q": "x"}}</tool_call>"#,
            "<tool_call>\n<function=get>\n<parameter=q>\nx\n</parameter>\n</function>\n</tool_call>",
            "<think>so <function=get><parameter=q>x</parameter></function>",
            r#"<|channel|>commentary to=functions.get <|constrain|>json<|message|>{"q":"x"}<|call|>"#,
            r#"<|start|>assistant to=functions.get<|channel|>analysis<|message|>{"q":"x"}"#,
            r#"[TOOL_CALLS]get[ARGS]{"q": "x"}"#,
            r#"Sure: {"name": "get", "parameters": {"q": "x"}}"#,
            r#"[TOOL_REQUEST]{"name": "get", "arguments": "{\"q\": \"x\"}"}[END_TOOL_REQUEST]"#,
        ] {
            let calls: Vec<_> = find(text).into_iter().map(|call| (call.name, call.arguments)).collect();
            assert_eq!(calls, [("get".to_owned(), json!({"q": "x"}))], "{text}");
        }
    }

    #[test]
    fn data_definitions_and_cut_off_calls_are_none() {
        for text in [
            r#"{"name": "Ada", "age": 36}"#,
            r#"{"name": "get", "description": "Gets.", "parameters": {"type": "object"}}"#,
            r#"<tool_call>{"name": "get", "arguments": {"q": "#,
            "<function=get><parameter=q>x",
        ] {
            assert_eq!(find(text), [], "{text}");
        }
    }
}
