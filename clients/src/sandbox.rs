//! A throw-away home, so that a router under test neither reads nor changes the user's files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;
use tool_guardian_fixtures::stub;

/// What programs need in order to start at all.
const KEPT_VARIABLES: [&str; 4] = ["PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT"];

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::Builder::new().prefix("tool-guardian-").tempdir()?))
    }

    pub fn home(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.home().join(relative)
    }

    /// Creates the file with its folders, and returns its path.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path(relative);
        path.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(&path, content)?;
        Ok(path)
    }

    /// Runs in the home, with none of the user's variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let kept = KEPT_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command.env_clear().envs(kept).env("HOME", self.home()).env("USERPROFILE", self.home());
        command.current_dir(self.home());
        command
    }
}

/// An `mcpServers` entry for the stub in `binary`. `script` is a recorded server's name or the stub's JSON script.
pub fn stub_entry(binary: &Path, script: &Value) -> Value {
    let script = script.as_str().map_or_else(|| script.to_string(), str::to_owned);
    json!({"command": binary, "args": [stub::SUBCOMMAND, script]})
}
