//! The tools that only an MCP App may call. A client that shows apps must know them, and hides them from its model.

use std::collections::{HashMap, HashSet};

use tool_guardian_core::breach::Rule;
use tool_guardian_core::catalogue::{AppRole, Catalogue, Located};

use crate::direct;

/// Returns the app-only tools of the servers whose apps can come up, each with its name for the client. That is every
/// server's if all tools are shown, and otherwise those of a server with an app on one of the `shown` tools.
pub(crate) fn tools(
    catalogue: &Catalogue,
    shown: &HashMap<String, Located>,
    shows_all: bool,
    reserved: &[&str],
) -> Vec<(String, Located)> {
    let with_app = shown.values().filter(|located| located.tool.app_role() == AppRole::Shared);
    let servers_with_app: HashSet<_> = with_app.map(|located| located.server).collect();
    let mut found = Vec::new();
    for (position, server) in catalogue.servers.iter().enumerate() {
        if shows_all || servers_with_app.contains(&position) {
            let app_only = server.withheld().iter().filter(|held| held.breach.rule == Rule::AppOnly);
            found.extend(app_only.map(|held| Located { server: position, tool: held.tool.clone() }));
        }
    }
    if found.is_empty() {
        return Vec::new();
    }
    let taken: Vec<_> = shown.keys().map(String::as_str).chain(reserved.iter().copied()).collect();
    direct::named(catalogue, found, &taken)
}
