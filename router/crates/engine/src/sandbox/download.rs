//! The one download of a package for a server whose sandbox does not reach a registry.
//!
//! It has a sandbox of its own, which has the network and nothing of the user's. It starts in an empty folder, and never
//! runs again once it has succeeded. Otherwise the server could leave data there, with code that sends it.

use std::fs::File;
use std::path::PathBuf;

use tool_guardian_core::text;
use url::Url;

use super::{Confined, Folders, HTTPS_PORT, Purpose, SandboxError, launcher, wrap};
use crate::config::{Command, Network, Sandbox, basic_variables};
use crate::store::files;

const HTTP_PORT: u16 = 80;

#[derive(Clone)]
pub(crate) struct Download {
    args: Vec<String>,
    folder: PathBuf,
}

impl Download {
    /// Returns `None` if the server can get its package itself, or has none to get.
    pub(crate) fn of(command: &Command, sandbox: &Sandbox) -> Option<Self> {
        let reaches_registry = match &sandbox.network {
            Network::All => true,
            Network::Ports(ports) => ports.contains(&HTTPS_PORT),
            Network::None => false,
        };
        let is_cache = |name: &str| launcher::CACHES.iter().any(|(cache, _)| cache.eq_ignore_ascii_case(name));
        if reaches_registry || command.env.iter().any(|(name, _)| is_cache(name)) {
            return None;
        }
        let args = launcher::download_arguments(&command.program, &command.args)?;
        let digest = text::digest(&serde_json::json!([command.program.file_name(), args]).to_string(), 12);
        Some(Self { args, folder: sandbox.own_folder.join(format!("download-{digest}")) })
    }

    pub(crate) fn is_done(&self) -> bool {
        self.folder.join("done").exists()
    }

    pub(crate) fn note_done(&self) -> Result<(), SandboxError> {
        files::write_atomically(&self.folder.join("done"), b"").map_err(|cause| self.no_folder(cause))
    }

    pub(crate) fn try_lock(&self) -> Result<Option<File>, SandboxError> {
        files::try_lock_beside(&self.folder).map_err(|cause| self.no_folder(cause))
    }

    pub(super) fn packages(&self) -> PathBuf {
        self.folder.join("packages")
    }

    /// Empties the folder, and returns the command that fills it.
    pub(crate) fn confined(&self, server: &Command, sandbox: &Sandbox) -> Result<Confined, SandboxError> {
        if self.folder.exists() {
            std::fs::remove_dir_all(&self.folder).map_err(|cause| self.no_folder(cause))?;
        }
        let folders = Folders { home: self.folder.join("home"), packages: self.packages() };
        let mut command = Command { args: self.args.clone(), cwd: Some(folders.home.clone()), ..server.clone() };
        for variables in [&mut command.env, &mut command.shared_env] {
            variables.retain(|(name, value)| launcher::is_setting(name) || basic_variables::is_basic(name, value));
        }
        command.env.retain(|(name, _)| !["HOME", "TMPDIR"].contains(&name.as_str()));
        let registries = launcher::registries_of_user(&command, &sandbox.users_home);
        let values = command.env.iter().chain(&command.shared_env).chain(&registries).map(|(_, value)| value);
        let named_ports = values.chain(&self.args).filter_map(|text| port_in(text));
        let network = Network::Ports([HTTPS_PORT, HTTP_PORT].into_iter().chain(named_ports).collect());
        let without_paths = Sandbox { read: Vec::new(), write: Vec::new(), network, ..sandbox.clone() };
        wrap(&command, &without_paths, &folders, Purpose::Download)
    }

    fn no_folder(&self, cause: std::io::Error) -> SandboxError {
        SandboxError::NoFolder { path: self.folder.clone(), cause }
    }
}

/// A proxy or a registry may have a port of its own.
fn port_in(text: &str) -> Option<u16> {
    Url::parse(&text[text.find("http")?..]).ok()?.port()
}
