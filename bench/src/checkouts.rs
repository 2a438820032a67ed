//! Finds the public data sets. They are other people's work, so the user clones them and names the checkouts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

/// Lists folders as `PATH` does. Each is a checkout, or has checkouts in it.
pub const VARIABLE: &str = "TOOL_GUARDIAN_CHECKOUTS";

pub(crate) struct Repository {
    /// This is its owner and name on GitHub.
    pub(crate) name: &'static str,
    /// A checkout is recognised by this path, so its folder may have any name.
    pub(crate) has: &'static str,
}

pub(crate) struct Checkout {
    pub(crate) folder: PathBuf,
    /// This names the repository and the commit, for a report.
    pub(crate) origin: String,
}

impl Repository {
    /// Returns `None`, and says what to clone, if the user has named no checkout of it.
    pub(crate) fn checkout(&self) -> Result<Option<Checkout>> {
        let mut candidates = Vec::new();
        for named in std::env::var_os(VARIABLE).iter().flat_map(std::env::split_paths) {
            // Cargo runs a benchmark in its own package's folder.
            let named = crate::workspace("").join(named);
            let inside = named.read_dir().with_context(|| format!("{VARIABLE} names {}", named.display()))?;
            let inside: Vec<_> = inside.flatten().map(|entry| entry.path()).collect();
            candidates.extend(std::iter::once(named).chain(inside));
        }
        let Some(folder) = candidates.into_iter().find(|folder| folder.join(self.has).exists()) else {
            eprintln!("Left out: clone https://github.com/{} and name its folder in {VARIABLE}.", self.name);
            return Ok(None);
        };
        let origin = format!("github.com/{}, commit {:.7}", self.name, commit_of(&folder)?);
        Ok(Some(Checkout { folder, origin }))
    }
}

impl Checkout {
    pub(crate) fn json<T: DeserializeOwned>(&self, relative: impl AsRef<Path>) -> Result<T> {
        read_json(&self.folder.join(relative))
    }
}

/// Returns the projects or tasks on which nothing is tuned: every second one, in the order of their names.
pub(crate) fn held_out(projects: impl Iterator<Item = String>) -> BTreeSet<String> {
    projects.collect::<BTreeSet<_>>().into_iter().skip(1).step_by(2).collect()
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let cannot_read = || format!("cannot read {}", path.display());
    serde_json::from_slice(&std::fs::read(path).with_context(cannot_read)?).with_context(cannot_read)
}

fn commit_of(folder: &Path) -> Result<String> {
    // Naming the `.git` keeps git from answering for a repository further up.
    let output = Command::new("git").arg("--git-dir").arg(folder.join(".git")).args(["rev-parse", "HEAD"]).output()?;
    ensure!(output.status.success(), "{} is no git checkout, so its commit is unknown; clone it", folder.display());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
