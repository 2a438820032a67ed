//! A source is the block of servers in one client's file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tool_guardian_engine::config::{self, Environment};

use super::client::{Client, Scope};
use super::draft::Draft;
use super::{locations, repository, values};

#[derive(Clone)]
pub(crate) struct Source {
    /// This is `None` for a file that the user named, and that is no known client's. It is read as the router's own.
    pub(crate) client: Option<Client>,
    pub(crate) path: PathBuf,
    /// These keys lead from the top of the file to the block.
    keys: Vec<String>,
    /// If these are one project's servers, this is its folder.
    pub(crate) project: Option<PathBuf>,
}

impl Source {
    /// Returns a source for each file that exists, with its content or the reason why it cannot be read.
    pub(crate) fn find(client: Client, scope: Scope, environment: &Environment) -> Vec<Result<(Self, Draft)>> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        for path in locations::files(client, scope, environment) {
            if let Ok(real_path) = path.canonicalize()
                && seen.insert(real_path)
            {
                found.push(Self::open(client, scope, &path, environment));
            }
        }
        if client == Client::ClaudeCode && scope == Scope::Project {
            // Claude Code also keeps servers for a project in the user's file.
            let folder = repository::main_root(&environment.absolute(""));
            for (users_source, draft) in Self::find(client, Scope::User, environment).into_iter().flatten() {
                let keys = vec!["projects".to_owned(), repository::claude_code_key(&folder), "mcpServers".to_owned()];
                let source = Self { keys, project: Some(folder.clone()), ..users_source };
                if !source.entries(&draft.value).is_empty() {
                    found.push(Ok((source, draft)));
                }
            }
        }
        found
    }

    pub(crate) fn open(client: Client, scope: Scope, path: &Path, environment: &Environment) -> Result<(Self, Draft)> {
        let project = (scope == Scope::Project).then(|| locations::project_folder(client, environment));
        Self::open_in(Some(client), project, path)
    }

    /// Opens a file that the user named. Its place or its keys tell whose it is.
    pub(crate) fn named(path: &Path, environment: &Environment) -> Result<(Self, Draft)> {
        std::fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        match owner_by_place(path, environment) {
            Some((client, project)) => Self::open_in(Some(client), project, path),
            None => Self::open_in(owner_by_keys(&Draft::open(path)?.value), None, path),
        }
    }

    fn open_in(client: Option<Client>, project: Option<PathBuf>, path: &Path) -> Result<(Self, Draft)> {
        let draft = Draft::open(path)?;
        let keys = keys_of_block(client, &draft.value).iter().map(|key| (*key).to_owned()).collect();
        Ok((Self { client, path: path.to_owned(), keys, project }, draft))
    }

    /// Returns whether this is the block at `keys` in the file at `path`.
    pub(super) fn is_at(&self, path: &Path, keys: &[&str]) -> bool {
        self.keys == keys && is_same_file(&self.path, path)
    }

    pub(crate) fn entries(&self, file: &Value) -> Vec<(String, Value)> {
        entries_of(self.keys.iter().fold(file, |value, key| &value[key]))
    }

    /// Returns a member of the object that holds the block.
    pub(super) fn beside_block<'a>(&self, file: &'a Value, key: &str) -> &'a Value {
        &self.keys.iter().rev().skip(1).rev().fold(file, |value, key| &value[key])[key]
    }

    pub(super) fn has_entry(&self, file: &Value, name: &str) -> bool {
        self.entries(file).iter().any(|(known, _)| known == name)
    }

    /// The entry replaces any other of that name.
    pub(super) fn insert(&self, file: &mut Value, name: &str, entry: Value) -> Result<()> {
        match self.block(file)? {
            Value::Array(list) => {
                let mut named_entry = json!({"name": name});
                for (key, value) in values::members(&entry) {
                    named_entry[key] = value.clone();
                }
                list.retain(|known| name_in_list(known) != name || *known == named_entry);
                if !list.contains(&named_entry) {
                    list.push(named_entry);
                }
            }
            block => block[name] = entry,
        }
        Ok(())
    }

    pub(super) fn remove(&self, file: &mut Value, name: &str) -> Result<()> {
        match self.block(file)? {
            Value::Array(list) => list.retain(|known| name_in_list(known) != name),
            Value::Object(block) => {
                block.shift_remove(name);
            }
            _ => {}
        }
        Ok(())
    }

    fn block<'a>(&self, file: &'a mut Value) -> Result<&'a mut Value> {
        let empty = if config::is_yaml(&self.path) { json!([]) } else { json!({}) };
        values::container_at(file, &self.keys, empty).with_context(|| format!("cannot edit {}", self.path.display()))
    }
}

pub(super) fn keys_of_block(client: Option<Client>, file: &Value) -> &'static [&'static str] {
    // With a `type`, it is the entry of a server that is called "servers".
    let has_nested_block = file["mcp"]["servers"].as_object().is_some_and(|block| !block.contains_key("type"));
    match client {
        Some(Client::Codex) => &["mcp_servers"],
        Some(Client::Zed) => &["context_servers"],
        Some(Client::Vscode | Client::Opencode) if has_nested_block => &["mcp", "servers"],
        Some(Client::Vscode) => &["servers"],
        Some(Client::Opencode) => &["mcp"],
        _ => &["mcpServers"],
    }
}

pub(super) fn entries_of(block: &Value) -> Vec<(String, Value)> {
    match block {
        Value::Object(block) => block.iter().map(|(name, entry)| (name.clone(), entry.clone())).collect(),
        Value::Array(list) => list.iter().map(|entry| (name_in_list(entry).to_owned(), entry.clone())).collect(),
        _ => Vec::new(),
    }
}

pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// Returns the client, and the project if the file is one's. A copy from elsewhere is known by its name.
fn owner_by_place(path: &Path, environment: &Environment) -> Option<(Client, Option<PathBuf>)> {
    let has_file = |files: Vec<PathBuf>| files.iter().any(|known| known == path);
    if let Some(client) = Client::all().find(|client| has_file(locations::user_files(*client, environment))) {
        return Some((client, None));
    }
    // OpenCode has a file in `.opencode` too, so the farthest folder that fits is the project.
    for project in Vec::from_iter(path.ancestors().skip(1).take(3)).into_iter().rev() {
        if let Some(client) = Client::all().find(|client| has_file(locations::project_files(*client, project))) {
            return Some((client, Some(project.to_owned())));
        }
    }
    let client = match path.file_name()?.to_str()? {
        ".claude.json" => Client::ClaudeCode,
        "claude_desktop_config.json" => Client::ClaudeDesktop,
        "cline_mcp_settings.json" => Client::Cline,
        "mcp_config.json" => Client::Windsurf,
        _ => return None,
    };
    Some((client, None))
}

fn owner_by_keys(file: &Value) -> Option<Client> {
    if file["mcpServers"].is_array() {
        Some(Client::Continue)
    } else if file["mcpServers"].is_object() {
        None
    } else if file["mcp_servers"].is_object() {
        Some(Client::Codex)
    } else if file["context_servers"].is_object() {
        Some(Client::Zed)
    } else if file["servers"].is_object() {
        Some(Client::Vscode)
    } else if file["mcp"].is_object() {
        Some(Client::Opencode)
    } else {
        None
    }
}

fn name_in_list(entry: &Value) -> &str {
    entry["name"].as_str().or(entry["uses"].as_str()).unwrap_or("unnamed")
}
