//! Counts savings, most used tools and failures over the whole call log.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use tool_guardian_core::text::{counted, thousands};
use tool_guardian_engine::config::Mode;
use tool_guardian_engine::store::history::Row;

/// The log holds sizes and no text, so tokens are estimated.
pub(crate) const CHARS_PER_TOKEN: i64 = 4;
const MAX_TOOLS_LISTED: usize = 10;
/// With fewer retrievals than this, exempting a tool from shortening is not suggested.
const MIN_RETRIEVALS: usize = 3;

#[derive(Serialize)]
pub(crate) struct Stats {
    pub(super) connections: usize,
    pub(super) calls: usize,
    /// This is what shortening saved, less what was retrieved. Each result counts once, though it is resent with
    /// every later request.
    pub(crate) result_tokens_saved: i64,
    /// This is the part of that which is from shell commands.
    shell_tokens_saved: i64,
    shell_outputs_shortened: usize,
    /// The caller works this out from the cached catalogues, if there are any.
    pub(crate) definition_tokens_saved_per_request: Option<i64>,
    most_used: Vec<ToolCalls>,
    pub(super) servers: Vec<ServerStats>,
    often_retrieved: Vec<Retrieved>,
    /// This has every tool of which a shortened result was retrieved, however seldom.
    #[serde(skip)]
    pub(super) retrieved: Vec<Retrieved>,
}

#[derive(Serialize)]
struct ToolCalls {
    tool: String,
    calls: usize,
}

#[derive(Serialize)]
pub(super) struct ServerStats {
    pub(super) server: String,
    pub(super) calls: usize,
    pub(super) failures: usize,
    pub(super) median_ms: u64,
    pub(super) slowest_ms: u64,
}

#[derive(Clone, Serialize)]
pub(super) struct Retrieved {
    pub(super) tool: String,
    pub(super) shortened: usize,
    pub(super) retrieved: usize,
    pub(super) setting: String,
    /// The size of the longest result that was retrieved.
    #[serde(skip)]
    pub(super) longest_chars: u64,
}

impl Retrieved {
    /// Returns whether the model retrieved at least half of the shortened results.
    pub(super) fn is_often(&self) -> bool {
        self.retrieved >= MIN_RETRIEVALS && 2 * self.retrieved >= self.shortened
    }
}

type CallsByName<'a> = BTreeMap<String, Vec<&'a Row>>;

impl Stats {
    pub(crate) fn of(rows: &[Row]) -> Self {
        let mut by_tool = CallsByName::new();
        let mut by_server = CallsByName::new();
        for row in rows.iter().filter(|row| row.is_call() && !row.server.is_empty()) {
            by_server.entry(row.server.clone()).or_default().push(row);
            if !row.target.is_empty() {
                by_tool.entry(format!("{}.{}", row.server, row.target)).or_default().push(row);
            }
        }
        let sessions: HashSet<_> =
            rows.iter().filter(|row| !row.is_bypass() && !row.is_from_shell()).map(|row| &row.session).collect();
        let from_shell = || rows.iter().filter(|row| row.is_from_shell());
        let retrieved = retrieved(&by_tool, rows);
        Self {
            connections: sessions.len(),
            calls: rows.iter().filter(|row| row.is_call()).count(),
            result_tokens_saved: rows.iter().map(chars_saved).sum::<i64>() / CHARS_PER_TOKEN,
            shell_tokens_saved: from_shell().map(chars_saved).sum::<i64>() / CHARS_PER_TOKEN,
            shell_outputs_shortened: from_shell().filter(|row| !row.is_retrieval()).count(),
            definition_tokens_saved_per_request: None,
            most_used: most_used(&by_tool),
            servers: by_server.iter().map(|(server, calls)| server_stats(server, calls)).collect(),
            often_retrieved: retrieved.iter().filter(|tool| tool.is_often()).cloned().collect(),
            retrieved,
        }
    }

