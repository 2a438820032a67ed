//! Finds tool calls that a model wrote into its text: as JSON (bare, Hermes, LM Studio), Qwen's XML, Harmony or Mistral.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

#[derive(Debug, PartialEq)]
pub struct TextCall {
    pub name: String,
    /// An object. From XML, its values are all text.
    pub arguments: Value,
    /// Where it stands, without any marker around it.
    pub span: Range<usize>,
}

/// Each ends where the arguments begin, and its one matching group is the name.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let harmony = r"to=functions\.([\w.-]+)[^{}]{0,120}";
    Regex::new(&format!(r#"<function=["']?([\w.-]+)["']?>|{harmony}|([\w.-]+)(?:\[CALL_ID\]\w+)?\[ARGS\]\s*|\{{"#))
        .expect("a fixed pattern")
});
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)<parameter=["']?([\w.-]+)["']?>\n?(.*?)\n?</parameter>"#).expect("a fixed pattern")
});

/// In the order of the text. A call that is cut off is none.
pub fn find(text: &str) -> Vec<TextCall> {
    let (mut calls, mut from) = (Vec::new(), 0);
    while let Some(opening) = OPENING.captures_at(text, from) {
        let (start, end) = (opening.get_match().start(), opening.get_match().end());
        let found = match (opening.get(1), opening.get(2).or(opening.get(3))) {
            (Some(name), _) => xml_at(text, end).map(|(arguments, end)| (name.as_str().to_owned(), arguments, end)),
            (_, Some(name)) => object_at(text, end).map(|(arguments, end)| (name.as_str().to_owned(), arguments, end)),
            _ => object_at(text, start)
                .and_then(|(object, end)| envelope(&object).map(|(name, arguments)| (name, arguments, end))),
        };
        from = found.as_ref().map_or(end, |(.., end)| *end);
        calls.extend(found.map(|(name, arguments, end)| TextCall { name, arguments, span: start..end }));
    }
    calls
}

fn object_at(text: &str, start: usize) -> Option<(Value, usize)> {
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
    let object = values.next()?.ok().filter(Value::is_object)?;
    Some((object, start + values.byte_offset()))
}

fn envelope(object: &Value) -> Option<(String, Value)> {
    let call = if object["function"].is_object() { &object["function"] } else { object };
    let arguments = match ["arguments", "parameters", "args"].iter().find_map(|key| call.get(key))? {
        Value::String(text) => serde_json::from_str(text).ok()?,
        arguments => arguments.clone(),
    };
    // A definition has a name and parameters too.
    let is_call = arguments.is_object() && call.get("description").is_none();
    Some((call["name"].as_str().filter(|_| is_call)?.to_owned(), arguments))
}

fn xml_at(text: &str, start: usize) -> Option<(Value, usize)> {
    const CLOSING: &str = "</function>";
    let rest = &text[start..];
    let body = rest.split("<function=").next()?.split_once(CLOSING)?.0;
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
