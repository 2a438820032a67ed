//! Reads the rules by which a client denies a tool, asks before it or allows it, apart from the entries' own filters.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use tool_guardian_core::catalogue::Selector;
use tool_guardian_core::text;
use tool_guardian_engine::config::Environment;
use tool_guardian_engine::store::files::children;

use super::claude_code;
use super::client::{Client, Scope};
use super::draft::read_if_present;
use super::values::{items, members, one_or_many};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Deny,
    Ask,
    Allow,
}

pub(super) struct Rule {
    pub(super) effect: Effect,
    /// This is the rule as the user wrote it, for messages.
    pub(super) typed: String,
    /// This glob is matched against each way in which the client writes a tool's name.
    pattern: String,
}

/// A client keeps its lists of rules under these keys.
struct ListKeys {
    deny: &'static str,
    ask: &'static str,
    allow: &'static str,
}

/// This stands for the key of a list that the client does not have.
const NO_LIST: &str = "";
const PERMISSION_KEYS: ListKeys = ListKeys { deny: "deny", ask: "ask", allow: "allow" };

/// Returns the rules in the client's settings, and then those in the entries of `servers`. A file that cannot be read
/// is an error, because a denial in it would be lost.
pub(super) fn read(
    client: Client,
    scope: Scope,
    servers: &[(String, Value)],
    environment: &Environment,
) -> Result<Vec<Rule>> {
    let mut rules = Rules(Vec::new());
    match client {
        Client::ClaudeCode => rules.read_claude_code(scope, environment)?,
        Client::Cursor => rules.read_cursor(environment)?,
        Client::Continue => rules.read_continue(environment)?,
        Client::Gemini => rules.read_gemini(environment)?,
        Client::Opencode => rules.read_opencode(environment)?,
        _ => {}
    }
    for (server, entry) in servers {
        rules.add_from_entry(server, entry);
    }
    Ok(rules.0)
}

pub(super) fn files_of_both_scopes(client: Client, environment: &Environment) -> Vec<PathBuf> {
    [client.files(Scope::User, environment), client.files(Scope::Project, environment)].concat()
}

struct Rules(Vec<Rule>);

impl Rules {
    fn read_claude_code(&mut self, scope: Scope, environment: &Environment) -> Result<()> {
        let state = claude_code::read_state(environment)?;
        for path in claude_code::settings_files(&state, scope, environment) {
            self.add_lists(&read_if_present(&path)?["permissions"], PERMISSION_KEYS, claude_code_pattern);
        }
        Ok(())
    }

    fn read_cursor(&mut self, environment: &Environment) -> Result<()> {
        for path in [environment.home().join(".cursor/cli-config.json"), environment.absolute(".cursor/cli.json")] {
            self.add_lists(&read_if_present(&path)?["permissions"], PERMISSION_KEYS, cursor_pattern);
        }
        Ok(())
    }

    fn read_continue(&mut self, environment: &Environment) -> Result<()> {
        let file = read_if_present(&environment.home().join(".continue/permissions.yaml"))?;
        self.add_lists(&file, ListKeys { deny: "exclude", ask: "ask", allow: "allow" }, as_typed);
        Ok(())
    }

    fn read_gemini(&mut self, environment: &Environment) -> Result<()> {
        for path in files_of_both_scopes(Client::Gemini, environment) {
            let file = read_if_present(&path)?;
            self.add_lists(&file["tools"], ListKeys { deny: "exclude", ask: NO_LIST, allow: "allowed" }, as_typed);
            self.add_lists(&file, ListKeys { deny: "excludeTools", ask: NO_LIST, allow: "allowedTools" }, as_typed);
        }
        for folder in [environment.home().join(".gemini/policies"), environment.absolute(".gemini/policies")] {
            for path in children(&folder) {
                if path.extension().is_some_and(|extension| extension == "toml") {
                    self.add_gemini_policy(&read_if_present(&path)?);
                }
            }
        }
        Ok(())
    }

    fn add_gemini_policy(&mut self, policy: &Value) {
        for rule in items(&policy["rule"]) {
            for tool in one_or_many(&rule["toolName"]) {
                let pattern = match (rule["mcpName"].as_str(), tool.as_str()) {
                    (Some(server), tool) => format!("{server}__{}", tool.unwrap_or("*")),
                    (None, Some(tool)) => tool.to_owned(),
                    (None, None) => continue,
                };
                self.add(&rule["decision"], &pattern, pattern.clone());
            }
        }
    }

