//! How long each client waits for a server, and how to make it wait as long for the router. Nothing here does I/O.

use serde_json::{Value, json};
use tool_guardian_engine::config::Environment;

use super::client::Client;
use super::values;

/// This stands for a limit that a client does not have, or does not document. Its own then applies to the router.
const NO_LIMIT: f64 = 100_000.0;
const CODEX_SECONDS: f64 = 300.0;
const GEMINI_SECONDS: f64 = 600.0;
/// Claude Code gives up on a call that is silent for this long, unless the entry has a timeout.
const CLAUDE_CODE_IDLE_SECONDS: f64 = 1_800.0;
/// A timer of JavaScript's that is set for longer than this fires at once.
const LONGEST_MILLISECONDS: f64 = i32::MAX as f64;

/// The seconds that a client allows a server whose entry names no limit.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) call: f64,
    /// This is `None` where the user has not raised it. The router's own is longer than the clients' usual ones.
    pub(super) start: Option<f64>,
}

impl Limits {
    /// `call_setting` is the limit on calls that the client's settings give, in seconds.
    pub(super) fn of(client: Client, call_setting: Option<f64>, environment: &Environment) -> Self {
        let in_variable = |name| Some(environment.filled(name)?.parse::<f64>().ok()? / 1_000.0);
        let in_claude_code = |name| in_variable(name).filter(|_| client == Client::ClaudeCode);
        let call = call_setting.or(in_claude_code("MCP_TOOL_TIMEOUT")).unwrap_or(default_of(client));
        Self { call, start: in_claude_code("MCP_TIMEOUT") }
    }

    /// The client's own limits now apply to the router's `entry`, so they must not cut the slowest of `servers` short.
    pub(super) fn raise_for_router(self, client: Client, entry: &mut Value, servers: &[&Value]) {
        // That another client has no limit for a shared server is no reason to lift this one's.
        let is_shared = |server: &Value| values::items(&server["clients"]).len() > 1;
        let all = |key: &'static str| {
            servers.iter().filter_map(move |server| {
                server[key].as_f64().map(|own| if own == NO_LIMIT && is_shared(server) { self.call } else { own })
            })
        };
        let longest_call = all("callTimeout").fold(0.0, f64::max);
        let longest = all("startTimeout").fold(longest_call, f64::max);
        let milliseconds = |seconds: f64| json!((seconds * 1_000.0).min(LONGEST_MILLISECONDS).ceil() as u64);
        let outlasts_claude_code = |call: f64| call != self.call && call > self.call.min(CLAUDE_CODE_IDLE_SECONDS);
        match client {
            Client::ClaudeCode if all("callTimeout").any(outlasts_claude_code) => {
                entry["timeout"] = milliseconds(longest_call.max(self.call));
            }
            Client::Codex => {
                // Older releases of Codex allow 60 and 10 seconds.
                for (key, own, usual) in
                    [("tool_timeout_sec", "callTimeout", 60.0), ("startup_timeout_sec", "startTimeout", 10.0)]
                {
                    if let Some(seconds) = all(own).reduce(f64::max).filter(|seconds| *seconds > usual) {
                        entry[key] = json!(seconds.ceil() as u64);
                    }
                }
            }
            _ if longest <= self.call => {}
            Client::Gemini | Client::Opencode => entry["timeout"] = milliseconds(longest),
            Client::Continue => entry["connectionTimeout"] = milliseconds(longest),
            Client::Cline => entry["timeout"] = json!(longest.min(3_600.0).ceil() as u64),
            _ => {}
        }
    }
}

pub(super) fn is_a_default(seconds: f64) -> bool {
    [CODEX_SECONDS, GEMINI_SECONDS, NO_LIMIT].contains(&seconds)
}

/// Returns whether an entry of the router's has a `callTimeout` only because a client that it came from has it by
/// default. An imported entry names no clients, and may have come from any.
pub(super) fn has_default_of_its_clients(entry: &Value) -> bool {
    let Some(seconds) = entry["callTimeout"].as_f64() else { return true };
    let may_be_its_client = |client: &Client| {
        values::items(&entry["clients"]).is_empty() || values::lists_name(&entry["clients"], &client.name())
    };
    is_a_default(seconds) && Client::all().filter(may_be_its_client).any(|client| default_of(client) == seconds)
}

fn default_of(client: Client) -> f64 {
    match client {
        Client::Codex => CODEX_SECONDS,
        Client::Gemini => GEMINI_SECONDS,
        Client::Opencode | Client::Cline | Client::Continue | Client::Zed | Client::LmStudio => 60.0,
        Client::ClaudeCode | Client::ClaudeDesktop | Client::Cursor | Client::Vscode | Client::Windsurf => NO_LIMIT,
    }
}

pub(super) fn as_number(seconds: f64) -> Value {
    if seconds.fract() == 0.0 { json!(seconds as u64) } else { json!(seconds) }
}
