//! Tool Guardian, an MCP router. The product is the `tool-guardian` command, and `docs/architecture.md` maps its parts.

mod bypass;
mod cli;
mod client_habits;
mod front;
mod launcher_cache;
mod load;
mod setup;
mod shell;
mod update;
mod usage;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
