//! A block of servers in one client's file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::client::{Client, Scope};
use super::draft::{self, Draft};
use tool_guardian_engine::config::Environment;

#[derive(Clone)]
pub(crate) struct Source {
    /// `None` for a named file in the standard form.
    pub(crate) client: Option<Client>,
    pub(crate) path: PathBuf,
    /// The keys that lead to the block.
    keys: Vec<String>,
    /// The folder, if these are one project's servers.
    pub(crate) project: Option<PathBuf>,
}

impl Source {
    /// One for each file that exists, with its content or the reason why it cannot be read.
    pub(crate) fn find(client: Client, scope: Scope, environment: &Environment) -> Vec<Result<(Self, Draft)>> {
        let mut seen = std::collections::HashSet::new();
        let paths = client
            .files(scope, environment)
            .into_iter()
            .filter(|path| path.canonicalize().is_ok_and(|real| seen.insert(real)));
        let mut found: Vec<_> = paths.map(|path| Self::open(client, scope, &path, environment)).collect();
        if (client, scope) == (Client::ClaudeCode, Scope::Project) {
            let folder = environment.absolute("");
            let keys = ["projects", &folder.to_string_lossy(), "mcpServers"].map(str::to_owned).to_vec();
            let local = |(source, draft): (Self, Draft)| {
                (Self { keys: keys.clone(), project: Some(folder.clone()), ..source }, draft)
            };
            let all = Self::find(client, Scope::User, environment).into_iter().flatten().map(local);
            found.extend(all.filter(|(source, draft)| !source.entries(&draft.value).is_empty()).map(Ok));
        }
        found
    }

    pub(crate) fn open(client: Client, scope: Scope, path: &Path, environment: &Environment) -> Result<(Self, Draft)> {
        let draft = Draft::open(path)?;
        let keys: &[&str] = match client {
            Client::Codex => &["mcp_servers"],
            Client::Zed => &["context_servers"],
            Client::Vscode | Client::Opencode
                if draft.value["mcp"]["servers"].as_object().is_some_and(|block| !block.contains_key("type")) =>
            {
                &["mcp", "servers"]
            }
            Client::Vscode => &["servers"],
            Client::Opencode => &["mcp"],
            _ => &["mcpServers"],
        };
        let project = (scope == Scope::Project).then(|| environment.absolute(""));
        Ok((
            Self {
                client: Some(client),
                path: path.to_owned(),
                keys: keys.iter().map(|key| (*key).to_owned()).collect(),
                project,
            },
            draft,
        ))
    }

    /// A file that the user named. Its place or its keys tell whose it is.
    pub(crate) fn named(path: &Path, environment: &Environment) -> Result<(Self, Draft)> {
        std::fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        let places = Client::all().flat_map(|client| [(client, Scope::User), (client, Scope::Project)]);
        let by_place = places
            .into_iter()
            .find(|(client, scope)| client.files(*scope, environment).iter().any(|known| known == path));
        let value = Draft::open(path)?.value;
        let by_keys = match () {
            () if value["mcpServers"].is_array() => Some(Client::Continue),
            () if value["mcpServers"].is_object() => None,
            () if value["mcp_servers"].is_object() => Some(Client::Codex),
            () if value["context_servers"].is_object() => Some(Client::Zed),
            () if value["servers"].is_object() => Some(Client::Vscode),
            () => value["mcp"].is_object().then_some(Client::Opencode),
        };
        let known = by_place.or(by_keys.map(|client| (client, Scope::User)));
        let (client, scope) = known.unwrap_or((Client::Cursor, Scope::User));
        let (source, draft) = Self::open(client, scope, path, environment)?;
        let is_editors = |folder: &&Path| {
            [".vscode", ".cursor"].iter().any(|name| folder.ends_with(name))
                && known.is_none_or(|known| known.0 == Client::Vscode)
        };
        let project = source.project.or_else(|| Some(path.parent().filter(is_editors)?.parent()?.to_owned()));
        Ok((Self { client: known.map(|(client, _)| client), project, ..source }, draft))
    }

    pub(crate) fn entries(&self, file: &Value) -> Vec<(String, Value)> {
        match self.keys.iter().fold(file, |value, key| &value[key]) {
            Value::Object(block) => block.iter().map(|(name, entry)| (name.clone(), entry.clone())).collect(),
            Value::Array(list) => list.iter().map(|entry| (name_in_list(entry).to_owned(), entry.clone())).collect(),
            _ => Vec::new(),
        }
    }

    /// `None` takes the entry out.
    pub(crate) fn set(&self, file: &mut Value, name: &str, entry: Option<Value>) -> Result<()> {
        let empty = if tool_guardian_engine::config::is_yaml(&self.path) { json!([]) } else { json!({}) };
        match (
            draft::reach(file, &self.keys, empty).with_context(|| format!("cannot edit {}", self.path.display()))?,
            entry,
        ) {
            (Value::Array(list), entry) => {
                let named = entry.map(|entry| {
                    [("name".to_owned(), json!(name))]
                        .into_iter()
                        .chain(entry.as_object().cloned().unwrap_or_default())
                        .collect()
                });
                list.retain(|entry| name_in_list(entry) != name || Some(entry) == named.as_ref());
                let absent = named.filter(|entry| !list.contains(entry));
                list.extend(absent);
            }
            (Value::Object(block), None) => drop(block.shift_remove(name)),
            (block, entry) => block[name] = entry.unwrap_or_default(),
        }
        Ok(())
    }
}

fn name_in_list(entry: &Value) -> &str {
    entry["name"].as_str().or(entry["uses"].as_str()).unwrap_or("unnamed")
}
