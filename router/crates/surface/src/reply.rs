//! A reply in the router's own words, and the lines that several replies share.

use tokio::time::Instant;
use tool_guardian_core::catalogue::{Catalogue, Server, Tool};
use tool_guardian_core::json::JsonBuf;
use tool_guardian_core::schema::signature;
use tool_guardian_core::text;
use tool_guardian_engine::backend::ServerState;
use tool_guardian_engine::status::{ServerStatus, Status};

/// The most characters for a signature among others, and for one that a reply is about.
pub(crate) const SHORT_SIGNATURE: usize = 900;
pub(crate) const LONG_SIGNATURE: usize = 4_000;

pub struct Reply {
    pub(crate) text: String,
    /// This is in words, because small models copy call syntax as text instead of making the call.
    pub(crate) next_step: String,
    pub(crate) is_error: bool,
    /// The same facts for programs. They become `structuredContent` in every mode but `router`.
    pub(crate) details: Option<JsonBuf>,
}

impl Reply {
    pub fn ok(text: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { text: text.into(), next_step: next_step.into(), is_error: false, details: None }
    }

    pub fn error(text: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::ok(text, next_step) }
    }

    /// Marks the reply to a call that reached no server.
    pub(crate) fn not_sent(self) -> Self {
        Self { text: format!("Not sent: {}", self.text), ..self }
    }
}

pub(crate) fn hint(next_step: &str) -> String {
    ["NEXT STEP: ", next_step].concat()
}

pub(crate) fn args_line(tool: &Tool, most_chars: usize) -> String {
    format!("  args: {}", signature::render(tool.schema(), most_chars))
}

/// Returns a line for each server in scope that is not simply running.
pub fn server_warnings(status: &Status, server: Option<usize>) -> Vec<String> {
    status.servers[status.catalogue.positions(server)].iter().filter_map(server_warning).collect()
}

/// Returns what a model must know of a server that is not simply running.
pub(crate) fn server_warning(server: &ServerStatus) -> Option<String> {
    let is_listed = server.listing.is_some();
    let meaning = match server.state {
        ServerState::Ok | ServerState::Idle => return None,
        ServerState::Starting { .. } if is_listed => "its tools are those of its last run, and a call waits for it.",
        ServerState::Starting { .. } => "its tools are not known yet, and a call waits for it.",
        ServerState::Exited { .. } => "it restarts before its next call.",
        ServerState::Unknown { .. } if is_listed => "it did not start, so its tools cannot be called.",
        ServerState::Unknown { .. } => "it did not start, so its tools are not known.",
        ServerState::Down { .. } => "it failed twice within a minute, so its tools cannot be called.",
    };
    let mut warning = format!("{} is {}: {meaning}", server.name, server.state.label());
    if let Some(retry_at) = server.state.retry_at() {
        let seconds = retry_at.saturating_duration_since(Instant::now()).as_secs() + 1;
        warning += &format!(" It is tried again in {seconds} s.");
    }
    if let Some(error) = server.state.error() {
        warning += &format!(" {error}");
    }
    Some(warning)
}

/// Says what there is, for a model that asked for something else.
pub(crate) fn alternatives(catalogue: &Catalogue, server: Option<usize>) -> String {
    const CHARS_FOR_TOOLS: usize = 900;
    let in_scope = &catalogue.servers[catalogue.positions(server)];
    let share = (CHARS_FOR_TOOLS / in_scope.len().max(1)).max(40);
    let with_tools = |server: &Server| match server.tools() {
        [] => server.name.clone(),
        _ => format!("{} ({})", server.name, text::list_within(server.tool_names(), share)),
    };
    format!("Servers: {}.", text::list_within(in_scope.iter().map(with_tools), 3 * CHARS_FOR_TOOLS))
}
