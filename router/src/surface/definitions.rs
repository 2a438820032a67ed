//! The router's own tools, as `tools/list` gives them.
//!
//! The schemas use only `type`, `properties`, `required`, `enum` and one open object: Gemini, OpenAI, llama.cpp and
//! Ollama each refuse or drop something beyond that. Each has a property, and none is called `name`, which Ollama
//! takes for the name of the call.

use serde_json::{Value, json};

use super::overview;
use crate::catalogue::Catalogue;
use crate::config::Settings;
use crate::{text, tokens};

/// Claude Code cuts a description or `instructions` here.
const DESCRIPTION_CHARS: usize = 2_048;
const NAMED_IN_INSTRUCTIONS_CHARS: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RouterTool {
    List,
    Search,
    Describe,
    Call,
    Groups,
    Retrieve,
}

use RouterTool::{Call, Describe, Groups, List, Retrieve, Search};

impl RouterTool {
    /// The overview of the servers begins in the first of these descriptions, and runs on into the others.
    const CARRIERS: [Self; 4] = [Call, List, Search, Describe];

    pub(super) fn offered(settings: &Settings) -> impl Iterator<Item = Self> {
        [List, Search, Describe, Call, Groups].into_iter().chain(settings.ladder.is_used().then_some(Retrieve))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            List => "list_capabilities",
            Search => "search_capabilities",
            Describe => "describe_tool",
            Call => "call_tool",
            Groups => "list_groups_with_costs",
            Retrieve => "retrieve_spill",
        }
    }

    fn definition(self, overview: &str) -> Value {
        let (string, integer) = (|| json!({"type": "string"}), || json!({"type": "integer"}));
        let (title, purpose, properties, required): (_, _, _, &[&str]) = match self {
            List => {
                ("List servers and tools", "List servers, or one server's tools.", json!({"server": string()}), &[])
            }
            Search => (
                "Search tools",
                "Find tools and their args by keywords.",
                json!({"query": string(), "server": string(), "limit": integer()}),
                &["query"],
            ),
            Describe => (
                "Describe a tool",
                "Explain a tool's args.",
                json!({"server": string(), "tool": string(), "detail": {"type": "string", "enum": ["compact", "full"]}}),
                &["server", "tool"],
            ),
            Call => (
                "Call a tool",
                "Run a server's tool.",
                json!({"server": string(), "tool": string(), "args": {"type": "object", "additionalProperties": true}}),
                &["tool"],
            ),
            Groups => ("List tool groups and costs", "Token cost of tool groups.", json!({"group": string()}), &[]),
            Retrieve => (
                "Read a shortened result",
                "Read more of a shortened result. select is a jq filter.",
                json!({"id": string(), "grep": string(), "select": string(), "start_line": integer(), "max_lines": integer()}),
                &["id"],
            ),
        };
        let mut schema = json!({"type": "object", "properties": properties});
        if !required.is_empty() {
            schema["required"] = json!(required);
        }
        let runs_tools = self == Call;
        json!({
            "name": self.name(),
            "title": title,
            "description": format!("{purpose}{overview}"),
            "inputSchema": schema,
            "annotations": {
                "title": title,
                "readOnlyHint": !runs_tools,
                "destructiveHint": runs_tools,
                "idempotentHint": !runs_tools,
                "openWorldHint": runs_tools,
            },
        })
    }
}

pub(crate) fn instructions(catalogue: &Catalogue, config_error: Option<&str>) -> String {
    let names = catalogue.servers.iter().map(|server| &server.name);
    match config_error {
        Some(error) => text::clip(&super::failures::config(error).text, DESCRIPTION_CHARS).into_owned(),
        None => format!("Use call_tool for: {}.", text::list_within(names, NAMED_IN_INSTRUCTIONS_CHARS)),
    }
}

/// The definitions, naming as much of the catalogue as the budget allows.
pub(crate) fn fitted(catalogue: &Catalogue, settings: &Settings, config_error: Option<&str>) -> Vec<Value> {
    // Leaves room for the longest purpose, which precedes each page.
    const PAGE_CHARS: usize = DESCRIPTION_CHARS - 48;
    let define = |pages: &[String]| {
        let page_of =
            |tool| RouterTool::CARRIERS.iter().position(|carrier| *carrier == tool).and_then(|at| pages.get(at));
        RouterTool::offered(settings)
            .map(|tool| tool.definition(page_of(tool).map_or("", String::as_str)))
            .collect::<Vec<_>>()
    };
    let instructions = instructions(catalogue, config_error);
    if config_error.is_some() {
        return define(&[format!(" {}", text::clip(&instructions, PAGE_CHARS))]);
    }
    let tokens = settings.budget.saturating_sub(cost(&define(&[]), &instructions, tokens::estimate));
    define(&overview::pages(
        catalogue,
        settings,
        overview::Room { tokens, pages: RouterTool::CARRIERS.len(), page_chars: PAGE_CHARS },
    ))
}

/// What these definitions and instructions add to every request, by the given way of counting.
pub(crate) fn cost(definitions: &[Value], instructions: &str, count: fn(&str) -> usize) -> usize {
    let as_sent = |tool: &Value| json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]});
    definitions.iter().map(|tool| count(&as_sent(tool).to_string())).sum::<usize>() + count(instructions)
}
