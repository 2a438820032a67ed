//! What a running server can reach, and which line in its entry would give it more.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::denial::{self, Complaint, Denial};
use super::plan::{Plan, real};
use crate::config::{Command, Network, Sandbox};

pub struct Reach {
    pub home: PathBuf,
    cwd: PathBuf,
    plan: Plan,
    sandbox: Sandbox,
    args: Vec<String>,
    /// The router has these variables, and the server does not get them.
    withheld_variables: Vec<String>,
}

impl Reach {
    pub(super) fn new(plan: Plan, command: &Command, sandbox: &Sandbox, home: PathBuf, cwd: PathBuf) -> Self {
        let mut withheld_variables = command.withheld_env.clone();
        withheld_variables
            .retain(|name| !command.env.iter().chain(&command.shared_env).any(|(given, _)| given == name));
        let (sandbox, args) = (sandbox.clone(), command.args.clone());
        Self { home, cwd, plan, sandbox, args, withheld_variables }
    }

    /// Returns each listed folder that has files of the router's beneath it, with those files.
    pub fn exceptions(&self) -> impl Iterator<Item = (&Path, &[PathBuf])> {
        let is_listed =
            |path: &Path| self.sandbox.read.iter().chain(&self.sandbox.write).any(|listed| real(listed) == path);
        let grants = self.plan.grants.iter().filter(move |grant| !grant.except.is_empty() && is_listed(&grant.path));
        grants.map(|grant| (grant.path.as_path(), &grant.except[..]))
    }

    /// Returns a denial for the first argument that names a path which exists, and which the server cannot read.
    pub fn closed_argument(&self) -> Option<Denial> {
        let values = self.args.iter().map(|arg| value_of_argument(arg)).filter(|value| !value.is_empty());
        let mut paths = values.map(|value| self.cwd.join(value)).filter(|path| path.exists());
        paths.find(|path| !self.plan.can_read(path)).map(|path| self.denial_of_path(&path, false))
    }

    pub(crate) fn denial_at_exit(&self, stderr: &str) -> Option<Denial> {
        self.denial_in(stderr).or_else(|| self.missing_variable(stderr)).or_else(|| self.closed_argument())
    }

    /// Returns the first complaint in a server's words that the sandbox would explain.
    pub(crate) fn denial_in(&self, said: &str) -> Option<Denial> {
        denial::complaints(said).into_iter().find_map(|complaint| match complaint {
            Complaint::Path { path, is_write, is_denied } => {
                let path = self.cwd.join(path);
                let is_new = !path.exists();
                if !is_denied {
                    // Some programs take a file that they may not read for one that is not there.
                    (!is_new && !self.plan.can_read(&path)).then(|| self.denial_of_path(&path, false))
                } else if !is_write && !is_new && !self.plan.can_read(&path) {
                    Some(self.denial_of_path(&path, false))
                } else {
                    let is_likely = is_write || is_new || !path.is_dir();
                    (is_likely && !self.plan.can_write(&path)).then(|| self.denial_of_path(&path, true))
                }
            }
            Complaint::Network { port } => self.denial_of_network(port),
            Complaint::Listening => (self.sandbox.network != Network::All)
                .then(|| Denial::with_line("the right to listen for connections", "network", &json!(true))),
        })
    }

    fn denial_of_path(&self, path: &Path, is_write: bool) -> Denial {
        let path: PathBuf = path.components().collect();
        let verb = if is_write { "write" } else { "read" };
        let what = format!("the right to {verb} {}", path.display());
        // A new file needs its folder. So does one that is replaced through a temporary file.
        let wanted =
            path.ancestors().find(|part| if is_write { part.is_dir() } else { part.exists() }).unwrap_or(&path);
        let is_own = |own: &PathBuf| real(&path).starts_with(real(own));
        let mut listed = if is_write { self.sandbox.write.clone() } else { self.sandbox.read.clone() };
        if self.sandbox.protected.iter().any(is_own) {
            Denial { what, fix: "move it out of the router's own files, which no sandbox opens".to_owned() }
        } else if listed.iter().any(|known| real(wanted).starts_with(real(known))) {
            let fix = "use a folder below that one, or move the router's own files out of it".to_owned();
            Denial { what, fix }
        } else {
            listed.push(wanted.to_owned());
            Denial::with_line(&what, verb, &json!(Vec::from_iter(listed.iter().map(|path| path.to_string_lossy()))))
        }
    }

    fn denial_of_network(&self, port: Option<u16>) -> Option<Denial> {
        let mut ports = match &self.sandbox.network {
            Network::All => return None,
            Network::Ports(ports) => ports.clone(),
            Network::None => Vec::new(),
        };
        let what = port.map_or_else(|| "the network".to_owned(), |port| format!("a connection to port {port}"));
        let port = port.unwrap_or(443);
        if ports.contains(&port) {
            return None;
        }
        ports.push(port);
        Some(Denial::with_line(&what, "network", &json!(ports)))
    }

    fn missing_variable(&self, said: &str) -> Option<Denial> {
        let mut words = said.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.len() > 3);
        let name = words.find(|word| self.withheld_variables.iter().any(|withheld| withheld == word))?;
        Some(Denial {
            what: format!("the variable {name}"),
            fix: format!(r#"add "env_vars": ["{name}"] to its entry"#),
        })
    }
}

/// Returns what follows the `=` of a flag, or else the whole argument.
pub(super) fn value_of_argument(arg: &str) -> &str {
    arg.split_once('=').filter(|_| arg.starts_with('-')).map_or(arg, |(_, value)| value)
}
