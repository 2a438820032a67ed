//! Reads Claude Code's guards: its settings, its state, and its agents, skills and plugins.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use tool_guardian_engine::config::reader::texts;

use super::reader::Reader;
use super::{Effect, Reach, Subject, front_matter};
use crate::setup::draft::read_if_present;
use crate::setup::values::{items, members, one_or_many};
use crate::setup::{locations, repository};

pub(super) fn read(reader: &mut Reader) -> Result<()> {
    let own = reader.user_folder();
    for path in managed_files(&own) {
        let settings = reader.open(&path, Reach::Managed)?;
        add_settings(reader, &settings);
    }
    // With this file, only its own servers run.
    if !reader.open(&managed_folder().join("managed-mcp.json"), Reach::Managed)?.is_null() {
        reader.add(Subject::EveryServer, Effect::AllowList, "");
    }
    let mut approvals = read_folder(reader, &own, Reach::Everywhere)?;
    read_plugins(reader, &own)?;

    let state_file = locations::user_files(reader.client, reader.environment).remove(0);
    let state = reader.open(&state_file, Reach::Everywhere)?;
    reader.add_other_entries(&state);
    let mut projects = reader.projects(members(&state["projects"]).map(|(folder, _)| folder));
    if let Some(project) = &reader.source.project {
        projects.push((repository::main_root(project), Reach::Everywhere));
    }
    for (project, reach) in projects {
        let key = repository::claude_code_key(&project);
        reader.enter(&state_file, reach);
        reader.add_other_entries_at(&state, &["projects", &key, "mcpServers"]);
        add_switches(reader, &state["projects"][&key]);
        approvals.push(state["projects"][&key].clone());
        let servers = reader.open(&project.join(".mcp.json"), reach)?;
        reader.add_other_entries(&servers);
        for settings in read_folder(reader, &project.join(".claude"), reach)? {
            for (name, _) in members(&settings["env"]) {
                reader.add(Subject::EntryText(format!("${{{name}}}")), Effect::Variable, name);
                reader.add(Subject::EntryText(format!("${{{name}:-")), Effect::Variable, name);
            }
            approvals.push(settings);
        }
    }
    add_unapproved(reader, &approvals);
    reader.add_logins(&own.join(".credentials.json"), |store| {
        let logins = members(&store["mcpOAuth"]).map(|(_, login)| login);
        logins.filter(|login| login["accessToken"] != "").filter_map(|login| login["serverName"].as_str()).collect()
    });
    Ok(())
}

fn managed_folder() -> PathBuf {
    locations::managed_folder("claude-code", "ClaudeCode", r"Program Files\ClaudeCode")
}

/// Returns the files with an administrator's settings. `own` is the user's folder.
pub(super) fn managed_files(own: &Path) -> Vec<PathBuf> {
    let managed = managed_folder();
    let more = locations::files_in(&managed.join("managed-settings.d"), &["json"]);
    [vec![managed.join("managed-settings.json"), own.join("remote-settings.json")], more].concat()
}

/// One approval of the router would cover all its servers. If the user has approved none yet, the yes to `install` does.
fn add_unapproved(reader: &mut Reader, settings: &[Value]) {
    let approved: Vec<_> = settings.iter().filter_map(|one| texts(&one["enabledMcpjsonServers"])).flatten().collect();
    let approves_all = settings.iter().any(|one| one["enableAllProjectMcpServers"] == true);
    if reader.source.path.ends_with(".mcp.json") && !approved.is_empty() && !approves_all {
        reader.enter(&reader.source.path.clone(), Reach::Everywhere);
        reader.add(Subject::Unlisted(approved), Effect::Unapproved, "");
    }
}

