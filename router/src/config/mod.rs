//! Everything that the user set: flags, variables, `.env` and the config file. The environment is read here only.

mod bridge;
mod document;
mod dotenv;
mod environment;
mod expand;
mod http;
mod ladder;
mod locate;
mod mode;
mod policy;
pub(crate) mod project;
mod remote;
mod secrets;
mod semantic;
mod server;
mod settings;
mod skills;
mod sources;
mod syntax;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use environment::Environment;
pub(crate) use http::{HttpSettings, TOKEN_VARIABLE};
pub(crate) use ladder::LadderSettings;
pub(crate) use mode::Mode;
pub(crate) use remote::{OAuth, Remote};
pub(crate) use secrets::Secrets;
pub(crate) use semantic::{HubModel, ModelSource};
pub(crate) use server::{Command, Launch, ServerConfig, is_router};
pub(crate) use settings::{Detail, Settings, UpdateCheck};
pub(crate) use syntax::is_yaml;

use document::Document;

/// The flags that bear on the configuration.
#[derive(Default)]
pub(crate) struct Flags {
    pub(crate) config: Option<PathBuf>,
    pub(crate) env_file: Option<PathBuf>,
    pub(crate) budget: Option<usize>,
    pub(crate) mode: Option<Mode>,
    pub(crate) is_read_only: bool,
    pub(crate) has_read_only_call_tool: bool,
    /// The command is `start`, which has another default mode.
    pub(crate) is_start: bool,
    /// The command must not use another config in place of a project's own.
    pub(crate) expects_project_config: bool,
}

