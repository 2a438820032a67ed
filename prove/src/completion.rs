//! One reply of a model, read however its endpoint words it, and put back in a form that every endpoint accepts.

use serde_json::{Value, json};

const REASONING_FIELDS: [&str; 2] = ["reasoning", "reasoning_content"];

pub(crate) struct Completion {
    /// Without any thinking.
    pub(crate) answer: String,
    pub(crate) reasoning: String,
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) is_cut: bool,
    pub(crate) prompt_tokens: Option<u64>,
    pub(crate) completion_tokens: Option<u64>,
    /// For the next request's history.
    pub(crate) message: Value,
}

#[derive(Clone)]
pub(crate) struct ToolCall {
    pub(crate) id: String,
    pub(crate) name: String,
    /// `None` if they are no JSON object.
    pub(crate) arguments: Option<Value>,
}

impl Completion {
    pub(crate) fn read(reply: &Value, turn: usize) -> Self {
        let (choice, usage) = (&reply["choices"][0], &reply["usage"]);
        let given = &choice["message"];
        let parts = given["content"].as_array().into_iter().flatten().map(|part| &part["text"]);
        let content: String = parts.chain([&given["content"]]).filter_map(Value::as_str).collect();
        let calls = given["tool_calls"].as_array().into_iter().flatten();
        let calls: Vec<_> = calls.enumerate().map(|(number, call)| ToolCall::read(call, turn, number)).collect();

        let mut message = json!({"role": "assistant", "content": content});
        let (thinking, answer) = match content.rsplit_once("</think>") {
            Some(parts) => parts,
            None if content.trim_start().starts_with("<think>") => (content.as_str(), ""),
            None => ("", content.as_str()),
        };
        let mut reasoning = thinking.to_owned();
        for (field, text) in REASONING_FIELDS.into_iter().filter_map(|field| Some((field, given[field].as_str()?))) {
            reasoning += text;
            message[field] = json!(text);
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.iter().map(ToolCall::for_history).collect();
        }
        Self {
            answer: answer.trim().to_owned(),
            is_cut: choice["finish_reason"] == "length",
            prompt_tokens: usage["prompt_tokens"].as_u64().filter(|count| *count > 0),
            completion_tokens: usage["completion_tokens"].as_u64(),
            reasoning,
            calls,
            message,
        }
    }
}

impl ToolCall {
    fn read(call: &Value, turn: usize, number: usize) -> Self {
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
