//! The tool list and the instructions for one plan and one catalogue, fitted to the budget.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use tool_guardian_core::catalogue::{Catalogue, Located, Tool};
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::{text, tokens};
use tool_guardian_engine::config::{ConfigError, Settings};

use crate::definitions::RouterTool;
use crate::native_instructions::{self, Place};
use crate::overview::{self, Room};
use crate::{Plan, Style, ToolLoading, apps, direct, failures};

/// Claude Code cuts a description or `instructions` here.
const DESCRIPTION_CHARS: usize = 2_048;
/// A page of the overview follows a tool's own description, so this leaves room for the longest of those.
const PAGE_CHARS: usize = DESCRIPTION_CHARS - 64;
const NAMES_IN_INSTRUCTIONS_CHARS: usize = 300;
/// Servers must not undo the routing by marking all their tools as always loaded.
const ALWAYS_LOADED_TOKENS: usize = 3_000;

pub struct Layout {
    pub definitions: Vec<JsonBuf>,
    pub instructions: String,
    /// The tools that the client can call without `call_tool`, by its name for them.
    pub(crate) direct: HashMap<String, Located>,
    pub(crate) servers_with_apps: Vec<usize>,
    /// The tools that only an app may call. No model is sent them, so they cost nothing.
    pub(crate) app_definitions: Vec<JsonBuf>,
    pub(crate) app_tools: HashMap<String, Located>,
}

impl Layout {
    /// Returns what the configured mode shows for a catalogue that is complete.
    pub fn for_mode(catalogue: &Catalogue, settings: &Settings) -> Self {
        Self::of(catalogue, settings, &Plan::for_mode(catalogue, settings, ToolLoading::UpFront), None)
    }

    pub(crate) fn of(
        catalogue: &Catalogue,
        settings: &Settings,
        plan: &Plan,
        config_error: Option<&ConfigError>,
    ) -> Self {
        let style = plan.style;
        let mut own: Vec<_> = RouterTool::offered(style, settings).collect();
        let instructions = instructions(catalogue, Some(style), plan.loading, config_error);
        let always_loaded = LazyCell::new(|| always_loaded(catalogue));
        let is_pinned = |located: &Located| {
            let server = catalogue.server_name(located);
            settings.pinned.iter().any(|selector| selector.matches_in_policy(server, &located.tool.name))
                || always_loaded.iter().any(|tool| Arc::ptr_eq(tool, &located.tool))
        };
        let is_most_used = |located: &Located| {
            plan.most_used
                .iter()
                .any(|(server, tool)| *tool == located.tool.name && server == catalogue.server_name(located))
        };
        let shown =
            catalogue.tools().filter(|located| style == Style::Native || is_pinned(located) || is_most_used(located));
        let reserved: Vec<_> = own.iter().map(|tool| tool.name()).chain([RouterTool::Read.name()]).collect();
        let direct = direct::named(catalogue, shown.collect(), &reserved);

        let pages = if config_error.is_some() {
            vec![format!(" {}", text::clip(&instructions, PAGE_CHARS))]
        } else if style == Style::Native {
            let page = missing_servers_page(catalogue).unwrap_or_default()
                + &native_instructions::in_place(catalogue, plan.loading, Place::DescriptionOfReadResult);
            Vec::from_iter((!page.is_empty()).then_some(page))
        } else {
            // The tools that the user or a server pinned come on top of the budget, and so does `run_script`.
            let budgeted: Vec<_> = own.iter().copied().filter(|tool| *tool != RouterTool::Script).collect();
            let chosen_by_auto = direct.iter().filter(|(_, located)| !is_pinned(located));
            let spent = cost_of_definitions(&define(&budgeted, style, &[], settings), tokens::estimate)
                + tokens::estimate(&instructions)
                + chosen_by_auto.map(|(_, located)| tokens::estimate(&located.tool.as_sent_to_model())).sum::<usize>();
            let pages = RouterTool::with_overview(style).len();
            overview::pages(
                catalogue,
                settings,
                Room { tokens: settings.budget.saturating_sub(spent), pages, page_chars: PAGE_CHARS },
            )
        };
        // With the ladder off, `native` has no tool of its own whose description could carry the page.
        if !pages.is_empty() && !RouterTool::with_overview(style).iter().any(|tool| own.contains(tool)) {
            own.push(RouterTool::Read);
        }
        let mut definitions = define(&own, style, &pages, settings);
        definitions.extend(direct.iter().map(|(name, located)| direct::definition(catalogue, name, located, settings)));
        if style == Style::Native {
            let places = native_instructions::places(catalogue, plan.loading);
            for (definition, (_, located)) in definitions[own.len()..].iter_mut().zip(&direct) {
                direct::add_server_name_and_instructions(
                    definition,
                    catalogue,
                    located,
                    plan.loading,
                    places[located.server],
                );
            }
        } else {
            // Otherwise the client would put a look-up of its own before ours.
            for definition in &mut definitions {
                direct::set_meta(definition, Tool::ALWAYS_LOAD_KEY, Json::literal("true"));
            }
        }
        let direct: HashMap<_, _> = direct.into_iter().collect();
        let servers_with_apps = apps::servers(catalogue, &direct, style == Style::Native);
        let taken: Vec<_> = direct.keys().map(String::as_str).chain(reserved).collect();
        let app_tools = apps::tools(catalogue, &servers_with_apps, &taken);
        let app_definitions =
            app_tools.iter().map(|(name, located)| direct::definition(catalogue, name, located, settings)).collect();
        Self {
            definitions,
            instructions,
            direct,
            servers_with_apps,
            app_definitions,
            app_tools: app_tools.into_iter().collect(),
        }
    }

