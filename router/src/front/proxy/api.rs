//! The four chat APIs, and how each writes a tool and the proxy's own messages.

use serde_json::{Value, json};
use tool_guardian_core::json::JsonBuf;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Api {
    /// OpenAI's `/v1/chat/completions`.
    Chat,
    /// Ollama's own `/api/chat`.
    Ollama,
    /// Anthropic's `/v1/messages`.
    Messages,
    /// OpenAI's `/v1/responses`.
    Responses,
}

/// A search for tools that the model has made and the proxy has answered.
pub(super) struct AnsweredSearch<'a> {
    pub(super) id: &'a str,
    pub(super) tool: &'a str,
    pub(super) query: &'a str,
    pub(super) answer: &'a str,
}

impl Api {
    pub(super) fn of_path(path: &str) -> Option<Self> {
        let endings = [
            ("/chat/completions", Self::Chat),
            ("/api/chat", Self::Ollama),
            ("/v1/messages", Self::Messages),
            ("/responses", Self::Responses),
        ];
        endings.into_iter().find(|(ending, _)| path.trim_end_matches('/').ends_with(ending)).map(|(_, api)| api)
    }

    pub(super) fn history_key(self) -> &'static str {
        if self == Self::Responses { "input" } else { "messages" }
    }

    pub(super) fn schema_key(self) -> &'static str {
        if self == Self::Messages { "input_schema" } else { "parameters" }
    }

    /// Returns whether a tool's name and schema stand in an inner object, under the key `function`.
    pub(super) fn nests_functions(self) -> bool {
        matches!(self, Self::Chat | Self::Ollama)
    }

    /// Returns a tool with nothing in it yet.
    pub(super) fn blank_tool(self) -> JsonBuf {
        match self {
            Self::Chat | Self::Ollama => json!({"type": "function", "function": {}}),
            Self::Messages => json!({}),
            Self::Responses => json!({"type": "function", "strict": false}),
        }
        .into()
    }

    /// Returns the call and its result as entries of the history. `text` is what the model wrote before the call.
    pub(super) fn messages_of(
        self,
        text: &str,
        AnsweredSearch { id, tool, query, answer }: AnsweredSearch,
    ) -> Vec<Value> {
        let arguments = json!({"query": query});
        match self {
            Self::Chat | Self::Ollama => {
                let arguments = if self == Self::Chat { arguments.to_string().into() } else { arguments };
                let call = json!({"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}});
                let mut result = json!({"role": "tool", "tool_call_id": id, "content": answer});
                if self == Self::Ollama {
                    result["tool_name"] = tool.into();
                }
                vec![json!({"role": "assistant", "content": text, "tool_calls": [call]}), result]
            }
            Self::Messages => {
                let text = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
                let call = json!({"type": "tool_use", "id": id, "name": tool, "input": arguments});
                vec![
                    json!({"role": "assistant", "content": text.into_iter().chain([call]).collect::<Value>()}),
                    json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": answer}]}),
                ]
            }
            Self::Responses => {
                let content = json!([{"type": "output_text", "text": text}]);
                let text =
                    (!text.is_empty()).then(|| json!({"type": "message", "role": "assistant", "content": content}));
                let call =
                    json!({"type": "function_call", "call_id": id, "name": tool, "arguments": arguments.to_string()});
                let result = json!({"type": "function_call_output", "call_id": id, "output": answer});
                text.into_iter().chain([call, result]).collect()
            }
        }
    }

    /// Returns an error of the proxy's own, in the form that a client of this API can show.
    pub(super) fn error(self, message: &str) -> JsonBuf {
        let message = format!("tool-guardian proxy: {message}");
        match self {
            Self::Ollama => json!({"error": message}),
            _ => json!({"type": "error", "error": {"type": "api_error", "message": message}}),
        }
        .into()
    }
}
