//! Finds the file of this program that a client's config can rely on.
//!
//! `npx` and `uvx` run it from a cache, which may be cleared at any time. An entry that started them would keep their
//! process beside the router, and could need the network. So the client gets a copy in the data folder.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tool_guardian_engine::config::Environment;
use tool_guardian_engine::store::files;

use crate::launcher_cache;

pub(crate) struct Program {
    /// Entries, hooks and scripts name this file.
    pub(crate) path: PathBuf,
    /// The running file, if it is in a cache and its copy at `path` is missing or of another version.
    to_copy: Option<PathBuf>,
}

impl Program {
    pub(super) fn of(environment: &Environment) -> Result<Self> {
        let running = environment.own_program()?;
        if !launcher_cache::is_cached(&running) {
            return Ok(Self { path: running, to_copy: None });
        }
        let name = format!("tool-guardian{}", std::env::consts::EXE_SUFFIX);
        let path = environment.data_dir().join("bin").join(name);
        let is_copied = std::fs::read(&path).is_ok_and(|copy| std::fs::read(&running).is_ok_and(|own| own == copy));
        Ok(Self { path, to_copy: (!is_copied).then_some(running) })
    }

    pub(super) fn note(&self) -> Option<String> {
        self.needs_copying().then(|| {
            let path = self.path.display();
            if self.path.exists() {
                let version = env!("CARGO_PKG_VERSION");
                format!("Version {version} takes the place of the copy in {path}, for every client that starts it.")
            } else {
                format!("This program runs from a cache that may be cleared, so the client gets a copy: {path}.")
            }
        })
    }

    pub(crate) fn needs_copying(&self) -> bool {
        self.to_copy.is_some()
    }

    /// Returns a line for the user if it has written the copy.
    pub(crate) fn copy_if_needed(&self) -> Result<Option<String>> {
        let Some(cached) = &self.to_copy else { return Ok(None) };
        std::fs::read(cached)
            .and_then(|content| files::write_program(&self.path, content))
            .with_context(|| format!("cannot copy {} to {}", cached.display(), self.path.display()))?;
        Ok(Some(format!("Wrote {}.", self.path.display())))
    }
}