pub(crate) struct Config {
    /// The file, if one was read.
    pub(crate) path: Option<PathBuf>,
    pub(crate) servers: Vec<ServerConfig>,
    pub(crate) settings: Settings,
    /// Why there are no servers. A serving router tells the model; a command exits with it.
    pub(crate) error: Option<ConfigError>,
    /// For standard error: the files in use, and what was skipped or ignored.
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConfigError {
    #[error("cannot read {}: {cause}. Check the path, or create the file.", .path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}, line {line}: {cause}", .path.display())]
    Broken { path: PathBuf, line: usize, cause: String },
    #[error("no servers are configured. List them under \"mcpServers\" in {}, or name a file with \
        --config.", .0.display())]
    NoServers(PathBuf),
    #[error("this server is Tool Guardian itself, started from {}, which it would load again. Remove \
        its entry.", .0.display())]
    Recursive(PathBuf),
    #[error("{}: {cause}. No server starts until the policy can be read.", .path.display())]
    Policy { path: PathBuf, cause: String },
    #[error("{} has servers that you have not agreed to run, so none was started. Run `tool-guardian \
        init` in that folder, or name a config with --config.", .0.display())]
    NoConsent(PathBuf),
}

/// A config as it would be after an edit.
pub(crate) struct Unsaved {
    pub(crate) path: PathBuf,
    pub(crate) members: serde_json::Map<String, serde_json::Value>,
}

impl Config {
    pub(crate) fn load(flags: &Flags, mut environment: Environment) -> Self {
        let mut notes = Vec::new();
        let document = read_files(flags, &mut environment, &mut notes);
        Self::of_document(flags, document, &environment, notes)
    }

    pub(crate) fn of_unsaved(flags: &Flags, unsaved: Unsaved, mut environment: Environment) -> Self {
        let mut notes = Vec::new();
        load_dotenv_near(&unsaved.path, &mut environment, &mut notes);
        Self::of_document(flags, Document::of_members(&unsaved.path, unsaved.members, ""), &environment, notes)
    }

    fn of_document(
        flags: &Flags,
        document: Result<Document, ConfigError>,
        environment: &Environment,
        mut notes: Vec<String>,
    ) -> Self {
        let mut settings = Settings::resolve(flags, document.as_ref().ok(), environment, &mut notes);
        let path = document.as_ref().ok().map(|document| document.path.clone());
        let servers = document.and_then(|document| {
            let policy = policy::resolve(&document, environment, &mut notes);
            let mut policy = policy.map_err(|cause| ConfigError::Policy { path: document.path.clone(), cause })?;
            policy.access.is_read_only |= flags.is_read_only;
            settings.policy = Arc::new(policy);
            let servers = server::resolve_all(&document, &settings, environment, &mut notes);
            if servers.is_empty() { Err(ConfigError::NoServers(document.path)) } else { Ok(servers) }
        });
        match servers {
            Ok(servers) => Self { path, servers, settings, error: None, notes },
            Err(error) => Self { path, servers: Vec::new(), settings, error: Some(error), notes },
        }
    }

    /// Servers given by the caller. No config or `.env` is read, and the catalogue cache and state are left alone.
    pub(crate) fn of_commands(flags: &Flags, environment: &Environment, commands: Vec<(String, Command)>) -> Self {
        let mut notes = Vec::new();
        let settings =
            Settings { cache_dir: None, state: None, ..Settings::resolve(flags, None, environment, &mut notes) };
        let servers =
            commands.into_iter().map(|(name, command)| ServerConfig::plain(name, Launch::Stdio(command), &settings));
        Self { path: None, servers: servers.collect(), settings, error: None, notes }
    }
}

/// Only a `.env` that the user named is read before the config is chosen, so only that one can choose it.
fn read_files(flags: &Flags, environment: &mut Environment, notes: &mut Vec<String>) -> Result<Document, ConfigError> {
    let named_dotenv = locate::named_dotenv(flags, environment, notes);
    if let Some(path) = &named_dotenv {
        load_dotenv(path, environment, notes)?;
    }
    let choice = locate::config(flags, environment, notes)?;
    if named_dotenv.is_none() {
        load_dotenv_near(&choice.path, environment, notes);
    }
    if environment.was_started_from(&choice.path) {
        return Err(ConfigError::Recursive(choice.path));
    }
    if !choice.was_named && !choice.path.exists() {
        return Err(ConfigError::NoServers(choice.path));
    }
    notes.push(format!("config: {}", choice.path.display()));
    Document::read(&choice.path)
}

/// The config that would be loaded, whether or not it exists.
pub(crate) fn location(flags: &Flags, environment: &Environment) -> Result<PathBuf, ConfigError> {
    locate::config(flags, environment, &mut Vec::new()).map(|choice| choice.path)
}

/// The variables that the servers' entries refer to, and that the config's `.env` does not give.
pub(crate) fn variables_used(config: &Unsaved, environment: &Environment) -> std::collections::BTreeSet<String> {
    let in_dotenv = Environment::default().with_dotenv_near(&config.path);
    let blocks = ["mcpServers", "servers"].into_iter().filter_map(|key| config.members.get(key)?.as_object());
    let names = blocks.flat_map(|block| block.values()).flat_map(|entry| server::variables_in(entry, environment));
    names.filter(|name| in_dotenv.get(name).is_none()).collect()
}

impl Environment {
    pub(crate) fn with_dotenv_near(&self, config: &Path) -> Self {
        let mut environment = self.clone();
        load_dotenv_near(config, &mut environment, &mut Vec::new());
        environment
    }
}

fn load_dotenv_near(config: &Path, environment: &mut Environment, notes: &mut Vec<String>) {
    match locate::dotenv_near(config) {
        Some(path) => {
            load_dotenv(&path, environment, notes).unwrap_or_else(|error| notes.push(format!("warning: {error}")))
        }
        None => notes.push(".env: none found".to_owned()),
    }
}

fn load_dotenv(path: &Path, environment: &mut Environment, notes: &mut Vec<String>) -> Result<(), ConfigError> {
    let (pairs, skipped) = dotenv::parse(&read_text(path)?);
    notes.push(format!(".env: {}", path.display()));
    for (line, cause) in skipped {
        notes.push(format!("warning: {}, line {line} was skipped: {cause}", path.display()));
    }
    environment.add_defaults(pairs);
    Ok(())
}

/// Any of the user's files in JSON, comments allowed, or in YAML.
pub(crate) fn read_value(path: &Path) -> Result<serde_json::Value, ConfigError> {
    parse_value(path, &read_text(path)?)
}

pub(crate) fn parse_value(path: &Path, text: &str) -> Result<serde_json::Value, ConfigError> {
    syntax::value(text, syntax::is_yaml(path)).map_err(|(line, cause)| ConfigError::Broken {
        path: path.to_owned(),
        line,
        cause,
    })
}

/// UTF-8, or UTF-16 with its byte order mark. Bytes that are neither become U+FFFD, which the parsers refuse.
fn read_text(path: &Path) -> Result<String, ConfigError> {
    let bytes = std::fs::read(path).map_err(|cause| ConfigError::Unreadable { path: path.to_owned(), cause })?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
