//! The config file as the user typed it: its blocks, before variables and defaults apply.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{ConfigError, policy, syntax};

pub(super) struct Document {
    pub(super) path: PathBuf,
    pub(super) servers: Map<String, Value>,
    pub(super) settings: Map<String, Value>,
    pub(super) policy: Map<String, Value>,
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = super::read_text(path)?;
        let is_yaml = syntax::is_yaml(path);
        let broken = |(line, cause)| ConfigError::Broken { path: path.to_owned(), line, cause };
        Self::of_members(path, syntax::members(&text, is_yaml).map_err(broken)?, &text)
    }

    pub(super) fn empty(path: &Path) -> Self {
        Self { path: path.to_owned(), servers: Map::new(), settings: Map::new(), policy: Map::new() }
    }

    /// `text` is for the line of a mistake.
    pub(super) fn of_members(path: &Path, members: Map<String, Value>, text: &str) -> Result<Self, ConfigError> {
        let is_yaml = syntax::is_yaml(path);
        let broken = |(line, cause)| ConfigError::Broken { path: path.to_owned(), line, cause };

        let mut document = Self::empty(path);
        for (key, value) in members {
            document.add(&key, value, is_yaml).map_err(|cause| broken((syntax::line_of_key(text, &key), cause)))?;
        }
        Ok(document)
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Changes when the commands that the file would run do.
    pub(super) fn digest_of_servers(&self) -> String {
        let mut servers = Value::from(self.servers.clone());
        servers.sort_all_objects();
        crate::text::digest(&servers.to_string(), 64)
    }

    /// A JSON file may be a client's, with settings of its own. A YAML file is ours alone.
    fn add(&mut self, key: &str, value: Value, is_ours_alone: bool) -> Result<(), String> {
        let misplaced = |key: &str| {
            format!(
                "\"{key}\" is not a policy block here. Those stand at the top level: {}.",
                policy::BLOCKS.join(", ")
            )
        };
        match key {
            "mcpServers" | "servers" => merge(&mut self.servers, key, value)?,
            "toolGuardian" => {
                merge(&mut self.settings, key, value)?;
                self.settings.keys().find(|key| policy::is_misplaced(key)).map_or(Ok(()), |key| Err(misplaced(key)))?;
            }
            "groups" | "pinned" => drop(self.settings.insert(key.to_owned(), value)),
            "version" if value == 1 || value == "1" => {
                return Err("version 1 is mcp-slim-guard's old format. Write version: 2, remove any compressor \
                    block, and choose the tools' form with `tool-guardian start --mode`."
                    .to_owned());
            }
            "version" if is_ours_alone && value != 2 && value != "2" => {
                return Err("this version is not known. Write version: 2.".to_owned());
            }
            "compressor" => {
                return Err("compressor is no longer a setting. Remove the block, and choose the tools' form with \
                    `tool-guardian start --mode`."
                    .to_owned());
            }
            // mcp-slim-guard's cache of results: without it every call reaches its server.
            "version" | "cache" => {}
            _ if policy::BLOCKS.contains(&key) => drop(self.policy.insert(key.to_owned(), value)),
            _ if policy::is_misplaced(key) || is_ours_alone && !key.starts_with(['$', 'x']) => {
                return Err(misplaced(key));
            }
            _ => {}
        }
        Ok(())
    }
}

fn merge(block: &mut Map<String, Value>, key: &str, value: Value) -> Result<(), String> {
    let members = match value {
        Value::Object(members) => members,
        Value::Null => Map::new(),
        _ => return Err(format!("\"{key}\" must be an object with a key for each entry.")),
    };
    for (name, value) in members {
        if block.get(&name).is_some_and(|earlier| *earlier != value) {
            return Err(syntax::defined_twice(&name));
        }
        block.insert(name, value);
    }
    Ok(())
}
