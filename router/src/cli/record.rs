//! `record` saves one server's tools as a file, with one tool to a line, each as the server wrote it.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use tool_guardian_core::catalogue::Listing;
use tool_guardian_core::{json, text};
use tool_guardian_engine::config::{Command, Config, Environment};
use tool_guardian_engine::diagnostics;
use tool_guardian_engine::store::files;

use super::args::{Args, Record};
use super::terminal::print;
use super::{configuration, runtime};

pub(super) fn run(args: &Args, record: &Record) -> Result<ExitCode> {
    let config = match record.command.split_first() {
        Some((program, rest)) => {
            let command = Command { program: program.into(), args: rest.to_vec(), ..Command::default() };
            Config::of_commands(&args.flags(), &Environment::of_process(), vec![(record.server.clone(), command)])
        }
        None => keep_only(&record.server, configuration::load_usable(args)?)?,
    };
    let status = runtime::try_servers(config)?;
    let server = &status.servers[0];
    let Some(listing) = server.listing.as_ref().filter(|_| !server.state.is_failed()) else {
        diagnostics::error(format_args!("nothing was recorded, because {} is {}", server.name, server.state.label()));
        return Ok(ExitCode::FAILURE);
    };

    let recording = render(record, listing);
    match &record.out {
        Some(path) => {
            files::write_atomically(path, format!("{recording}\n").as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
            let count = text::counted(listing.tools().len(), "tool");
            diagnostics::note(format_args!("recorded {count} in {}", path.display()));
        }
        None => print(&recording)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn keep_only(name: &str, mut config: Config) -> Result<Config> {
    let known = text::list_within(config.servers.iter().map(|server| &server.name), 500);
    config.servers.retain(|server| server.name == name);
    if config.servers.is_empty() {
        bail!("the config has no server {name}. Choose one of: {known}; or give its command after --");
    }
    // The state file lists every server, and must not shrink to this one.
    config.settings.state = None;
    config.settings.remove_policy();
    Ok(config)
}

fn render(record: &Record, listing: &Listing) -> String {
    let facts = [
        ("server", Some(&record.server)),
        ("package", record.package.as_ref()),
        ("version", record.package_version.as_ref()),
        ("license", record.license.as_ref()),
        ("instructions", listing.instructions.as_ref()),
    ];
    let mut header = String::new();
    for (key, value) in facts {
        if let Some(value) = value {
            header += &format!("  \"{key}\": {},\n", json::quote(value));
        }
    }
    let tools = listing.tools().iter().map(|tool| format!("\n    {}", tool.definition.as_json().compact()));
    format!("{{\n{header}  \"tools\": [{}\n  ]\n}}", tools.collect::<Vec<_>>().join(","))
}
