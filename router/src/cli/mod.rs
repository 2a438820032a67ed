//! From flags to a configuration to one of the commands.

mod approve;
mod args;
mod help;
mod hook;
mod init;
mod login;
mod prove;
mod record;
mod search;
mod selftest;
mod setup;
mod spill;
mod usage;
mod validate;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tool_guardian_fixtures::{SEVEN, stub};

use crate::backend::{Audience, Fleet};
use crate::config::{Command, Config, ConfigError, Environment, Settings};
use crate::recovery::select;
use crate::store::files;
use crate::{diagnostics, front};
use args::{Args, Subcommand};

/// A server or a check failed.
const FAILED: u8 = 1;
/// The command could not run as asked.
const UNUSABLE: u8 = 2;

pub(crate) fn main() -> ExitCode {
    // Before the usual parsing, whose refusal of a flag would block the user's command.
    if std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == crate::setup::registration::HOOK_FLAG) {
        return hook::run();
    }
    run(help::parse()).unwrap_or_else(|error| {
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        diagnostics::note(format_args!("error: {error:#}"));
        ExitCode::from(UNUSABLE)
    })
}

fn run(args: Args) -> anyhow::Result<ExitCode> {
    match &args.command {
        Some(Subcommand::Stub { script }) => {
            stub::serve(script).map(|()| ExitCode::SUCCESS).context("the stub server failed")
        }
        Some(Subcommand::Bridge) => {
            // The bundle's first request brings the settings.
            let nothing = Config::of_commands(&args.flags(), &Environment::of_process(), Vec::new());
            block_on(front::serve(nothing, Some(front::Bridge::default()))).map(|()| ExitCode::SUCCESS)
        }
        Some(Subcommand::Select { filter }) => Ok(select::serve(filter)?),
        Some(Subcommand::Spill(command)) => spill::run(&settings(&args)?.archive, command),
        Some(Subcommand::Record(record)) => record::run(&args, record),
        Some(Subcommand::Setup(command)) => setup::run(command, &args),
        Some(Subcommand::Shared(command)) => setup::run_shared(command, &args),
        Some(Subcommand::Search(query)) => search::search(usable(load(&args)?)?, query),
        Some(Subcommand::Index) => search::index(usable(load(&args)?)?),
        Some(Subcommand::Stats) => usage::stats(&args),
        Some(Subcommand::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut help::for_completions(), "tool-guardian", &mut script);
            Ok(std::io::stdout().write_all(&script).map(|()| ExitCode::SUCCESS)?)
        }
        None if args.usage.bypass_summary => usage::bypass_summary(&args),
        None if args.usage.skills_report => usage::skills_report(&args),
        Some(Subcommand::Init) => init::run(args.flags().config.as_deref()),
        Some(Subcommand::Validate) => validate::run(usable(load(&args)?)?),
        Some(Subcommand::Approve { yes }) => approve::run(usable(load(&args)?)?, *yes),
        Some(Subcommand::Login { server, no_browser }) => login::login(&usable(load(&args)?)?, server, !no_browser),
        Some(Subcommand::Logout { server }) => login::logout(&usable(load(&args)?)?, server),
        None | Some(Subcommand::Start) if args.proving.prove => prove::run(&args.proving, args.flags().mode, args.json),
        None | Some(Subcommand::Start) if args.selftest => selftest::run(usable(load(&args)?)?, args.json),
        None | Some(Subcommand::Start) if args.json => {
            anyhow::bail!("--json goes with a report, such as --selftest or --prove")
        }
        None | Some(Subcommand::Start) if let Some(address) = &args.http => {
            let (config, flags) = (usable(load(&args)?)?, args.flags());
            let load_again = move || Config::load(&flags, Environment::of_process());
            block_on(front::http::serve(address, config, load_again))?.map(|()| ExitCode::SUCCESS)
        }
        None | Some(Subcommand::Start) => {
            let config = load(&args)?;
            if let Some(error) = &config.error {
                diagnostics::note(format_args!("error: {error}"));
            }
            block_on(front::serve(config, None)).map(|()| ExitCode::SUCCESS)
        }
    }
}

/// Loads the configuration, and says on standard error what it is made of.
fn load(args: &Args) -> anyhow::Result<Config> {
    let environment = Environment::of_process();
    let config = if args.demo { demo(args, &environment)? } else { Config::load(&args.flags(), environment) };
    files::copy_diagnostics_to(config.settings.log.as_deref());
    config.notes.iter().for_each(diagnostics::note);
    Ok(config)
}

/// The seven recorded catalogues, each served by this binary's stub.
fn demo(args: &Args, environment: &Environment) -> anyhow::Result<Config> {
    let program = own_program(environment)?;
    let command = |name: &str| Command {
        program: program.clone(),
        args: vec![stub::SUBCOMMAND.to_owned(), name.to_owned()],
        ..Command::default()
    };
    let mut config =
        Config::of_commands(&args.flags(), environment, SEVEN.map(|name| (name.to_owned(), command(name))).into());
    config.settings.call_log = None;
    Ok(config)
}

fn own_program(environment: &Environment) -> anyhow::Result<std::path::PathBuf> {
    environment.executable.clone().context("cannot find this program's own file")
}

/// For a command that needs no server, and whose output may be piped.
fn settings(args: &Args) -> anyhow::Result<Settings> {
    let mut config = Config::load(&args.flags(), Environment::of_process());
    config.error.take_if(|error| matches!(error, ConfigError::NoServers(_)));
    Ok(usable(config)?.settings)
}

fn usable(mut config: Config) -> anyhow::Result<Config> {
    config.error.take().map_or(Ok(config), |error| Err(error.into()))
}

fn block_on<T>(work: impl Future<Output = T>) -> anyhow::Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the runtime")?;
    let output = runtime.block_on(work);
    // A thread may be reading a terminal, and would never end.
    runtime.shutdown_timeout(Duration::from_millis(200));
    Ok(output)
}

/// Starts every server, lazy ones too, lets `inspect` see them once each has started or failed, and stops them.
fn with_started<T>(config: Config, inspect: impl FnOnce(&Fleet) -> T) -> anyhow::Result<T> {
    block_on(async {
        let terminated = front::termination();
        let servers = config.servers.into_iter().map(|server| crate::config::ServerConfig { lazy: false, ..server });
        let fleet = Fleet::start(servers.collect(), &config.settings, Arc::new(Audience::absent()));
        let seen = tokio::select! {
            () = fleet.all_started() => Ok(inspect(&fleet)),
            () = terminated => Err(anyhow::anyhow!("interrupted")),
        };
        fleet.stop().await;
        seen
    })?
}

/// Colours reach only a terminal. `println!` would panic on a closed pipe.
fn print(text: &str) -> std::io::Result<()> {
    writeln!(anstream::stdout(), "{text}")
}

/// Without a terminal the answer is no.
fn asks(question: &str) -> std::io::Result<bool> {
    let mut answer = String::new();
    if std::io::stdin().is_terminal() {
        print(question)?;
        std::io::stdin().read_line(&mut answer)?;
    }
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
