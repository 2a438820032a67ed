//! Reads the user's files, and turns them into a config.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::policy::{PolicyMistake, guard_keys};
use super::reader::SettingsReader;
use super::{
    Config, ConfigError, Document, Environment, Flags, Note, Settings, dotenv, is_for_client, locate, policy, server,
    syntax,
};

/// What the user has typed, before variables and defaults apply.
pub struct ConfigFiles {
    pub document: Result<Document, ConfigError>,
    /// The process's variables, with those of `.env` beneath them.
    pub environment: Environment,
    notes: Vec<Note>,
}

/// A config file as it would be after an edit.
pub struct Unsaved {
    pub path: PathBuf,
    pub members: Map<String, Value>,
}

impl ConfigFiles {
    pub fn read(flags: &Flags, mut environment: Environment) -> Self {
        let mut notes = Vec::new();
        environment.shows_secrets = flags.shows_secrets;
        environment.forwarded.clone_from(&flags.forwarded_variables);
        let document = read_dotenv_and_config(flags, &mut environment, &mut notes);
        Self { document, environment, notes }
    }

    pub fn of_unsaved(unsaved: Unsaved, mut environment: Environment) -> Self {
        let mut notes = Vec::new();
        load_dotenv_near(&unsaved.path, &mut environment, &mut notes);
        Self { document: Document::of_members(&unsaved.path, unsaved.members, ""), environment, notes }
    }

    /// `read_more` takes the settings that belong to a front. Keys that nobody takes are reported as unknown.
    pub fn resolve<T>(self, flags: &Flags, read_more: impl FnOnce(&mut SettingsReader) -> T) -> (Config, T) {
        let Self { document, environment, mut notes } = self;
        let mut reader = SettingsReader::new(document.as_ref().ok(), &environment, &mut notes);
        let mut settings = Settings::resolve(flags, &mut reader);
        let more = read_more(&mut reader);
        let misplaced_guard = reader
            .unread()
            .find(|(key, value)| guard_keys::is_guard(key, value) || guard_keys::is_near_confinement(key, value));
        let misplaced_guard = misplaced_guard.map(|(key, _)| PolicyMistake::InsideSettings(key.clone()));
        reader.warn_of_unknown_keys();

        let path = document.as_ref().ok().map(|document| document.path.clone());
        let servers = document.and_then(|mut document| {
            if let Some(mistake) = misplaced_guard {
                return Err(ConfigError::Policy { path: document.path, mistake });
            }
            settings.apply_policy(policy::resolve(&document, &environment, &mut notes)?, flags);
            document.servers.retain(|name, entry| {
                !flags.left_out_servers.contains(name)
                    && flags.client.as_ref().is_none_or(|client| is_for_client(entry, client))
            });
            let servers = server::resolve_all(&document, &mut settings, &environment, &mut notes);
            if servers.is_empty() { Err(ConfigError::NoServers(document.path)) } else { Ok(servers) }
        });
        let config = match servers {
            Ok(servers) => Config { path, servers, settings, error: None, notes },
            Err(error) => Config { path, servers: Vec::new(), settings, error: Some(error), notes },
        };
        (config, more)
    }
}

impl Environment {
    /// Adds the variables of a file in the form of `.env`, if there is one. Those that are there already stay.
    pub fn add_dotenv(&mut self, path: &Path) {
        let (mut variables, _) = dotenv::parse(&read_text(path).unwrap_or_default());
        variables.retain(|(name, _)| self.get(name).is_none());
        self.add_defaults(variables);
    }

    pub fn with_dotenv_near(&self, config: &Path) -> Self {
        let mut environment = self.clone();
        load_dotenv_near(config, &mut environment, &mut Vec::new());
        environment
    }
}

/// Only a `.env` that the user named is read before the config is chosen, so only that one can choose it.
fn read_dotenv_and_config(
    flags: &Flags,
    environment: &mut Environment,
    notes: &mut Vec<Note>,
) -> Result<Document, ConfigError> {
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
    notes.push(Note::Info(format!("config: {}", choice.path.display())));
    Document::read(&choice.path)
}

fn load_dotenv_near(config: &Path, environment: &mut Environment, notes: &mut Vec<Note>) {
    let Some(path) = locate::dotenv_near(config) else {
        return notes.push(Note::Info(".env: none found".to_owned()));
    };
    if let Err(error) = load_dotenv(&path, environment, notes) {
        notes.push(Note::warning(error.to_string()));
    }
}

fn load_dotenv(path: &Path, environment: &mut Environment, notes: &mut Vec<Note>) -> Result<(), ConfigError> {
    let (variables, skipped) = dotenv::parse(&read_text(path)?);
    notes.push(Note::Info(format!(".env: {}", path.display())));
    for (line, mistake) in skipped {
        let problem = format!("{}, line {line} was skipped: {mistake}", path.display());
        notes.push(Note::Warning { problem, fix: mistake.fix().map(str::to_owned) });
    }
    environment.add_defaults(variables);
    environment.dotenv_files.push(path.to_owned());
    Ok(())
}

/// Reads any of the user's files: YAML if its name says so, and otherwise JSON in which comments are allowed.
pub fn read_value(path: &Path) -> Result<Value, ConfigError> {
    parse_value(path, &read_text(path)?)
}

pub fn parse_value(path: &Path, text: &str) -> Result<Value, ConfigError> {
    let parsed = if syntax::is_yaml(path) { syntax::yaml(text) } else { syntax::json(text) };
    parsed.map_err(|(line, mistake)| ConfigError::Broken { path: path.to_owned(), line, mistake })
}

/// Reads UTF-8, or UTF-16 with its byte order mark. Bytes that are neither become U+FFFD, which the parsers refuse.
pub(crate) fn read_text(path: &Path) -> Result<String, ConfigError> {
    let bytes = std::fs::read(path).map_err(|cause| ConfigError::Unreadable { path: path.to_owned(), cause })?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
