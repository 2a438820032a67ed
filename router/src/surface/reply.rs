//! A reply in the router's own words, and the lines that several replies share.

use tokio::time::Instant;

use crate::backend::Status;
use crate::catalogue::Tool;
use crate::schema::signature;

/// For a signature among others, and for one that a reply is about.
pub(super) const SHORT_SIGNATURE: usize = 900;
pub(super) const LONG_SIGNATURE: usize = 4_000;

pub(super) struct Reply {
    pub(super) text: String,
    /// In words. Small models copy call syntax as text instead of making the call.
    pub(super) next_step: String,
    pub(super) is_error: bool,
    /// The same for programs, in every mode but `router`.
    pub(super) details: Option<Box<serde_json::Value>>,
}

impl Reply {
    pub(super) fn ok(text: String, next_step: impl Into<String>) -> Self {
        Self { text, next_step: next_step.into(), is_error: false, details: None }
    }

    pub(super) fn error(text: String, next_step: impl Into<String>) -> Self {
        Self { text, next_step: next_step.into(), is_error: true, details: None }
    }

    /// For a call that reached no server.
    pub(super) fn not_sent(self) -> Self {
        Self { text: format!("Not sent: {}", self.text), ..self }
    }
}

pub(super) fn hint(next_step: &str) -> String {
    format!("NEXT STEP: {next_step}")
}

pub(super) fn args_line(tool: &Tool, chars: usize) -> String {
    format!("  args: {}", signature::render(tool.schema(), chars))
}

/// What a model must know of a server that is not simply running. `is_listed`: its tools are known all the same.
pub(super) fn trouble(server: &str, status: &Status, is_listed: bool) -> Option<String> {
    let retry = status
        .retry_at()
        .map(|at| format!(" It is tried again in {} s.", at.saturating_duration_since(Instant::now()).as_secs() + 1));
    let meaning = match status {
        Status::Ok | Status::Idle => return None,
        Status::Starting { .. } if is_listed => "its tools are those of its last run, and a call waits for it.",
        Status::Starting { .. } => "its tools are not known yet, and a call waits for it.",
        Status::Exited { .. } => "it restarts before its next call.",
        Status::Unknown { .. } if is_listed => "it did not start, so its tools cannot be called.",
        Status::Unknown { .. } => "it did not start, so its tools are not known.",
        Status::Down { .. } => "it failed twice within a minute, so its tools cannot be called.",
    };
    let cause = status.cause().map(|cause| format!(" {cause}"));
    Some(format!("{server} is {}: {meaning}{}{}", status.label(), retry.unwrap_or_default(), cause.unwrap_or_default()))
}
