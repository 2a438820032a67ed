//! Reads a recorded conversation in the format of OpenAI's chat messages.

use std::collections::VecDeque;

use serde_json::Value;

pub(crate) enum Message {
    System(String),
    User(String),
    /// This is one reply of the model, and so one request.
    Reply {
        text: String,
        calls: Vec<Call>,
    },
}

pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) args: Value,
    pub(crate) result: String,
    /// Whether the recording marks the result as an error. The chat format itself has no such mark.
    pub(crate) has_failed: bool,
}

/// Gives each call the result that follows it. A call that has none, because the run ended, is left out.
pub(crate) fn messages(recorded: &Value) -> Vec<Message> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut messages = Vec::new();
    let mut unanswered = VecDeque::new();
    for message in recorded.as_array().into_iter().flatten() {
        let content = text(&message["content"]);
        match message["role"].as_str() {
            Some("system") => messages.push(Message::System(content)),
            Some("assistant") => {
                unanswered = message["tool_calls"].as_array().into_iter().flatten().collect();
                messages.push(Message::Reply { text: content, calls: Vec::new() });
            }
            Some("tool") => {
                let answered = unanswered.iter().position(|call| call["id"] == message["tool_call_id"]);
                if let Some(call) = answered.and_then(|index| unanswered.remove(index))
                    && let Some(Message::Reply { calls, .. }) = messages.last_mut()
                {
                    let args =
                        serde_json::from_str(&text(&call["function"]["arguments"])).ok().filter(Value::is_object);
                    let args = args.unwrap_or_else(|| serde_json::json!({}));
                    calls.push(Call {
                        name: text(&call["function"]["name"]),
                        args,
                        result: content,
                        has_failed: false,
                    });
                }
            }
            _ => messages.push(Message::User(content)),
        }
    }
    messages
}

pub(crate) fn calls(messages: &[Message]) -> impl Iterator<Item = &Call> {
    messages.iter().flat_map(|message| match message {
        Message::Reply { calls, .. } => calls.as_slice(),
        _ => &[],
    })
}
