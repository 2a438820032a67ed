//! `setup add`, `setup remove` and `setup list` manage the servers in the router's config.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use comfy_table::{Table, presets};
use serde::Serialize;
use serde_json::{Map, Value, json};
use tool_guardian_core::catalogue::Selector;
use tool_guardian_core::{masking, text};
use tool_guardian_engine::config::{self, Environment};

use super::{doctor, finding};
use crate::cli::args::Args;
use crate::cli::terminal::print;
use crate::cli::{configuration, runtime};
use crate::load;
use crate::setup::draft::{Draft, EditLock};
use crate::setup::{installs, registration, router_config};

/// `add` has no flags for these guards, so a replacement would drop them unasked.
const KEYS_KEPT_BY_REPLACE: [&str; 7] =
    ["clients", "includeTools", "excludeTools", "askTools", "enabled_tools", "disabled_tools", "disabledTools"];

#[derive(clap::Args)]
pub(in crate::cli) struct Add {
    /// The name to give the server
    name: String,
    /// Set an environment variable for the server; may be given several times
    #[arg(long, value_name = "K=V", conflicts_with = "url")]
    env: Vec<String>,
    /// A few words that tell the model what the server is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Replace the server that already has this name
    #[arg(long)]
    replace: bool,
    /// The address of a remote server, instead of COMMAND
    #[arg(long)]
    url: Option<String>,
    /// Send this HTTP header to the remote server; may be given several times
    #[arg(long, value_name = "NAME: VALUE", requires = "url")]
    header: Vec<String>,
    /// The command that starts the server, with its arguments
    #[arg(last = true, required_unless_present = "url", conflicts_with = "url")]
    command: Vec<String>,
}

pub(super) fn add(add: &Add, args: &Args) -> Result<ExitCode> {
    let environment = Environment::of_process();
    let name = &add.name;
    ensure!(
        !name.is_empty() && *name == text::one_line(name),
        "a server's name must be one line, without spaces at its ends"
    );
    let mut entry = add.entry(&environment)?;
    ensure!(
        !config::is_router(&entry, &environment),
        "that command is Tool Guardian itself, which cannot be its own server"
    );
    let lock = EditLock::acquire(&environment)?;
    let mut file = Draft::open(&config::location(&args.flags(), &environment)?)?;
    let servers = router_config::block(&mut file.value, name)?;
    ensure!(
        add.replace || !servers.contains_key(name),
        "there is a server {name} already.\nfix: choose another name, or add --replace"
    );
    let mut kept = Vec::new();
    for key in KEYS_KEPT_BY_REPLACE {
        if let Some(value) = servers.get(name).and_then(|replaced| replaced.get(key)) {
            entry[key] = value.clone();
            kept.push(key);
        }
    }
    servers.insert(name.clone(), entry);
    let kept = if kept.is_empty() { String::new() } else { format!(", and kept its {}", kept.join(" and ")) };
    print(&format!("Added {name}{kept}. {}", save(&file, &lock, &environment)?))?;
    drop(lock);

    let mut config = load::config(&args.flags(), environment);
    config.servers.retain(|server| server.name == *name);
    config.settings.state = None;
    let status = runtime::try_servers(configuration::usable(config)?)?;
    finding::print_lines(&doctor::check_servers(&status), "warning")?;
    Ok(ExitCode::SUCCESS)
}

impl Add {
    fn entry(&self, environment: &Environment) -> Result<Value> {
        let mut entry = match self.command.split_first() {
            None => json!({"url": self.url, "headers": self.headers()?}),
            Some((program, args)) => {
                // A client starts the router in a folder of its own choosing, so relative paths need this folder.
                let is_path_here = |word: &String| {
                    Path::new(word).is_relative() && word.contains(['/', '.']) && environment.absolute(word).exists()
                };
                let cwd = self.command.iter().any(is_path_here).then(|| environment.absolute(""));
                let program = if is_path_here(program) { environment.absolute(program) } else { program.into() };
                json!({"command": program, "args": args, "env": self.variables()?, "cwd": cwd})
            }
        };
        entry["description"] = json!(self.description);
        if let Some(members) = entry.as_object_mut() {
            members.retain(|_, value| !value.is_null() && *value != json!({}));
        }
        Ok(entry)
    }

    fn headers(&self) -> Result<Map<String, Value>> {
        let mut headers = Map::new();
        for typed in &self.header {
            let (name, value) = split_pair(typed, ':').context("write --header as 'Name: value'")?;
            headers.insert(name.to_owned(), json!(value.trim()));
        }
        Ok(headers)
    }

