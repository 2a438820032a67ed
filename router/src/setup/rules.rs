//! What a client's settings say about its servers and their tools, outside the entries' own filters.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::client::{Client, Scope};
use super::draft::peek;
use super::source::Source;
use tool_guardian_core::catalogue::Selector;
use tool_guardian_engine::config::Environment;
use tool_guardian_engine::store::files::children;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Deny,
    Ask,
    Allow,
}

pub(super) struct Rule {
    pub(super) effect: Effect,
    pub(super) typed: String,
    /// A glob over the ways in which a client writes a tool's name.
    pattern: String,
}

/// Whether the server is switched off somewhere else than in its entry.
pub(crate) fn is_switched_off(name: &str, source: &Source, file: &Value, environment: &Environment) -> bool {
    let lists = |list: &Value| list.as_array().is_some_and(|names| names.iter().any(|listed| listed == name));
    match (source.client, &source.project) {
        (Some(Client::Gemini), _) => {
            let switches = peek(&environment.home().join(".gemini/mcp-server-enablement.json")).unwrap_or_default();
            let (allowed, excluded) = (&file["mcp"]["allowed"], &file["mcp"]["excluded"]);
            lists(excluded)
                || allowed.is_array() && !lists(allowed)
                || switches[name.to_lowercase()]["enabled"] == false
        }
        (Some(Client::ClaudeCode), Some(project)) => {
            let state = Client::ClaudeCode
                .files(Scope::User, environment)
                .iter()
                .find_map(|path| peek(path).ok())
                .unwrap_or_default();
            let settings = ["settings.json", "settings.local.json"]
                .map(|name| peek(&project.join(".claude").join(name)).unwrap_or_default());
            let mut places = settings.iter().chain([&state["projects"][&*project.to_string_lossy()]]);
            places.any(|place| lists(&place["disabledMcpServers"]) || lists(&place["disabledMcpjsonServers"]))
        }
        _ => false,
    }
}

/// A guard of the host's that names this server, and that no policy could stand in for. Moving would disarm it.
pub(super) fn immovable_guard(name: &str, client: Client, scope: Scope, environment: &Environment) -> Option<String> {
    let members = |block: &Value| block.as_object().cloned().unwrap_or_default();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    match client {
        Client::Opencode => {
            let files = [Scope::User, Scope::Project].into_iter().flat_map(|scope| client.files(scope, environment));
            let mut agents = files.filter_map(|path| peek(&path).ok()).flat_map(|file| members(&file["agent"]));
            let names_it = |typed: &String| {
                let rule = Rule { effect: Effect::Deny, typed: String::new(), pattern: typed.clone() };
                typed != "*" && (rule.within(client, name).is_some() || rule.matches(client, name, "any"))
            };
            let (agent, _) = agents.find(|(_, agent)| {
                ["tools", "permission"].iter().any(|key| members(&agent[key]).keys().any(names_it))
            })?;
            Some(format!("the agent {agent} has rules of its own for it"))
        }
        Client::ClaudeCode => {
            let state = peek(&client.files(Scope::User, environment)[0]).unwrap_or_default();
            let mut projects = members(&state["projects"]).into_iter().filter(|_| scope == Scope::User);
            if let Some((folder, _)) =
                projects.find(|(_, project)| items(&project["disabledMcpServers"]).contains(&name.into()))
            {
                return Some(format!("it is switched off in {folder}"));
            }
            let watches = |hook: &Value| {
                hook["matcher"].as_str().is_some_and(|matcher| matcher.contains(&format!("mcp__{name}")))
            };
            let has_hook = |path: &PathBuf| {
                members(&peek(path).unwrap_or_default()["hooks"]).values().flat_map(items).any(|hook| watches(&hook))
            };
            claude_settings(&state, scope, environment)
                .into_iter()
                .find(has_hook)
                .map(|path| format!("a hook in {} watches its tools", path.display()))
        }
        _ => None,
    }
}

/// The user's servers run in every project, so each known project's settings count.
fn claude_settings(state: &Value, scope: Scope, environment: &Environment) -> Vec<PathBuf> {
    let known = state["projects"].as_object().into_iter().flatten().filter(|_| scope == Scope::User);
    let projects = known.map(|(folder, _)| PathBuf::from(folder)).chain([environment.absolute("")]);
    let folders =
        projects.map(|project| project.join(".claude")).chain([super::registration::claude_folder(environment)]);
    folders.flat_map(|folder| ["settings.json", "settings.local.json"].map(|name| folder.join(name))).collect()
}

