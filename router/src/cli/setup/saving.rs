//! Compares what a task costs a client without the router and in each mode, and finds the cheapest mode.

use anyhow::Result;
use tool_guardian_core::catalogue::{Catalogue, Server};
use tool_guardian_core::text::{self, thousands};
use tool_guardian_core::tokens;
use tool_guardian_engine::config::{Config, Environment, Mode};
use tool_guardian_surface::task_cost::{self, TaskCost};
use tool_guardian_surface::{Layout, ToolLoading};

use crate::client_habits;
use crate::setup::change::Change;
use crate::setup::client::Client;
use crate::setup::client_variables;
use crate::setup::target::Measured;

/// `compact` is not among them, because it costs no less than `router` for a whole task in `reports/tasks.md`.
const CANDIDATES: [Mode; 2] = [Mode::Native, Mode::Router];
/// Providers take 64 characters for a tool's name, and a client puts up to 18 before it for the router's entry.
const LONGEST_NATIVE_NAME: usize = 46;

pub(super) struct Comparison {
    pub(super) measured: Measured,
    client: Client,
    loading: ToolLoading,
    /// The servers behind the router, with the tools that its policy allows.
    behind: Catalogue,
    without_router: usize,
    costs: Vec<ModeCost>,
    /// Why `native` would not work in this client, if it would not.
    against_native: Option<&'static str>,
}

struct ModeCost {
    mode: Mode,
    task: usize,
    definitions: usize,
}

impl Comparison {
    /// `tried` has the servers' tools, and `in_mode` returns what the router would load in a mode. The mode `other` is
    /// shown too.
    pub(super) fn of(
        client: Client,
        other: Mode,
        tried: &Catalogue,
        in_mode: impl Fn(Mode) -> Result<Config>,
        environment: &Environment,
    ) -> Result<Self> {
        let config = in_mode(other)?;
        let behind = allowed_by(&config, tried);
        let loading = match client {
            Client::ClaudeCode => {
                client_habits::claude_code_loading(&client_variables::environment_of(client, environment))
            }
            Client::Codex => client_habits::codex_loading(environment),
            _ => ToolLoading::UpFront,
        };
        let prompt_tokens = client.prompt_tokens(loading);
        let cost = TaskCost { catalogue: &behind, loading, prompt_tokens, count_tokens: tokens::exact };
        let mut costs = Vec::new();
        for mode in CANDIDATES.into_iter().chain((!CANDIDATES.contains(&other)).then_some(other)) {
            let settings = in_mode(mode)?.settings;
            let definitions = Layout::for_mode(&behind, &settings).cost(tokens::exact);
            costs.push(ModeCost { mode, task: cost.in_mode(&settings), definitions });
        }
        let against_native = against_native(client, loading, &behind);
        let is_native = against_native.is_none() && costs[0].task <= costs[1].task;
        let asks = |server: &Server| {
            server.tools().iter().any(|tool| config.settings.policy.access.rule_that_asks(&server.name, tool).is_some())
        };
        let measured = Measured {
            cheapest_mode: if is_native { Mode::Native } else { Mode::Router },
            has_questions: behind.servers.iter().any(asks),
        };
        Ok(Self { measured, client, loading, without_router: cost.without_router(), behind, costs, against_native })
    }

    pub(super) fn describe(&self, change: &Change) -> Vec<String> {
        let mut lines = Vec::new();
        let is_moved = |name: &&String| change.moved.iter().any(|(_, moved)| moved.name_in_router == **name);
        let earlier = self.behind.servers.iter().map(|server| &server.name).filter(|name| !is_moved(name));
        let earlier = text::list_within(earlier, 2_000);
        if !earlier.is_empty() {
            lines.push(format!("Behind it already: {earlier}."));
        }
        lines.extend(self.line_on_definitions(change.mode()));
        lines.push(format!(
            "A task of {} with small results, in estimated input tokens, with the client's own prompt:",
            text::counted(task_cost::CALLS, "call")
        ));
        lines.push(self.row("no router", self.without_router));
        for ModeCost { mode, task, .. } in &self.costs {
            let mark = if *mode == change.mode() { "  (chosen)" } else { "" };
            lines.push(format!("{}{mark}", self.row(mode.name(), *task)));
        }
        lines.extend(self.against_native.map(|reason| format!("Native mode does not suit it: {reason}.")));
        let cheapest = self.measured.cheapest_mode;
        if self.cost_of(cheapest).map(|cost| cost.task) < self.cost_of(change.mode()).map(|cost| cost.task) {
            lines.push(format!("To get the cheapest, add --mode {}.", cheapest.name()));
        } else if change.mode() == Mode::Native {
            lines.push("Native mode shows every tool, so what it saves is on big results.".to_owned());
        }
        lines
    }

    fn line_on_definitions(&self, mode: Mode) -> Option<String> {
        if self.loading != ToolLoading::UpFront {
            return Some(format!("{} defers tool definitions by itself.", self.client.title()));
        }
        let (direct, routed) = (self.behind.cost(tokens::exact), self.cost_of(mode)?.definitions);
        Some(format!(
            "Tool definitions on every request: {} tokens directly, {} through the router; {} saved.",
            thousands(direct),
            thousands(routed),
            thousands(direct.saturating_sub(routed))
        ))
    }

    fn row(&self, label: &str, tokens: usize) -> String {
        let percent = 100.0 * tokens as f64 / self.without_router as f64;
        format!("  {label:<9} {:>10} {percent:>4.0}%", thousands(tokens))
    }

    fn cost_of(&self, mode: Mode) -> Option<&ModeCost> {
        self.costs.iter().find(|cost| cost.mode == mode)
    }
}

/// Returns the servers that `config` has, with the tools that its policy allows.
fn allowed_by(config: &Config, tried: &Catalogue) -> Catalogue {
    let mut allowed = Catalogue::default();
    for server in tried.servers.iter().filter(|server| config.servers.iter().any(|known| known.name == server.name)) {
        let denial = |tool: &_| config.settings.policy.access.denial(&server.name, tool);
        let listing = server.listing.as_ref().map(|listing| listing.withholding(denial).into());
        allowed.servers.push(Server { listing, ..server.clone() });
    }
    allowed
}

fn against_native(client: Client, loading: ToolLoading, behind: &Catalogue) -> Option<&'static str> {
    let has_long_name = || behind.tools().any(|located| located.tool.name.len() > LONGEST_NATIVE_NAME);
    if !loading.can_take(behind) {
        Some("the client drops a server that has so many tools")
    } else if !matches!(client, Client::ClaudeCode | Client::Codex) && has_long_name() {
        Some("with the router's name before it, a tool's name would be too long for model providers")
    } else {
        None
    }
}
