//! Reads Gemini CLI's guards. Each rule has a tier and a priority within it, and the highest one that matches wins.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use tool_guardian_engine::config::reader::texts;
use tool_guardian_engine::store::files::children;

use super::reader::Reader;
use super::{Effect, Reach, Subject, front_matter, wildcard};
use crate::setup::draft::read_if_present;
use crate::setup::locations::{self, path_from};
use crate::setup::values::{items, members, one_or_many};

const EXTENSION_TIER: u32 = 2_000;
const PROJECT_TIER: u32 = 3_000;
const USER_TIER: u32 = 4_000;
const ADMIN_TIER: u32 = 5_000;

pub(super) fn read(reader: &mut Reader) -> Result<()> {
    let system = locations::managed_folder("gemini-cli", "GeminiCli", r"ProgramData\gemini-cli");
    let named = |variable, usual: PathBuf| path_from(variable, reader.environment).unwrap_or(usual);
    let system_settings = named("GEMINI_CLI_SYSTEM_SETTINGS_PATH", system.join("settings.json"));
    let defaults = named("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", system_settings.with_file_name("system-defaults.json"));
    read_settings(reader, &system_settings, Reach::Managed)?;
    read_settings(reader, &defaults, Reach::Everywhere)?;
    read_policies(reader, &system.join("policies"), ADMIN_TIER, Reach::Managed)?;

    let own = reader.user_folder();
    read_settings(reader, &own.join("settings.json"), Reach::Everywhere)?;
    read_policies(reader, &own.join("policies"), USER_TIER, Reach::Everywhere)?;
    front_matter::read_all(reader, &own.join("agents"), Reach::Everywhere, add_agent);
    for extension in children(&own.join("extensions")) {
        read_extension(reader, &extension)?;
    }

    let trusted = read_if_present(&own.join("trustedFolders.json"))?;
    for (project, reach) in reader.projects(members(&trusted).map(|(folder, _)| folder)) {
        let folder = project.join(".gemini");
        read_settings(reader, &folder.join("settings.json"), reach)?;
        // Only some releases of Gemini CLI load a project's policies.
        read_policies(reader, &folder.join("policies"), PROJECT_TIER, Reach::Somewhere)?;
        front_matter::read_all(reader, &folder.join("agents"), reach, add_agent);
    }

    let switches = reader.open(&own.join("mcp-server-enablement.json"), Reach::Everywhere)?;
    for (server, _) in reader.source.entries(&read_if_present(&reader.source.path)?) {
        if switches[server.trim().to_lowercase()]["enabled"] == false {
            reader.add(Subject::Server(server), Effect::Off, "enabled");
        }
    }
    reader.add_logins(&own.join("mcp-oauth-tokens.json"), |store| {
        items(store).iter().filter_map(|login| login["serverName"].as_str()).collect()
    });
    Ok(())
}

fn read_settings(reader: &mut Reader, path: &Path, reach: Reach) -> Result<()> {
    let settings = reader.open(path, reach)?;
    reader.add_other_entries(&settings);
    reader.add_hooks(&settings["hooks"]);
    for server in texts(&settings["mcp"]["excluded"]).unwrap_or_default() {
        let subject = if server == "*" { Subject::EveryServer } else { Subject::Server(server) };
        reader.add(subject, Effect::Off, "mcp.excluded");
    }
    if let Some(allowed) = texts(&settings["mcp"]["allowed"]).filter(|allowed| !allowed.is_empty()) {
        reader.add(Subject::Unlisted(allowed), Effect::Off, "mcp.allowed");
    }

    let tools = &settings["tools"];
    if tools["core"].is_array() {
        reader.add_ranked(Subject::EveryServer, Effect::Deny, "tools.core", USER_TIER + 240);
    }
    for (list, effect, priority) in [
        (&tools["core"], Effect::Allow, 250),
        (&tools["allowed"], Effect::Allow, 300),
        (&tools["confirmationRequired"], Effect::Ask, 350),
    ] {
        for name in texts(list).unwrap_or_default() {
            add_rule(reader, &name, effect, USER_TIER + priority);
        }
    }
    add_excluded(reader, &tools["exclude"]);
    add_excluded(reader, &settings["excludeTools"]);
    for (name, agent) in members(&settings["agents"]["overrides"]) {
        add_agent(reader, name, agent);
    }

    for (key, tier) in [("policyPaths", USER_TIER), ("adminPolicyPaths", ADMIN_TIER)] {
        for named in texts(&settings[key]).unwrap_or_default() {
            read_policies(reader, &reader.environment.absolute(named), tier, reach)?;
        }
    }
    Ok(())
}

