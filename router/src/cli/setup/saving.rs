//! Says how many tokens of tool definitions an install saves.

use tool_guardian_core::catalogue::{Catalogue, Server};
use tool_guardian_core::text::{self, thousands};
use tool_guardian_core::tokens;
use tool_guardian_engine::config::{Config, Mode};
use tool_guardian_surface::Layout;

use crate::setup::change::Change;
use crate::setup::client::Client;

/// A saving of fewer tokens than this can be lost again to the extra request that a look-up costs.
const SMALL_SAVING: usize = 1_500;

/// `config` is what the router will load, and `tried` has the servers' tools.
pub(super) fn describe(change: &Change, client: Client, config: &Config, tried: &Catalogue) -> Vec<String> {
    let behind = allowed_by(config, tried);
    let direct = behind.cost(tokens::exact);
    let routed = Layout::for_mode(&behind, &config.settings).cost(tokens::exact);
    let saved = direct.saturating_sub(routed);

    let mut lines = Vec::new();
    let is_moved = |name: &&String| change.moved.iter().any(|(_, moved)| moved.name_in_router == **name);
    let earlier =
        text::list_within(behind.servers.iter().map(|server| &server.name).filter(|name| !is_moved(name)), 2_000);
    if !earlier.is_empty() {
        lines.push(format!("Behind it already: {earlier}."));
    }
    lines.push(format!(
        "Tool definitions on every request: {} tokens directly, {} through the router; {} saved.",
        thousands(direct),
        thousands(routed),
        thousands(saved)
    ));
    lines.extend(caveat(client, change.mode(), saved).map(str::to_owned));
    lines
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

fn caveat(client: Client, mode: Mode, saved: usize) -> Option<&'static str> {
    if client == Client::ClaudeCode {
        Some(
            "Claude Code defers tool definitions by default, and then the saving on them is small; shortened results \
             and the policy remain.",
        )
    } else if mode == Mode::Native {
        Some(
            "Native mode shows every tool, so the saving on definitions is small or none; shortened results and the \
             policy remain.",
        )
    } else if saved < SMALL_SAVING {
        Some("With so few tools the saving is small, and a look-up costs a request; consider --mode auto.")
    } else {
        None
    }
}