    /// The saving on definitions is that of `mode`.
    pub(crate) fn render(&self, mode: Mode) -> String {
        let mut lines = vec![
            format!("{} in {}.", counted(self.calls, "call"), counted(self.connections, "connection")),
            format!(
                "Tokens saved by shortening results, less those retrieved: about {}.",
                signed_thousands(self.result_tokens_saved)
            ),
        ];
        if self.shell_outputs_shortened > 0 {
            let (saved, outputs) = (signed_thousands(self.shell_tokens_saved), self.shell_outputs_shortened);
            lines.push(format!("Of those, on the shell: about {saved}, in {}.", counted(outputs, "output")));
        }
        if let Some(saved) = self.definition_tokens_saved_per_request {
            lines.push(format!("Tokens saved on tool definitions: {} on every request.", signed_thousands(saved)));
            lines.push(format!("That is for mode {}. If your client uses another, add --mode.", mode.name()));
        }
        if !self.most_used.is_empty() {
            lines.push("\nMost used:".to_owned());
        }
        for ToolCalls { tool, calls } in &self.most_used {
            lines.push(format!("  {calls:>5}  {tool}"));
        }
        if !self.servers.is_empty() {
            lines.push("\nServers:".to_owned());
        }
        for ServerStats { server, calls, failures, median_ms, slowest_ms } in &self.servers {
            let calls = counted(*calls, "call");
            lines.push(format!(
                "  {server}: {calls}, {failures} failed, median {median_ms} ms, slowest {slowest_ms} ms"
            ));
        }
        if !self.often_retrieved.is_empty() {
            lines.push("\nShortened results that keep being retrieved:".to_owned());
        }
        for Retrieved { tool, shortened, retrieved, setting, .. } in &self.often_retrieved {
            lines.push(format!("  {tool}: {retrieved} of {shortened}. To exempt it: {setting}"));
        }
        lines.join("\n")
    }
}

/// A retrieval gives back part of what shortening saved, so it counts against the saving.
pub(super) fn chars_saved(row: &Row) -> i64 {
    if row.is_retrieval() {
        -(row.final_chars as i64)
    } else {
        row.original_chars.saturating_sub(row.final_chars) as i64
    }
}

fn most_used(by_tool: &CallsByName) -> Vec<ToolCalls> {
    let mut tools: Vec<_> =
        by_tool.iter().map(|(tool, calls)| ToolCalls { tool: tool.clone(), calls: calls.len() }).collect();
    tools.sort_by_key(|tool| Reverse(tool.calls));
    tools.truncate(MAX_TOOLS_LISTED);
    tools
}

fn server_stats(server: &str, calls: &[&Row]) -> ServerStats {
    let mut times: Vec<_> = calls.iter().map(|row| row.ms).collect();
    times.sort_unstable();
    ServerStats {
        server: server.to_owned(),
        calls: calls.len(),
        failures: calls.iter().filter(|row| !row.ok).count(),
        median_ms: times[times.len() / 2],
        slowest_ms: times[times.len() - 1],
    }
}

fn retrieved(by_tool: &CallsByName, rows: &[Row]) -> Vec<Retrieved> {
    let retrieved_ids: HashSet<_> = rows.iter().filter(|row| row.is_retrieval()).map(|row| &row.spill_id).collect();
    let mut tools = Vec::new();
    for (tool, calls) in by_tool {
        let shortened: Vec<_> = calls.iter().filter(|row| !row.spill_id.is_empty()).collect();
        let retrieved: Vec<_> = shortened.iter().filter(|row| retrieved_ids.contains(&row.spill_id)).collect();
        let Some(longest_chars) = retrieved.iter().map(|row| row.original_chars).max() else { continue };
        let setting = serde_json::json!({"toolGuardian": {"ladder": {"exempt_tools": [tool]}}}).to_string();
        let (shortened, retrieved) = (shortened.len(), retrieved.len());
        tools.push(Retrieved { tool: tool.clone(), shortened, retrieved, setting, longest_chars });
    }
    tools
}

pub(super) fn signed_thousands(number: i64) -> String {
    let sign = if number < 0 { "-" } else { "" };
    format!("{sign}{}", thousands(number.unsigned_abs() as usize))
}
