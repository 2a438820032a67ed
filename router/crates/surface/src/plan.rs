//! What a mode comes to: which of the router's own tools are shown, and which servers' tools stand beside them.

use tool_guardian_core::catalogue::Catalogue;
use tool_guardian_core::text::{self, thousands};
use tool_guardian_core::tokens;
use tool_guardian_engine::config::{Mode, Settings};
use tool_guardian_engine::store::most_used;

use crate::task_cost::{self, TaskCost};
use crate::{Layout, ToolLoading};

/// For a client that loads every tool, `auto` prices a task of one call and the answer. If the tools are routed, one
/// look-up comes before them.
const NATIVE_REQUESTS: usize = 2;
const ROUTED_REQUESTS: usize = 3;
/// Each request sends the prompt again.
const PROMPT_TOKENS: usize = 500;
/// Each request after the look-up sends its reply again.
pub(crate) const LOOKUP_TOKENS: usize = 250;
/// So many tools cost more than routing, and need not be counted.
const CLEARLY_MANY_TOOLS: usize = 300;
const MOST_PINNING_ATTEMPTS: usize = 20;

/// A set of the router's own tools. Several modes may share one.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Router,
    Compact,
    Native,
}

#[derive(Clone)]
pub struct Plan {
    pub style: Style,
    /// Why `auto` chose this plan.
    pub reason: String,
    /// The tools that `auto` pinned, each as its server's name and its own.
    pub(crate) most_used: Vec<(String, String)>,
    pub(crate) loading: ToolLoading,
}

impl Plan {
    /// Returns what the configured mode comes to for a catalogue that is complete.
    pub(crate) fn for_mode(catalogue: &Catalogue, settings: &Settings, loading: ToolLoading) -> Self {
        Self::fixed(settings.mode, loading).unwrap_or_else(|| Self::cheapest(catalogue, settings, loading))
    }

    /// Returns `None` for `auto`, which has to see the catalogue.
    pub(crate) fn fixed(mode: Mode, loading: ToolLoading) -> Option<Self> {
        let style = match mode {
            Mode::Router => Style::Router,
            Mode::Compact | Mode::Extreme => Style::Compact,
            Mode::Native => Style::Native,
            Mode::Auto => return None,
        };
        Some(Self::of(style, loading))
    }

    /// Returns what `auto` chooses once every server has been heard from.
    pub fn cheapest(catalogue: &Catalogue, settings: &Settings, loading: ToolLoading) -> Self {
        let is_up_front = loading == ToolLoading::UpFront;
        if is_up_front && catalogue.tool_count() > CLEARLY_MANY_TOOLS || !loading.can_take(catalogue) {
            let reason = format!("{} cost more than routing", text::counted(catalogue.tool_count(), "tool"));
            return Self::routed(reason, catalogue, settings, loading);
        }
        let [native, routed] = [Style::Native, Style::Router].map(|style| Self::of(style, loading));
        let (task, native_cost, routed_cost) = if is_up_front {
            let request = |plan: &Plan| plan.cost(catalogue, settings) + PROMPT_TOKENS;
            let routed = ROUTED_REQUESTS * request(&routed) + (ROUTED_REQUESTS - 1) * LOOKUP_TOKENS;
            ("one call".to_owned(), NATIVE_REQUESTS * request(&native), routed)
        } else {
            let prompt_tokens = loading.usual_prompt_tokens();
            let cost = TaskCost { catalogue, loading, prompt_tokens, count_tokens: tokens::estimate };
            let task = text::counted(task_cost::CALLS, "call");
            (task, cost.with_plan(&native, settings), cost.with_plan(&routed, settings))
        };
        let reason = format!(
            "a task of {task} costs about {} tokens with every tool loaded, and {} with a look-up",
            thousands(native_cost),
            thousands(routed_cost)
        );
        if native_cost <= routed_cost {
            Self { reason, ..native }
        } else {
            Self::routed(reason, catalogue, settings, loading)
        }
    }

    /// Returns what `auto` chooses if it cannot wait for every server. In a client that defers, one more server hardly
    /// changes the cost.
    pub(crate) fn for_unknown_size(catalogue: &Catalogue, settings: &Settings, loading: ToolLoading) -> Self {
        if loading != ToolLoading::UpFront {
            return Self::cheapest(catalogue, settings, loading);
        }
        let reason = "a server was still starting, so the size of the catalogue was not known".to_owned();
        Self::routed(reason, catalogue, settings, loading)
    }

    /// Pins the tools that the call log shows to be used most, as far as the budget allows.
    fn routed(reason: String, catalogue: &Catalogue, settings: &Settings, loading: ToolLoading) -> Self {
        let mut plan = Self { reason, ..Self::of(Style::Router, loading) };
        // A pinned tool may take the room of the tools' names, but not that of the servers' names.
        let mut without_tool_names = settings.clone();
        without_tool_names.names_tools = false;
        let is_offered = |(server, tool): &(String, String)| {
            catalogue.servers.iter().any(|known| known.name == *server && known.find(tool).is_some())
        };
        let most_used = settings.call_log.as_deref().map(most_used::tools).unwrap_or_default();
        for tool in most_used.into_iter().filter(is_offered).take(MOST_PINNING_ATTEMPTS) {
            plan.most_used.push(tool);
            if plan.cost(catalogue, &without_tool_names) > settings.budget {
                plan.most_used.pop();
            }
        }
        if !plan.most_used.is_empty() {
            let pinned = plan.most_used.iter().map(|(server, tool)| format!("{server}.{tool}"));
            plan.reason += &format!("; pinned as most used: {}", text::list_within(pinned, 1_000));
        }
        plan
    }

    fn of(style: Style, loading: ToolLoading) -> Self {
        Self { style, reason: String::new(), most_used: Vec::new(), loading }
    }

    fn cost(&self, catalogue: &Catalogue, settings: &Settings) -> usize {
        Layout::of(catalogue, settings, self, None).cost(tokens::estimate)
    }
}
