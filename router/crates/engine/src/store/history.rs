//! Reads the call log back, with its rotated files and the Python version's rows. A half-written line is skipped.

use std::io;
use std::path::Path;

use serde_json::Value;
use tool_guardian_core::text::one_line;

use super::call_log::{SHELL_RETRIEVAL, SHELL_SESSION};
use super::files;

/// Numbers are capped at this, so that a damaged row cannot overflow a sum.
const MAX_NUMBER: f64 = 1e12;

#[derive(Default)]
pub struct Row {
    pub kind: String,
    pub timestamp: String,
    pub session: String,
    pub client: String,
    pub tool: String,
    pub server: String,
    pub target: String,
    pub mode: String,
    pub spill_id: String,
    pub ok: bool,
    pub ms: u64,
    pub original_chars: u64,
    pub final_chars: u64,
}

/// Returns the rows, oldest first. A log that does not exist has none.
pub fn read(call_log: &Path) -> io::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for suffix in [".3", ".2", ".1", ""] {
        let path = files::with_suffix(call_log, suffix);
        if path.exists() {
            let bytes = std::fs::read(path)?;
            rows.extend(encoding_rs::UTF_8.decode(&bytes).0.lines().filter_map(parse_row));
        }
    }
    Ok(rows)
}

fn parse_row(line: &str) -> Option<Row> {
    let parsed = parse_json(line)?;
    let text = |key: &str| one_line(parsed[key].as_str().unwrap_or_default());
    let number = |key: &str| parsed[key].as_f64().unwrap_or_default().min(MAX_NUMBER) as u64;
    Some(Row {
        kind: parsed["kind"].as_str()?.to_owned(),
        timestamp: text("ts"),
        session: text("session"),
        client: text("client"),
        tool: text("tool"),
        server: text("server"),
        target: text("target"),
        mode: text("mode"),
        spill_id: text("spill_id"),
        ok: parsed["ok"] != false,
        ms: number("ms"),
        original_chars: number("original_chars"),
        final_chars: number("final_chars"),
    })
}

fn parse_json(line: &str) -> Option<Value> {
    if let Ok(value) = serde_json::from_str(line) {
        return Some(value);
    }
    // A whole row may follow a half-written one on the same line.
    let last_row_start = line.rfind("{\"kind\"")?;
    serde_json::from_str(&line[last_row_start..]).ok()
}

impl Row {
    pub fn is_bypass(&self) -> bool {
        self.kind == "bypass"
    }

    /// Returns whether the row is about a shell command's output, and so belongs to no client's connection.
    pub fn is_from_shell(&self) -> bool {
        self.session == SHELL_SESSION
    }

    /// Returns whether the model called any of the router's tools.
    pub fn is_router_use(&self) -> bool {
        self.kind == "router"
    }

    /// Returns whether the call was meant for a server's tool. A script has a row of its own, which names no server.
    pub fn is_call(&self) -> bool {
        self.is_router_use() && (self.tool.starts_with("call_") || self.tool == "run_script" && !self.server.is_empty())
    }

    pub fn is_retrieval(&self) -> bool {
        ["retrieve_spill", "read_result", SHELL_RETRIEVAL].contains(&self.tool.as_str())
    }

    pub fn is_look_up(&self) -> bool {
        ["list_capabilities", "search_capabilities", "describe_tool", "list_groups_with_costs", "find_tool"]
            .contains(&self.tool.as_str())
    }
}
