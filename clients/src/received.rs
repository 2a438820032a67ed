//! One line from a server.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::Value;

pub struct Received {
    /// As it arrived, for checks on what a parser would change.
    pub line: String,
    pub id: Value,
    pub method: Option<String>,
    tree: OnceLock<Value>,
}

#[derive(Default, Deserialize)]
struct Head {
    #[serde(default)]
    id: Value,
    method: Option<String>,
}

impl Received {
    pub(crate) fn new(line: String) -> Self {
        let Head { id, method } = serde_json::from_str(&line).unwrap_or_default();
        Self { line, id, method, tree: OnceLock::new() }
    }

    /// `Null` if the line cannot be parsed.
    pub fn json(&self) -> &Value {
        self.tree.get_or_init(|| serde_json::from_str(&self.line).unwrap_or_default())
    }

    pub fn result(&self) -> &Value {
        &self.json()["result"]
    }

    /// Whether it is a failed tool result or a JSON-RPC error.
    pub fn is_error(&self) -> bool {
        self.result()["isError"] == true || self.json()["error"].is_object()
    }

    /// Each text block of a tool result.
    pub fn texts(&self) -> Vec<&str> {
        self.result()["content"].as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()).collect()
    }

    pub fn first_text(&self) -> &str {
        self.texts().first().copied().unwrap_or_default()
    }

    pub fn text(&self) -> String {
        self.texts().join("\n")
    }
}
