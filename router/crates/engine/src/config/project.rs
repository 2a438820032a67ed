//! A project's own YAML config, and the user's consent to run its servers.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::document::Document;
use super::environment::Environment;
use super::{ConfigError, is_router, policy};
use crate::store::entries_file::EntriesFile;

pub const FILE: &str = "tool-guardian.yml";
const FILES: [&str; 5] =
    [FILE, "tool-guardian.yaml", "mcp-slim-guard.yml", "mcp-slim-guard.yaml", ".mcp-slim-guard.yml"];
/// Clients keep a project's servers in these files.
pub const CLIENT_FILES: [&str; 5] =
    [".mcp.json", "mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", "claude_desktop_config.json"];

const TEMPLATE: &str = include_str!("template.yml");

#[derive(Debug, thiserror::Error)]
pub enum ConsentError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    NotStored(#[from] std::io::Error),
}

pub fn find(environment: &Environment) -> Option<PathBuf> {
    find_in(&environment.absolute(""))
}

pub fn find_in(folder: &Path) -> Option<PathBuf> {
    FILES.map(|name| folder.join(name)).into_iter().find(|path| path.is_file())
}

/// Consent is for the servers as they were then: an edit to the policy keeps it, and a new command does not.
pub fn has_consent(path: &Path, environment: &Environment) -> Result<bool, ConfigError> {
    let Some(given) = consents(environment).read().ok().and_then(|consents| consents.get(&key(path)).cloned()) else {
        return Ok(false);
    };
    Ok(given == Document::read(path)?.digest_of_servers())
}

/// Returns whether the user has ever agreed to this file, whatever has become of its servers since.
pub fn was_adopted(path: &Path, environment: &Environment) -> bool {
    consents(environment).read().is_ok_and(|consents| consents.contains_key(&key(path)))
}

/// Records the user's consent, unless the file has a mistake. Returns its servers' names.
pub fn give_consent(path: &Path, environment: &Environment) -> Result<Vec<String>, ConsentError> {
    let document = Document::read(path)?;
    policy::resolve(&document, environment, &mut Vec::new())?;
    consents(environment).update(|consents| {
        consents.insert(key(path), document.digest_of_servers().into());
    })?;
    Ok(document.servers.keys().map(|name| tool_guardian_core::text::one_line(name)).collect())
}

/// Returns the first of the clients' files that has a server, and the text of a project config with its servers as typed.
pub fn draft(environment: &Environment, named: Option<&Path>) -> Result<Option<(PathBuf, String)>, ConfigError> {
    let found = CLIENT_FILES.map(|name| environment.absolute(name)).into_iter().filter(|path| path.is_file());
    for path in named.map_or_else(|| found.collect(), |path| vec![environment.absolute(path)]) {
        let mut document = Document::read(&path)?;
        document.servers.retain(|_, entry| !is_router(entry, environment));
        if document.servers.is_empty() {
            continue;
        }
        let servers: String = document.servers.iter().map(|(name, entry)| as_yaml(name, entry, 1)).collect();
        let is_carried =
            |example: &&str| document.policy.keys().any(|block| example.starts_with(&format!("# {block}:")));
        let template = TEMPLATE.split("\n\n").filter(|example| !is_carried(example)).collect::<Vec<_>>().join("\n\n");
        let settings = (!document.settings.is_empty()).then(|| ("toolGuardian".to_owned(), document.settings.into()));
        let carried: String =
            document.policy.into_iter().chain(settings).map(|(name, block)| as_yaml(&name, &block, 0)).collect();
        return Ok(Some((path, format!("{template}{servers}{carried}"))));
    }
    Ok(None)
}

/// Values are written as JSON, which is YAML too, so that no text changes its meaning.
fn as_yaml(key: &str, value: &Value, depth: usize) -> String {
    let key = yaml_key(key);
    let indent = "  ".repeat(depth);
    match value.as_object().filter(|members| !members.is_empty()) {
        Some(members) => format!(
            "{indent}{key}:\n{}",
            members.iter().map(|(key, value)| as_yaml(key, value, depth + 1)).collect::<String>()
        ),
        None => format!("{indent}{key}: {value}\n"),
    }
}

pub fn yaml_key(key: &str) -> String {
    let is_plain = key.starts_with(|first: char| first.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_plain && !["null", "true", "false"].contains(&&*key.to_lowercase()) {
        key.to_owned()
    } else {
        tool_guardian_core::json::quote(key).into_string()
    }
}

fn consents(environment: &Environment) -> EntriesFile {
    EntriesFile(environment.data_dir().join("consent.json"))
}

fn key(path: &Path) -> String {
    path.canonicalize().unwrap_or_else(|_| path.to_owned()).to_string_lossy().into_owned()
}
