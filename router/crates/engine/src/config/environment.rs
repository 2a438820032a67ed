//! The process's variables and folders, with those of `.env` beneath them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

/// This variable lists the configs of the routers above this one, so that a router started through a wrapper stops there.
const ANCESTORS: &str = "TOOL_GUARDIAN_ANCESTORS";

/// A client passes the variable `NAME` to the router under this prefix, so that only the entries that name it get it.
pub const ALIAS_PREFIX: &str = "TOOL_GUARDIAN_VAR_";

#[derive(Clone, Default)]
pub struct Environment {
    real: BTreeMap<String, String>,
    dotenv: BTreeMap<String, String>,
    /// The files that `dotenv` was read from.
    pub(super) dotenv_files: Vec<PathBuf>,
    pub(super) home: PathBuf,
    pub(super) current_dir: PathBuf,
    pub executable: Option<PathBuf>,
    /// A client that cannot give an alias passes these variables to the router, only because some entry names them.
    pub(super) forwarded: Vec<String>,
    /// Whether the user has asked to see the values that are otherwise masked.
    pub shows_secrets: bool,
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
            home: std::env::home_dir().unwrap_or_default(),
            current_dir: std::env::current_dir().unwrap_or_default(),
            executable: std::env::current_exe().ok(),
            ..Self::default()
        }
    }

    /// Makes an environment of only these variables, for tests and benchmarks.
    pub fn of_variables(variables: &[(&str, &str)]) -> Self {
        Self {
            real: variables.iter().map(|(name, value)| (fold_case(name), (*value).to_owned())).collect(),
            ..Self::default()
        }
    }

    /// Returns the value that a reference in a server's entry stands for. `typed` is `NAME` or `env:NAME`.
    pub fn referred_to(&self, typed: &str) -> Option<&str> {
        let name = typed.strip_prefix("env:").unwrap_or(typed);
        let Some(aliased) = self.real.get(&fold_case(&format!("{ALIAS_PREFIX}{name}"))) else { return self.get(name) };
        // For a variable that it lacks, a client passes on nothing or its own reference.
        let is_reference = [format!("${{env:{name}}}"), format!("${{{{ secrets.{name} }}}}")].contains(aliased);
        if !is_reference && !aliased.is_empty() {
            Some(aliased)
        } else if typed == name {
            self.get(name)
        } else {
            // The alias shows what the client itself makes of `${env:NAME}`, which may be nothing even if it is set.
            self.dotenv.get(&fold_case(name)).or(Some(aliased).filter(|_| !is_reference)).map(String::as_str)
        }
    }

    /// Returns a text of an entry with its variables filled in.
    pub fn expanded(&self, text: &str) -> String {
        let folder = self.current_dir.to_string_lossy();
        let lookup =
            |name: &str| if name == super::command::CLIENTS_FOLDER { Some(&*folder) } else { self.referred_to(name) };
        super::expand::Expansion { needs_braces: true, ..Default::default() }.expand(text, &lookup)
    }

    pub(super) fn aliases(&self) -> impl Iterator<Item = &String> {
        self.real.keys().filter(|name| name.starts_with(ALIAS_PREFIX))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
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

    /// Returns this environment as it would be if the process had the variables of its `.env` files itself.
    pub fn with_defaults_as_real(mut self) -> Self {
        self.real.append(&mut self.dotenv);
        self
    }

    pub fn all(&self) -> impl Iterator<Item = (&String, &String)> {
        self.real.iter().chain(&self.dotenv)
    }

    /// Returns whether even a server that inherits nothing gets this variable.
    pub fn is_given_to_all(name: &str, value: &str) -> bool {
        name == ANCESTORS || super::basic_variables::is_basic(name, value)
    }

    pub(super) fn real_variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.real.iter()
    }

    /// Returns the variables that only the `.env` gives.
    pub fn of_dotenv(&self) -> &BTreeMap<String, String> {
        &self.dotenv
    }

    /// Returns the variable by which a server of `config` that is a router too would know where it was started from.
    pub(super) fn ancestry(&self, config: &Path) -> (String, String) {
        (ANCESTORS.to_owned(), format!("{} {}", self.get(ANCESTORS).unwrap_or_default(), digest_of_path(config)))
    }

    pub(super) fn was_started_from(&self, config: &Path) -> bool {
        self.get(ANCESTORS).is_some_and(|ancestors| ancestors.contains(&digest_of_path(config)))
    }

    /// Returns the environment of a process that runs in another folder.
    pub fn in_folder(self, current_dir: PathBuf) -> Self {
        let folder = current_dir.to_string_lossy().into_owned();
        Self { current_dir, ..self }.with_variables(vec![("PWD".to_owned(), folder)])
    }

    /// Returns the environment of a process that is given these variables too.
    pub fn with_variables(mut self, variables: Vec<(String, String)>) -> Self {
        self.real.extend(variables.into_iter().map(|(name, value)| (fold_case(&name), value)));
        self
    }

    pub fn own_program(&self) -> io::Result<PathBuf> {
        self.executable.clone().ok_or_else(|| io::Error::other("cannot find this program's own file"))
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

    /// Sandboxed servers have their homes here. It is not in the data folder, of which they must see nothing.
    pub(super) fn sandboxes_dir(&self) -> PathBuf {
        self.home.join(".local/share/tool-guardian/sandboxes")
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

pub(super) fn digest_of_path(config: &Path) -> String {
    let canonical = config.canonicalize().unwrap_or_else(|_| config.to_owned());
    tool_guardian_core::text::digest(&canonical.to_string_lossy(), 12)
}

fn fold_case(name: &str) -> String {
    if cfg!(windows) { name.to_uppercase() } else { name.to_owned() }
}

/// Reads an on-or-off value.
pub fn switch(value: &str) -> Option<bool> {
    match value.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}
