//! One entry of `mcpServers`, made ready to start. A mistake in an entry costs only that server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tool_guardian_core::catalogue::{Listing, Server};
use tool_guardian_core::text;

use super::command::{self, Command};
use super::entry::{Entry, EntryMistake, flag, is_disabled};
use super::reader::{IDLE_TIMEOUT, scalar};
use super::remote::{self, Remote};
use super::{Document, Environment, Note, Settings, fixed_arguments, is_router, sandbox};

#[derive(Clone)]
pub struct ServerConfig {
    pub name: String,
    pub description: Option<String>,
    pub hints: Vec<String>,
    pub launch: Launch,
    /// A lazy server whose tools are in the cache starts only when it is first called.
    pub lazy: bool,
    /// The server is stopped once it has been unused for this long.
    pub idle_timeout: Option<Duration>,
    /// Whether the config lets the server be idle. This stays set while a command starts the server regardless.
    pub(crate) may_be_idle: bool,
    pub start_timeout: Duration,
    pub call_timeout: Duration,
}

#[derive(Clone, PartialEq)]
pub enum Launch {
    Stdio(Box<Command>),
    Remote(Box<Remote>),
    Invalid(InvalidEntry),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("Its entry in {} is wrong: {mistake}.", .path.display())]
pub struct InvalidEntry {
    path: PathBuf,
    mistake: EntryMistake,
}

impl Launch {
    pub fn unset_variables(&self) -> &[String] {
        match self {
            Self::Stdio(command) => &command.unset_variables,
            Self::Remote(remote) => &remote.unset_variables,
            Self::Invalid(_) => &[],
        }
    }

    /// Returns what can change a server's tools, besides its command line, variables, folder, address and headers.
    pub(crate) fn rest_of_entry(&self) -> &Value {
        match self {
            Self::Stdio(command) => &command.rest_of_entry,
            Self::Remote(remote) => &remote.rest_of_entry,
            Self::Invalid(_) => &Value::Null,
        }
    }
}

impl ServerConfig {
    pub(crate) fn with_defaults(name: String, launch: Launch, settings: &Settings) -> Self {
        Self {
            name,
            description: None,
            hints: Vec::new(),
            launch,
            lazy: false,
            idle_timeout: None,
            may_be_idle: false,
            start_timeout: settings.start_timeout.value,
            call_timeout: settings.call_timeout.value,
        }
    }

    /// Returns whether a server that runs under `self` may run on under `other`.
    pub(crate) fn runs_as(&self, other: &Self) -> bool {
        self.launch == other.launch
            && self.call_timeout == other.call_timeout
            && self.idle_timeout == other.idle_timeout
    }

    /// Makes the server start at once and run on, for a command that needs to hear from it.
    pub fn keep_running(&mut self) {
        self.lazy = false;
        self.idle_timeout = None;
    }

    pub(crate) fn catalogue_entry(&self, listing: Option<Listing>) -> Server {
        Server {
            name: self.name.clone(),
            description: self.description.clone(),
            hints: self.hints.clone(),
            listing: listing.map(Arc::new),
        }
    }
}

/// Also puts the fixed arguments into `settings`, since they change without a restart, as the policy does.
pub(super) fn resolve_all(
    document: &Document,
    settings: &mut Settings,
    environment: &Environment,
    notes: &mut Vec<Note>,
) -> Vec<ServerConfig> {
    let mut servers = Vec::new();
    for (name, entry) in &document.servers {
        let name = text::one_line(name);
        if is_disabled(entry) {
            notes.push(Note::Info(format!("server {name} is disabled")));
            continue;
        }
        if is_router(entry, environment) {
            notes.push(Note::Info(format!("server {name} was skipped: it is Tool Guardian itself")));
            continue;
        }
        warn_of_ignored_keys(&name, entry, notes);
        let server = resolve(&name, entry, document, settings, environment).unwrap_or_else(|mistake| {
            let invalid = InvalidEntry { path: document.path.clone(), mistake };
            ServerConfig::with_defaults(name.clone(), Launch::Invalid(invalid), settings)
        });
        for variable in server.launch.unset_variables() {
            notes.push(Note::UnsetVariable { server: name.clone(), variable: variable.clone() });
        }
        servers.push(server);
    }
    servers
}

