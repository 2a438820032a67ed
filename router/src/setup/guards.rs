//! Finds the settings outside a server's entry that switch it off or restrict it, and so keep it in the client.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tool_guardian_engine::config::Environment;

use super::claude_code;
use super::client::{Client, Scope};
use super::draft::read_if_present;
use super::rules::{self, Effect, Rule};
use super::source::Source;
use super::values::{items, lists_name, members};

/// A guard is a setting of the client's that names a server, and that the router's policy cannot replace. It would
/// stop applying if the server moved.
#[derive(Debug, thiserror::Error)]
pub(super) enum Guard {
    #[error("the agent {agent} has rules of its own for it")]
    AgentRules { agent: String },
    #[error("it is switched off in {project}")]
    OffInProject { project: String },
    #[error("a hook in {} watches its tools", .settings.display())]
    Hook { settings: PathBuf },
}

pub(super) fn find(server: &str, client: Client, scope: Scope, environment: &Environment) -> Option<Guard> {
    match client {
        Client::Opencode => find_in_opencode(server, environment),
        Client::ClaudeCode => find_in_claude_code(server, scope, environment),
        _ => None,
    }
}

fn find_in_opencode(server: &str, environment: &Environment) -> Option<Guard> {
    for path in rules::files_of_both_scopes(Client::Opencode, environment) {
        let file = read_if_present(&path).unwrap_or_default();
        for (agent, settings) in members(&file["agent"]) {
            let mut rules = members(&settings["tools"]).chain(members(&settings["permission"]));
            if rules.any(|(pattern, _)| opencode_pattern_names(pattern, server)) {
                return Some(Guard::AgentRules { agent: agent.clone() });
            }
        }
    }
    None
}

fn opencode_pattern_names(pattern: &str, server: &str) -> bool {
    if pattern == "*" {
        return false;
    }
    let rule = Rule::new(Effect::Deny, pattern, pattern.to_owned());
    rule.tool_pattern(Client::Opencode, server).is_some() || rule.matches(Client::Opencode, server, "any")
}

fn find_in_claude_code(server: &str, scope: Scope, environment: &Environment) -> Option<Guard> {
    let state = claude_code::read_state(environment).unwrap_or_default();
    if scope == Scope::User {
        for (project, settings) in members(&state["projects"]) {
            if lists_name(&settings["disabledMcpServers"], server) {
                return Some(Guard::OffInProject { project: project.clone() });
            }
        }
    }
    let files = claude_code::settings_files(&state, scope, environment);
    let settings = files.into_iter().find(|path| has_hook_for(server, path))?;
    Some(Guard::Hook { settings })
}

fn has_hook_for(server: &str, settings_file: &Path) -> bool {
    let settings = read_if_present(settings_file).unwrap_or_default();
    let tool_prefix = format!("mcp__{server}");
    let hooks = members(&settings["hooks"]).flat_map(|(_, hooks)| items(hooks));
    hooks.filter_map(|hook| hook["matcher"].as_str()).any(|matcher| matcher.contains(&tool_prefix))
}

/// Returns whether the server is switched off somewhere other than in its entry.
pub(crate) fn is_switched_off(server: &str, source: &Source, file: &Value, environment: &Environment) -> bool {
    match (source.client, &source.project) {
        (Some(Client::Gemini), _) => is_off_in_gemini(server, file, environment),
        (Some(Client::ClaudeCode), Some(project)) => is_off_in_claude_code(server, project, environment),
        _ => false,
    }
}

fn is_off_in_gemini(server: &str, file: &Value, environment: &Environment) -> bool {
    let switches = read_if_present(&environment.home().join(".gemini/mcp-server-enablement.json")).unwrap_or_default();
    let allowed = &file["mcp"]["allowed"];
    lists_name(&file["mcp"]["excluded"], server)
        || (allowed.is_array() && !lists_name(allowed, server))
        || switches[server.to_lowercase()]["enabled"] == false
}

fn is_off_in_claude_code(server: &str, project: &Path, environment: &Environment) -> bool {
    let disables_server = |settings: &Value| {
        lists_name(&settings["disabledMcpServers"], server) || lists_name(&settings["disabledMcpjsonServers"], server)
    };
    let state = claude_code::read_state(environment).unwrap_or_default();
    let settings = claude_code::project_settings_files(project).map(|path| read_if_present(&path).unwrap_or_default());
    settings.iter().any(disables_server) || disables_server(&state["projects"][&*project.to_string_lossy()])
}
