//! `approve` shows how each tool that is held back differs from what was approved, and then releases them.

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::Value;
use tool_guardian_core::breach::Rule;
use tool_guardian_core::catalogue::Tool;
use tool_guardian_core::text;
use tool_guardian_engine::config::Config;
use tool_guardian_engine::store::approvals::{Approvals, Approved, approved_text};

use super::terminal::{confirm, print};
use super::{runtime, success_if};

pub(super) fn run(config: Config, is_confirmed: bool) -> Result<ExitCode> {
    let path = config.settings.approvals.as_ref();
    let approvals =
        Approvals::at(path.context("nothing is held back: set tools.require_approval to true in the config")?);
    let status = runtime::try_servers(config)?;

    let mut waiting = Vec::new();
    for server in &status.servers {
        let Some(listing) = &server.listing else { continue };
        let approved = approvals.of(&server.name, listing)?;
        for held in listing.withheld().iter().filter(|held| held.breach.rule == Rule::RequireApproval) {
            print(&difference(&server.name, &held.tool, &approved))?;
            waiting.push((server.name.as_str(), &*held.tool));
        }
    }

    let count = text::counted(waiting.len(), "tool");
    if waiting.is_empty() {
        print("No tool is waiting for approval.")?;
    } else if is_confirmed || confirm(&format!("Approve {count}? [y/N]"))? {
        approvals.approve(&waiting)?;
        print(&format!("Approved {count}."))?;
    } else {
        print("Nothing was approved. To approve without being asked, add --yes.")?;
        return Ok(ExitCode::FAILURE);
    }
    Ok(success_if(status.problems().is_empty()))
}

fn difference(server: &str, tool: &Tool, approved: &Approved) -> String {
    let before = approved.definition(&tool.name).map(readable).unwrap_or_default();
    let after = readable(&approved_text(tool));
    let verdict = if before.is_empty() { "is new" } else { "has changed" };
    format!("{server}.{} {verdict}:\n{}", tool.name, similar::TextDiff::from_lines(&before, &after).unified_diff())
}

/// Indents a definition, and spells out the characters that a model reads and a terminal does not show.
fn readable(definition: &str) -> String {
    let indented = match serde_json::from_str::<Value>(definition) {
        Ok(tree) => format!("{tree:#}"),
        Err(_) => definition.to_owned(),
    };
    let visible = |c: char| if c.is_ascii() { c.to_string() } else { c.escape_debug().to_string() };
    indented.chars().map(visible).collect::<String>() + "\n"
}