    fn read_opencode(&mut self, environment: &Environment) -> Result<()> {
        for path in files_of_both_scopes(Client::Opencode, environment) {
            let file = read_if_present(&path)?;
            for (typed, setting) in members(&file["tools"]).chain(members(&file["permission"])) {
                let effect = if setting.is_object() { &setting["*"] } else { setting };
                self.add(effect, typed, typed.clone());
            }
        }
        Ok(())
    }

    fn add_from_entry(&mut self, server: &str, entry: &Value) {
        for allow in ["autoApprove", "alwaysAllow"] {
            let keys = ListKeys { deny: NO_LIST, ask: NO_LIST, allow };
            self.add_lists(entry, keys, |tool| Some(format!("{server}__{tool}")));
        }
        for (tool, table) in members(&entry["tools"]) {
            let effect = if table["enabled"] == false { &table["enabled"] } else { &table["approval_mode"] };
            self.add(effect, &format!("{server}.tools.{tool}"), format!("{server}__{tool}"));
        }
        for key in ["trust", "default_tools_approval_mode"] {
            // `"trust": false` does not deny the server's tools.
            if entry[key] != false {
                self.add(&entry[key], &format!("{server}.{key}"), format!("{server}__*"));
            }
        }
    }

    /// `pattern_of` returns `None` for a rule that is not about MCP tools.
    fn add_lists(&mut self, block: &Value, keys: ListKeys, pattern_of: impl Fn(&str) -> Option<String>) {
        for (key, effect) in [(keys.deny, Effect::Deny), (keys.ask, Effect::Ask), (keys.allow, Effect::Allow)] {
            for typed in items(&block[key]).iter().filter_map(Value::as_str) {
                if let Some(pattern) = pattern_of(typed) {
                    self.0.push(Rule::new(effect, typed, pattern));
                }
            }
        }
    }

    fn add(&mut self, effect: &Value, typed: &str, pattern: String) {
        if let Some(effect) = Effect::parse(effect) {
            self.0.push(Rule::new(effect, typed, pattern));
        }
    }
}

fn claude_code_pattern(typed: &str) -> Option<String> {
    let name = typed.strip_prefix("mcp__")?.split('(').next()?;
    let is_whole_server = !name.contains("__") && !name.ends_with('*');
    Some(if is_whole_server { format!("{name}__*") } else { name.to_owned() })
}

fn cursor_pattern(typed: &str) -> Option<String> {
    Some(typed.strip_prefix("Mcp(")?.strip_suffix(')')?.replace(':', "__"))
}

fn as_typed(typed: &str) -> Option<String> {
    Some(typed.to_owned())
}

impl Effect {
    fn parse(value: &Value) -> Option<Self> {
        if let Value::Bool(is_allowed) = value {
            return Some(if *is_allowed { Self::Allow } else { Self::Deny });
        }
        match value.as_str()? {
            "false" | "deny" => Some(Self::Deny),
            "ask" | "ask_user" | "prompt" => Some(Self::Ask),
            "true" | "allow" | "approve" => Some(Self::Allow),
            _ => None,
        }
    }
}

impl Rule {
    pub(super) fn new(effect: Effect, typed: &str, pattern: String) -> Self {
        Self { effect, typed: text::one_line(typed), pattern }
    }

    pub(super) fn matches(&self, client: Client, server: &str, tool: &str) -> bool {
        let selector = Selector::new(&self.pattern);
        tool_prefixes(client, server).iter().any(|prefix| selector.matches_name(&format!("{prefix}{tool}")))
    }

    /// Returns the part of the pattern after the server's name. Unlike a list of the tools that match today, it also
    /// covers tools that the server does not have yet.
    pub(super) fn tool_pattern(&self, client: Client, server: &str) -> Option<&str> {
        let prefixes = tool_prefixes(client, server);
        prefixes.iter().filter(|prefix| !prefix.is_empty()).find_map(|prefix| self.pattern.strip_prefix(prefix))
    }
}

/// Returns what the client may put before a tool's own name.
fn tool_prefixes(client: Client, server: &str) -> Vec<String> {
    let sanitized = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let mut prefixes = vec![format!("{server}__"), format!("{sanitized}__")];
    match client {
        Client::Opencode => prefixes.push(format!("{sanitized}_")),
        Client::Gemini => prefixes.extend([format!("mcp_{server}_"), String::new()]),
        Client::Continue => prefixes.push(String::new()),
        _ => {}
    }
    prefixes
}
