//! `tool-guardian approve`: shows how each held tool differs from what was approved, and then releases them.

use std::process::ExitCode;

use anyhow::Context;
use serde_json::Value;

use crate::backend::APPROVAL_RULE;
use crate::config::Config;
use crate::store::approvals::Approvals;
use crate::text;

pub(super) fn run(config: Config, is_confirmed: bool) -> anyhow::Result<ExitCode> {
    let path = config.settings.policy.approvals.clone();
    let approvals =
        Approvals::at(&path.context("nothing is held back: set tools.require_approval to true in the config")?);
    let (catalogue, failed) =
        super::with_started(config, |fleet| (fleet.catalogue(), super::validate::failed_servers(fleet)))?;
    let mut held = Vec::new();
    for (server, listing) in
        catalogue.servers.iter().filter_map(|server| Some((&server.name, server.listing.as_ref()?)))
    {
        let approved = approvals.of(server, listing)?;
        for tool in listing.withheld.iter().filter(|held| held.rule == APPROVAL_RULE).map(|held| &*held.tool) {
            let (before, after) =
                (approved.definition(&tool.name).map(readable).unwrap_or_default(), readable(&tool.as_sent_to_model()));
            let heading =
                format!("{server}.{} {}", tool.name, if before.is_empty() { "is new" } else { "has changed" });
            super::print(&format!("{heading}:\n{}", similar::TextDiff::from_lines(&before, &after).unified_diff()))?;
            held.push((server.as_str(), tool));
        }
    }
    let count = text::counted(held.len(), "tool");
    if held.is_empty() {
        super::print("No tool is waiting for approval.")?;
    } else if is_confirmed || super::asks(&format!("Approve {count}? [y/N]"))? {
        approvals.approve(&held)?;
        super::print(&format!("Approved {count}."))?;
    } else {
        super::print("Nothing was approved. To approve without being asked, add --yes.")?;
        return Ok(ExitCode::from(super::FAILED));
    }
    Ok(ExitCode::from(if failed.is_empty() { 0 } else { super::FAILED }))
}

/// Indented, with the characters spelt out that a model reads and a terminal does not show.
fn readable(definition: &str) -> String {
    let indented =
        serde_json::from_str::<Value>(definition).map_or_else(|_| definition.to_owned(), |tree| format!("{tree:#}"));
    let visible = |c: char| if c.is_ascii() { c.to_string() } else { c.escape_debug().to_string() };
    indented.chars().map(visible).collect::<String>() + "\n"
}
