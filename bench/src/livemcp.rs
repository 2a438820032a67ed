//! Reads LiveMCPBench, whose servers and runs serve both the search report and the replay.

use anyhow::Result;
use serde_json::{Value, json};

use crate::checkouts::{Checkout, Repository};

pub(crate) const REPOSITORY: Repository = Repository { name: "icip-cas/LiveMCPBench", has: TOOLS };
/// In these runs Claude Sonnet 4 searches with the tool `route`, and calls what it finds with `execute-tool`.
pub(crate) const RUNS: &str = "baseline/output/claude-sonnet-4-20250514_Qwen3-Embedding-0.6B.json";
const TOOLS: &str = "tools/LiveMCPTool/tools.json";

/// Returns each server's name and its recording.
pub(crate) fn servers(checkout: &Checkout) -> Result<Vec<(String, Value)>> {
    let packages: Vec<Value> = checkout.json(TOOLS)?;
    let tool = |tool: &Value| {
        let description = tool["description"].as_str().unwrap_or_default();
        json!({"name": name(&tool["name"]), "description": description, "inputSchema": tool["inputSchema"]})
    };
    let server = |(server, listing): (&String, &Value)| {
        let tools: Vec<_> = listing["tools"].as_array().into_iter().flatten().map(tool).collect();
        (plain_name(server), json!({"tools": tools}))
    };
    Ok(packages.iter().filter_map(|package| package["tools"].as_object()).flatten().map(server).collect())
}

pub(crate) fn name(given: &Value) -> String {
    plain_name(given.as_str().unwrap_or_default())
}

/// Replaces what a server's or a tool's name may not have.
pub(crate) fn plain_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
