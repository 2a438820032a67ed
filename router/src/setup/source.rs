//! A source is the block of servers in one client's file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tool_guardian_engine::config::{self, Environment};

use super::client::{Client, Scope};
use super::draft::Draft;
use super::values;

#[derive(Clone)]
pub(crate) struct Source {
    /// This is `None` for a file in the standard form that the user named.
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
        for path in client.files(scope, environment) {
            if let Ok(real_path) = path.canonicalize()
                && seen.insert(real_path)
            {
                found.push(Self::open(client, scope, &path, environment));
            }
        }
        if client == Client::ClaudeCode && scope == Scope::Project {
            // Claude Code also keeps servers for a project in the user's file.
            let folder = environment.absolute("");
            for (users_source, draft) in Self::find(client, Scope::User, environment).into_iter().flatten() {
                let keys = ["projects", &folder.to_string_lossy(), "mcpServers"].map(str::to_owned).to_vec();
                let source = Self { keys, project: Some(folder.clone()), ..users_source };
                if !source.entries(&draft.value).is_empty() {
                    found.push(Ok((source, draft)));
                }
            }
        }
        found
    }

    pub(crate) fn open(client: Client, scope: Scope, path: &Path, environment: &Environment) -> Result<(Self, Draft)> {
        let draft = Draft::open(path)?;
        let keys = keys_of_block(client, &draft.value).iter().map(|key| (*key).to_owned()).collect();
        let project = match scope {
            Scope::User => None,
            Scope::Project => Some(environment.absolute("")),
        };
        Ok((Self { client: Some(client), path: path.to_owned(), keys, project }, draft))
    }

    /// Opens a file that the user named. Its place or its keys tell whose it is.
    pub(crate) fn named(path: &Path, environment: &Environment) -> Result<(Self, Draft)> {
        std::fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        let (client, scope) = match owner_by_place(path, environment) {
            Some((client, scope)) => (Some(client), scope),
            None => (owner_by_keys(&Draft::open(path)?.value), Scope::User),
        };
        // Cursor's file has the standard form.
        let (mut source, draft) = Self::open(client.unwrap_or(Client::Cursor), scope, path, environment)?;
        source.client = client;
        if source.project.is_none() && matches!(client, None | Some(Client::Vscode)) {
            source.project = project_of_editor_file(path);
        }
        Ok((source, draft))
    }

    pub(crate) fn entries(&self, file: &Value) -> Vec<(String, Value)> {
        match self.keys.iter().fold(file, |value, key| &value[key]) {
            Value::Object(block) => block.iter().map(|(name, entry)| (name.clone(), entry.clone())).collect(),
            Value::Array(list) => list.iter().map(|entry| (name_in_list(entry).to_owned(), entry.clone())).collect(),
            _ => Vec::new(),
        }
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

fn keys_of_block(client: Client, file: &Value) -> &'static [&'static str] {
    // With a `type`, it is the entry of a server that is called "servers".
    let has_nested_block = file["mcp"]["servers"].as_object().is_some_and(|block| !block.contains_key("type"));
    match client {
        Client::Codex => &["mcp_servers"],
        Client::Zed => &["context_servers"],
        Client::Vscode | Client::Opencode if has_nested_block => &["mcp", "servers"],
        Client::Vscode => &["servers"],
        Client::Opencode => &["mcp"],
        _ => &["mcpServers"],
    }
}

fn owner_by_place(path: &Path, environment: &Environment) -> Option<(Client, Scope)> {
    let mut places = Client::all().flat_map(|client| [(client, Scope::User), (client, Scope::Project)]);
    places.find(|(client, scope)| client.files(*scope, environment).iter().any(|known| known == path))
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

/// A file in a `.vscode` or `.cursor` folder belongs to the project that has that folder.
fn project_of_editor_file(path: &Path) -> Option<PathBuf> {
    let folder = path.parent()?;
    if folder.ends_with(".vscode") || folder.ends_with(".cursor") { folder.parent().map(Path::to_owned) } else { None }
}

fn name_in_list(entry: &Value) -> &str {
    entry["name"].as_str().or(entry["uses"].as_str()).unwrap_or("unnamed")
}
