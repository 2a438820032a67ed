//! A model of a client that defers tools by itself, as Claude Code does. No client is run.

use serde_json::json;
use tool_guardian_core::tokens;
use tool_guardian_prove::arm::Tools;
use tool_guardian_prove::task_set::TaskSetup;

use crate::interface::{self, OfferedCall};

/// This is an allowance for the definition of the client's search tool.
const SEARCH_TOOL_TOKENS: usize = 150;

/// Returns the tokens of every request: the search tool, each tool's name, and the servers' instructions.
pub(super) fn surface_tokens(tools: &Tools, setup: &TaskSetup) -> usize {
    let mut names: Vec<_> = setup.full_tool_names().map(client_name).collect();
    names.sort();
    SEARCH_TOOL_TOKENS + tokens::exact(&names.join("\n")) + tokens::exact(tools.instructions.trim_start())
}

/// Returns the one search that loads all tools of the task, and the tokens of their definitions.
pub(super) fn search(tools: &Tools, setup: &TaskSetup) -> Option<(OfferedCall, usize)> {
    let mut needed: Vec<_> = setup.task.calls.iter().map(|call| call.tool.as_str()).collect();
    needed.dedup();
    let definition_tokens = |full_name: &&str| {
        let (server, tool) = full_name.split_once('.')?;
        let offered = interface::offered_for(tools, server, tool, &json!({}))?;
        interface::definition(tools, &offered.name).map(interface::definition_tokens)
    };
    let names: Vec<_> = needed.iter().copied().map(client_name).collect();
    let call = OfferedCall {
        name: "ToolSearch".to_owned(),
        arguments: json!({"query": format!("select:{}", names.join(","))}),
    };
    (!needed.is_empty()).then(|| (call, needed.iter().filter_map(definition_tokens).sum()))
}

fn client_name(full_name: &str) -> String {
    format!("mcp__{}", full_name.replacen('.', "__", 1))
}