/// An excluded tool is never offered, whatever a policy allows, and its own name is enough.
fn add_excluded(reader: &mut Reader, list: &Value) {
    for name in texts(list).unwrap_or_default().into_iter().filter(|name| !name.contains('(')) {
        add_rule(reader, &name, Effect::Deny, u32::MAX);
        if !name.starts_with("mcp_") && !wildcard::has_wildcard(&name) {
            reader.add_ranked(Subject::Bare(name.clone()), Effect::Deny, &name, u32::MAX);
        }
    }
}

fn add_rule(reader: &mut Reader, name: &str, effect: Effect, priority: u32) {
    reader.add_ranked(Subject::Named(name.to_owned()), effect_if_understood(name, effect), name, priority);
}

/// Gemini CLI knows a wildcard only for all tools or for all of one server's, and its releases differ on others.
fn effect_if_understood(name: &str, effect: Effect) -> Effect {
    let stem = if name == "*" { "" } else { name.strip_suffix("_*").unwrap_or(name) };
    if wildcard::has_wildcard(stem) { effect.sometimes() } else { effect }
}

/// `place` is a folder of policy files, or one such file.
fn read_policies(reader: &mut Reader, place: &Path, tier: u32, reach: Reach) -> Result<()> {
    for path in [locations::files_in(place, &["toml"]), vec![place.to_owned()]].concat() {
        let policy = reader.open(&path, reach)?;
        // Of two rules with one priority, the first wins.
        for rule in items(&policy["rule"]).iter().rev().chain(items(&policy["safety_checker"])) {
            add_policy_rule(reader, rule, tier);
        }
    }
    Ok(())
}

fn add_policy_rule(reader: &mut Reader, rule: &Value, tier: u32) {
    let has_any = |keys: &[&str]| keys.iter().any(|key| !rule[key].is_null());
    let effect = match Effect::of_word(&rule["decision"]) {
        Effect::Allow if tier == EXTENSION_TIER => return,
        // These are about shell commands.
        _ if has_any(&["commandPrefix", "commandRegex"]) => return,
        Effect::Allow if has_any(&["argsPattern", "toolAnnotations"]) => Effect::Exception,
        _ if has_any(&["argsPattern", "toolAnnotations", "checker"]) => Effect::Condition,
        effect if has_any(&["modes", "interactive", "subagent"]) => effect.sometimes(),
        effect => effect,
    };
    let unranked = if effect == Effect::Allow { 0 } else { 999 };
    let priority = tier + rule["priority"].as_u64().map_or(unranked, |priority| priority.min(999) as u32);
    for tool in one_or_many(&rule["toolName"]).iter().map(|tool| tool.as_str().unwrap_or("*")) {
        let Some(server) = rule["mcpName"].as_str() else {
            add_rule(reader, tool, effect, priority);
            continue;
        };
        let (subject, effect) = match server {
            "*" if tool == "*" => (Subject::EveryServer, effect),
            // Its releases differ on whether one tool of every server can be named.
            "*" => (Subject::Bare(tool.to_owned()), effect.sometimes()),
            _ => {
                let pattern = tool.strip_prefix(&format!("mcp_{server}_")).unwrap_or(tool).to_owned();
                let is_understood = pattern == "*" || !wildcard::has_wildcard(&pattern);
                let subject = Subject::ToolsOf { server: server.to_owned(), pattern };
                (subject, if is_understood { effect } else { effect.sometimes() })
            }
        };
        reader.add_ranked(subject, effect, &format!("{server}.{tool}"), priority);
    }
}

fn add_agent(reader: &mut Reader, name: &str, agent: &Value) {
    for tool in front_matter::listed(&agent["tools"]) {
        reader.add(Subject::Named(tool.clone()), Effect::Restriction, &format!("the rule {tool} of {name}"));
    }
}

fn read_extension(reader: &mut Reader, folder: &Path) -> Result<()> {
    let manifest = reader.open(&folder.join("gemini-extension.json"), Reach::Everywhere)?;
    reader.add_other_entries(&manifest);
    add_excluded(reader, &manifest["excludeTools"]);
    let hooks = reader.open(&folder.join("hooks/hooks.json"), Reach::Everywhere)?;
    reader.add_hooks(&hooks["hooks"]);
    read_policies(reader, &folder.join("policies"), EXTENSION_TIER, Reach::Everywhere)
}
