//! Reads the call log back: its rotated files too, the Python version's rows, and past any torn line.

use std::path::Path;

use serde_json::Value;

use super::files;

#[derive(Default)]
pub struct Row {
    pub kind: String,
    pub ts: String,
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

/// Oldest first. A log that does not exist has no rows.
pub fn read(call_log: &Path) -> std::io::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for path in
        [".3", ".2", ".1", ""].map(|suffix| files::with_suffix(call_log, suffix)).iter().filter(|path| path.exists())
    {
        rows.extend(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.lines().filter_map(row));
    }
    Ok(rows)
}

fn row(line: &str) -> Option<Row> {
    // A whole row may be glued to the end of a torn one.
    let parsed: Value =
        serde_json::from_str(line).ok().or_else(|| serde_json::from_str(&line[line.rfind("{\"kind\"")?..]).ok())?;
    let text = |key: &str| tool_guardian_core::text::one_line(parsed[key].as_str().unwrap_or_default());
    let number = |key: &str| parsed[key].as_f64().unwrap_or_default().min(1e12) as u64;
    Some(Row {
        kind: parsed["kind"].as_str()?.to_owned(),
        ts: text("ts"),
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

impl Row {
    /// It was meant for a server's tool.
    pub fn is_call(&self) -> bool {
        self.kind == "router" && self.tool.starts_with("call_")
    }

    pub fn is_retrieval(&self) -> bool {
        ["retrieve_spill", "read_result"].contains(&self.tool.as_str())
    }

    pub fn is_look_up(&self) -> bool {
        ["list_capabilities", "search_capabilities", "describe_tool", "list_groups_with_costs", "find_tool"]
            .contains(&self.tool.as_str())
    }
}
