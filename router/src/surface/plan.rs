//! What a mode comes to for one connection: the router's own tools, and which servers' tools stand beside them.

use super::layout::Layout;
use crate::catalogue::Catalogue;
use crate::config::{Mode, Settings};
use crate::text::{self, thousands};
use crate::tokens;

/// The task that `auto` prices: one call and the answer, with one look-up before them if the tools are routed.
const NATIVE_REQUESTS: usize = 2;
const ROUTED_REQUESTS: usize = 3;
/// Tokens of prompt that each request resends, and of the look-up's reply, which the two after it do.
const PROMPT_TOKENS: usize = 500;
const LOOKUP_TOKENS: usize = 250;
/// So many tools cost more than routing, without counting.
const CLEARLY_MANY_TOOLS: usize = 300;
const MOST_PINNING_ATTEMPTS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Router,
    Compact,
    Native,
}

#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) style: Style,
    /// The servers and tools that `auto` pinned.
    pub(super) most_used: Vec<(String, String)>,
    /// Why `auto` chose so.
    pub(crate) reason: String,
}

impl Plan {
    /// `None` for `auto`, which has to see the catalogue.
    pub(super) fn fixed(mode: Mode) -> Option<Self> {
        match mode {
            Mode::Router => Some(Self::of(Style::Router)),
            Mode::Compact | Mode::Extreme => Some(Self::of(Style::Compact)),
            Mode::Native => Some(Self::of(Style::Native)),
            Mode::Auto => None,
        }
    }

    pub(crate) fn for_mode(catalogue: &Catalogue, settings: &Settings, is_complete: bool) -> Self {
        Self::fixed(settings.mode).unwrap_or_else(|| Self::cheapest(catalogue, settings, is_complete))
    }

    /// `is_complete`: no server is still to be heard from.
    pub(crate) fn cheapest(catalogue: &Catalogue, settings: &Settings, is_complete: bool) -> Self {
        let cost =
            |plan: &Self, settings: &Settings| Layout::of(catalogue, settings, plan, None).cost(tokens::estimate);
        let mut plan = Self::of(Style::Router);
        plan.reason = if !is_complete {
            "a server was still starting, so the size of the catalogue was not known".to_owned()
        } else if catalogue.tool_count() > CLEARLY_MANY_TOOLS {
            format!("{} cost more than routing", text::counted(catalogue.tool_count(), "tool"))
        } else {
            let native = NATIVE_REQUESTS * (cost(&Self::of(Style::Native), settings) + PROMPT_TOKENS);
            let routed =
                ROUTED_REQUESTS * (cost(&plan, settings) + PROMPT_TOKENS) + (ROUTED_REQUESTS - 1) * LOOKUP_TOKENS;
            let reason = format!(
                "a task of one call costs about {} tokens with every tool loaded, and {} with a look-up",
                thousands(native),
                thousands(routed)
            );
            if native <= routed {
                return Self { reason, ..Self::of(Style::Native) };
            }
            reason
        };

        // A pinned tool takes the room of tool names, but not of the servers' names.
        let mut least = settings.clone();
        least.names_tools = false;
        let is_offered = |(server, tool): &(String, String)| {
            catalogue.servers.iter().any(|known| known.name == *server && known.find(tool).is_some())
        };
        let most_used = settings.call_log.as_deref().map(crate::store::usage::most_used).unwrap_or_default();
        for tool in most_used.into_iter().filter(is_offered).take(MOST_PINNING_ATTEMPTS) {
            plan.most_used.push(tool);
            if cost(&plan, &least) > settings.budget {
                plan.most_used.pop();
            }
        }
        if !plan.most_used.is_empty() {
            let pinned = plan.most_used.iter().map(|(server, tool)| format!("{server}.{tool}"));
            plan.reason += &format!("; pinned as most used: {}", text::list_within(pinned, 1_000));
        }
        plan
    }

    pub(super) fn of(style: Style) -> Self {
        Self { style, most_used: Vec::new(), reason: String::new() }
    }
}