/// Reads a `.claude` folder, and returns its settings.
fn read_folder(reader: &mut Reader, folder: &Path, reach: Reach) -> Result<Vec<Value>> {
    for kind in ["agents", "skills", "commands"] {
        front_matter::read_all(reader, &folder.join(kind), reach, add_agent);
    }
    let mut all = Vec::new();
    for name in ["settings.json", "settings.local.json"] {
        let settings = reader.open(&folder.join(name), reach)?;
        add_settings(reader, &settings);
        all.push(settings);
    }
    Ok(all)
}

fn add_settings(reader: &mut Reader, settings: &Value) {
    for (key, effect) in [("allow", Effect::Allow), ("ask", Effect::Ask), ("deny", Effect::Deny)] {
        for rule in items(&settings["permissions"][key]).iter().filter_map(Value::as_str) {
            add_rule(reader, rule, effect, rule);
        }
    }
    reader.add_hooks(&settings["hooks"]);
    reader.add_server_lists(&settings["allowedMcpServers"], &settings["deniedMcpServers"]);
    add_switches(reader, settings);
}

fn add_switches(reader: &mut Reader, settings: &Value) {
    let is_shared_file = reader.source.path.ends_with(".mcp.json");
    for key in ["disabledMcpServers"].into_iter().chain(is_shared_file.then_some("disabledMcpjsonServers")) {
        for server in items(&settings[key]).iter().filter_map(Value::as_str) {
            reader.add(Subject::Server(server.to_owned()), Effect::Off, key);
        }
    }
}

fn add_rule(reader: &mut Reader, rule: &str, effect: Effect, label: &str) {
    let (patterns, has_condition) = parse_rule(rule);
    let effect = match effect {
        _ if !has_condition => effect,
        Effect::Allow => return,
        _ => Effect::Condition,
    };
    for pattern in patterns {
        reader.add(Subject::Named(pattern), effect, label);
    }
}

/// Returns the patterns for the tools' names, and whether the rule also looks at the arguments.
pub(super) fn parse_rule(rule: &str) -> (Vec<String>, bool) {
    let (name, condition) = rule.trim().split_once('(').unwrap_or((rule.trim(), ""));
    // A question mark is no wildcard here, and no tool's name has one.
    let mut patterns = Vec::from_iter((!name.contains('?')).then(|| name.to_owned()));
    if name.strip_prefix("mcp__").is_some_and(|server| !server.contains("__") && !server.ends_with('*')) {
        patterns.extend(patterns.first().map(|server| format!("{server}__*")));
    }
    (patterns, !["", ")", "*)"].contains(&condition))
}

/// An agent that lists a server's tools would lose them, and one that forbids them would get them.
fn add_agent(reader: &mut Reader, name: &str, agent: &Value) {
    for key in ["tools", "disallowedTools", "disallowed-tools"] {
        for rule in front_matter::listed(&agent[key]) {
            add_rule(reader, &rule, Effect::Restriction, &format!("the rule {rule} of {name}"));
        }
    }
    for server in one_or_many(&agent["mcpServers"]).iter().filter_map(Value::as_str) {
        reader.add(Subject::Server(server.to_owned()), Effect::Restriction, &format!("the list of servers of {name}"));
    }
    reader.add_hooks(&agent["hooks"]);
}

fn read_plugins(reader: &mut Reader, own: &Path) -> Result<()> {
    let installed = read_if_present(&own.join("plugins/installed_plugins.json"))?;
    let settings = read_if_present(&own.join("settings.json"))?;
    for (_, installs) in members(&installed["plugins"]).filter(|(name, _)| settings["enabledPlugins"][name] != false) {
        for folder in one_or_many(installs).iter().filter_map(|install| install["installPath"].as_str()).map(Path::new)
        {
            for file in ["hooks/hooks.json", ".claude-plugin/plugin.json"] {
                let plugin = reader.open(&folder.join(file), Reach::Everywhere)?;
                reader.add_hooks(&plugin["hooks"]);
            }
            front_matter::read_all(reader, &folder.join("agents"), Reach::Everywhere, add_agent);
        }
    }
    Ok(())
}
