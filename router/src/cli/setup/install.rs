//! `plan`, `install` and `rollback`.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;

use crate::catalogue::{Catalogue, Server};
use crate::cli::{self, asks, print};
use crate::config::{Config, Environment, Flags};
use crate::setup::change::{Change, Target, Trial};
use crate::setup::client::{Client, Scope};
use crate::setup::installs::Installs;
use crate::surface::{Layout, Plan};
use crate::text::{self, thousands};
use crate::{diagnostics, tokens};

/// Below this a look-up's extra request can eat the saving.
const SMALL_SAVING: usize = 1_500;

pub(super) fn plan(target: &Target, is_confirmed: bool, environment: &Environment) -> Result<ExitCode> {
    if !may_start_servers(target, is_confirmed, environment)? {
        return super::declined();
    }
    let change = show(target, environment)?;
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
    let change = show(target, environment)?;
    if change.changed_files().next().is_none() {
        print("It is installed already, so nothing was changed.")?;
        return Ok(ExitCode::SUCCESS);
    }
    if !is_confirmed && !asks("Make this change? [y/N]")? {
        return super::declined();
    }
    print(&Installs::of(target.client, target.scope, environment).apply(&change)?.join("\n"))?;
    // This fills the catalogue cache, so that the host's first listing is whole.
    cli::with_started(cli::usable(config_of(&change, environment))?, |_| ())?;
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
    let nothing = || {
        anyhow::anyhow!(
            "no install in {} with that --scope is on record, so nothing was changed",
            target.client.title()
        )
    };
    match Installs::of(target.client, target.scope, environment).undo().and_then(|lines| lines.ok_or_else(nothing)) {
        Ok(lines) => Ok(print(&lines.join("\n")).map(|()| ExitCode::SUCCESS)?),
        Err(error) => {
            diagnostics::note(format_args!("error: {error:#}"));
            Ok(ExitCode::from(cli::FAILED))
        }
    }
}

/// A project's servers may have come with a cloned repository, so whoever is at the terminal sees them first.
fn may_start_servers(target: &Target, is_confirmed: bool, environment: &Environment) -> Result<bool> {
    if is_confirmed || target.scope == Scope::User || !std::io::stdin().is_terminal() {
        return Ok(true);
    }
    let hopeful = Change::of(target, None, environment)?;
    Ok(hopeful.moved.is_empty()
        || asks(&format!(
            "{}\n\nStart this project's servers to count their tools? [y/N]",
            hopeful.config.difference()?
        ))?)
}

/// Tries the servers, which leaves no file, and prints the change for those that run.
fn show(target: &Target, environment: &Environment) -> Result<Change> {
    let hopeful = Change::of(target, None, environment)?;
    let mut config = config_of(&hopeful, environment);
    config.error.take_if(|error| matches!(error, crate::config::ConfigError::NoServers(_)));
    (config.settings.cache_dir, config.settings.state, config.settings.policy) = (None, None, Arc::default());
    diagnostics::note(format_args!("starting {} to count the tools", text::counted(config.servers.len(), "server")));
    let (trial, catalogue): (Trial, _) = cli::with_started(cli::usable(config)?, |fleet| {
        let catalogue = fleet.catalogue();
        let tried = |(position, server): (usize, &Server)| {
            let tools = || Ok(server.tool_names().map(str::to_owned).collect());
            (server.name.clone(), fleet.status(position).cause().map_or_else(tools, |cause| Err(cause.to_owned())))
        };
        (catalogue.servers.iter().enumerate().map(tried).collect(), catalogue)
    })?;

    let change = Change::of(target, Some(&trial), environment)?;
    for draft in change.changed_files() {
        print(&format!("{}\n", draft.difference()?))?;
    }
    let moved = text::list_within(change.moved.iter().map(|(name, _)| text::one_line(name)), 2_000);
    let lines =
        (!moved.is_empty()).then(|| format!("Going behind the router, in mode {}: {moved}.", change.mode.name()));
    let lines: Vec<_> = lines
        .into_iter()
        .chain(change.notes.clone())
        .chain(saving(&change, target.client, &catalogue, environment)?)
        .collect();
    print(&lines.join("\n"))?;
    Ok(change)
}

fn config_of(change: &Change, environment: &Environment) -> Config {
    Config::of_unsaved(
        &Flags { mode: Some(change.mode), is_start: true, ..Flags::default() },
        (&change.config).into(),
        environment.clone(),
    )
}

fn saving(change: &Change, client: Client, tried: &Catalogue, environment: &Environment) -> Result<Vec<String>> {
    let config = cli::usable(config_of(change, environment))?;
    let behind = tried.servers.iter().filter(|server| config.servers.iter().any(|known| known.name == server.name));
    let allowed = |server: &Server| {
        let denial = |tool: &_| {
            config.settings.policy.access.denial(&server.name, tool).map(|breach| (breach.rule, breach.reason))
        };
        Server { listing: server.listing.as_ref().map(|listing| listing.without(denial).into()), ..server.clone() }
    };
    let behind = Catalogue { servers: behind.map(allowed).collect() };
    let direct = behind.cost(tokens::exact);
    let routed = Layout::of(&behind, &config.settings, &Plan::for_mode(&behind, &config.settings, true), None)
        .cost(tokens::exact);
    let saved = direct.saturating_sub(routed);

    let others = behind
        .servers
        .iter()
        .map(|server| &server.name)
        .filter(|name| change.moved.iter().all(|(_, moved)| moved != *name));
    let others = Some(text::list_within(others, 2_000))
        .filter(|names| !names.is_empty())
        .map(|names| format!("Behind it already: {names}."));
    let figures = format!(
        "Tool definitions on every request: {} tokens directly, {} through the router; {} saved.",
        thousands(direct),
        thousands(routed),
        thousands(saved)
    );
    let caveat = match () {
        () if client == Client::ClaudeCode => Some(
            "Claude Code defers tool definitions by default, and then the saving on them is small; shortened results and the policy remain.",
        ),
        () if change.mode == crate::config::Mode::Native => Some(
            "Native mode shows every tool, so the saving on definitions is small or none; shortened results and the policy remain.",
        ),
        () => (saved < SMALL_SAVING)
            .then_some("With so few tools the saving is small, and a look-up costs a request; consider --mode auto."),
    };
    Ok(others.into_iter().chain([figures]).chain(caveat.map(str::to_owned)).collect())
}
