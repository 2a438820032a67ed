//! `setup import` copies servers from clients' files, and leaves those files alone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tool_guardian_core::text;
use tool_guardian_engine::config::Environment;

use super::servers::masked_command;
use crate::cli::terminal::{confirm, print};
use crate::setup::client::{Client, Scope};
use crate::setup::convert::convert;
use crate::setup::draft::Draft;
use crate::setup::guards::is_switched_off;
use crate::setup::installs;
use crate::setup::registration::is_router;
use crate::setup::router_config::{self, AddOutcome};
use crate::setup::source::Source;

pub(super) fn run(from: Option<&Path>, to: Option<PathBuf>, is_confirmed: bool) -> Result<ExitCode> {
    let environment = Environment::of_process();
    let mut config = Draft::open(&to.map_or_else(|| environment.own_config(), |path| environment.absolute(path)))?;
    let sources = match from {
        Some(path) => vec![Source::named(&environment.absolute(path), &environment)?],
        None => all_sources(&environment)?,
    };
    let sources: Vec<_> =
        sources.into_iter().filter(|(source, file)| !source.entries(&file.value).is_empty()).collect();
    ensure!(
        !sources.is_empty(),
        "no MCP servers were found.\nfix: name a client's config with --from, or use `tool-guardian setup add`"
    );

    let before = router_config::entries(&config.value).count();
    for (source, file) in &sources {
        let owner = source.client.map_or("Servers", Client::title);
        print(&format!(
            "{owner}, {}{}",
            if source.project.is_some() { "this project: " } else { "" },
            source.path.display()
        ))?;
        if source.project.is_some() && from.is_none() && is_confirmed {
            print(
                "  skipped: a project's servers would run everywhere. To import them all the same, name the file with --from.",
            )?;
            continue;
        }
        for (name, entry) in source.entries(&file.value) {
            let lines = import(&mut config, &name, &entry, (source, file), &environment)?;
            print(&format!("  {}: {}", text::one_line(&name), lines.join("\n    ")))?;
        }
    }
    if !config.is_changed() {
        print(&format!("There is nothing new for {}.", config.path.display()))?;
        return Ok(ExitCode::SUCCESS);
    }
    super::require_someone_to_ask(is_confirmed)?;
    let count = text::counted(router_config::entries(&config.value).count() - before, "server");
    if !is_confirmed && !confirm(&format!("Add {count} to {}? [y/N]", config.path.display()))? {
        return super::declined();
    }
    let backup = config.refreshed()?.save(&environment)?;
    print(&format!(
        "Added {count}. {}\nNext: `tool-guardian doctor`.",
        installs::describe_write(&config.path, backup.as_deref())
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// A client's file that cannot be read is skipped, so that the others can still be imported.
fn all_sources(environment: &Environment) -> Result<Vec<(Source, Draft)>> {
    let places =
        [Scope::User, Scope::Project].into_iter().flat_map(|scope| Client::all().map(move |client| (client, scope)));
    let mut sources = Vec::new();
    let mut seen = HashSet::new();
    for found in places.flat_map(|(client, scope)| Source::find(client, scope, environment)) {
        match found {
            Ok((source, file)) if seen.insert((source.path.clone(), source.entries(&file.value))) => {
                sources.push((source, file))
            }
            Ok(_) => {}
            Err(error) => print(&format!("skipped: {error:#}"))?,
        }
    }
    Ok(sources)
}

/// Returns what became of the entry, and what the user should know of it.
fn import(
    config: &mut Draft,
    name: &str,
    entry: &serde_json::Value,
    (source, file): (&Source, &Draft),
    environment: &Environment,
) -> Result<Vec<String>> {
    if is_router(entry, environment) {
        return Ok(vec!["skipped: it is Tool Guardian itself".to_owned()]);
    }
    let mut carried = match convert(name, entry, source, environment) {
        Ok(carried) => carried,
        Err(reason) => return Ok(vec![format!("cannot be carried: {reason}")]),
    };
    if is_switched_off(name, source, &file.value, environment) {
        carried.entry["disabled"] = true.into();
    }
    let state = if carried.entry["disabled"] == true { " (disabled)" } else { "" };
    let verdict = match router_config::add_server(&mut config.value, &carried)? {
        AddOutcome::Added => format!("{}{state}", masked_command(&carried.entry)),
        AddOutcome::MergedWith(known) => format!("the same as {known}, and merged with it"),
        AddOutcome::NameTaken => {
            return Ok(vec![format!(
                "clash: another server has that name, so this one is left out: {}",
                masked_command(&carried.entry)
            )]);
        }
    };
    let mut lines = vec![verdict];
    lines.extend(carried.obstacles.iter().map(|obstacle| format!("warning: {obstacle}")));
    if !carried.dropped.is_empty() {
        lines.push(format!("not carried: {}", carried.dropped.join(", ")));
    }
    Ok(lines)
}
