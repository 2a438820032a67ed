//! The command line of `setup`, and what its commands share.

mod doctor;
mod finding;
mod handshake;
mod import;
mod install;
mod reach;
mod saving;
mod semantic;
mod servers;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::args::Args;
use super::terminal::{is_someone_to_ask, print};
use crate::setup::client::{Client, Scope};
use crate::setup::hook::HookMode;
use crate::setup::target::Target;

#[derive(clap::Subcommand)]
pub(super) enum Setup {
    /// Copy the servers of the MCP clients on this machine into the router's config
    Import {
        /// Import from this client config only, instead of from every client that is found
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
        /// The config to add the servers to [default: $TOOL_GUARDIAN_CONFIG, else ~/.tool-guardian/mcp.json]
        #[arg(long, value_name = "FILE")]
        to: Option<PathBuf>,
        /// Import this server although something about it would be lost; may be given several times
        #[arg(long, value_name = "SERVER")]
        force: Vec<String>,
        /// Add the servers without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Add a server to the config, and check that it starts
    Add(servers::Add),
    /// Remove a server from the config
    Remove {
        /// The server's name in the config
        name: String,
    },
    /// List the config's servers, with their secrets masked
    List,
    /// Switch on search by meaning as well as by words, with a small model that is downloaded or with an endpoint
    Semantic(semantic::Choice),
    #[command(flatten)]
    Shared(Shared),
}

/// These work with and without the word `setup`.
#[derive(clap::Subcommand)]
pub(super) enum Shared {
    /// Show what `install` would change in a client and how many tokens that saves, and change nothing
    Plan(Install),
    /// Move a client's servers into the router's config, and give the client the router in their place
    Install(Install),
    /// Start the router as a client's config says, and check that it and its servers work
    Verify(ClientChoice),
    /// Undo the latest `install` in a client
    Rollback(ClientChoice),
    /// Check the config, its variables and each server, and say how to fix what is wrong
    Doctor,
}

#[derive(clap::Args)]
pub(super) struct ClientChoice {
    /// The MCP client
    #[arg(long)]
    host: Client,
    /// Which of the client's configs: `user` for the one that applies everywhere, or `project` for this folder's
    #[arg(long, default_value = "user", hide_possible_values = true)]
    scope: Scope,
    /// Make the change without asking
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
pub(super) struct Install {
    #[command(flatten)]
    choice: ClientChoice,
    /// For Claude Code, add the hook in any case, and let it log or deny shell commands that try to run a server's
    /// tool. Without MODE it logs
    #[arg(long, num_args = 0..=1, default_missing_value = "log", value_name = "MODE", value_parser = ["log", "deny"])]
    hook: Option<String>,
    /// For Claude Code, OpenCode and Gemini CLI, also shorten the long output of the model's shell commands
    #[arg(long)]
    shell: bool,
    /// Move this server although something about it would be lost; may be given several times
    #[arg(long, value_name = "SERVER")]
    force: Vec<String>,
}

pub(super) fn run(command: &Setup, args: &Args) -> Result<ExitCode> {
    match command {
        Setup::Import { from, to, force, yes } => {
            import::run(from.as_deref(), to.clone().or(args.flags().config), force, *yes, &args.environment())
        }
        Setup::Add(add) => servers::add(add, args),
        Setup::Remove { name } => servers::remove(name, args),
        Setup::Semantic(choice) => semantic::run(choice, args),
        Setup::List => servers::list(args),
        Setup::Shared(command) => run_shared(command, args),
    }
}

pub(super) fn run_shared(command: &Shared, args: &Args) -> Result<ExitCode> {
    let environment = args.environment();
    let flags = args.flags();
    let target = |choice: &ClientChoice| Target {
        client: choice.host,
        scope: choice.scope,
        mode: flags.mode,
        config: flags.config.clone(),
        hook: None,
        wires_shell: false,
        measured: None,
        forced: Vec::new(),
    };
    let to_install = |Install { choice, hook, shell, force }: &Install| Target {
        hook: hook.as_ref().map(|mode| if mode == "deny" { HookMode::Deny } else { HookMode::Log }),
        wires_shell: *shell,
        forced: force.clone(),
        ..target(choice)
    };
    match command {
        Shared::Plan(options) => install::plan(&to_install(options), options.choice.yes, &environment),
        Shared::Install(options) => install::install(&to_install(options), options.choice.yes, &environment),
        Shared::Verify(choice) => verify::run(&target(choice), &environment),
        Shared::Rollback(choice) => install::rollback(&target(choice), &environment),
        Shared::Doctor => doctor::run(args),
    }
}

/// Call this before anything is started or written that would need an answer.
fn require_someone_to_ask(is_confirmed: bool) -> Result<()> {
    if !is_confirmed && !is_someone_to_ask() {
        bail!("there is no terminal to ask on, so nothing was changed.\nfix: add --yes");
    }
    Ok(())
}

fn declined() -> Result<ExitCode> {
    print("Nothing was changed.")?;
    Ok(ExitCode::FAILURE)
}
