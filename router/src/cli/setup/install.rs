//! `plan`, `install` and `rollback` show, make and undo the change that puts a client's servers behind the router.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tool_guardian_core::catalogue::Catalogue;
use tool_guardian_core::text;
use tool_guardian_engine::config::{Config, Environment, Flags, Launch};
use tool_guardian_engine::diagnostics;
use tool_guardian_engine::store::files;

use super::saving::Comparison;
use crate::cli::configuration::usable;
use crate::cli::runtime;
use crate::cli::terminal::{confirm, is_someone_to_ask, print};
use crate::load;
use crate::setup::change::Change;
use crate::setup::client::Scope;
use crate::setup::client_variables;
use crate::setup::draft::EditLock;
use crate::setup::installs::Installs;
use crate::setup::target::Target;
use crate::setup::transfer::{Tools, Trial, Tried};

pub(super) fn plan(target: &Target, is_confirmed: bool, environment: &Environment) -> Result<ExitCode> {
    let untried = Change::of(target, Tools::ToBeTried, environment)?;
    if !is_confirmed && !may_start_servers(&untried, target, environment)? {
        show(&Change::of(target, Tools::Unknown, environment)?, environment)?;
        print(
            "The project's servers were not started, so they are not checked and their tools are not counted. To start them, add --yes.",
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let (change, ..) = try_and_show(&untried, target, environment)?;
    print(if change.changes_anything() {
        "Nothing was written. To apply this, run the same with `install`."
    } else {
        "It is installed already."
    })?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn install(target: &Target, is_confirmed: bool, environment: &Environment) -> Result<ExitCode> {
    super::require_someone_to_ask(is_confirmed)?;
    let untried = Change::of(target, Tools::ToBeTried, environment)?;
    if !is_confirmed && !may_start_servers(&untried, target, environment)? {
        return super::declined();
    }
    let (shown, trial, target) = try_and_show(&untried, target, environment)?;
    let target = &target;
    if !shown.changes_anything() {
        write_wrapper(&shown)?;
        if target.mode.is_some() {
            Installs::of(target.client, target.scope, environment).keep_mode(&EditLock::acquire(environment)?)?;
        }
        print("It is installed already, so nothing was changed.")?;
        return Ok(ExitCode::SUCCESS);
    }
    if !is_confirmed && !confirm("Make this change? [y/N]")? {
        return super::declined();
    }
    let change = apply(&shown, &trial, target, environment)?;
    // This fills the catalogue cache, so that the host's first listing is whole.
    runtime::try_servers(config_of(&change, target, environment)?)?;
    let place = target.as_flags();
    let check =
        if change.has_servers() { format!(" To check: `tool-guardian verify {place}`.") } else { String::new() };
    print(&format!("Restart {}.{check} To undo: `tool-guardian rollback {place}`.", target.client.title()))?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn rollback(target: &Target, environment: &Environment) -> Result<ExitCode> {
    let lock = EditLock::acquire(environment)?;
    match Installs::of(target.client, target.scope, environment).undo(&lock) {
        Ok(Some(lines)) => {
            print(&lines.join("\n"))?;
            return Ok(ExitCode::SUCCESS);
        }
        Ok(None) => diagnostics::error(format_args!(
            "no install with {} is on record, so nothing was changed",
            target.as_flags()
        )),
        Err(error) => diagnostics::error(format_args!("{error:#}")),
    }
    Ok(ExitCode::FAILURE)
}

/// The client or another command may have changed a file since the change was `shown`, so it is worked out again.
fn apply(shown: &Change, trial: &Trial, target: &Target, environment: &Environment) -> Result<Change> {
    let lock = EditLock::acquire(environment)?;
    let change = Change::of(target, Tools::Tried(trial), environment)?;
    ensure!(
        change.moves_same_as(shown),
        "another program has just changed the servers, so nothing was written; try again"
    );
    let mut lines = Vec::from_iter(change.program.copy_if_needed()?);
    write_wrapper(&change)?;
    lines.extend(Installs::of(target.client, target.scope, environment).apply(&change, &lock)?);
    drop(lock);
    if lines.is_empty() {
        lines.push("Another command has just made this change.".to_owned());
    }
    print(&lines.join("\n"))?;
    Ok(change)
}

/// `rollback` leaves the script, because a client that is running would lose its shell without it.
fn write_wrapper(change: &Change) -> Result<()> {
    let Some(wrapper) = &change.wrapper else { return Ok(()) };
    files::write_program(&wrapper.path, &wrapper.text)
        .with_context(|| format!("cannot write {}", wrapper.path.display()))
}

/// A project's servers may have come with a cloned repository, so they start only once the user has seen them and
/// agreed. `init` was such a yes for the servers of an adopted config.
fn may_start_servers(untried: &Change, target: &Target, environment: &Environment) -> Result<bool> {
    let are_adopted = untried.registration.is_adopted && untried.moved.iter().all(|(_, moved)| moved.was_there);
    if target.scope == Scope::User || are_adopted {
        return Ok(true);
    }
    if is_someone_to_ask() {
        let servers = super::servers::described(&untried.config.value, environment);
        if servers.is_empty() {
            return Ok(true);
        }
        print(&servers.join("\n"))?;
    }
    Ok(confirm("Start this project's servers to count their tools? [y/N]")?)
}

/// Tries the servers, and prints the change for those that run. The target that it returns has what was measured.
fn try_and_show(untried: &Change, target: &Target, environment: &Environment) -> Result<(Change, Trial, Target)> {
    let (trial, catalogue) = try_without_files(config_of(untried, target, environment)?)?;
    let unmeasured = Change::of(target, Tools::Tried(&trial), environment)?;
    let in_mode =
        |mode| config_with(Flags { mode: Some(mode), ..unmeasured.flags() }, &unmeasured, target, environment);
    let comparison = Comparison::of(target.client, unmeasured.mode(), &catalogue, in_mode, environment)?;
    let target = Target { measured: Some(comparison.measured), ..target.clone() };
    let change = Change::of(&target, Tools::Tried(&trial), environment)?;
    show(&change, environment)?;
    if change.has_servers() {
        print(&comparison.describe(&change).join("\n"))?;
    }
    Ok((change, trial, target))
}

fn show(change: &Change, environment: &Environment) -> Result<()> {
    for draft in change.changed_files() {
        print(&format!("{}\n", draft.difference(environment)?))?;
    }
    if !change.moved.is_empty() {
        let moved = text::list_within(change.moved.iter().map(|(name, _)| text::one_line(name)), 2_000);
        print(&format!("Going behind the router, in mode {}: {moved}.", change.mode().name()))?;
    }
    Ok(change.notes.iter().try_for_each(|note| print(note))?)
}

fn try_without_files(mut config: Config) -> Result<(Trial, Arc<Catalogue>)> {
    config.settings.cache_dir = None;
    config.settings.state = None;
    config.settings.remove_policy();
    let has_login = |launch: &Launch| matches!(launch, Launch::Remote(remote) if remote.tokens.read().grant.is_some());
    let logins: Vec<_> = config.servers.iter().map(|server| has_login(&server.launch)).collect();
    if !config.servers.is_empty() {
        diagnostics::note(format_args!(
            "starting {} to count the tools",
            text::counted(config.servers.len(), "server")
        ));
    }
    let status = runtime::try_servers(config)?;

    let mut trial = Trial::new();
    for ((server, listed), is_logged_in) in status.servers.iter().zip(&status.catalogue.servers).zip(logins) {
        let tools = match server.state.error() {
            Some(error) => Err(error.clone()),
            None => Ok(listed.tool_names().map(str::to_owned).collect()),
        };
        trial.insert(server.name.clone(), Tried { tools, is_logged_in });
    }
    Ok((trial, status.catalogue))
}

/// Returns what the router will load once the client starts it.
fn config_of(change: &Change, target: &Target, environment: &Environment) -> Result<Config> {
    config_with(change.flags(), change, target, environment)
}

fn config_with(flags: Flags, change: &Change, target: &Target, environment: &Environment) -> Result<Config> {
    let environment = client_variables::environment_of(target.client, environment);
    usable(load::unsaved_config(&flags, (&change.config).into(), environment).allowing_no_servers())
}
