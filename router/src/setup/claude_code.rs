//! Finds the files in which Claude Code keeps its state and its settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use tool_guardian_engine::config::Environment;

use super::client::{Client, Scope};
use super::{draft, values};

/// Reads `.claude.json`, which has the user's servers and every project that Claude Code knows.
pub(super) fn read_state(environment: &Environment) -> Result<Value> {
    draft::read_if_present(&Client::ClaudeCode.files(Scope::User, environment)[0])
}

/// Returns every settings file that may apply to a server of `scope`.
pub(super) fn settings_files(state: &Value, scope: Scope, environment: &Environment) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if scope == Scope::User {
        // The user's servers run in every project, so each known project's settings count.
        for (project, _) in values::members(&state["projects"]) {
            files.extend(project_settings_files(Path::new(project)));
        }
    }
    files.extend(project_settings_files(&environment.absolute("")));
    files.extend(settings_files_in(&user_folder(environment)));
    files
}

pub(super) fn project_settings_files(project: &Path) -> [PathBuf; 2] {
    settings_files_in(&project.join(".claude"))
}

/// Returns the settings file that is not shared with other people, and so may hold a local path.
pub(super) fn unshared_settings_file(scope: Scope, environment: &Environment) -> PathBuf {
    match scope {
        Scope::User => user_folder(environment).join("settings.json"),
        Scope::Project => environment.absolute(".claude/settings.local.json"),
    }
}

fn settings_files_in(folder: &Path) -> [PathBuf; 2] {
    [folder.join("settings.json"), folder.join("settings.local.json")]
}

fn user_folder(environment: &Environment) -> PathBuf {
    match environment.filled("CLAUDE_CONFIG_DIR") {
        Some(folder) => environment.absolute(folder),
        None => environment.home().join(".claude"),
    }
}
