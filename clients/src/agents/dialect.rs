//! The four chat protocols, as far as a scripted model needs them. Pure.

use serde_json::{Value, json};

use crate::loopback::Reply;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Anthropic,
    Responses,
    Chat,
    Gemini,
}

/// A request, as the model sees it.
pub(super) struct Seen {
    pub(super) tools: Vec<Offered>,
    /// The text of each tool result so far.
    pub(super) results: Vec<String>,
    pub(super) body: Value,
}

#[derive(Clone, Default)]
pub(super) struct Offered {
    pub(super) name: String,
    pub(super) namespace: Option<String>,
}

pub(super) enum Move {
    Say(String),
    Call(Offered, Value),
}

impl Dialect {
    pub(super) fn of(path: &str) -> Option<Self> {
        let endings = [
            ("/messages", Self::Anthropic),
            ("/responses", Self::Responses),
            ("/chat/completions", Self::Chat),
            (":streamGenerateContent", Self::Gemini),
        ];
        let path = path.split('?').next()?;
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, dialect)| dialect)
    }

    pub(super) fn read(self, body: &Value) -> Seen {
        let mut tools = Vec::new();
        for tool in items(&body["tools"]) {
            let namespace = tool["name"].as_str().filter(|_| tool["type"] == "namespace").map(str::to_owned);
            let group = tool["tools"].as_array().or(tool["functionDeclarations"].as_array());
            for tool in group.map_or(std::slice::from_ref(tool), Vec::as_slice) {
                let name = tool["name"].as_str().or(tool["function"]["name"].as_str()).or(tool["type"].as_str());
                tools.extend(name.map(|name| Offered { name: name.to_owned(), namespace: namespace.clone() }));
            }
        }
        let results: Vec<_> = match self {
            Self::Anthropic => {
                let blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
                blocks.filter(|block| block["type"] == "tool_result").map(|block| &block["content"]).collect()
            }
            Self::Responses => items(&body["input"])
                .filter(|item| item["type"] == "function_call_output")
                .map(|item| &item["output"])
                .collect(),
            Self::Chat => items(&body["messages"])
                .filter(|message| message["role"] == "tool")
                .map(|message| &message["content"])
                .collect(),
            Self::Gemini => items(&body["contents"])
                .flat_map(|turn| items(&turn["parts"]))
                .filter_map(|part| part.get("functionResponse"))
                .collect(),
        };
        let text = |result: &Value| result.as_str().map_or_else(|| result.to_string(), str::to_owned);
        Seen { tools, results: results.into_iter().map(text).collect(), body: body.clone() }
    }

    /// `number` keeps the ids of a conversation apart.
    pub(super) fn write(self, next: &Move, number: usize) -> Reply {
        let id = format!("call_{number}");
        let events = match self {
            Self::Anthropic => anthropic(next, &id),
            Self::Responses => responses(next, &id),
            Self::Chat => chat(next, &id),
            Self::Gemini => gemini(next),
        };
        let event = |data: &Value| match data["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {data}\n\n"),
            None => format!("data: {data}\n\n"),
        };
        let end = if self == Self::Chat { "data: [DONE]\n\n" } else { "" };
        Reply::new(200, "text/event-stream", events.iter().map(event).collect::<String>() + end)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn anthropic(next: &Move, id: &str) -> Vec<Value> {
    let (block, delta, reason) = match next {
        Move::Say(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Move::Call(tool, arguments) => (
            json!({"type": "tool_use", "id": id, "name": tool.name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            "tool_use",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(next: &Move, id: &str) -> Vec<Value> {
    let item = match next {
        Move::Say(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Move::Call(tool, arguments) => {
            json!({"type": "function_call", "call_id": id, "name": tool.name, "namespace": tool.namespace, "arguments": arguments.to_string()})
        }
    };
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id}}),
    ]
}

fn chat(next: &Move, id: &str) -> Vec<Value> {
    let (deltas, reason) = match next {
        Move::Say(text) => (
            text.split_inclusive([' ', '_']).map(|piece| json!({"role": "assistant", "content": piece})).collect(),
            "stop",
        ),
        Move::Call(tool, arguments) => {
            let function = json!({"name": tool.name, "arguments": arguments.to_string()});
            (
                vec![
                    json!({"role": "assistant", "tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
                ],
                "tool_calls",
            )
        }
    };
    let chunk = |delta: Value, reason: Option<&str>| {
        json!({"id": id, "object": "chat.completion.chunk", "created": 1, "model": "mock",
               "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
    };
    deltas.into_iter().map(|delta| chunk(delta, None)).chain([chunk(json!({}), Some(reason))]).collect()
}

fn gemini(next: &Move) -> Vec<Value> {
    let part = match next {
        Move::Say(text) => json!({"text": text}),
        Move::Call(tool, arguments) => json!({"functionCall": {"name": tool.name, "args": arguments}}),
    };
    vec![json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})]
}
