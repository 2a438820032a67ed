//! An obstacle is something that a server has in its client, and would not have behind the router.

use std::path::PathBuf;

/// Each message names what would be lost, so that it serves both as the reason to stay and as the price of `--force`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("the router cannot carry its key {0}")]
    UnknownKey(String),
    #[error("the router does not understand the value of its key {0}")]
    UnknownValue(String),
    #[error("the client itself keeps the value of {name}, unless you set {variable} in the router's .env")]
    ValueKeptByClient { name: String, variable: String },
    #[error("only the client can fill in {0}")]
    UnknownReference(String),
    #[error("it is not certain what the client makes of a $ in its entry")]
    AmbiguousText,
    #[error("the client treats the variable {0} in a way of its own")]
    SpecialVariable(String),
    #[error("the client does not start it while {0} is not set")]
    NeedsVariable(String),
    #[error("{variable} is not set for the client, and the router would take it from {}", .dotenv.display())]
    OnlyInDotenv { variable: String, dotenv: PathBuf },
    #[error("it is your own, and its entry would be written to the project's {}", .0.display())]
    NotTheProjects(PathBuf),
    #[error("its sandbox allows only some domains, and the router's can allow only ports, on any host")]
    SandboxDomains,
    #[error("its sandbox has {key} for {}, which the router's sandbox would leave open", .path.display())]
    SandboxException { key: &'static str, path: PathBuf },
    #[error("the sandbox at the top of the file has {0}, which only some versions of VS Code apply")]
    SharedSandboxAllows(&'static str),
    #[error("the client holds its login")]
    Login,
    #[error("the client has two entries of that name")]
    NameTwice,
    #[error("{what} (see {})", .file.display())]
    Guard { what: String, file: PathBuf, is_managed: bool },
}

impl Obstacle {
    /// What an administrator has set is not the user's to give up, and nobody could say which of two entries to force.
    pub(super) fn can_be_forced(&self) -> bool {
        !matches!(self, Self::Guard { is_managed: true, .. } | Self::NameTwice)
    }
}
