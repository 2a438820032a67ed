//! Estimates the input tokens of a whole task in one client, without the router and with it. It does no I/O.

use tool_guardian_core::catalogue::{Catalogue, Tool};
use tool_guardian_core::json::JsonBuf;
use tool_guardian_engine::config::Settings;

use crate::plan::LOOKUP_TOKENS;
use crate::{Layout, Plan, Style};

/// The task calls this many different tools, one after another, and then answers.
pub const CALLS: usize = 5;
/// Each call adds this much to the conversation, with its small result.
const CALL_TOKENS: usize = 200;
/// The client's name for the router's entry, which stands in the name of each tool.
const ENTRY_NAME: &str = "tool-guardian";
/// Codex drops a server that lists more tools than this.
const MOST_TOOLS_FOR_SEARCH: usize = 2_048;

/// How a client puts a server's tools before its model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ToolLoading {
    /// Every request has every definition.
    #[default]
    UpFront,
    /// Every request has the tools' names, and the model loads the definitions that it needs, as in Claude Code.
    ByName,
    /// No request names a tool until the model has searched for it, as in Codex.
    BySearch,
}

impl ToolLoading {
    /// The order is that of the enum, so that `loading as usize` is an index here.
    pub const ALL: [Self; 3] = [Self::UpFront, Self::ByName, Self::BySearch];

    /// Returns the tokens of the prompt and the built-in tools of a usual client of this kind.
    pub fn usual_prompt_tokens(self) -> usize {
        match self {
            Self::UpFront => 8_000,
            Self::ByName => 11_500,
            Self::BySearch => 9_000,
        }
    }

    /// Returns whether the client can take all of the tools from one server.
    pub fn can_take(self, catalogue: &Catalogue) -> bool {
        self != Self::BySearch || catalogue.tool_count() < MOST_TOOLS_FOR_SEARCH
    }
}

pub struct TaskCost<'a> {
    pub catalogue: &'a Catalogue,
    pub loading: ToolLoading,
    /// The client's own prompt and tools, which every request has.
    pub prompt_tokens: usize,
    pub count_tokens: fn(&str) -> usize,
}

impl TaskCost<'_> {
    pub fn without_router(&self) -> usize {
        let tools =
            self.catalogue.tools().map(|located| self.tool(self.catalogue.server_name(&located), &located.tool));
        let listings = self.catalogue.servers.iter().filter_map(|server| server.listing.as_ref());
        let instructions = listings.filter_map(|listing| listing.instructions.as_deref()).map(self.count_tokens);
        let instructions = instructions.filter(|_| self.loading != ToolLoading::BySearch);
        self.with_every_tool(tools.sum::<usize>() + instructions.sum::<usize>())
    }

    pub fn in_mode(&self, settings: &Settings) -> usize {
        let plan = Plan::for_mode(self.catalogue, settings, self.loading);
        self.with_plan(&plan, settings)
    }

    pub(crate) fn with_plan(&self, plan: &Plan, settings: &Settings) -> usize {
        let layout = Layout::of(self.catalogue, settings, plan, None);
        let tools = layout.definitions.iter().map(JsonBuf::as_json).filter_map(Tool::of_definition);
        let standing = tools.map(|tool| self.tool(ENTRY_NAME, &tool)).sum::<usize>();
        let standing = standing + (self.count_tokens)(&layout.instructions);
        if plan.style == Style::Native {
            return self.with_every_tool(standing);
        }
        // The model looks each tool up. A client that searches must first find the router's tools.
        let first = (self.loading == ToolLoading::BySearch).then(|| layout.cost(self.count_tokens));
        self.total(standing, first.into_iter().chain([LOOKUP_TOKENS, CALL_TOKENS].repeat(CALLS)))
    }

    /// Returns what one tool adds to every request.
    fn tool(&self, server: &str, tool: &Tool) -> usize {
        match self.loading {
            ToolLoading::ByName if !tool.is_always_loaded() => {
                (self.count_tokens)(&format!("mcp__{server}__{}\n", tool.name))
            }
            ToolLoading::BySearch => 0,
            _ => (self.count_tokens)(&tool.as_sent_to_model()),
        }
    }

    /// A client that defers loads the task's tools in one step.
    fn with_every_tool(&self, standing: usize) -> usize {
        let loaded = || CALLS * self.catalogue.cost(self.count_tokens) / self.catalogue.tool_count().max(CALLS);
        let first = (self.loading != ToolLoading::UpFront).then(loaded);
        self.total(standing, first.into_iter().chain([CALL_TOKENS; CALLS]))
    }

    /// Each step adds its tokens to the conversation, and is followed by a request that sends it all again.
    fn total(&self, standing: usize, steps: impl Iterator<Item = usize>) -> usize {
        let mut request = self.prompt_tokens + standing;
        let mut total = request;
        for step in steps {
            request += step;
            total += request;
        }
        total
    }
}
