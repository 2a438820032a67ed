//! Chooses the config and the `.env`. A cloned repository must not get its commands run by being the current folder.

use std::path::{Path, PathBuf};

use super::document::Document;
use super::environment::{Environment, switch};
use super::{ConfigError, Flags, Note, is_router, project};

const PROJECT_FILES: [&str; 2] = ["mcp.json", ".mcp.json"];
const DOTENV_PARENTS: usize = 5;

pub(super) struct Choice {
    pub(super) path: PathBuf,
    /// Whether the user chose this file, so that its absence is an error.
    pub(super) was_named: bool,
}

pub(super) fn config(flags: &Flags, environment: &Environment, notes: &mut Vec<Note>) -> Result<Choice, ConfigError> {
    let flag = flags.config.as_deref().filter(|path| !path.as_os_str().is_empty());
    if let Some(named) = flag.or_else(|| environment.filled("TOOL_GUARDIAN_CONFIG").map(Path::new)) {
        let path = environment.absolute(named);
        if flags.needs_consent && !project::has_consent(&path, environment)? {
            return Err(ConfigError::NoConsent(path));
        }
        return Ok(Choice { path, was_named: true });
    }
    match project::find(environment) {
        Some(path) if project::has_consent(&path, environment)? => return Ok(Choice { path, was_named: true }),
        Some(path) if flags.expects_project_config => return Err(ConfigError::NoConsent(path)),
        Some(path) => {
            let path = path.display();
            notes.push(Note::Info(format!("skipped {path}: to load it, run `tool-guardian init` in its folder")));
        }
        None => {}
    }
    let default = environment.data_dir().join("mcp.json");
    let in_project = PROJECT_FILES.map(|name| environment.absolute(name)).into_iter();
    let in_project: Vec<_> = in_project.filter(|path| path.is_file() && *path != default).collect();

    if environment.get("TOOL_GUARDIAN_PROJECT_CONFIG").and_then(switch) == Some(true) {
        if let Some(path) = in_project.into_iter().find(|path| !only_registers_router(path, environment)) {
            return Ok(Choice { path, was_named: true });
        }
    } else if !in_project.is_empty() {
        let skipped: Vec<_> = in_project.iter().map(|path| path.display().to_string()).collect();
        notes.push(Note::Info(format!(
            "skipped {}: to load a config from the current folder, name it with --config or set \
                TOOL_GUARDIAN_PROJECT_CONFIG=1",
            skipped.join(" and ")
        )));
    }
    Ok(Choice { path: default, was_named: false })
}

/// Such a file is the client's config, not ours.
fn only_registers_router(path: &Path, environment: &Environment) -> bool {
    Document::read(path).is_ok_and(|document| {
        document.settings.is_empty()
            && document.policy.is_empty()
            && document.servers.values().all(|entry| is_router(entry, environment))
    })
}

pub(super) fn named_dotenv(flags: &Flags, environment: &Environment, notes: &mut Vec<Note>) -> Option<PathBuf> {
    if let Some(path) = &flags.env_file {
        return Some(environment.absolute(path));
    }
    let path = environment.absolute(environment.filled("TOOL_GUARDIAN_ENV")?);
    // The Python tool-guardian starts without it, and its users' setups must keep starting.
    if !path.exists() {
        notes.push(Note::warning(format!("TOOL_GUARDIAN_ENV names {}, which does not exist", path.display())));
        return None;
    }
    Some(path)
}

pub fn dotenv_near(config: &Path) -> Option<PathBuf> {
    // It must be a file, because `.env` is also a common name for a Python virtual environment.
    config.ancestors().skip(1).take(1 + DOTENV_PARENTS).map(|folder| folder.join(".env")).find(|path| path.is_file())
}
