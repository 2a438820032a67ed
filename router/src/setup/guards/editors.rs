//! Reads the guards of the editors and their extensions, each of which has only a few kinds.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use tool_guardian_engine::config::reader::texts;
use tool_guardian_engine::store::files::children;

use super::reader::Reader;
use super::{Effect, Reach, Subject, front_matter, wildcard};
use crate::setup::locations::{self, path_from};
use crate::setup::values::members;

/// Cline cuts a long or odd name to this length, and adds `_` and eight digits of a hash.
const CLINE_NAME_STEM: usize = 55;

pub(super) fn read_cline(reader: &mut Reader) -> Result<()> {
    let environment = reader.environment;
    let usual = locations::cline_data_folder(environment).join("settings/global-settings.json");
    let settings =
        reader.open(&path_from("CLINE_GLOBAL_SETTINGS_PATH", environment).unwrap_or(usual), Reach::Everywhere)?;
    reader.add_each(&settings["disabledTools"], Effect::Deny, |name| {
        let is_hash = |end: &str| end.len() == 8 && end.chars().all(|c| c.is_ascii_hexdigit());
        match name.rsplit_once('_').filter(|(_, end)| is_hash(end)) {
            _ if wildcard::has_wildcard(name) => None,
            Some((stem, _)) => {
                Some(Subject::Named(format!("{stem}{}", if stem.len() < CLINE_NAME_STEM { "" } else { "*" })))
            }
            None => Some(Subject::Named(name.to_owned())),
        }
    });

    let mut folders = vec![environment.home().join("Documents/Cline/Hooks"), reader.user_folder().join("hooks")];
    folders.extend([".clinerules/hooks", ".cline/hooks"].map(|folder| environment.absolute(folder)));
    for script in folders.iter().flat_map(|folder| children(folder)) {
        let effect = match script.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "pretooluse" => Effect::HookBefore,
            "posttooluse" => Effect::HookAfter,
            _ => continue,
        };
        reader.enter(&script, Reach::Everywhere);
        reader.add(Subject::EveryServer, effect, "");
    }
    Ok(())
}

pub(super) fn read_continue(reader: &mut Reader) -> Result<()> {
    reader.add_entries_of_other_files()?;
    let permissions = reader.open(&reader.user_folder().join("permissions.yaml"), Reach::Everywhere)?;
    for (key, effect) in [("allow", Effect::Allow), ("ask", Effect::Ask), ("exclude", Effect::Deny)] {
        for rule in texts(&permissions[key]).unwrap_or_default() {
            match rule.split_once('(') {
                None => reader.add(Subject::Bare(rule.clone()), effect, &rule),
                Some((tool, _)) if effect != Effect::Allow => {
                    reader.add(Subject::Bare(tool.to_owned()), Effect::Condition, &rule);
                }
                Some(_) => {}
            }
        }
    }
    Ok(())
}

pub(super) fn read_cursor(reader: &mut Reader) -> Result<()> {
    reader.add_entries_of_other_files()?;
    let managed = locations::managed_folder("cursor", "Cursor", r"ProgramData\Cursor");
    read_hooks(reader, [managed.join("hooks.json")], Reach::Managed)?;
    let own = reader.user_folder();
    let cli = path_from("CURSOR_CONFIG_DIR", reader.environment).unwrap_or_else(|| own.clone());
    let mut files = vec![(cli.join("cli-config.json"), Reach::Everywhere)];
    read_hooks(reader, [own.join("hooks.json")], Reach::Everywhere)?;
    for (project, reach) in reader.projects(std::iter::empty()) {
        read_hooks(reader, [project.join(".cursor/hooks.json")], reach)?;
        files.push((project.join(".cursor/cli.json"), reach));
    }
    for (path, reach) in files {
        let settings = reader.open(&path, reach)?;
        for (key, effect) in [("allow", Effect::Allow), ("ask", Effect::Ask), ("deny", Effect::Deny)] {
            reader.add_each(&settings["permissions"][key], effect, |rule| {
                let name = rule.strip_prefix("Mcp(")?.strip_suffix(')')?.trim();
                Some(Subject::Named(if name.contains(':') { name.to_owned() } else { format!("{name}:*") }))
            });
        }
    }
    for project in children(&own.join("projects")) {
        let path = project.join("mcp-disabled.json");
        reader.enter(&path, Reach::Somewhere);
        for server in texts(&tool_guardian_engine::config::read_value(&path).unwrap_or_default()).unwrap_or_default() {
            reader.add(Subject::Server(server), Effect::Off, "a switch");
        }
    }
    Ok(())
}

