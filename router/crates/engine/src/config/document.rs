//! The config file as the user typed it: its blocks, before variables and defaults apply.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use tool_guardian_core::text;

use super::policy::guard_keys;
use super::syntax::{self, Mistake};
use super::{ConfigError, files, policy};

pub struct Document {
    pub(super) path: PathBuf,
    pub servers: Map<String, Value>,
    /// The `toolGuardian` block.
    pub settings: Map<String, Value>,
    pub(super) policy: Map<String, Value>,
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = files::read_text(path)?;
        let Value::Object(members) = files::parse_value(path, &text)? else {
            let mistake = if syntax::is_yaml(path) { Mistake::NoYamlMapping } else { Mistake::NoJsonObject };
            return Err(ConfigError::Broken { path: path.to_owned(), line: 1, mistake });
        };
        Self::of_members(path, members, &text)
    }

    pub fn empty(path: &Path) -> Self {
        Self { path: path.to_owned(), servers: Map::new(), settings: Map::new(), policy: Map::new() }
    }

    /// `text` serves only to find the line of a mistake, and may be empty.
    pub fn of_members(path: &Path, members: Map<String, Value>, text: &str) -> Result<Self, ConfigError> {
        let mut document = Self::empty(path);
        for (key, value) in members {
            document.add(&key, value).map_err(|mistake| ConfigError::Broken {
                path: path.to_owned(),
                line: syntax::line_of_key(text, &key),
                mistake,
            })?;
        }
        Ok(document)
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// This changes when the commands that the file would run do.
    pub(super) fn digest_of_servers(&self) -> String {
        let mut servers = Value::from(self.servers.clone());
        servers.sort_all_objects();
        text::digest(&servers.to_string(), 64)
    }

    fn add(&mut self, key: &str, value: Value) -> Result<(), Mistake> {
        // A JSON file may be a client's, with settings of its own. A YAML file is ours alone.
        let is_ours_alone = syntax::is_yaml(&self.path);
        match key {
            "mcpServers" | "servers" => merge(&mut self.servers, key, value)?,
            "toolGuardian" => {
                merge(&mut self.settings, key, value)?;
                if let Some(inner) = self.settings.keys().find(|inner| guard_keys::is_near_policy_key(inner)) {
                    return Err(Mistake::MisplacedPolicy(inner.clone()));
                }
            }
            "groups" | "pinned" => {
                self.settings.insert(key.to_owned(), value);
            }
            "version" if value == 1 || value == "1" => return Err(Mistake::OldVersion),
            "version" if is_ours_alone && value != 2 && value != "2" => return Err(Mistake::UnknownVersion),
            "compressor" => return Err(Mistake::Compressor),
            // `cache` is mcp-slim-guard's cache of results. Without it, every call reaches its server.
            "version" | "cache" => {}
            _ if policy::BLOCKS.contains(&key) => {
                self.policy.insert(key.to_owned(), value);
            }
            _ if guard_keys::is_guard_at_top(key, &value) || is_ours_alone && !key.starts_with(['$', 'x']) => {
                return Err(Mistake::MisplacedPolicy(key.to_owned()));
            }
            _ => {}
        }
        Ok(())
    }
}

fn merge(block: &mut Map<String, Value>, key: &str, value: Value) -> Result<(), Mistake> {
    let members = match value {
        Value::Object(members) => members,
        Value::Null => Map::new(),
        _ => return Err(Mistake::NotABlock(key.to_owned())),
    };
    for (name, value) in members {
        if block.get(&name).is_some_and(|earlier| *earlier != value) {
            return Err(Mistake::DefinedTwice(name));
        }
        block.insert(name, value);
    }
    Ok(())
}