    fn variables(&self) -> Result<Map<String, Value>> {
        let mut variables = Map::new();
        for typed in &self.env {
            let (name, value) = split_pair(typed, '=').context("write --env as NAME=value")?;
            variables.insert(name.to_owned(), json!(value));
        }
        Ok(variables)
    }
}

fn split_pair(typed: &str, separator: char) -> Option<(&str, &str)> {
    let (name, value) = typed.split_once(separator)?;
    (!name.trim().is_empty()).then_some((name.trim(), value))
}

pub(super) fn remove(name: &str, args: &Args) -> Result<ExitCode> {
    let environment = Environment::of_process();
    let lock = EditLock::acquire(&environment)?;
    let mut file = Draft::open(&config::location(&args.flags(), &environment)?)?;
    let known = text::list_within(router_config::entries(&file.value).map(|(name, _)| name), 500);
    if router_config::block(&mut file.value, name)?.shift_remove(name).is_none() {
        bail!("{} has no server {name}. It has: {known}", file.path.display());
    }
    print(&format!("Removed {name}. {}", save(&file, &lock, &environment)?))?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn save(file: &Draft, _: &EditLock, environment: &Environment) -> Result<String> {
    Ok(installs::describe_write(&file.path, file.save(environment)?.as_deref()))
}

#[derive(Serialize)]
struct ListedServer<'a> {
    name: &'a str,
    command: String,
    group: String,
    description: &'a str,
    disabled: bool,
}

pub(super) fn list(args: &Args) -> Result<ExitCode> {
    let environment = args.environment();
    let file = Draft::open(&config::location(&args.flags(), &environment)?)?;
    let groups = configuration::load_quietly(args)?.settings.groups;
    let mut servers = Vec::new();
    for (name, entry) in router_config::entries(&file.value) {
        servers.push(ListedServer {
            name,
            command: shown_command(entry, &environment),
            group: groups_of(name, &groups),
            description: entry["description"].as_str().unwrap_or_default(),
            disabled: is_disabled(entry),
        });
    }
    if args.json {
        print(&serde_json::to_string_pretty(&servers)?)?;
    } else if servers.is_empty() {
        let path = file.path.display();
        print(&format!("{path} has no servers. Add some with `tool-guardian setup import` or `setup add`."))?;
    } else {
        print(&table(&servers))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// With no groups configured, each server is a group of its own.
fn groups_of(server: &str, groups: &[(String, Vec<String>)]) -> String {
    if groups.is_empty() {
        return server.to_owned();
    }
    let selects_server =
        |selector: &String| selector.starts_with(&format!("{server}.")) || Selector::new(selector).matches_name(server);
    let own = groups.iter().filter(|(_, selectors)| selectors.iter().any(selects_server));
    let names: Vec<_> = own.map(|(group, _)| group.as_str()).collect();
    if names.is_empty() { "other".to_owned() } else { names.join(", ") }
}

fn table(servers: &[ListedServer]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["Server", "Group", "Command"]);
    for server in servers {
        let name = text::one_line(server.name) + if server.disabled { " (disabled)" } else { "" };
        table.add_row([&name, &text::one_line(&server.group), &server.command]);
    }
    table.trim_fmt()
}

pub(super) fn is_disabled(entry: &Value) -> bool {
    entry["disabled"] == true || entry["enabled"] == false
}

/// Returns a line for each of the config's servers, with its name and what it runs.
pub(super) fn described(config: &Value, environment: &Environment) -> Vec<String> {
    let line = |(name, entry): (&String, &Value)| {
        let values =
            ["env", "headers", "http_headers"].into_iter().filter_map(|block| entry[block].as_object()).flatten();
        let secrets = values.filter(|(_, value)| value["command"].is_array());
        let for_secrets =
            secrets.map(|(_, value)| format!(", and for a secret: {}", shown_command(value, environment)));
        format!("{}: {}{}", text::one_line(name), shown_command(entry, environment), for_secrets.collect::<String>())
    };
    router_config::entries(config).map(line).collect()
}

/// Returns the entry's command line or URL, masked unless the user has asked to see secrets.
pub(super) fn shown_command(entry: &Value, environment: &Environment) -> String {
    let entry = if environment.shows_secrets { entry } else { &masking::config(entry) };
    text::one_line(&match ["url", "serverUrl", "httpUrl"].into_iter().find_map(|key| entry[key].as_str()) {
        Some(url) => url.to_owned(),
        None => registration::words(entry).join(" "),
    })
}
