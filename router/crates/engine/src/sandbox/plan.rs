//! Works out what a sandbox opens. All paths in a plan are real ones, with no link in them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::SandboxError;
use super::real_paths::{in_real_folder, real};
use crate::config::{Network, Sandbox};
use crate::store::files;

#[rustfmt::skip]
pub const SYSTEM_FOLDERS: [&str; 18] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt", "/etc", "/proc", "/sys", "/snap", "/nix/store",
    "/gnu/store", "/home/linuxbrew/.linuxbrew", "/var/lib/ca-certificates", "/run/systemd/resolve", "/etc/resolv.conf",
];
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Plan {
    pub(super) grants: Vec<Grant>,
    /// The paths that are open only because they make up the server's program.
    #[serde(skip)]
    pub(super) own_program: Vec<PathBuf>,
    pub(super) network: Network,
    /// Whether no process may leave its group, so that ending the group ends them all.
    pub(super) keeps_group: bool,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Grant {
    pub(super) path: PathBuf,
    pub(super) is_writable: bool,
    /// These lie beneath `path`, and stay closed.
    pub(super) except: Vec<PathBuf>,
}

impl Plan {
    /// `private` are the server's own folders, which it may write although they are among the protected ones.
    /// `writable` are the real paths of those and of `sandbox.write`.
    pub(super) fn of(
        sandbox: &Sandbox,
        own_program: Vec<PathBuf>,
        private: &[&Path],
        writable: &[PathBuf],
    ) -> Result<Self, SandboxError> {
        // Whoever can replace a link decides what the router reads through it, so the link's own place is closed too.
        let protected: Vec<_> = sandbox.protected.iter().flat_map(|path| [in_real_folder(path), real(path)]).collect();
        let protected = [&protected[..], &files_beside_logs(&protected)].concat();
        let mut grants = Vec::new();
        for path in DEVICES.map(Path::new).iter().chain(private).filter_map(|path| path.canonicalize().ok()) {
            grants.push(Grant { path, is_writable: true, except: Vec::new() });
        }

        for (list, paths) in [("read", &sandbox.read), ("write", &sandbox.write)] {
            for typed in paths {
                let path =
                    typed.canonicalize().map_err(|cause| SandboxError::Missing { list, path: typed.clone(), cause })?;
                if has_writable_link(typed, writable) {
                    return Err(SandboxError::WritableLink { list, path: typed.clone() });
                }
                let grant = Grant::without(path, list == "write", &protected);
                grants.push(grant.ok_or_else(|| SandboxError::Protected { list, path: typed.clone() })?);
            }
        }

        // A home may lie in a system folder, as /usr/home does. In a container it may be / itself.
        let home = Some(real(&sandbox.users_home)).filter(|home| home.parent().is_some());
        let closed: Vec<_> = protected.iter().cloned().chain(home.clone()).collect();
        let system = SYSTEM_FOLDERS.iter().filter_map(|path| Path::new(path).canonicalize().ok());
        grants.extend(system.filter_map(|path| Grant::without(path, false, &closed)));
        let others = grants.len();
        for path in own_program.iter().filter_map(|path| path.canonicalize().ok()) {
            let holds_home = home.as_ref().is_some_and(|home| home.starts_with(&path)) || path.parent().is_none();
            if !holds_home && !grants.iter().any(|grant| grant.covers(&path)) {
                grants.extend(Grant::without(path, false, &protected));
            }
        }
        let own_program = grants[others..].iter().map(|grant| grant.path.clone()).collect();
        Ok(Self { grants, own_program, network: sandbox.network.clone(), keeps_group: false })
    }

    pub(super) fn can_read(&self, path: &Path) -> bool {
        let path = real(path);
        self.grants.iter().any(|grant| grant.covers(&path))
    }

    /// A folder with a closed path beneath it takes no new files, because Landlock would open the closed path with it.
    pub(super) fn can_write(&self, path: &Path) -> bool {
        let path = real(path);
        let existing = path.ancestors().find(|path| path.exists()).unwrap_or(&path);
        let is_above_closed = |grant: &Grant| grant.except.iter().any(|closed| closed.starts_with(existing));
        self.grants.iter().any(|grant| grant.is_writable && grant.covers(&path) && !is_above_closed(grant))
    }
}

impl Grant {
    /// Returns `None` if the path itself is closed.
    fn without(path: PathBuf, is_writable: bool, closed: &[PathBuf]) -> Option<Self> {
        let is_outermost = |inner: &&PathBuf| !closed.iter().any(|outer| outer != *inner && inner.starts_with(outer));
        let mut except: Vec<_> =
            closed.iter().filter(|closed| closed.starts_with(&path)).filter(is_outermost).cloned().collect();
        except.sort();
        except.dedup();
        (!closed.iter().any(|closed| path.starts_with(closed))).then_some(Self { path, is_writable, except })
    }

    fn covers(&self, path: &Path) -> bool {
        path.starts_with(&self.path) && !self.except.iter().any(|closed| path.starts_with(closed))
    }
}

/// Returns each log's lock file and rotated files, such as `calls.jsonl.1`. One that is made later is closed anyway,
/// since only what exists now is opened beside a closed path.
fn files_beside_logs(protected: &[PathBuf]) -> Vec<PathBuf> {
    let of_log = |log: &PathBuf| {
        let mut siblings = files::children(log.parent()?);
        let start = format!("{}.", log.to_str()?);
        let is_ending_of_log = |rest: &str| rest.starts_with(|first: char| first.is_ascii_digit()) || rest == "lock";
        siblings.retain(|path| path.to_str().and_then(|path| path.strip_prefix(&start)).is_some_and(is_ending_of_log));
        Some(siblings)
    };
    protected.iter().filter(|path| !path.is_dir()).filter_map(of_log).flatten().collect()
}

fn has_writable_link(path: &Path, writable: &[PathBuf]) -> bool {
    let folders_of_links = path.ancestors().filter(|part| part.is_symlink()).filter_map(Path::parent);
    folders_of_links.map(real).any(|folder| writable.iter().any(|open| folder.starts_with(open)))
}
