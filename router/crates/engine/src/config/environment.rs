//! The process's variables and folders, with those of `.env` beneath them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// This variable lists the configs of the routers above this one, so that a router started through a wrapper stops there.
const ANCESTORS: &str = "TOOL_GUARDIAN_ANCESTORS";

#[derive(Clone, Default)]
pub struct Environment {
    real: BTreeMap<String, String>,
    dotenv: BTreeMap<String, String>,
    pub(super) home: PathBuf,
    pub(super) current_dir: PathBuf,
    pub executable: Option<PathBuf>,
}

impl Environment {
    pub fn of_process() -> Self {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self {
            // A client that was to forward a variable, and lacks it, passes on its own reference.
            real: variables
                .filter(|(name, value)| *value != format!("${{env:{name}}}"))
                .map(|(name, value)| (fold_case(&name), value))
                .collect(),
            dotenv: BTreeMap::new(),
            home: std::env::home_dir().unwrap_or_default(),
            current_dir: std::env::current_dir().unwrap_or_default(),
            executable: std::env::current_exe().ok(),
        }
    }

    /// Makes an environment of only these variables, for tests and benchmarks.
    pub fn of_variables(variables: &[(&str, &str)]) -> Self {
        Self {
            real: variables.iter().map(|(name, value)| (fold_case(name), (*value).to_owned())).collect(),
            ..Self::default()
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let name = fold_case(name);
        self.real.get(&name).or_else(|| self.dotenv.get(&name)).map(String::as_str)
    }

    /// Returns the value, unless it is blank.
    pub fn filled(&self, name: &str) -> Option<&str> {
        self.get(name).map(str::trim).filter(|value| !value.is_empty())
    }

    /// Adds variables that count only where the process has none of that name.
    pub fn add_defaults(&mut self, pairs: Vec<(String, String)>) {
        let pairs = pairs.into_iter().map(|(name, value)| (fold_case(&name), value));
        self.dotenv.extend(pairs.filter(|(name, _)| !self.real.contains_key(name)));
    }

    pub fn all(&self) -> impl Iterator<Item = (&String, &String)> {
        self.real.iter().chain(&self.dotenv)
    }

    /// Returns what a server of `config` gets on top of the environment that it inherits.
    pub(super) fn for_children(&self, config: &Path) -> Vec<(String, String)> {
        let ancestors = format!("{} {}", self.get(ANCESTORS).unwrap_or_default(), digest_of_path(config));
        self.dotenv.clone().into_iter().chain([(ANCESTORS.to_owned(), ancestors)]).collect()
    }

    pub(super) fn was_started_from(&self, config: &Path) -> bool {
        self.get(ANCESTORS).is_some_and(|ancestors| ancestors.contains(&digest_of_path(config)))
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Returns the user's config, whatever the current folder holds.
    pub fn own_config(&self) -> PathBuf {
        self.filled("TOOL_GUARDIAN_CONFIG").map_or_else(|| self.data_dir().join("mcp.json"), |path| self.absolute(path))
    }

    pub fn data_dir(&self) -> PathBuf {
        self.home.join(".tool-guardian")
    }

    /// There is one for each config, since two may give one name to different servers.
    pub(super) fn approvals_file(&self, config: &Path) -> PathBuf {
        self.data_dir().join("approved").join(digest_of_path(config)).with_extension("json")
    }

    /// Clients start the router without a shell, so `~` arrives as typed.
    pub(super) fn expand_home(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        self.current_dir.join(self.expand_home(path)).components().collect()
    }
}

fn digest_of_path(config: &Path) -> String {
    let canonical = config.canonicalize().unwrap_or_else(|_| config.to_owned());
    tool_guardian_core::text::digest(&canonical.to_string_lossy(), 12)
}

fn fold_case(name: &str) -> String {
    if cfg!(windows) { name.to_uppercase() } else { name.to_owned() }
}

/// Reads an on-or-off value.
pub(super) fn switch(value: &str) -> Option<bool> {
    match value.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}