/// Clients keep keys of their own in an entry, so only a key that is nearly one of ours is taken for a typing mistake.
fn warn_of_ignored_keys(server: &str, entry: &Value, notes: &mut Vec<Note>) {
    #[rustfmt::skip]
    const KEYS: [&str; 11] = [
        "lazy", "command", "args", "env", "cwd", "description", "hints", "startTimeout", "callTimeout", "idleTimeout",
        "inheritEnv",
    ];
    for (key, value) in entry.as_object().into_iter().flatten() {
        let is_near = |known: &&str| strsim::osa_distance(&key.to_lowercase(), &known.to_lowercase()) <= 1;
        if key == "lazy" {
            if flag(entry, key).is_none() && !value.is_null() {
                notes.push(Note::warning(format!("server {server}: {key} is ignored: it must be true or false")));
            }
        } else if key == "idleTimeout" {
            if idle_timeout(value).is_none() && !value.is_null() {
                notes.push(Note::warning(format!(
                    "server {server}: {key} is ignored: it must be {}",
                    IDLE_TIMEOUT.expected
                )));
            }
        } else if key == "inheritEnv"
            && *value == true
            && entry.as_object().map(Entry).is_some_and(sandbox::is_asked_for)
        {
            let problem = format!("server {server}: inheritEnv is ignored, because it has a sandbox");
            notes.push(Note::warning_with_fix(problem, "remove it, and name the variables that it needs in env_vars"));
        } else if let Some(near) = KEYS.into_iter().find(is_near)
            && near != key
            && !key.contains('_')
        {
            let problem = format!("server {server}: {key} is ignored");
            notes.push(Note::warning_with_fix(problem, format!("did you mean {near}?")));
        }
    }
}

/// The inner `None` means never.
fn idle_timeout(typed: &Value) -> Option<Option<Duration>> {
    (IDLE_TIMEOUT.parse)(&scalar(typed)?)
}

fn resolve(
    name: &str,
    typed: &Value,
    document: &Document,
    settings: &mut Settings,
    environment: &Environment,
) -> Result<ServerConfig, EntryMistake> {
    let entry = Entry(typed.as_object().ok_or(EntryMistake::NotAnObject)?);
    let is_remote = entry.field("command").is_none() && remote::URL_KEYS.iter().any(|key| entry.0.contains_key(*key));
    let launch = if is_remote {
        Launch::Remote(remote::resolve(name, entry, document, environment)?.into())
    } else {
        Launch::Stdio(command::resolve((name, entry), document, settings, environment)?.into())
    };
    let call_timeout = entry.timeout(&["callTimeout", "call_timeout", "tool_timeout_sec"])?;
    // Cline and Zed write `timeout` in seconds, up to an hour. Gemini CLI and OpenCode write it in milliseconds.
    let clients_timeout =
        entry.timeout(&["timeout"])?.map(|time| if time.as_secs() > 3600 { time / 1000 } else { time });
    let description = entry.field("description").and_then(scalar).map(|typed| text::one_line(&typed));
    let hints = match entry.field("hints").and_then(scalar) {
        Some(only_hint) => vec![only_hint],
        None => entry.list("hints")?,
    };
    let start_timeout = entry.timeout(&["startTimeout", "start_timeout", "startup_timeout_sec"])?;
    if let Some(fixed) = fixed_arguments::resolve(entry, environment)? {
        settings.fixed_arguments.0.insert(name.to_owned(), fixed);
    }
    let lazy = flag(typed, "lazy").unwrap_or(settings.lazy);
    let idle_timeout = entry.field("idleTimeout").and_then(idle_timeout).unwrap_or(settings.idle_timeout);
    Ok(ServerConfig {
        name: name.to_owned(),
        description: description.filter(|description| !description.is_empty()),
        hints,
        launch,
        lazy,
        idle_timeout,
        may_be_idle: lazy || idle_timeout.is_some(),
        start_timeout: settings.start_timeout.for_server(start_timeout),
        call_timeout: settings.call_timeout.for_server(call_timeout.or(clients_timeout)),
    })
}
