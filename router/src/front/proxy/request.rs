//! A client's chat request, and the requests to the model that are made of it.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};
use tool_guardian_core::json::{self, Json, JsonBuf, Object};
use tool_guardian_engine::choosing::Step;

use super::api::Api;
use super::history;
use super::offered::OfferedTools;

pub(super) struct ChatRequest {
    pub(super) api: Api,
    pub(super) original: Bytes,
    body: JsonBuf,
    pub(super) tools: Arc<OfferedTools>,
    /// This is `None` if the request does not show what the user wants. Every tool is then sent.
    pub(super) steps: Option<Vec<Step>>,
    /// The client will take calls, and has not asked for data in a format of its own.
    pub(super) expects_calls: bool,
}

impl ChatRequest {
    /// Returns `None` for a request that is best left alone.
    pub(super) fn read(
        api: Api,
        original: Bytes,
        offered_tools: impl FnOnce(Json) -> Option<Arc<OfferedTools>>,
    ) -> Option<Self> {
        let body = Json::parse(str::from_utf8(&original).ok()?)?;
        let members = body.object()?;
        let given = |key: &str| members.get(key).filter(|value| !value.is_null());
        // Several replies to one request could each ask for other tools.
        if given("n").is_some_and(|count| count.as_str() != "1") {
            return None;
        }
        let tools = offered_tools(given("tools")?)?;
        let tool_choice = given("tool_choice").unwrap_or(Json::NULL);

        let mut steps = history::steps(given(api.history_key())?, &tools);
        let is_history_at_endpoint = given("previous_response_id").or(given("conversation")).is_some();
        let shows_the_task = !is_history_at_endpoint && steps.iter().any(|step| matches!(step, Step::Said(_)));
        steps.extend(history::demanded(tool_choice, &tools));

        let wants_data = given("format").is_some_and(|format| format.as_str() != r#""""#)
            || given("response_format")
                .and_then(|format| format.get("type")?.string())
                .is_some_and(|kind| kind != "text");
        let expects_calls = !wants_data && tool_choice.string().as_deref() != Some("none");
        let body = without_namespaces(&members, &tools).unwrap_or_else(|| body.to_buf());
        Some(Self { api, original, body, tools, steps: shows_the_task.then_some(steps), expects_calls })
    }

    /// Returns the request with other tools, and with the proxy's own messages after the client's.
    pub(super) fn with(&self, tools: Json, own_messages: &[Value]) -> Bytes {
        let mut members = self.body.as_json().members();
        members.set("tools", tools);
        let key = self.api.history_key();
        let longer =
            members.get(key).filter(|_| !own_messages.is_empty()).map(|history| extended(history, own_messages));
        if let Some(longer) = &longer {
            members.set(key, longer.as_json());
        }
        members.to_json().into_string().into()
    }
}

fn extended(history: Json, own_messages: &[Value]) -> JsonBuf {
    let bare_text = history.string().map(|text| json!({"role": "user", "content": text}));
    let added: Vec<_> = bare_text.iter().chain(own_messages).cloned().map(JsonBuf::from).collect();
    JsonBuf::array(history.items().into_iter().flatten().chain(added.iter().map(JsonBuf::as_json)))
}

/// Gives each earlier call the name that the model wrote, before the proxy put it into its namespace for the client.
fn without_namespaces(request: &Object, tools: &OfferedTools) -> Option<JsonBuf> {
    if !tools.has_namespaces() {
        return None;
    }
    let flattened = |call: Json| {
        let mut members = call.members();
        let is_function = matches!(members.string("type").as_deref(), Some("function_call" | "function"));
        let namespace = members.remove("namespace").filter(|_| is_function)?.string();
        let name = json::quote(tools.name_for_model(namespace.as_deref(), &members.string("name")?));
        members.set("name", name.as_json());
        Some(members.to_json())
    };
    let mut body = request.to_json();
    if let Some(entries) = request.get("input").and_then(Json::items) {
        let entries: Vec<_> = entries.map(|entry| flattened(entry).unwrap_or_else(|| entry.to_buf())).collect();
        body.set("input", JsonBuf::array(entries.iter().map(JsonBuf::as_json)).as_json());
    }
    if let Some(tool_choice) = request.get("tool_choice").and_then(flattened) {
        body.set("tool_choice", tool_choice.as_json());
    }
    Some(body)
}
