//! `run` and `shorten` apply the ladder to a shell command's output.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::Result;
use serde_json::Value;
use tool_guardian_engine::diagnostics;

use super::args::Args;
use crate::shell::command_kind::CommandKind;
use crate::shell::shortener::Shortener;
use crate::shell::{gemini_hook, in_place, process, relay};

#[derive(clap::Args)]
pub(super) struct Run {
    /// Let the command write to standard output itself. If that is a file, replace a long text in it at the end
    #[arg(long)]
    in_place: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub(super) struct Shorten {
    /// Run as Gemini CLI's AfterTool hook, which shortens the output of a shell command that has failed
    #[arg(long)]
    hook_aftertool: bool,
}

pub(super) fn run(args: &Args, run: &Run) -> ExitCode {
    let words: Vec<_> = run.command.iter().map(|word| word.to_string_lossy().into()).collect();
    let mut command = Command::new(&run.command[0]);
    command.args(&run.command[1..]);
    let status = match load(args, CommandKind::of_words(&words)) {
        Some(shortener) if run.in_place => in_place::run(command, &shortener),
        Some(shortener) => relay::run(command, &shortener),
        None => process::become_command(command),
    };
    match status {
        Ok(status) => process::end_like(status),
        Err(error) => {
            diagnostics::error(&error);
            error.exit_code()
        }
    }
}

pub(super) fn shorten(args: &Args, shorten: &Shorten) -> Result<ExitCode> {
    if !shorten.hook_aftertool {
        relay::filter(load(args, CommandKind::Other).as_ref())?;
        return Ok(ExitCode::SUCCESS);
    }
    // An exit code of 2 would hide the result, so an event that cannot be read is only passed over.
    let event: Value = serde_json::from_reader(std::io::stdin().lock()).unwrap_or_default();
    let shortener = load(args, CommandKind::of_script(gemini_hook::command(&event)));
    if let Some(answer) = shortener.and_then(|shortener| gemini_hook::answer(&event, &shortener)) {
        let _ = super::terminal::print(&answer.to_string());
    }
    Ok(ExitCode::SUCCESS)
}

/// A fault of ours must neither stop the command nor add to its output.
fn load(args: &Args, kind: CommandKind) -> Option<Shortener> {
    // Past a limit on the size of files, a write must fail and not end this process. And if our caller ignores the end
    // of children, we could not learn the command's exit code.
    #[cfg(unix)]
    for signal in [signal_hook::consts::SIGXFSZ, signal_hook::consts::SIGCHLD] {
        let _ = signal_hook::flag::register(signal, std::sync::Arc::default());
    }
    std::panic::set_hook(Box::new(|_| {}));
    std::panic::catch_unwind(|| Shortener::load(&args.flags(), kind)).ok()?
}
