//! The ways in which a command gets its config.

use anyhow::Result;
use tool_guardian_engine::config::{Command, Config, Environment, Note};
use tool_guardian_engine::diagnostics;
use tool_guardian_fixtures::{SEVEN, stub};

use super::args::Args;
use crate::load;

/// Loads the config, and says on standard error what it is made of. The config may hold an error.
pub(super) fn load_with_notes(args: &Args) -> Result<Config> {
    load_and_tell(args, |_| true)
}

/// Does the same, and says only what is wrong.
pub(super) fn load_with_warnings(args: &Args) -> Result<Config> {
    load_and_tell(args, |note| matches!(note, Note::Warning { .. }))
}

fn load_and_tell(args: &Args, is_told: fn(&Note) -> bool) -> Result<Config> {
    let environment = Environment::of_process();
    let config = if args.demo { demo(args, &environment)? } else { load::config(&args.flags(), environment) };
    if let Some(path) = &config.settings.log {
        diagnostics::copy_to(path);
    }
    for note in config.notes.iter().filter(|note| is_told(note)) {
        diagnostics::note(note);
    }
    Ok(config)
}

/// Loads the config for a command that cannot work without servers.
pub(super) fn load_usable(args: &Args) -> Result<Config> {
    usable(load_with_notes(args)?)
}

/// Loads the config for a command that needs no server, and whose output may be piped.
pub(super) fn load_quietly(args: &Args) -> Result<Config> {
    usable(load::config(&args.flags(), Environment::of_process()).allowing_no_servers())
}

pub(super) fn usable(mut config: Config) -> Result<Config> {
    match config.error.take() {
        Some(error) => Err(error.into()),
        None => Ok(config),
    }
}

/// Returns a config of the seven recorded catalogues, each served by this binary's stub.
fn demo(args: &Args, environment: &Environment) -> Result<Config> {
    let program = environment.own_program()?;
    let servers = SEVEN.map(|name| {
        let args = vec![stub::SUBCOMMAND.to_owned(), name.to_owned()];
        (name.to_owned(), Command { program: program.clone(), args, ..Command::default() })
    });
    let mut config = Config::of_commands(&args.flags(), environment, servers.into());
    config.settings.call_log = None;
    Ok(config)
}
