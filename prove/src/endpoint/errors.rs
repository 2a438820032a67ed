//! What an endpoint's errors mean.

use anyhow::anyhow;
use reqwest::StatusCode;
use serde_json::Value;

use crate::failure::{Cause, Failure};

// Endpoints share no error codes, so their errors can only be recognised by these words.
const NO_TOOL_SUPPORT_WORDS: &[&str] =
    &["support tools", "support tool", "tool-choice", "tool choice", "--jinja", "tools are not supported"];
const OVERFLOW_WORDS: &[&str] = &[
    "exceed_context",
    "context length",
    "context_length",
    "context size",
    "context window",
    "prompt is too long",
    "input token count",
];
const NOT_FOUND_WORDS: &[&str] = &["not found", "not_found", "does not exist", "unknown model", "no model"];
const BAD_SCHEMA_WORDS: &[&str] = &["schema", "grammar", "unmarshal"];

pub(crate) enum RequestError {
    /// No task can run, so the run ends.
    EndpointUnusable(anyhow::Error),
    /// This task fails, and the run goes on.
    TaskFailed(Failure),
}

impl From<Failure> for RequestError {
    fn from(failure: Failure) -> Self {
        Self::TaskFailed(failure)
    }
}

/// Returns true if the endpoint will answer once it has loaded the model, which may take minutes.
pub(super) fn is_loading(status: StatusCode, body: &str) -> bool {
    status == StatusCode::SERVICE_UNAVAILABLE && body.to_lowercase().contains("loading")
}

/// Decides whether an error reply ends the run or only the task.
pub(super) fn classify(address: &str, status: StatusCode, reply: &Value) -> RequestError {
    let detail = format!("{address} answered {status}: {}", error_message(reply));
    let unusable = |fix: &str| RequestError::EndpointUnusable(anyhow!("{detail}\nfix: {fix}"));
    let task_failed = |cause: Cause| RequestError::TaskFailed(Failure::new(cause, &detail));
    let body = reply.to_string().to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| body.contains(word));
    let code = status.as_u16();

    if matches!(code, 401 | 403) {
        unusable("set TOOL_GUARDIAN_PROVE_KEY to a key that it accepts")
    } else if mentions(NO_TOOL_SUPPORT_WORDS) {
        unusable(
            "choose a model that supports tools. llama.cpp needs --jinja, and vLLM --enable-auto-tool-choice with \
                 a --tool-call-parser",
        )
    } else if mentions(OVERFLOW_WORDS) {
        task_failed(Cause::ContextOverflow)
    } else if body.contains("model") && mentions(NOT_FOUND_WORDS) {
        unusable("name a model that it has with --model or TOOL_GUARDIAN_PROVE_MODEL; `ollama list` shows Ollama's")
    } else if matches!(code, 404 | 405) {
        unusable("check the URL; it usually ends in /v1")
    } else if matches!(code, 400 | 422) && mentions(BAD_SCHEMA_WORDS) {
        task_failed(Cause::SchemaRejected)
    } else {
        task_failed(Cause::EndpointError)
    }
}

pub(super) fn of_connection(address: &str, error: reqwest::Error) -> anyhow::Error {
    // The URL may hold credentials.
    let cause = anyhow!(error.without_url());
    anyhow!(
        "cannot reach {address}: {}\nfix: start the server (for Ollama, `ollama serve`), or correct the URL",
        cause.root_cause()
    )
}

/// Returns the message of an error reply, wherever the endpoint put it, as one line of at most 400 characters.
fn error_message(reply: &Value) -> String {
    let places = [&reply["error"]["message"], &reply["error"], &reply["message"], &reply["detail"], reply];
    let message = match places.into_iter().find_map(Value::as_str) {
        Some(text) => text.to_owned(),
        None => reply.to_string(),
    };
    let words: Vec<_> = message.split_whitespace().collect();
    words.join(" ").chars().take(400).collect()
}
