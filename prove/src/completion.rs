//! Parses a model's reply. Endpoints differ in how they write one, so it is also rewritten in a form that all accept.

use serde_json::{Value, json};

const REASONING_FIELDS: [&str; 2] = ["reasoning", "reasoning_content"];

pub(crate) struct Completion {
    /// The reply's text, without any reasoning.
    pub(crate) answer: String,
    pub(crate) reasoning: String,
    pub(crate) calls: Vec<ToolCall>,
    /// Whether the reply ended because it reached the token limit.
    pub(crate) is_cut: bool,
    pub(crate) prompt_tokens: Option<u64>,
    pub(crate) completion_tokens: Option<u64>,
    /// The reply as it is sent back in the history of the next request.
    pub(crate) message: Value,
}

#[derive(Clone)]
pub(crate) struct ToolCall {
    pub(crate) id: String,
    pub(crate) name: String,
    /// This is `None` if the arguments are not a JSON object.
    pub(crate) arguments: Option<Value>,
}

impl Completion {
    pub(crate) fn parse(reply: &Value, turn: usize) -> Self {
        let choice = &reply["choices"][0];
        let given = &choice["message"];
        let content = content_text(&given["content"]);
        let given_calls = given["tool_calls"].as_array().into_iter().flatten();
        let calls: Vec<_> = given_calls.enumerate().map(|(number, call)| ToolCall::parse(call, turn, number)).collect();

        let mut message = json!({"role": "assistant", "content": content});
        let (inline_reasoning, answer) = split_reasoning(&content);
        let mut reasoning = inline_reasoning.to_owned();
        for field in REASONING_FIELDS {
            if let Some(text) = given[field].as_str() {
                reasoning += text;
                message[field] = json!(text);
            }
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.iter().map(ToolCall::for_history).collect();
        }
        Self {
            answer: answer.trim().to_owned(),
            is_cut: choice["finish_reason"] == "length",
            // No prompt is empty, so a count of zero means that the endpoint did not count.
            prompt_tokens: reply["usage"]["prompt_tokens"].as_u64().filter(|count| *count > 0),
            completion_tokens: reply["usage"]["completion_tokens"].as_u64(),
            reasoning,
            calls,
            message,
        }
    }
}

/// A message's content may be a string or a list of parts.
fn content_text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        _ => String::new(),
    }
}

/// Returns the reasoning that some models write between `<think>` tags, and the answer after it.
fn split_reasoning(content: &str) -> (&str, &str) {
    if let Some((reasoning, answer)) = content.rsplit_once("</think>") {
        (reasoning, answer)
    } else if content.trim_start().starts_with("<think>") {
        (content, "")
    } else {
        ("", content)
    }
}

impl ToolCall {
    fn parse(call: &Value, turn: usize, number: usize) -> Self {
        let arguments = match &call["function"]["arguments"] {
            Value::String(text) if !text.trim().is_empty() => serde_json::from_str(text).ok(),
            Value::String(_) | Value::Null => Some(json!({})),
            given => Some(given.clone()),
        };
        Self {
            // Mistral's template takes nine letters or digits and nothing else, not even its own server's ids.
            id: format!("c{turn:04}{number:04}"),
            name: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
            arguments: arguments.filter(Value::is_object),
        }
    }

    fn for_history(&self) -> Value {
        let arguments = self.arguments.as_ref().map_or_else(|| "{}".to_owned(), Value::to_string);
        json!({"id": self.id, "type": "function", "function": {"name": self.name, "arguments": arguments}})
    }
}
