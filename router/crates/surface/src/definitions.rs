//! The router's own tools, as `tools/list` gives them.
//!
//! The schemas use only `type`, `properties`, `required`, `enum` and one open object: Gemini, OpenAI, llama.cpp and
//! Ollama each refuse or drop something beyond that. Each has a property, and none is called `name`, which Ollama
//! takes for the name of the call.

use serde_json::{Value, json};
use tool_guardian_core::json::JsonBuf;
use tool_guardian_engine::config::Settings;

use crate::{Style, skills};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RouterTool {
    List,
    Search,
    Describe,
    Call,
    CallReadOnly,
    Script,
    Groups,
    Retrieve,
    Find,
    Read,
    ListSkills,
    ReadSkill,
}

use RouterTool::{
    Call, CallReadOnly, Describe, Find, Groups, List, ListSkills, Read, ReadSkill, Retrieve, Script, Search,
};

/// Models copy an example more faithfully than they follow a rule.
const SCRIPT_PURPOSE: &str = "Run JavaScript that calls tools. Use it for a call on each item of a list, or to sum, join \
    or save big results. You see only what it returns or logs. Example:\n\
    const rows = await tools.SERVER.TOOL({arg: 1});\n\
    for (const r of rows) await tools['my-server'].other({id: r.id});\n\
    return rows.length;\n\
    A call gives parsed JSON or else text, and throws if it fails. await result('sp_…') reads a shortened result. No \
    imports, files or network.";

impl RouterTool {
    pub(crate) fn offered(style: Style, settings: &Settings) -> impl Iterator<Item = Self> {
        let all: &[Self] = match style {
            Style::Router => &[List, Search, Describe, Call, CallReadOnly, Script, Groups, Retrieve],
            Style::Compact => &[Find, Call, CallReadOnly, Script, Read],
            Style::Native => &[Script, Read],
        };
        all.iter().copied().chain(skills::TOOLS).filter(|tool| match tool {
            ListSkills | ReadSkill => !settings.skills.is_empty(),
            Retrieve | Read => settings.ladder.is_used(),
            CallReadOnly => settings.has_read_only_call_tool,
            Script => settings.has_scripts,
            _ => true,
        })
    }

    pub(crate) fn listed_as(name: &str, style: Style, settings: &Settings) -> Option<Self> {
        Self::offered(style, settings).find(|tool| tool.name() == name)
    }

    /// `native` also answers the tools of the other modes, unless a server's tool has the name. A program may count on
    /// them, because an earlier release's `install` wrote such a mode.
    pub(crate) fn unlisted_as(name: &str, style: Style, settings: &Settings) -> Option<Self> {
        let others: &[_] = if style == Style::Native { &[Style::Router, Style::Compact] } else { &[] };
        others.iter().find_map(|other| Self::listed_as(name, *other, settings))
    }

    /// Returns the tools whose descriptions carry the overview of the servers. The first gets as much of it as fits in
    /// one description, and the next ones get the rest.
    pub(crate) fn with_overview(style: Style) -> &'static [Self] {
        match style {
            Style::Router => &[Call, List, Search, Describe],
            Style::Compact => &[Find, Call],
            Style::Native => &[Read],
        }
    }

    pub(crate) fn needs_servers(self) -> bool {
        !matches!(self, ListSkills | ReadSkill | Retrieve)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            List => "list_capabilities",
            Search => "search_capabilities",
            Describe => "describe_tool",
            Call => "call_tool",
            CallReadOnly => "call_read_only_tool",
            Script => "run_script",
            Groups => "list_groups_with_costs",
            Retrieve => "retrieve_spill",
            Find => "find_tool",
            Read => "read_result",
            ListSkills => "list_skills",
            ReadSkill => "read_skill",
        }
    }

    pub(crate) fn definition(self, style: Style, overview: &str, settings: &Settings) -> JsonBuf {
        let skills_purpose = format!("List skills, which are instructions for a task: {}.", skills::names(settings));
        let (title, purpose) = match self {
            ListSkills => ("List skills", skills_purpose.as_str()),
            ReadSkill => ("Read a skill", "Read a skill before doing its task."),
            List => ("List servers and tools", "List servers or tools."),
            Search => ("Search tools", "Find tools and args by keywords."),
            Describe => ("Describe a tool", "Explain a tool."),
            Call if style == Style::Compact => ("Call a tool", "Run a tool from find_tool. select is jq."),
            Call => ("Call a tool", "Run a tool. select is jq."),
            CallReadOnly => ("Call a read-only tool", "Like call_tool; prefer it for tools that only read."),
            Script => ("Run a script", SCRIPT_PURPOSE),
            Groups => ("List tool groups and costs", "Token costs."),
            Retrieve => ("Read a shortened result", "Read a shortened result."),
            Find => ("Find a tool", "Find tools by keywords."),
            Read if style == Style::Compact => ("Read a shortened result", "Search or page a shortened result."),
            Read => ("Read a shortened result", "Search or page a shortened result. select is jq."),
        };
        let (properties, required) = self.arguments(style);
        let mut schema = json!({"type": "object", "properties": properties});
        if !required.is_empty() {
            schema["required"] = json!(required);
        }
        let may_write = matches!(self, Call | Script) && !settings.policy.access.is_read_only;
        json!({
            "name": self.name(),
            "title": title,
            "description": format!("{purpose}{overview}"),
            "inputSchema": schema,
            "annotations": {
                "title": title,
                "readOnlyHint": !may_write,
                "destructiveHint": may_write,
                "idempotentHint": !may_write,
                "openWorldHint": matches!(self, Call | CallReadOnly | Script),
            },
        })
        .into()
    }

    pub(crate) fn argument_names(self, style: Style) -> Vec<String> {
        let (properties, _) = self.arguments(style);
        properties.as_object().into_iter().flat_map(|properties| properties.keys().cloned()).collect()
    }

    /// Returns the schema's properties, and the names of those that are required.
    fn arguments(self, style: Style) -> (Value, &'static [&'static str]) {
        let string = json!({"type": "string"});
        let integer = json!({"type": "integer"});
        let open = json!({"type": "object", "additionalProperties": true});
        match self {
            List => (json!({"server": string}), &[]),
            Search => (json!({"query": string, "server": string, "limit": integer}), &["query"]),
            Describe => (
                json!({"server": string, "tool": string, "detail": {"type": "string", "enum": ["compact", "full"]}}),
                &["server", "tool"],
            ),
            Call | CallReadOnly if style == Style::Compact => (
                json!({"tool_ref": string, "arguments": open, "select": string, "grep": string, "max_chars": integer}),
                &["tool_ref", "arguments"],
            ),
            // llama.cpp makes a model write what is required first. If `server` led, its value would land in `tool`.
            Call | CallReadOnly => (
                json!({
                    "tool": string, "server": string, "args": open,
                    "select": string, "grep": string, "max_chars": integer,
                }),
                &["tool"],
            ),
            Script => (json!({"code": string}), &["code"]),
            Groups => (json!({"group": string}), &[]),
            Retrieve => (
                json!({
                    "id": string, "grep": string, "context": integer, "select": string,
                    "start_line": integer, "max_lines": integer, "max_chars": integer,
                }),
                &["id"],
            ),
            Find => (json!({"query": string}), &["query"]),
            ListSkills => (json!({"query": string}), &[]),
            ReadSkill => (json!({"skill": string}), &["skill"]),
            Read => (
                json!({
                    "result_ref": string, "query": string, "select": string,
                    "start_line": integer, "max_chars": integer, "cursor": integer,
                }),
                &["result_ref"],
            ),
        }
    }
}
