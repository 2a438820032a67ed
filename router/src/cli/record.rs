//! `tool-guardian record`: one server's catalogue as a file, a tool to a line, each as the server wrote it.

use std::process::ExitCode;

use anyhow::{Context, bail};
use serde_json::json;

use super::args::{Args, Record};
use crate::catalogue::Listing;
use crate::config::{Command, Config, Environment};
use crate::store::files;
use crate::{diagnostics, json, text};

pub(super) fn run(args: &Args, record: &Record) -> anyhow::Result<ExitCode> {
    let config = match record.command.split_first() {
        Some((program, rest)) => {
            let command = Command { program: program.into(), args: rest.to_vec(), ..Command::default() };
            Config::of_commands(&args.flags(), &Environment::of_process(), vec![(record.server.clone(), command)])
        }
        None => only(&record.server, super::usable(super::load(args)?)?)?,
    };
    let (status, catalogue) = super::with_started(config, |fleet| (fleet.status(0), fleet.catalogue()))?;
    let Some(listing) = catalogue.servers[0].listing.as_ref().filter(|_| !status.is_failed()) else {
        diagnostics::note(format_args!("error: nothing was recorded, because {} is {}", record.server, status.label()));
        return Ok(ExitCode::from(super::FAILED));
    };
    let recording = render(record, listing);
    match &record.out {
        Some(path) => {
            files::write_atomically(path, format!("{recording}\n").as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
            diagnostics::note(format_args!(
                "recorded {} in {}",
                text::counted(listing.tools().len(), "tool"),
                path.display()
            ));
        }
        None => super::print(&recording)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn only(name: &str, mut config: Config) -> anyhow::Result<Config> {
    let known = text::list_within(config.servers.iter().map(|server| &server.name), 500);
    config.servers.retain(|server| server.name == name);
    if config.servers.is_empty() {
        bail!("the config has no server {name}. Choose one of: {known}; or give its command after --");
    }
    // The state file lists every server, and must not shrink to this one.
    config.settings.state = None;
    config.settings.policy = std::sync::Arc::default();
    Ok(config)
}

fn render(record: &Record, listing: &Listing) -> String {
    let header = [
        ("server", Some(&record.server)),
        ("package", record.package.as_ref()),
        ("version", record.package_version.as_ref()),
        ("license", record.license.as_ref()),
        ("instructions", listing.instructions.as_ref()),
    ];
    let header: String =
        header.iter().filter_map(|(key, value)| Some(format!("  \"{key}\": {},\n", json!((*value)?)))).collect();
    let tools: Vec<_> =
        listing.tools().iter().map(|tool| format!("\n    {}", json::compact(&tool.definition))).collect();
    format!("{{\n{header}  \"tools\": [{}\n  ]\n}}", tools.join(","))
}
