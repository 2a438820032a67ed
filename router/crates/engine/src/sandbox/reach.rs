//! What a running server can reach.

use std::path::{Path, PathBuf};

use super::plan::Plan;
use super::real_paths::real;
use super::value_of_argument;
use crate::config::{Command, Sandbox};

pub struct Reach {
    pub(super) places: Places,
    pub(super) plan: Plan,
    pub(super) sandbox: Sandbox,
    /// The values in its `args` and `env`, without those that are secret.
    pub(super) named: Vec<String>,
    /// The router has these variables, and the server does not get them.
    pub(super) withheld_variables: Vec<String>,
}

pub(super) struct Places {
    pub(super) home: PathBuf,
    pub(super) cwd: PathBuf,
    /// Its script, or else its program.
    pub(super) main_file: PathBuf,
}

impl Reach {
    pub(super) fn new(plan: Plan, command: &Command, sandbox: &Sandbox, places: Places) -> Self {
        let is_given = |name: &String| command.env.iter().chain(&command.shared_env).any(|(given, _)| given == name);
        let withheld_variables = command.withheld_env.iter().filter(|name| !is_given(name)).cloned().collect();
        let values = command.args.iter().map(|arg| value_of_argument(arg));
        let values = values.chain(command.env.iter().map(|(_, value)| value.as_str()));
        let named = values
            .filter(|value| !value.is_empty() && command.secrets.mask(value) == *value)
            .map(str::to_owned)
            .collect();
        Self { places, plan, sandbox: sandbox.clone(), named, withheld_variables }
    }

    pub fn home(&self) -> &Path {
        &self.places.home
    }

    /// Returns the paths outside the system's folders and the lists that make up its program.
    pub fn own_program(&self) -> &[PathBuf] {
        &self.plan.own_program
    }

    /// Returns each listed folder that has files of the router's beneath it, with those files.
    pub fn exceptions(&self) -> impl Iterator<Item = (&Path, &[PathBuf])> {
        let grants = self.plan.grants.iter().filter(|grant| !grant.except.is_empty() && self.is_listed(&grant.path));
        grants.map(|grant| (grant.path.as_path(), &grant.except[..]))
    }

    /// Returns whether the path is in one of the two lists, or beneath a path that is.
    pub(super) fn is_listed(&self, path: &Path) -> bool {
        let path = real(path);
        self.sandbox.read.iter().chain(&self.sandbox.write).any(|listed| path.starts_with(real(listed)))
    }
}
