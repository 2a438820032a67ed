//! The tools that only an MCP App may call. A client that shows apps must know them, and hides them from its model.

use std::collections::HashMap;

use tool_guardian_core::breach::Rule;
use tool_guardian_core::catalogue::{AppRole, Catalogue, Located, Server};

use crate::direct;

/// Returns the positions of the servers whose apps can come up. Unless all tools are shown, that takes an app on one of
/// the `shown` tools.
pub(crate) fn servers(catalogue: &Catalogue, shown: &HashMap<String, Located>, shows_all: bool) -> Vec<usize> {
    let with_app = shown.values().filter(|located| located.tool.app_role() == AppRole::Shared);
    let mut positions: Vec<_> = with_app.map(|located| located.server).collect();
    let has_app_only_tools =
        |position: &usize| shows_all && app_only_tools(&catalogue.servers[*position], *position).next().is_some();
    positions.extend(catalogue.positions(None).filter(has_app_only_tools));
    positions.sort_unstable();
    positions.dedup();
    positions
}

/// Returns the app-only tools of those servers, each with a name for the client that is not among `taken`.
pub(crate) fn tools(catalogue: &Catalogue, servers: &[usize], taken: &[&str]) -> Vec<(String, Located)> {
    let found = servers.iter().flat_map(|position| app_only_tools(&catalogue.servers[*position], *position));
    if servers.is_empty() { Vec::new() } else { direct::named(catalogue, found.collect(), taken) }
}

fn app_only_tools(server: &Server, position: usize) -> impl Iterator<Item = Located> {
    let held = server.withheld().iter().filter(|held| held.breach.rule == Rule::AppOnly);
    held.map(move |held| Located { server: position, tool: held.tool.clone() })
}
