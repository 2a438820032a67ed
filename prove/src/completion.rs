//! Parses a model's reply. Endpoints differ in how they write one, so it is also rewritten in a form that all accept.

use serde_json::{Value, json};

const REASONING_FIELDS: [&str; 2] = ["reasoning", "reasoning_content"];
/// In these a hosted model signs or encrypts its reasoning. It refuses a history from which they are missing.
const REASONING_STATE_FIELDS: [&str; 5] =
    ["reasoning_details", "extra_content", "thinking_blocks", "reasoning_opaque", "provider_specific_fields"];
const PROXY_MARK: &str = "_tg";

pub(crate) struct Completion {
    /// The reply's text, without any reasoning.
    pub(crate) answer: String,
    pub(crate) reasoning: String,
    pub(crate) calls: Vec<ToolCall>,
    /// Whether the reply ended because it reached the token limit.
    pub(crate) is_cut: bool,
    pub(crate) usage: Usage,
    /// The reply as it is sent back in the history of the next request.
    pub(crate) message: Value,
    /// The reply's place in the transcript.
    pub(crate) message_index: usize,
}

/// The counts that the endpoint reported.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) prompt_tokens: Option<u64>,
    pub(crate) cached_tokens: Option<u64>,
    pub(crate) completion_tokens: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct ToolCall {
    pub(crate) id: String,
    pub(crate) name: String,
    /// This is `None` if the arguments are not a JSON object.
    pub(crate) arguments: Option<Value>,
    /// The place in the transcript of the reply that has this call.
    pub(crate) message_index: usize,
}

impl Completion {
    pub(crate) fn parse(reply: &Value, message_index: usize) -> Self {
        let choice = &reply["choices"][0];
        let given = &choice["message"];
        let content = content_text(&given["content"]);
        let given_calls = given["tool_calls"].as_array().map(Vec::as_slice).unwrap_or_default();
        let has_state = std::iter::once(given).chain(given_calls).any(|part| reasoning_state(part).next().is_some());
        let parse_call = |(number, call): (usize, &Value)| {
            // Reasoning state refers to calls by their ids, and the proxy notes tools in them. Otherwise the id is one
            // that Mistral's template takes: nine letters or digits and nothing else, not even its own server's ids.
            let given_id = call["id"].as_str().filter(|id| has_state && !id.is_empty() || id.contains(PROXY_MARK));
            let id = given_id.map_or_else(|| format!("c{message_index:04}{number:04}"), str::to_owned);
            ToolCall::parse(call, id, message_index)
        };
        let calls: Vec<_> = given_calls.iter().enumerate().map(parse_call).collect();

        let mut message = with_state_of(given, json!({"role": "assistant", "content": content}));
        let (inline_reasoning, answer) = split_reasoning(&content);
        let mut reasoning = inline_reasoning.to_owned();
        for field in REASONING_FIELDS {
            if let Some(text) = given[field].as_str() {
                reasoning += text;
                message[field] = json!(text);
            }
        }
        if !calls.is_empty() {
            message["tool_calls"] =
                calls.iter().zip(given_calls).map(|(call, given)| with_state_of(given, call.for_history())).collect();
        }
        Self {
            answer: answer.trim().to_owned(),
            is_cut: choice["finish_reason"] == "length",
            usage: Usage::parse(reply),
            reasoning,
            calls,
            message,
            message_index,
        }
    }
}

impl Usage {
    fn parse(reply: &Value) -> Self {
        // OpenAI, vLLM and llama.cpp use the first place; then come DeepSeek, LiteLLM, Moonshot and older llama.cpp.
        const CACHED_COUNTS: [&str; 5] = [
            "/usage/prompt_tokens_details/cached_tokens",
            "/usage/prompt_cache_hit_tokens",
            "/usage/cache_read_input_tokens",
            "/usage/cached_tokens",
            "/timings/cache_n",
        ];
        let count = |pointer: &str| reply.pointer(pointer)?.as_u64();
        // No prompt is empty, so a count of zero means that the endpoint did not count.
        let prompt_tokens = count("/usage/prompt_tokens").filter(|count| *count > 0);
        // Gemini and xAI charge for reasoning tokens, and count them in the total alone.
        let rest_of_total = || count("/usage/total_tokens")?.checked_sub(prompt_tokens?);
        Self {
            prompt_tokens,
            cached_tokens: CACHED_COUNTS.into_iter().find_map(count),
            completion_tokens: count("/usage/completion_tokens").max(rest_of_total()),
        }
    }
}

fn reasoning_state(given: &Value) -> impl Iterator<Item = (&str, &Value)> {
    REASONING_STATE_FIELDS.into_iter().map(|field| (field, &given[field])).filter(|(_, value)| !value.is_null())
}

fn with_state_of(given: &Value, mut rewritten: Value) -> Value {
    for (field, value) in reasoning_state(given) {
        rewritten[field] = value.clone();
    }
    rewritten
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
    fn parse(call: &Value, id: String, message_index: usize) -> Self {
        let arguments = match &call["function"]["arguments"] {
            Value::String(text) if !text.trim().is_empty() => serde_json::from_str(text).ok(),
            Value::String(_) | Value::Null => Some(json!({})),
            given => Some(given.clone()),
        };
        Self {
            id,
            message_index,
            name: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
            arguments: arguments.filter(Value::is_object),
        }
    }

    fn for_history(&self) -> Value {
        let arguments = self.arguments.as_ref().map_or_else(|| "{}".to_owned(), Value::to_string);
        json!({"id": self.id, "type": "function", "function": {"name": self.name, "arguments": arguments}})
    }
}