    /// Returns the tokens that this adds to every request.
    pub fn cost(&self, count_tokens: fn(&str) -> usize) -> usize {
        cost_of_definitions(&self.definitions, count_tokens) + count_tokens(&self.instructions)
    }
}

/// `style` is `None` while `auto` has yet to choose.
pub(crate) fn instructions(
    catalogue: &Catalogue,
    style: Option<Style>,
    loading: ToolLoading,
    config_error: Option<&ConfigError>,
) -> String {
    let names = text::list_within(catalogue.servers.iter().map(|server| &server.name), NAMES_IN_INSTRUCTIONS_CHARS);
    let text = match (config_error, style) {
        (Some(error), _) => failures::config(error).text,
        (None, Some(Style::Router)) => format!("Servers for call_tool: {names}."),
        (None, Some(Style::Compact)) => format!("Use find_tool for: {names}."),
        (None, None) => format!("Tools of: {names}."),
        (None, Some(Style::Native)) => {
            format!(
                "Tools of: {names}.{}",
                native_instructions::in_place(catalogue, loading, Place::RoutersInstructions)
            )
        }
    };
    text::clip(&text, DESCRIPTION_CHARS).into_owned()
}

/// Returns the first tools that their servers mark as always loaded, as far as there is room.
fn always_loaded(catalogue: &Catalogue) -> Vec<Arc<Tool>> {
    let mut spent = 0;
    let marked = catalogue.tools().map(|located| located.tool).filter(|tool| tool.is_always_loaded());
    let fits = |tool: &Arc<Tool>| {
        spent += tokens::estimate(&tool.as_sent_to_model());
        spent <= ALWAYS_LOADED_TOKENS
    };
    marked.take_while(fits).collect()
}

fn missing_servers_page(catalogue: &Catalogue) -> Option<String> {
    let unlisted = catalogue.servers.iter().filter(|server| server.listing.is_none());
    let names = text::list_within(unlisted.map(|server| &server.name), 1_000);
    (!names.is_empty()).then(|| format!(" Tools are missing from these servers, which have not started: {names}."))
}

fn define(tools: &[RouterTool], style: Style, pages: &[String], settings: &Settings) -> Vec<JsonBuf> {
    let page_of =
        |tool: &RouterTool| pages.get(RouterTool::with_overview(style).iter().position(|other| other == tool)?);
    tools.iter().map(|tool| tool.definition(style, page_of(tool).map_or("", String::as_str), settings)).collect()
}

pub(crate) fn cost_of_definitions(definitions: &[JsonBuf], count_tokens: fn(&str) -> usize) -> usize {
    let tools = definitions.iter().filter_map(|definition| Tool::of_definition(definition.as_json()));
    tools.map(|tool| count_tokens(&tool.as_sent_to_model())).sum()
}
