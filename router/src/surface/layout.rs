//! The tool list and instructions for one plan and one catalogue, fitted to the budget.

use std::collections::HashMap;

use super::definitions::RouterTool;
use super::plan::{Plan, Style};
use super::{direct, failures, overview};
use crate::catalogue::{Catalogue, Located, Tool};
use crate::config::Settings;
use crate::{text, tokens};

/// Claude Code cuts a description or `instructions` here.
const DESCRIPTION_CHARS: usize = 2_048;
/// Leaves room for the longest purpose, which precedes each page.
const PAGE_CHARS: usize = DESCRIPTION_CHARS - 64;
const NAMED_IN_INSTRUCTIONS_CHARS: usize = 300;

pub(crate) struct Layout {
    /// Raw.
    pub(crate) definitions: Vec<String>,
    pub(crate) instructions: String,
    /// The tools that the host can call without `call_tool`, by its name for them.
    pub(super) direct: HashMap<String, Located>,
}

impl Layout {
    pub(crate) fn of(catalogue: &Catalogue, settings: &Settings, plan: &Plan, config_error: Option<&str>) -> Self {
        let mut own: Vec<_> = RouterTool::offered(plan.style, settings).collect();
        let instructions = instructions(catalogue, Some(plan.style), config_error);
        let is_pinned = |located: &Located| {
            let (server, tool) = (&catalogue.servers[located.server].name, &located.tool.name);
            settings.pinned.iter().any(|selector| selector.matches_in_policy(server, tool))
        };
        let is_most_used = |located: &Located| {
            plan.most_used
                .iter()
                .any(|(server, tool)| *tool == located.tool.name && *server == catalogue.servers[located.server].name)
        };
        let shown = catalogue
            .tools()
            .filter(|located| plan.style == Style::Native || is_pinned(located) || is_most_used(located));
        let reserved: Vec<_> = own.iter().map(|tool| tool.name()).chain([RouterTool::Read.name()]).collect();
        let direct = direct::named(catalogue, shown.collect(), &reserved);
        let direct_definitions =
            direct.iter().map(|(name, located)| direct::definition(catalogue, name, located, settings));

        let unheard = catalogue.servers.iter().filter(|server| server.listing.is_none()).map(|server| &server.name);
        let missing = Some(text::list_within(unheard, 1_000)).filter(|names| !names.is_empty());
        let pages = match (config_error, plan.style) {
            (Some(_), _) => vec![format!(" {}", text::clip(&instructions, PAGE_CHARS))],
            (None, Style::Native) => Vec::from_iter(
                missing.map(|names| format!(" Tools are missing from these servers, which have not started: {names}.")),
            ),
            (None, _) => {
                // The tools that the user pinned come on top of the budget.
                let chosen = direct.iter().filter(|(_, located)| !is_pinned(located));
                let spent = cost(&define(&own, plan.style, &[], settings), &instructions, tokens::estimate)
                    + chosen.map(|(_, located)| tokens::estimate(&located.tool.as_sent_to_model())).sum::<usize>();
                let pages = RouterTool::carriers(plan.style).len();
                overview::pages(
                    catalogue,
                    settings,
                    overview::Room { tokens: settings.budget.saturating_sub(spent), pages, page_chars: PAGE_CHARS },
                )
            }
        };
        if own.is_empty() && !pages.is_empty() {
            own.push(RouterTool::Read);
        }
        let definitions = define(&own, plan.style, &pages, settings).into_iter().chain(direct_definitions).collect();
        Self { definitions, instructions, direct: direct.into_iter().collect() }
    }

    /// What it adds to every request, by the given way of counting.
    pub(crate) fn cost(&self, count: fn(&str) -> usize) -> usize {
        cost(&self.definitions, &self.instructions, count)
    }
}

/// `style` is `None` while `auto` has yet to choose.
pub(super) fn instructions(catalogue: &Catalogue, style: Option<Style>, config_error: Option<&str>) -> String {
    let names = text::list_within(catalogue.servers.iter().map(|server| &server.name), NAMED_IN_INSTRUCTIONS_CHARS);
    let text = match (config_error, style) {
        (Some(error), _) => failures::config(error).text,
        (None, Some(Style::Router)) => format!("Use call_tool for: {names}."),
        (None, Some(Style::Compact)) => format!("Use find_tool for: {names}."),
        (None, None) => format!("Tools of: {names}."),
        // No listing will show the servers' own instructions.
        (None, Some(Style::Native)) => {
            let own = catalogue
                .servers
                .iter()
                .filter_map(|server| Some((&server.name, server.listing.as_ref()?.instructions.as_ref()?)));
            own.fold(format!("Tools of: {names}."), |text, (server, own)| format!("{text}\n{server}: {own}"))
        }
    };
    text::clip(&text, DESCRIPTION_CHARS).into_owned()
}

fn define(tools: &[RouterTool], style: Style, pages: &[String], settings: &Settings) -> Vec<String> {
    let page_of =
        |tool: &RouterTool| pages.get(RouterTool::carriers(style).iter().position(|carrier| carrier == tool)?);
    tools
        .iter()
        .map(|tool| tool.definition(style, page_of(tool).map_or("", String::as_str), settings).to_string())
        .collect()
}

fn cost(definitions: &[String], instructions: &str, count: fn(&str) -> usize) -> usize {
    let tools = definitions.iter().filter_map(|raw| Tool::parse(raw));
    tools.map(|tool| count(&tool.as_sent_to_model())).sum::<usize>() + count(instructions)
}
