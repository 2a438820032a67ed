//! `setup import` copies servers from clients' files, and leaves those files alone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::Value;
use tool_guardian_core::text;
use tool_guardian_engine::config::Environment;

use super::servers::shown_command;
use crate::cli::terminal::{confirm, print};
use crate::setup::client::{Client, Scope};
use crate::setup::draft::{Draft, EditLock};
use crate::setup::registration::is_router;
use crate::setup::source::Source;
use crate::setup::transfer::{self, Moved, Options, Tools, Transfer};
use crate::setup::{installs, router_config};

pub(super) fn run(
    from: Option<&Path>,
    to: Option<PathBuf>,
    forced: &[String],
    is_confirmed: bool,
    environment: &Environment,
) -> Result<ExitCode> {
    let mut config = Draft::open(&to.map_or_else(|| environment.own_config(), |path| environment.absolute(path)))?;
    let sources = match from {
        Some(path) => vec![Source::named(&environment.absolute(path), environment)?],
        None => all_sources(environment)?,
    };
    let sources: Vec<_> =
        sources.into_iter().filter(|(source, file)| !source.entries(&file.value).is_empty()).collect();
    ensure!(
        !sources.is_empty(),
        "no MCP servers were found.\nfix: name a client's config with --from, or use `tool-guardian setup add`"
    );

    transfer::check_forced(forced, &sources, &config.value)?;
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
        let options = Options { router_name: None, tools: Tools::Unknown, forced, is_adopted: false };
        match Transfer::new((source, &file.value), &config, options, environment) {
            Ok(transfer) => import_all(&transfer, source.entries(&file.value), &mut config.value, environment)?,
            Err(error) => print(&format!("  skipped, since a guard of theirs could be missed: {error:#}"))?,
        }
    }
    if !config.is_changed() {
        print(&format!("There is nothing new for {}.", config.path.display()))?;
        return Ok(ExitCode::SUCCESS);
    }
    if before > 0 {
        print("Every client that uses this config gets the new servers. Its own rules do not apply to their tools.")?;
    }
    super::require_someone_to_ask(is_confirmed)?;
    let count = text::counted(router_config::entries(&config.value).count() - before, "server");
    if !is_confirmed && !confirm(&format!("Add {count} to {}? [y/N]", config.path.display()))? {
        return super::declined();
    }
    let _lock = EditLock::acquire(environment)?;
    let backup = config.refreshed()?.save(environment)?;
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

fn import_all(
    transfer: &Transfer,
    entries: Vec<(String, Value)>,
    config: &mut Value,
    environment: &Environment,
) -> Result<()> {
    for (name, entry) in entries {
        let lines = if is_router(&entry, environment) {
            vec!["skipped: it is Tool Guardian itself".to_owned()]
        } else {
            match transfer.carry(&name, &entry, config)? {
                Ok(moved) => describe(&moved, config, environment),
                Err(reason) => vec![format!("left out: {reason}")],
            }
        };
        print(&format!("  {}: {}", text::one_line(&name), lines.join("\n    ")))?;
    }
    Ok(())
}

/// Returns what became of a server, and what the user should know of it.
fn describe(moved: &Moved, config: &Value, environment: &Environment) -> Vec<String> {
    let name = text::one_line(&moved.name_in_router);
    let entry = router_config::entries(config).find(|(known, _)| **known == moved.name_in_router);
    let mut lines = vec![match entry {
        Some((_, entry)) if !moved.was_there => {
            shown_command(entry, environment) + if entry["disabled"] == true { " (disabled)" } else { "" }
        }
        _ => format!("the same as {name}, and merged with it"),
    }];
    if let Some(clients) = entry.and_then(|(_, entry)| entry.get("clients")) {
        lines.push(format!("only the clients {clients} get it, until you run `install` for another"));
    }
    if !moved.losses.is_empty() {
        lines.push(format!("imported because of --force, although {}", transfer::listed(&moved.losses)));
    }
    if !moved.denials.is_empty() {
        lines.push(format!("denied, as in the client: {}", text::list_within(&moved.denials, 500)));
    }
    if moved.needs_login {
        lines.push(format!("its login stays in the client: run `tool-guardian login {name}`"));
    }
    lines
}
