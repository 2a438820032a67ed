//! `plan`, `install` and `rollback` show, make and undo the change that puts a client's servers behind the router.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use tool_guardian_core::catalogue::{Catalogue, Server};
use tool_guardian_core::text::{self, thousands};
use tool_guardian_core::tokens;
use tool_guardian_engine::config::{Config, Environment, Flags, Mode};
use tool_guardian_engine::diagnostics;
use tool_guardian_engine::status::Status;
use tool_guardian_surface::Layout;

use crate::cli::configuration::usable;
use crate::cli::runtime;
use crate::cli::terminal::{confirm, print};
use crate::load;
use crate::setup::change::{Change, Trial};
use crate::setup::client::{Client, Scope};
use crate::setup::installs::Installs;
use crate::setup::target::Target;

/// A saving of fewer tokens than this can be lost again to the extra request that a look-up costs.
const SMALL_SAVING: usize = 1_500;

pub(super) fn plan(target: &Target, is_confirmed: bool, environment: &Environment) -> Result<ExitCode> {
    if !may_start_servers(target, is_confirmed, environment)? {
        return super::declined();
    }
    let change = show_change(target, environment)?;
    print(if change.changed_files().next().is_some() {
        "Nothing was written. To apply this, run the same with `install`."
    } else {
        "It is installed already."
    })?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn install(target: &Target, is_confirmed: bool, environment: &Environment) -> Result<ExitCode> {
    super::require_someone_to_ask(is_confirmed)?;
    if !may_start_servers(target, is_confirmed, environment)? {
        return super::declined();
    }
    let change = show_change(target, environment)?;
    if change.changed_files().next().is_none() {
        print("It is installed already, so nothing was changed.")?;
        return Ok(ExitCode::SUCCESS);
    }
    if !is_confirmed && !confirm("Make this change? [y/N]")? {
        return super::declined();
    }
    print(&Installs::of(target.client, target.scope, environment).apply(&change)?.join("\n"))?;
    // This fills the catalogue cache, so that the host's first listing is whole.
    runtime::try_servers(usable(config_of(&change, environment))?)?;
    let place = format!(
        "--host {}{}",
        target.client.name(),
        if target.scope == Scope::Project { " --scope project" } else { "" }
    );
    print(&format!(
        "Restart {}. To check: `tool-guardian verify {place}`. To undo: `tool-guardian rollback {place}`.",
        target.client.title()
    ))?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn rollback(target: &Target, environment: &Environment) -> Result<ExitCode> {
    match Installs::of(target.client, target.scope, environment).undo() {
        Ok(Some(lines)) => {
            print(&lines.join("\n"))?;
            return Ok(ExitCode::SUCCESS);
        }
        Ok(None) => diagnostics::error(format_args!(
            "no install in {} with that --scope is on record, so nothing was changed",
            target.client.title()
        )),
        Err(error) => diagnostics::error(format_args!("{error:#}")),
    }
    Ok(ExitCode::FAILURE)
}

/// A project's servers may have come with a cloned repository, so whoever is at the terminal sees them first.
fn may_start_servers(target: &Target, is_confirmed: bool, environment: &Environment) -> Result<bool> {
    if is_confirmed || target.scope == Scope::User || !std::io::stdin().is_terminal() {
        return Ok(true);
    }
    let untried = Change::of(target, None, environment)?;
    if untried.moved.is_empty() {
        return Ok(true);
    }
    let difference = untried.config.difference()?;
    Ok(confirm(&format!("{difference}\n\nStart this project's servers to count their tools? [y/N]"))?)
}

/// Tries the servers, and prints the change for those that run.
fn show_change(target: &Target, environment: &Environment) -> Result<Change> {
    let status = try_without_files(&Change::of(target, None, environment)?, environment)?;
    let change = Change::of(target, Some(&trial_of(&status)), environment)?;
    for draft in change.changed_files() {
        print(&format!("{}\n", draft.difference()?))?;
    }
    let mut lines = Vec::new();
    if !change.moved.is_empty() {
        let moved = text::list_within(change.moved.iter().map(|(name, _)| text::one_line(name)), 2_000);
        lines.push(format!("Going behind the router, in mode {}: {moved}.", change.mode.name()));
    }
    lines.extend(change.notes.clone());
    lines.extend(describe_saving(&change, target.client, &status.catalogue, environment)?);
    print(&lines.join("\n"))?;
    Ok(change)
}

fn try_without_files(change: &Change, environment: &Environment) -> Result<Status> {
    let mut config = config_of(change, environment).allowing_no_servers();
    config.settings.cache_dir = None;
    config.settings.state = None;
    config.settings.remove_policy();
    diagnostics::note(format_args!("starting {} to count the tools", text::counted(config.servers.len(), "server")));
    runtime::try_servers(usable(config)?)
}

fn trial_of(status: &Status) -> Trial {
    let mut trial = Trial::new();
    for (server, listed) in status.servers.iter().zip(&status.catalogue.servers) {
        let tools = match server.state.error() {
            Some(error) => Err(error.clone()),
            None => Ok(listed.tool_names().map(str::to_owned).collect()),
        };
        trial.insert(server.name.clone(), tools);
    }
    trial
}

fn config_of(change: &Change, environment: &Environment) -> Config {
    let flags = Flags { mode: Some(change.mode), is_start: true, ..Flags::default() };
    load::unsaved_config(&flags, (&change.config).into(), environment.clone())
}

fn describe_saving(
    change: &Change,
    client: Client,
    tried: &Catalogue,
    environment: &Environment,
) -> Result<Vec<String>> {
    let config = usable(config_of(change, environment))?;
    let behind = allowed_by(&config, tried);
    let direct = behind.cost(tokens::exact);
    let routed = Layout::for_mode(&behind, &config.settings).cost(tokens::exact);
    let saved = direct.saturating_sub(routed);

    let mut lines = Vec::new();
    let is_moved = |name: &&String| change.moved.iter().any(|(_, moved)| moved == *name);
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
    lines.extend(caveat(client, change.mode, saved).map(str::to_owned));
    Ok(lines)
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