pub(super) fn read_vscode(reader: &mut Reader) -> Result<()> {
    reader.add_entries_of_other_files()?;
    let own = match &reader.source.project {
        None => reader.source.path.with_file_name(""),
        Some(_) => reader.user_folder(),
    };
    read_vscode_settings(reader, own.join("settings.json"), Reach::Everywhere)?;
    front_matter::read_all(reader, &own.join("prompts"), Reach::Everywhere, add_vscode_agent);
    read_hooks(
        reader,
        locations::files_in(&reader.environment.home().join(".copilot/hooks"), &["json"]),
        Reach::Everywhere,
    )?;
    for (project, reach) in reader.projects(std::iter::empty()) {
        read_vscode_settings(reader, project.join(".vscode/settings.json"), reach)?;
        read_hooks(reader, locations::files_in(&project.join(".github/hooks"), &["json"]), reach)?;
        for kind in ["agents", "chatmodes", "prompts"] {
            front_matter::read_all(reader, &project.join(".github").join(kind), reach, add_vscode_agent);
        }
    }
    Ok(())
}

fn read_vscode_settings(reader: &mut Reader, path: PathBuf, reach: Reach) -> Result<()> {
    let settings = reader.open(&path, reach)?;
    reader.add_server_lists(&settings["chat.mcp.allowedServers"], &settings["chat.mcp.deniedServers"]);
    if settings["chat.mcp.access"] == "registry" {
        reader.add(Subject::EveryServer, Effect::AllowList, "");
    }
    for (tool, _) in
        members(&settings["chat.tools.eligibleForAutoApproval"]).filter(|(_, is_eligible)| **is_eligible == false)
    {
        reader.add(Subject::Named(tool.clone()), Effect::Ask, tool);
    }
    Ok(())
}

fn add_vscode_agent(reader: &mut Reader, name: &str, agent: &Value) {
    for tool in front_matter::listed(&agent["tools"]) {
        let label = format!("the rule {tool} of {name}");
        reader.add(Subject::Named(tool.clone()), Effect::Restriction, &label);
        reader.add(Subject::Server(tool), Effect::Restriction, &label);
    }
    reader.add_hooks(&agent["hooks"]);
}

pub(super) fn read_windsurf(reader: &mut Reader) -> Result<()> {
    read_hooks(reader, [reader.user_folder().join("hooks.json")], Reach::Everywhere)
}

pub(super) fn read_zed(reader: &mut Reader) -> Result<()> {
    reader.add_entries_of_other_files()?;
    for path in locations::user_files(reader.client, reader.environment) {
        let settings = reader.open(&path, Reach::Everywhere)?;
        reader.call_timeout = settings["context_server_timeout"].as_f64().or(reader.call_timeout);
        for (tool, rule) in members(&settings["agent"]["tool_permissions"]["tools"]) {
            reader.add(Subject::Named(tool.clone()), Effect::of_word(&rule["default"]), tool);
        }
        for (name, profile) in members(&settings["agent"]["profiles"]) {
            for (server, _) in members(&profile["context_servers"]) {
                reader.add(Subject::Server(server.clone()), Effect::Restriction, &format!("the profile {name}"));
            }
        }
    }
    Ok(())
}

fn read_hooks(reader: &mut Reader, files: impl IntoIterator<Item = PathBuf>, reach: Reach) -> Result<()> {
    for path in files {
        let file = reader.open(&path, reach)?;
        reader.add_hooks(&file["hooks"]);
    }
    Ok(())
}
