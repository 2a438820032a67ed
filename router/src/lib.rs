//! Tool Guardian, an MCP router. The product is the `tool-guardian` command; `docs/architecture.md` maps the modules.

mod arguments;
mod backend;
mod bypass;
mod call;
mod catalogue;
mod cli;
mod config;
mod diagnostics;
mod front;
#[cfg(feature = "unstable-internals")]
#[doc(hidden)]
pub mod internals;
mod json;
mod ladder;
mod limits;
mod oauth;
mod policy;
mod recovery;
mod relay;
mod schema;
mod search;
mod semantic;
mod setup;
mod store;
mod surface;
mod tasks;
#[cfg(test)]
mod testing;
mod text;
mod tokens;
mod update;
mod usage;
mod web;
mod wire;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
