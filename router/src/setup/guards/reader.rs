//! Collects guards from one file after another, and reads the forms that several clients share.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use tool_guardian_engine::config::reader::texts;
use tool_guardian_engine::config::{self, Environment};

use super::{Effect, Guard, Guards, Reach, Subject};
use crate::setup::client::Client;
use crate::setup::draft::read_if_present;
use crate::setup::source::{self, Source};
use crate::setup::values::{items, members};
use crate::setup::{locations, repository};

/// In most clients a denial beats a question, and that beats an allowance, wherever each stands.
const ALLOW_PRIORITY: u32 = 1;
const ASK_PRIORITY: u32 = 2;
const DENY_PRIORITY: u32 = 3;
/// Gemini CLI has this priority for an entry's `trust`.
const TRUST_PRIORITY: u32 = 4_200;

pub(super) struct Reader<'a> {
    pub(super) client: Client,
    pub(super) source: &'a Source,
    pub(super) environment: &'a Environment,
    pub(super) call_timeout: Option<f64>,
    list: Vec<Guard>,
    /// Guards that are added now come from this file.
    file: PathBuf,
    reach: Reach,
    seen: HashSet<PathBuf>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(client: Client, source: &'a Source, environment: &'a Environment) -> Self {
        let (file, reach) = (source.path.clone(), Reach::Everywhere);
        Self { client, source, environment, call_timeout: None, list: Vec::new(), file, reach, seen: HashSet::new() }
    }

    pub(super) fn finish(mut self) -> Guards {
        self.list.sort_by_key(|guard| guard.priority);
        Guards { client: self.client, list: self.list, call_timeout: self.call_timeout }
    }

    pub(super) fn user_folder(&self) -> PathBuf {
        locations::user_folder(self.client, self.environment)
    }

    /// Returns the folders of the projects in which the source's servers run, each with the reach of its settings.
    /// `known` are the projects that the client has on record.
    pub(super) fn projects<'k>(&self, known: impl Iterator<Item = &'k String>) -> Vec<(PathBuf, Reach)> {
        let current = self.environment.absolute("");
        let around = |folder: &Path| {
            if self.client.looks_in_parents() {
                repository::folders_up_to_root(folder)
            } else {
                vec![folder.to_owned()]
            }
        };
        let Some(project) = &self.source.project else {
            let folders = around(&current).into_iter().rev().chain(known.map(PathBuf::from));
            return folders.map(|folder| (folder, Reach::Somewhere)).collect();
        };
        let mut folders = around(if current.starts_with(project) { &current } else { project });
        folders.reverse();
        folders.extend(known.map(PathBuf::from).filter(|folder| folder.starts_with(project)));
        let reach = |folder: &Path| if project.starts_with(folder) { Reach::Everywhere } else { Reach::Somewhere };
        folders.into_iter().map(|folder| (folder.clone(), reach(&folder))).collect()
    }

    /// Reads a file, whose guards are added next. One that is missing, or was read before, is `Null`.
    pub(super) fn open(&mut self, path: &Path, reach: Reach) -> Result<Value> {
        if !self.enter(path, reach) {
            return Ok(Value::Null);
        }
        match read_if_present(path) {
            Err(_) if reach == Reach::Somewhere => {
                self.add_unreadable(&std::fs::read(path).unwrap_or_default());
                Ok(Value::Null)
            }
            read => read,
        }
    }

    /// A broken file in some other project, or of one agent, holds back only the servers that it mentions.
    pub(super) fn add_unreadable(&mut self, content: &[u8]) {
        let text = String::from_utf8_lossy(content).into_owned();
        self.add(Subject::NamedIn(text), Effect::Unreadable, "");
    }

    /// Makes the next guards come from `path`, and returns whether this is the first time.
    pub(super) fn enter(&mut self, path: &Path, reach: Reach) -> bool {
        self.file = path.to_owned();
        self.reach = reach;
        self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    pub(super) fn add(&mut self, subject: Subject, effect: Effect, label: &str) {
        let priority = match effect {
            Effect::Deny => DENY_PRIORITY,
            Effect::Ask => ASK_PRIORITY,
            _ => ALLOW_PRIORITY,
        };
        self.add_ranked(subject, effect, label, priority);
    }

    /// Among guards of one priority, a later one wins.
    pub(super) fn add_ranked(&mut self, subject: Subject, effect: Effect, label: &str, priority: u32) {
        let effect = if self.reach == Reach::Somewhere { effect.sometimes() } else { effect };
        let (file, reach) = (self.file.clone(), self.reach);
        self.list.push(Guard { subject, effect, label: label.to_owned(), file, reach, priority });
    }

    /// Adds a guard for each text of a list. `subject_of` returns `None` for a rule that is not about MCP tools.
    pub(super) fn add_each(&mut self, list: &Value, effect: Effect, subject_of: impl Fn(&str) -> Option<Subject>) {
        for typed in texts(list).unwrap_or_default() {
            if let Some(subject) = subject_of(&typed) {
                self.add(subject, effect, &typed);
            }
        }
    }

    /// Notes the servers of the open file, unless they are the source's own.
    pub(super) fn add_other_entries(&mut self, file: &Value) {
        self.add_other_entries_at(file, source::keys_of_block(Some(self.client), file));
    }

    pub(super) fn add_other_entries_at(&mut self, file: &Value, keys: &[&str]) {
        if !self.source.is_at(&self.file, keys) {
            for (name, _) in source::entries_of(keys.iter().fold(file, |value, key| &value[key])) {
                self.add(Subject::Server(name), Effect::OtherEntry, "");
            }
        }
    }

    /// Notes the servers in the client's other files, for the user and for the projects.
    pub(super) fn add_entries_of_other_files(&mut self) -> Result<()> {
        let mut files = locations::user_files(self.client, self.environment);
        if !self.client.reads_files_together() && self.source.project.is_none() {
            files.clear();
        }
        for (project, _) in self.projects(std::iter::empty()) {
            files.extend(locations::project_files(self.client, &project));
        }
        for path in files {
            self.file.clone_from(&path);
            self.add_other_entries(&read_if_present(&path)?);
        }
        Ok(())
    }

    /// Reads a block in which each event has a list of hooks, each with an optional `matcher`.
    pub(super) fn add_hooks(&mut self, hooks: &Value) {
        for (event, list) in members(hooks) {
            let effect = match event.to_lowercase().replace('_', "").as_str() {
                "pretooluse" | "permissionrequest" | "beforetool" | "beforemcpexecution" | "premcptooluse" => {
                    Some(Effect::HookBefore)
                }
                "posttooluse" | "posttoolusefailure" | "permissiondenied" | "aftertool" | "aftermcpexecution"
                | "postmcptooluse" => Some(Effect::HookAfter),
                _ => None,
            };
            for hook in items(list) {
                let matcher = hook["matcher"].as_str().unwrap_or_default();
                let handlers = items(&hook["hooks"]);
                // A handler with an `if` runs only for the tool that it names.
                let is_for_other_tools =
                    |handler: &Value| handler["if"].as_str().is_some_and(|rule| !rule.contains("mcp__"));
                match effect {
                    Some(_) if !handlers.is_empty() && handlers.iter().all(is_for_other_tools) => {}
                    Some(effect) => self.add(Subject::Matcher(matcher.to_owned()), effect, matcher),
                    None if event.starts_with("Elicitation") => {
                        for server in matcher.split(['|', ',']) {
                            self.add(Subject::Server(server.trim().to_owned()), Effect::HookBefore, matcher);
                        }
                    }
                    None => {}
                }
                // Such a handler calls a tool of the server.
                for server in handlers.iter().filter_map(|handler| handler["server"].as_str()) {
                    self.add(Subject::Server(server.to_owned()), Effect::HookBefore, event);
                }
            }
        }
    }

    /// Reads lists whose items each have a `serverName`, a `serverCommand` or a `serverUrl`.
    pub(super) fn add_server_lists(&mut self, allowed: &Value, denied: &Value) {
        if allowed.is_array() {
            self.add(Subject::EveryServer, Effect::AllowList, "");
        }
        for item in items(denied) {
            match item["serverName"].as_str() {
                Some(name) => self.add(Subject::Server(name.to_owned()), Effect::Off, name),
                None => self.add(Subject::Launch(item.clone()), Effect::Off, ""),
            }
        }
    }

    /// Notes the servers to which the client has logged in. A store that cannot be read may be encrypted, or a keychain.
    pub(super) fn add_logins(&mut self, path: &Path, servers_in: fn(&Value) -> Vec<&str>) {
        self.enter(path, Reach::Everywhere);
        let store = config::read_value(path).unwrap_or_default();
        for server in servers_in(&store) {
            self.add(Subject::Server(server.to_owned()), Effect::Login, "");
        }
    }

    /// Reads the keys of the source's own entries that say which tools need the user's approval.
    pub(super) fn add_rules_in_entries(&mut self, file: &Value) {
        self.enter(&self.source.path.clone(), Reach::Everywhere);
        for (server, entry) in self.source.entries(file) {
            let tools = |pattern: &str| Subject::ToolsOf { server: server.clone(), pattern: pattern.to_owned() };
            for key in ["autoApprove", "alwaysAllow"].into_iter().filter(|key| !items(&entry[*key]).is_empty()) {
                self.add_ranked(tools("*"), Effect::Allow, &format!("{server}.{key}"), 0);
            }
            if entry["trust"] == true && self.client == Client::Gemini {
                self.add_ranked(tools("*"), Effect::Allow, &format!("{server}.trust"), TRUST_PRIORITY);
            }
            for (tool, setting) in members(&entry["toolPermissions"]) {
                self.add(tools(tool), Effect::of_word(setting), &format!("{server}.toolPermissions.{tool}"));
            }
            // In Codex a tool's own mode beats the server's. `auto` goes by annotations, which the router passes on.
            let default = ("*", &entry["default_tools_approval_mode"], "default_tools_approval_mode".to_owned());
            let own = members(&entry["tools"]).map(|(tool, table)| {
                let setting = if table["enabled"] == false { &table["enabled"] } else { &table["approval_mode"] };
                (tool.as_str(), setting, format!("tools.{tool}"))
            });
            for (pattern, setting, key) in std::iter::once(default).chain(own) {
                if !setting.is_null() && setting != "auto" {
                    self.add_ranked(tools(pattern), Effect::of_word(setting), &format!("{server}.{key}"), 0);
                }
            }
            if !entry["oauth"]["tokens"].is_null() {
                self.add(Subject::Server(server.clone()), Effect::Login, "");
            }
        }
    }
}

impl Effect {
    /// A word that is not known may be a restriction, and so counts as a question.
    pub(super) fn of_word(word: &Value) -> Self {
        match (word.as_bool(), word.as_str()) {
            (Some(true), _) | (_, Some("allow" | "approve" | "true")) => Self::Allow,
            (Some(false), _) | (_, Some("deny" | "blocked" | "false")) => Self::Deny,
            _ => Self::Ask,
        }
    }

    /// Returns what the effect comes to if it holds only for one project, agent or mode.
    pub(super) fn sometimes(self) -> Self {
        match self {
            Self::Deny | Self::Ask | Self::Off => Self::Restriction,
            Self::Allow => Self::Exception,
            other => other,
        }
    }
}
