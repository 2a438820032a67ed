//! Everything that the user has set: flags, variables, `.env` and the config file. Only this module reads the
//! environment.
//!
//! Loading has two steps. [`ConfigFiles::read`] gives what the user typed, and [`ConfigFiles::resolve`] makes a
//! [`Config`] of it that is ready to use.

pub(crate) mod basic_variables;
mod command;
mod document;
mod dotenv;
mod entry;
mod environment;
mod expand;
mod files;
mod fixed_arguments;
mod http;
mod ladder;
mod locate;
mod mode;
mod note;
mod own_entry;
mod policy;
pub mod project;
pub mod reader;
mod remote;
mod sandbox;
mod secret_command;
mod semantic;
mod server;
mod settings;
mod skills;
mod syntax;
mod validation;

use std::path::PathBuf;

use tool_guardian_core::catalogue::Catalogue;

pub use command::{Command, INHERIT_FROM_CLIENT, Inheritance};
pub use document::Document;
pub use entry::{is_for_client, variables_in};
pub use environment::{ALIAS_PREFIX, Environment, switch};
pub(crate) use files::read_text;
pub use files::{ConfigFiles, Unsaved, parse_value, read_value};
pub use http::{HttpSettings, TOKEN_VARIABLE};
pub use ladder::LadderSettings;
pub use locate::dotenv_near;
pub use mode::Mode;
pub use note::Note;
pub use own_entry::{STUB_SUBCOMMAND, is_router, position_of_program};
pub use remote::{OAuth, Remote};
pub use sandbox::{Network, Sandbox};
pub use secret_command::SecretCommand;
pub use semantic::{HubModel, ModelSource};
pub use server::{InvalidEntry, Launch, ServerConfig};
pub use settings::{DEFAULT_CALL_SECONDS, DEFAULT_START_SECONDS, Detail, Settings, UpdateCheck};
pub use syntax::{is_comment_key, is_yaml};
pub use validation::{Validation, ValidationSettings};

/// The flags that bear on the configuration.
#[derive(Clone, Default)]
pub struct Flags {
    pub config: Option<PathBuf>,
    pub env_file: Option<PathBuf>,
    pub budget: Option<usize>,
    pub mode: Option<Mode>,
    pub is_read_only: bool,
    pub has_read_only_call_tool: bool,
    pub has_scripts: bool,
    /// Whether the command is `start`, which has another default mode.
    pub is_start: bool,
    /// Whether the command must not use another config in place of a project's own.
    pub expects_project_config: bool,
    /// Whether a config that is named loads only with the consent that `init` records.
    pub needs_consent: bool,
    pub forwarded_variables: Vec<String>,
    /// The router then serves only the entries that are for this client, or for every client.
    pub client: Option<String>,
    pub left_out_servers: Vec<String>,
    pub shows_secrets: bool,
}

pub struct Config {
    /// This is `None` if no file was read.
    pub path: Option<PathBuf>,
    pub servers: Vec<ServerConfig>,
    pub settings: Settings,
    /// Why there are no servers. A serving router tells the model, and a command exits with it.
    pub error: Option<ConfigError>,
    pub notes: Vec<Note>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {cause}. Check the path, or create the file.", .path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}, line {line}: {mistake}", .path.display())]
    Broken { path: PathBuf, line: usize, mistake: syntax::Mistake },
    #[error("no servers are configured. List them under \"mcpServers\" in {}, or name a file with \
        --config.", .0.display())]
    NoServers(PathBuf),
    #[error("this server is Tool Guardian itself, started from {}, which it would load again. Remove \
        its entry.", .0.display())]
    Recursive(PathBuf),
    #[error("{}: {mistake}. No server starts until the policy can be read.", .path.display())]
    Policy { path: PathBuf, mistake: policy::PolicyMistake },
    #[error("{} has new or changed servers that you have not agreed to run, so none was started. Run `tool-guardian \
        init` in that folder, or name a config with --config.", .0.display())]
    NoConsent(PathBuf),
}

impl Config {
    /// Makes a config of the caller's servers. No file is read, and the catalogue cache and the state are left alone.
    pub fn of_commands(flags: &Flags, environment: &Environment, commands: Vec<(String, Command)>) -> Self {
        let mut notes = Vec::new();
        let mut settings = Settings::resolve(flags, &mut reader::SettingsReader::new(None, environment, &mut notes));
        settings.cache_dir = None;
        settings.state = None;
        let servers = commands.into_iter().map(|(name, mut command)| {
            if !flags.shows_secrets {
                command.secrets = command::secrets(&command, &[], environment);
            }
            ServerConfig::with_defaults(name, Launch::Stdio(command.into()), &settings)
        });
        Self { path: None, servers: servers.collect(), settings, error: None, notes }
    }

    /// Returns a catalogue of the servers without their tools.
    pub fn server_names(&self) -> Catalogue {
        Catalogue { servers: self.servers.iter().map(|server| server.catalogue_entry(None)).collect() }
    }

    /// Forgets the error that there are no servers, for a command that needs none.
    pub fn allowing_no_servers(mut self) -> Self {
        if let Some(ConfigError::NoServers(_)) = self.error {
            self.error = None;
        }
        self
    }
}

/// Returns the config that would be loaded, whether or not it exists.
pub fn location(flags: &Flags, environment: &Environment) -> Result<PathBuf, ConfigError> {
    locate::config(flags, environment, &mut Vec::new()).map(|choice| choice.path)
}