/// A file of rules that cannot be read is an error: a denial in it would be lost.
pub(super) fn of(
    client: Client,
    scope: Scope,
    servers: &[(String, Value)],
    environment: &Environment,
) -> Result<Vec<Rule>> {
    let mut rules = Rules(Vec::new());
    let own_files = [Scope::User, Scope::Project].into_iter().flat_map(|scope| client.files(scope, environment));
    match client {
        Client::ClaudeCode => rules.of_claude_code(scope, environment)?,
        Client::Cursor => {
            for path in [environment.home().join(".cursor/cli-config.json"), environment.absolute(".cursor/cli.json")] {
                rules.listed(&peek(&path)?["permissions"], ["deny", "ask", "allow"], |typed| {
                    Some(typed.strip_prefix("Mcp(")?.strip_suffix(')')?.replace(':', "__"))
                });
            }
        }
        Client::Continue => rules.listed(
            &peek(&environment.home().join(".continue/permissions.yaml"))?,
            ["exclude", "ask", "allow"],
            as_typed,
        ),
        Client::Gemini => {
            for file in own_files.map(|path| peek(&path)).collect::<Result<Vec<_>>>()? {
                rules.listed(&file["tools"], ["exclude", "", "allowed"], as_typed);
                rules.listed(&file, ["excludeTools", "", "allowedTools"], as_typed);
            }
            rules.of_gemini_policies(environment)?;
        }
        Client::Opencode => {
            for file in own_files.map(|path| peek(&path)).collect::<Result<Vec<_>>>()? {
                for (typed, effect) in
                    ["tools", "permission"].into_iter().filter_map(|key| file[key].as_object()).flatten()
                {
                    rules.add(if effect.is_object() { &effect["*"] } else { effect }, typed, typed.clone());
                }
            }
        }
        _ => {}
    }
    for (server, entry) in servers {
        rules.listed(entry, ["", "", "autoApprove"], |tool| Some(format!("{server}__{tool}")));
        rules.listed(entry, ["", "", "alwaysAllow"], |tool| Some(format!("{server}__{tool}")));
        for (tool, table) in entry["tools"].as_object().into_iter().flatten() {
            let effect = if table["enabled"] == false { &table["enabled"] } else { &table["approval_mode"] };
            rules.add(effect, &format!("{server}.tools.{tool}"), format!("{server}__{tool}"));
        }
        for key in ["trust", "default_tools_approval_mode"].into_iter().filter(|key| entry[key] != false) {
            rules.add(&entry[key], &format!("{server}.{key}"), format!("{server}__*"));
        }
    }
    Ok(rules.0)
}

fn as_typed(typed: &str) -> Option<String> {
    Some(typed.to_owned())
}

struct Rules(Vec<Rule>);

impl Rules {
    fn add(&mut self, effect: &Value, typed: &str, pattern: String) {
        let effect = match effect.as_str().map_or_else(|| effect.to_string(), str::to_owned).as_str() {
            "false" | "deny" => Effect::Deny,
            "ask" | "ask_user" | "prompt" => Effect::Ask,
            "true" | "allow" | "approve" => Effect::Allow,
            _ => return,
        };
        self.0.push(Rule { effect, typed: tool_guardian_core::text::one_line(typed), pattern });
    }

    /// `keys` name the lists that deny, ask and allow.
    fn listed(&mut self, block: &Value, keys: [&str; 3], pattern: impl Fn(&str) -> Option<String>) {
        for (key, effect) in keys.into_iter().zip(["deny", "ask", "allow"]) {
            for typed in block[key].as_array().into_iter().flatten().filter_map(Value::as_str) {
                pattern(typed).into_iter().for_each(|pattern| self.add(&effect.into(), typed, pattern));
            }
        }
    }

    fn of_claude_code(&mut self, scope: Scope, environment: &Environment) -> Result<()> {
        let state = peek(&Client::ClaudeCode.files(Scope::User, environment)[0])?;
        let whole_server = |name: &str| {
            if name.contains("__") || name.ends_with('*') { name.to_owned() } else { format!("{name}__*") }
        };
        let pattern = |typed: &str| Some(whole_server(typed.strip_prefix("mcp__")?.split('(').next()?));
        for path in claude_settings(&state, scope, environment) {
            self.listed(&peek(&path)?["permissions"], ["deny", "ask", "allow"], pattern);
        }
        Ok(())
    }

    fn of_gemini_policies(&mut self, environment: &Environment) -> Result<()> {
        let paths = [environment.home().join(".gemini/policies"), environment.absolute(".gemini/policies")]
            .map(|folder| children(&folder))
            .concat();
        for path in paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "toml")) {
            for rule in peek(path)?["rule"].as_array().into_iter().flatten() {
                let tools = rule["toolName"].as_array().map_or(std::slice::from_ref(&rule["toolName"]), Vec::as_slice);
                for tool in tools.iter().filter_map(|tool| tool.as_str().or(rule["mcpName"].as_str().map(|_| "*"))) {
                    let pattern =
                        rule["mcpName"].as_str().map_or_else(|| tool.to_owned(), |server| format!("{server}__{tool}"));
                    self.add(&rule["decision"], &pattern, pattern.clone());
                }
            }
        }
        Ok(())
    }
}

impl Rule {
    /// What each client puts before a tool's own name.
    fn prefixes(client: Client, server: &str) -> Vec<String> {
        let tidied = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let mut prefixes = vec![format!("{server}__"), format!("{tidied}__")];
        match client {
            Client::Opencode => prefixes.push(format!("{tidied}_")),
            Client::Gemini => prefixes.extend([format!("mcp_{server}_"), String::new()]),
            Client::Continue => prefixes.push(String::new()),
            _ => {}
        }
        prefixes
    }

    pub(super) fn matches(&self, client: Client, server: &str, tool: &str) -> bool {
        let selector = Selector::new(&self.pattern);
        Self::prefixes(client, server).iter().any(|prefix| selector.matches_name(&format!("{prefix}{tool}")))
    }

    /// The part after the server's name, which also covers tools that the server does not have yet.
    pub(super) fn within(&self, client: Client, server: &str) -> Option<&str> {
        Self::prefixes(client, server)
            .iter()
            .filter(|prefix| !prefix.is_empty())
            .find_map(|prefix| self.pattern.strip_prefix(prefix))
    }
}
