//! `setup add`, `remove` and `list`.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use comfy_table::{Table, presets};
use serde_json::{Map, Value, json};

use super::doctor;
use crate::catalogue::Selector;
use crate::cli::args::Args;
use crate::cli::print;
use crate::config::{self, Config, Environment, Secrets, project};
use crate::setup::draft::Draft;
use crate::setup::{installs, own, registration};
use crate::text;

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
    let (environment, name) = (Environment::of_process(), &add.name);
    ensure!(
        !name.is_empty() && *name == text::one_line(name),
        "a server's name must be one line, without spaces at its ends"
    );
    let entry = add.entry(&environment)?;
    ensure!(
        !config::is_router(&entry, &environment),
        "that command is Tool Guardian itself, which cannot be its own server"
    );
    let mut file = Draft::open(&config::location(&args.flags(), &environment)?)?;
    let servers = own::block(&mut file.value, name)?;
    ensure!(
        add.replace || !servers.contains_key(name),
        "there is a server {name} already.\nfix: choose another name, or add --replace"
    );
    servers.insert(name.clone(), entry);
    print(&format!("Added {name}. {}", save(&file, &environment)?))?;

    let mut config = Config::load(&args.flags(), environment);
    config.servers.retain(|server| server.name == *name);
    config.settings.state = None;
    let findings = doctor::of_servers(crate::cli::usable(config)?)?;
    print(&doctor::render(&findings, "warning"))?;
    Ok(ExitCode::SUCCESS)
}

impl Add {
    fn entry(&self, environment: &Environment) -> Result<Value> {
        let pairs = |typed: &[String], separator: char, usage: &str| {
            let pair = |typed: &String| {
                let (name, value) = typed.split_once(separator).filter(|(name, _)| !name.trim().is_empty())?;
                Some((name.trim().to_owned(), json!(if separator == ':' { value.trim() } else { value })))
            };
            typed.iter().map(pair).collect::<Option<Map<_, _>>>().context(usage.to_owned())
        };
        let mut entry = match self.command.split_first() {
            None => json!({"url": self.url, "headers": pairs(&self.header, ':', "write --header as 'Name: value'")?}),
            Some((program, rest)) => {
                // A client starts the router in a folder of its own choosing.
                let is_here = |word: &&String| {
                    std::path::Path::new(word).is_relative()
                        && word.contains(['/', '.'])
                        && environment.absolute(word).exists()
                };
                let cwd = self.command.iter().find(is_here).map(|_| environment.absolute(""));
                let program = Some(program)
                    .filter(is_here)
                    .map_or_else(|| program.into(), |program| environment.absolute(program));
                json!({"command": program, "args": rest, "env": pairs(&self.env, '=', "write --env as NAME=value")?, "cwd": cwd})
            }
        };
        entry["description"] = json!(self.description);
        entry
            .as_object_mut()
            .into_iter()
            .for_each(|members| members.retain(|_, value| !value.is_null() && *value != json!({})));
        Ok(entry)
    }
}

pub(super) fn remove(name: &str, args: &Args) -> Result<ExitCode> {
    let environment = Environment::of_process();
    let mut file = Draft::open(&config::location(&args.flags(), &environment)?)?;
    let known = text::list_within(own::entries(&file.value).map(|(name, _)| name), 500);
    if own::block(&mut file.value, name)?.shift_remove(name).is_none() {
        bail!("{} has no server {name}. It has: {known}", file.path.display());
    }
    print(&format!("Removed {name}. {}", save(&file, &environment)?))?;
    Ok(ExitCode::SUCCESS)
}

/// The user's own edit must not cost a project's config its consent.
pub(super) fn save(file: &Draft, environment: &Environment) -> Result<String> {
    let had_consent = project::has_consent(&file.path, environment).unwrap_or(false);
    let backup = file.save(environment)?;
    if had_consent {
        project::give_consent(&file.path, environment)?;
    }
    Ok(installs::saved(&file.path, backup.as_deref()))
}

pub(super) fn list(args: &Args) -> Result<ExitCode> {
    let file = Draft::open(&config::location(&args.flags(), &Environment::of_process())?)?;
    let groups = crate::cli::settings(args)?.groups;
    let row = |(name, entry): (&String, &Value)| {
        let selects =
            |selector: &String| selector.starts_with(&format!("{name}.")) || Selector::new(selector).matches_name(name);
        let own: Vec<_> = groups
            .iter()
            .filter(|(_, selectors)| selectors.iter().any(selects))
            .map(|(group, _)| group.as_str())
            .collect();
        let group = if groups.is_empty() {
            name.clone()
        } else if own.is_empty() {
            "other".to_owned()
        } else {
            own.join(", ")
        };
        let (description, is_disabled) =
            (entry["description"].as_str().unwrap_or_default(), entry["disabled"] == true || entry["enabled"] == false);
        json!({"name": name, "command": shown(entry), "group": group, "description": description, "disabled": is_disabled})
    };
    let rows: Vec<_> = own::entries(&file.value).map(row).collect();
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["Server", "Group", "Command"]);
    for row in &rows {
        let [name, group, command] =
            ["name", "group", "command"].map(|key| text::one_line(row[key].as_str().unwrap_or_default()));
        table.add_row([name + if row["disabled"] == true { " (disabled)" } else { "" }, group, command]);
    }
    print(&match rows.len() {
        _ if args.json => format!("{:#}", json!(rows)),
        0 => format!(
            "{} has no servers. Add some with `tool-guardian setup import` or `setup add`.",
            file.path.display()
        ),
        _ => table.trim_fmt(),
    })?;
    Ok(ExitCode::SUCCESS)
}

/// The command line or the URL, with secrets masked.
pub(super) fn shown(entry: &Value) -> String {
    let url = ["url", "serverUrl", "httpUrl"].into_iter().find_map(|key| entry[key].as_str());
    text::one_line(
        &Secrets::of_config(entry).mask(&url.map_or_else(|| registration::words(entry).join(" "), str::to_owned)),
    )
}
