//! Reads requests and writes replies in four chat APIs, as far as a scripted model needs to. This module does no I/O.

use serde_json::{Value, json};

use crate::archive;
use crate::loopback::Reply;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ChatApi {
    Anthropic,
    OpenAiResponses,
    OpenAiChat,
    Gemini,
}

/// A client's request to the model, in a form that is the same for every API.
pub(super) struct ModelRequest {
    pub(super) tools: Vec<OfferedTool>,
    /// The text of each tool result so far.
    pub(super) results: Vec<String>,
    pub(super) body: Value,
}

#[derive(Clone, Default)]
pub(super) struct OfferedTool {
    pub(super) name: String,
    pub(super) namespace: Option<String>,
}

/// What the model does in one reply.
#[derive(Clone)]
pub(super) enum Action {
    Say(String),
    Call(OfferedTool, Value),
    /// Only the Responses API has this and scripts. It finds one deferred tool.
    Search(String),
    Script(String),
}

impl ChatApi {
    /// Returns the API to which a request's path belongs.
    pub(super) fn of(path: &str) -> Option<Self> {
        let endings = [
            ("/messages", Self::Anthropic),
            ("/responses", Self::OpenAiResponses),
            ("/chat/completions", Self::OpenAiChat),
            (":streamGenerateContent", Self::Gemini),
        ];
        let path = path.split('?').next()?;
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, api)| api)
    }

    pub(super) fn read(self, body: &Value) -> ModelRequest {
        let results = self.tool_results(body).into_iter().map(as_text).collect();
        ModelRequest { tools: offered_tools(body), results, body: body.clone() }
    }

    fn tool_results(self, body: &Value) -> Vec<&Value> {
        match self {
            Self::Anthropic => {
                let blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
                blocks.filter(|block| block["type"] == "tool_result").map(|block| &block["content"]).collect()
            }
            Self::OpenAiResponses => items(&body["input"])
                .filter(|item| item["type"].as_str().is_some_and(|kind| kind.ends_with("_output")))
                .map(|item| item.get("output").unwrap_or(&item["tools"]))
                .collect(),
            Self::OpenAiChat => items(&body["messages"])
                .filter(|message| message["role"] == "tool")
                .map(|message| &message["content"])
                .collect(),
            Self::Gemini => items(&body["contents"])
                .flat_map(|turn| items(&turn["parts"]))
                .filter_map(|part| part.get("functionResponse"))
                .collect(),
        }
    }

    /// Returns the reply as a stream of events. `number` makes its id unique within the conversation.
    pub(super) fn write(self, action: &Action, number: usize) -> Reply {
        let id = format!("call_{number}");
        let events = match self {
            Self::Anthropic => anthropic(action, &id),
            Self::OpenAiResponses => responses(action, &id),
            Self::OpenAiChat => chat(action, &id),
            Self::Gemini => gemini(action),
        };
        let mut stream = String::new();
        for event in events {
            if let Some(name) = event["type"].as_str() {
                stream += &format!("event: {name}\n");
            }
            stream += &format!("data: {event}\n\n");
        }
        if self == Self::OpenAiChat {
            stream += "data: [DONE]\n\n";
        }
        Reply::new(200, "text/event-stream", stream)
    }
}

impl ModelRequest {
    pub(super) fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|offered| offered.name == tool)
    }

    /// Returns the archive id in the latest result that has one, or else an empty string.
    pub(super) fn archive_id(&self) -> &str {
        self.results.iter().rev().find_map(|result| archive::find_id(result)).unwrap_or_default()
    }
}

/// An entry of `tools` is one tool, or a group of them: a namespace in the Responses API, or Gemini's declarations.
fn offered_tools(body: &Value) -> Vec<OfferedTool> {
    let mut offered = Vec::new();
    // For its newer models, Codex has the tools among the input.
    let in_input = items(&body["input"]).filter(|item| item["type"] == "additional_tools");
    for entry in [body].into_iter().chain(in_input).flat_map(|holder| items(&holder["tools"])) {
        let namespace = if entry["type"] == "namespace" { entry["name"].as_str() } else { None };
        let tools = match entry["tools"].as_array().or(entry["functionDeclarations"].as_array()) {
            Some(group) => group.as_slice(),
            None => std::slice::from_ref(entry),
        };
        for tool in tools {
            // A tool that is built into the API, such as web search, has only a type.
            if let Some(name) = tool["name"].as_str().or(tool["function"]["name"].as_str()).or(tool["type"].as_str()) {
                offered.push(OfferedTool { name: name.to_owned(), namespace: namespace.map(str::to_owned) });
            }
        }
    }
    offered
}

fn as_text(result: &Value) -> String {
    match result {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn anthropic(action: &Action, id: &str) -> Vec<Value> {
    let (block, delta, reason) = match action {
        Action::Say(text) | Action::Search(text) | Action::Script(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Action::Call(tool, arguments) => (
            json!({"type": "tool_use", "id": id, "name": tool.name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            "tool_use",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({
        "id": format!("msg_{id}"),
        "type": "message",
        "role": "assistant",
        "model": "mock",
        "content": [],
        "usage": usage,
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(action: &Action, id: &str) -> Vec<Value> {
    let item = match action {
        Action::Say(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Action::Call(tool, arguments) => json!({
            "type": "function_call",
            "call_id": id,
            "name": tool.name,
            "namespace": tool.namespace,
            "arguments": arguments.to_string(),
        }),
        Action::Search(query) => {
            json!({"type": "tool_search_call", "call_id": id, "execution": "client", "arguments": {"query": query, "limit": 1}})
        }
        Action::Script(code) => json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": code}),
    };
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id}}),
    ]
}

fn chat(action: &Action, id: &str) -> Vec<Value> {
    let chunk = |delta: Value, finish_reason: Option<&str>| {
        json!({"id": id, "object": "chat.completion.chunk", "created": 1, "model": "mock",
               "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
    };
    let mut chunks = Vec::new();
    match action {
        Action::Say(text) | Action::Search(text) | Action::Script(text) => {
            // The text comes in small pieces, as a real model's does, so that a call written as text spans several.
            for piece in text.split_inclusive([' ', '_']) {
                chunks.push(chunk(json!({"role": "assistant", "content": piece}), None));
            }
            chunks.push(chunk(json!({}), Some("stop")));
        }
        Action::Call(tool, arguments) => {
            let function = json!({"name": tool.name, "arguments": arguments.to_string()});
            let call = json!({"index": 0, "id": id, "type": "function", "function": function});
            chunks.push(chunk(json!({"role": "assistant", "tool_calls": [call]}), None));
            chunks.push(chunk(json!({}), Some("tool_calls")));
        }
    }
    chunks
}

fn gemini(action: &Action) -> Vec<Value> {
    let part = match action {
        Action::Say(text) | Action::Search(text) | Action::Script(text) => json!({"text": text}),
        Action::Call(tool, arguments) => json!({"functionCall": {"name": tool.name, "args": arguments}}),
    };
    vec![json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})]
}
