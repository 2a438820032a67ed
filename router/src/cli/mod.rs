//! Runs the command that the command line names. Each command has a module of its own.

mod approve;
mod args;
mod call;
mod configuration;
mod help;
mod hook;
mod init;
mod login;
mod prove;
mod record;
mod runtime;
mod search;
mod selftest;
mod serve;
mod setup;
mod shell;
mod spill;
mod terminal;
mod usage;
mod validate;

use std::io::{ErrorKind, Write};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use tool_guardian_engine::{diagnostics, sandbox, script_process, select};
use tool_guardian_fixtures::stub;

use crate::launcher_cache;
use crate::setup::hook::HOOK_FLAG;
use crate::shell::process;
use args::{Args, Subcommand};
use configuration::load_usable;

/// The exit code when the command could not run as asked. When a server or a check fails, it is 1.
const UNUSABLE: u8 = 2;

pub(crate) fn main() -> ExitCode {
    // The hook parses its own flags, because the exit code of a refused flag would block the user's command.
    if std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == HOOK_FLAG) {
        return hook::run();
    }
    restart_if_uvx_hides_python();
    let code = match run(&help::parse()) {
        Ok(code) => code,
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            diagnostics::error(format_args!("{error:#}"));
            ExitCode::from(UNUSABLE)
        }
    };
    diagnostics::flush();
    code
}

/// Safe Rust cannot change a variable of its own process, and every child must get the corrected one.
fn restart_if_uvx_hides_python() {
    if let Some(search_path) = std::env::var_os("PATH").and_then(|path| launcher_cache::path_with_uvx_last(&path))
        && let Ok(program) = std::env::current_exe()
    {
        let mut command = Command::new(program);
        command.args(std::env::args_os().skip(1)).env("PATH", search_path);
        if let Ok(status) = process::become_command(command) {
            process::end_like(status)
        }
    }
}

fn run(args: &Args) -> Result<ExitCode> {
    match &args.command {
        None if args.usage.bypass_summary => usage::bypass_summary(args),
        None if args.usage.skills_report => usage::skills_report(args),
        None | Some(Subcommand::Start) => run_by_flags(args),
        Some(Subcommand::Proxy(proxy)) => serve::proxy(args, proxy),
        Some(Subcommand::Shared(command)) => setup::run_shared(command, args),
        Some(Subcommand::Setup(command)) => setup::run(command, args),
        Some(Subcommand::Login { server, no_browser }) => login::login(&load_usable(args)?, server, !no_browser),
        Some(Subcommand::Logout { server }) => login::logout(&load_usable(args)?, server),
        Some(Subcommand::Search(query)) => search::search(load_usable(args)?, query),
        Some(Subcommand::Index) => search::index(load_usable(args)?),
        Some(Subcommand::Stats { html }) => usage::stats(args, html.as_deref()),
        Some(Subcommand::Init) => init::run(args.flags().config.as_deref()),
        Some(Subcommand::Validate) => validate::run(load_usable(args)?),
        Some(Subcommand::Approve { yes }) => approve::run(load_usable(args)?, *yes),
        Some(Subcommand::Record(record)) => record::run(args, record),
        Some(Subcommand::Spill(command)) => spill::run(&configuration::load_quietly(args)?.settings, command),
        Some(Subcommand::Run(command)) => Ok(shell::run(args, command)),
        Some(Subcommand::Shorten(options)) => shell::shorten(args, options),
        Some(Subcommand::Call(call)) => call::call(args, call),
        Some(Subcommand::Tools(tools)) => call::tools(args, tools),
        Some(Subcommand::Completions { shell }) => print_completions(*shell),
        Some(Subcommand::Manual { folder }) => {
            clap_mangen::generate_to(help::for_generated_files(), folder).context("cannot write the man pages")?;
            Ok(ExitCode::SUCCESS)
        }
        Some(Subcommand::Bridge) => serve::dsh(args),
        Some(Subcommand::Select { filter }) => Ok(select::serve(filter, args.json)?),
        Some(Subcommand::Script) => Ok(script_process::serve().map(|()| ExitCode::SUCCESS)?),
        Some(Subcommand::Sandbox { plan, command }) => match sandbox::enter(plan, command)? {},
        Some(Subcommand::Stub { script }) => {
            stub::serve(script).context("the stub server failed")?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// With no command, or with `start`, the router serves unless a flag asks for a report.
fn run_by_flags(args: &Args) -> Result<ExitCode> {
    if args.proving.prove {
        prove::run(&args.proving, &args.flags(), args.json)
    } else if args.selftest {
        selftest::run(load_usable(args)?, args)
    } else if args.json {
        bail!("--json goes with a report, such as --selftest or --prove")
    } else if let Some(address) = &args.http {
        serve::http(args, address)
    } else {
        serve::stdio(args)
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::for_generated_files(), "tool-guardian", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

fn success_if(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
