//! Reads OpenCode's guards. It merges its files in order, and then the last rule that matches a tool wins.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::reader::Reader;
use super::{Effect, Reach, Subject, front_matter};
use crate::setup::draft::Draft;
use crate::setup::locations::{self, opencode_files_in, path_from};
use crate::setup::values::members;

/// One key of `tools` or `permission`. A later file changes its value, and leaves it in its place.
struct Rule {
    block: &'static str,
    pattern: String,
    setting: Value,
    file: PathBuf,
    reach: Reach,
}

pub(super) fn read(reader: &mut Reader) -> Result<()> {
    let environment = reader.environment;
    let own = reader.user_folder();
    let projects = reader.projects(std::iter::empty());
    let users = |folder| (folder, Reach::Everywhere);
    let late_folders = locations::opencode_late_folders(environment);
    let mut folders: Vec<_> =
        projects.iter().rev().map(|(project, reach)| (project.join(".opencode"), *reach)).collect();
    folders.retain(|(folder, _)| !late_folders.contains(folder));
    folders.extend(late_folders.into_iter().map(users));

    let mut files = vec![users(own.join("config.json"))];
    files.extend(opencode_files_in(&own).into_iter().chain(path_from("OPENCODE_CONFIG", environment)).map(users));
    for (folder, reach) in projects.iter().chain(&folders) {
        files.extend(opencode_files_in(folder).map(|path| (path, *reach)));
    }
    let mut rules = Vec::new();
    for (path, reach) in files {
        let settings = reader.open(&path, reach)?;
        add_settings(reader, &settings, (&path, reach), &mut rules);
    }
    read_variable(reader, "OPENCODE_CONFIG_CONTENT", |settings| settings, &mut rules)?;
    for path in opencode_files_in(&locations::managed_folder("opencode", "opencode", r"ProgramData\opencode")) {
        let settings = reader.open(&path, Reach::Managed)?;
        add_settings(reader, &settings, (&path, Reach::Managed), &mut rules);
    }
    read_variable(reader, "OPENCODE_PERMISSION", |rules| json!({"permission": rules}), &mut rules)?;
    add_merged_rules(reader, rules);

    for (folder, reach) in [users(own)].into_iter().chain(folders) {
        for kind in ["agent", "agents", "mode", "modes"] {
            front_matter::read_all(reader, &folder.join(kind), reach, add_agent);
        }
        for plugin in
            ["plugin", "plugins"].iter().flat_map(|kind| locations::files_in(&folder.join(kind), &["js", "ts"]))
        {
            read_plugin(reader, &plugin, reach);
        }
    }
    let data = locations::folder_from("XDG_DATA_HOME", ".local/share", environment);
    reader.add_logins(&data.join("opencode/mcp-auth.json"), |store| {
        members(store).filter(|(_, login)| !login["tokens"].is_null()).map(|(server, _)| server.as_str()).collect()
    });
    Ok(())
}

/// Reads a variable that holds JSON. `as_settings` puts that in the form of a config.
fn read_variable(
    reader: &mut Reader,
    name: &str,
    as_settings: fn(Value) -> Value,
    rules: &mut Vec<Rule>,
) -> Result<()> {
    if let Some(text) = reader.environment.filled(name) {
        let place = PathBuf::from(format!("${name}"));
        let settings = as_settings(Draft::of_bytes(&place, Some(text.into()))?.value);
        // The client may be started without the variable too.
        reader.enter(&place, Reach::Somewhere);
        add_settings(reader, &settings, (&place, Reach::Somewhere), rules);
    }
    Ok(())
}

fn add_settings(reader: &mut Reader, settings: &Value, (file, reach): (&Path, Reach), rules: &mut Vec<Rule>) {
    reader.add_other_entries_at(settings, &["mcp"]);
    reader.add_other_entries_at(settings, &["mcp", "servers"]);
    if let Some(milliseconds) = settings["experimental"]["mcp_timeout"].as_f64() {
        reader.call_timeout = Some(reader.call_timeout.unwrap_or(0.0).max(milliseconds / 1_000.0));
    }
    for (name, agent) in members(&settings["agent"]).chain(members(&settings["mode"])) {
        add_agent(reader, name, agent);
    }
    for (block, pattern, setting) in rules_in(settings) {
        rules.push(Rule { block, pattern, setting, file: file.to_owned(), reach });
    }
    // A server's resources are guarded as files are, under the name `mcp:SERVER:URI`.
    for (pattern, setting) in members(&settings["permission"]["read"]).filter(|(_, setting)| *setting != "allow") {
        if let Some(server) = pattern.strip_prefix("mcp:").and_then(|rest| rest.split(':').next()) {
            let label = format!("read {pattern}: {setting}");
            reader.add(Subject::Server(server.to_owned()), Effect::Condition, &label);
        }
    }
}

/// `permission` comes after `tools`. A key that is there already keeps its position, which is its priority.
fn add_merged_rules(reader: &mut Reader, mut rules: Vec<Rule>) {
    rules.sort_by_key(|rule| rule.block == "permission");
    for rule in &rules {
        let position = rules.iter().position(|first| first.pattern == rule.pattern).unwrap_or(0);
        reader.enter(&rule.file, rule.reach);
        let subject = Subject::Named(rule.pattern.clone());
        reader.add_ranked(subject, Effect::of_word(&rule.setting), &rule.pattern, position as u32);
    }
}

fn rules_in(settings: &Value) -> Vec<(&'static str, String, Value)> {
    let mut rules = Vec::new();
    for block in ["tools", "permission"] {
        if settings[block].is_string() {
            rules.push((block, "*".to_owned(), settings[block].clone()));
        }
        for (pattern, setting) in members(&settings[block]) {
            // An object has rules for arguments, and a call to a server is checked against `*` alone.
            let setting = if setting.is_object() { &setting["*"] } else { setting };
            if !setting.is_null() {
                rules.push((block, pattern.clone(), setting.clone()));
            }
        }
    }
    rules
}

/// An agent's rules come after all others.
fn add_agent(reader: &mut Reader, name: &str, agent: &Value) {
    for (_, pattern, setting) in rules_in(agent) {
        let label = format!("the rule {pattern} of the agent {name}");
        if Effect::of_word(&setting) == Effect::Allow {
            reader.add_ranked(Subject::Named(pattern.clone()), Effect::Exception, &label, u32::MAX);
        }
        reader.add(Subject::Named(pattern), Effect::Restriction, &label);
    }
}

/// A plugin has no matcher, so one that asks for calls gets them all.
fn read_plugin(reader: &mut Reader, path: &Path, reach: Reach) {
    let code = String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    reader.enter(path, reach);
    for (event, effect) in [("tool.execute.before", Effect::HookBefore), ("tool.execute.after", Effect::HookAfter)] {
        if code.contains(event) {
            reader.add(Subject::EveryServer, effect, "");
        }
    }
}
