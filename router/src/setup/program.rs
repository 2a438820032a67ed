//! Finds the file of this program that a client's config can rely on.
//!
//! `npx` and `uvx` run it from a cache, which may be cleared at any time. An entry that started them would keep their
//! process beside the router, and could need the network. So the client gets a copy in the data folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tool_guardian_engine::config::Environment;
use tool_guardian_engine::store::files;

pub(crate) struct Program {
    /// Entries, hooks and scripts name this file.
    pub(crate) path: PathBuf,
    /// The running file, if it is in a cache and `path` is for its copy.
    cached: Option<PathBuf>,
}

impl Program {
    pub(super) fn of(environment: &Environment) -> Result<Self> {
        let running = environment.executable.clone().context("cannot find this program's own file")?;
        if !is_in_node_cache(&running) && !is_in_python_cache(&running) {
            return Ok(Self { path: running, cached: None });
        }
        let name = format!("tool-guardian{}", std::env::consts::EXE_SUFFIX);
        Ok(Self { path: environment.data_dir().join("bin").join(name), cached: Some(running) })
    }

    pub(super) fn note(&self) -> Option<String> {
        self.cached.as_ref().map(|_| {
            format!(
                "This program runs from a cache that may be cleared, so the client gets a copy: {}. To upgrade the copy, \
                 run `install` with the newer version.",
                self.path.display()
            )
        })
    }

    /// Makes the copy, unless none is needed or it is up to date. Returns whether it wrote one.
    pub(crate) fn copy_out_of_cache(&self) -> Result<bool> {
        let Some(cached) = &self.cached else { return Ok(false) };
        let content = std::fs::read(cached).with_context(|| format!("cannot read {}", cached.display()))?;
        if std::fs::read(&self.path).is_ok_and(|copy| copy == content) {
            return Ok(false);
        }
        files::write_program(&self.path, content).with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(true)
    }
}

/// npx, `pnpm dlx`, `yarn dlx` and bunx each put a `node_modules` below a folder with a name of their own.
fn is_in_node_cache(program: &Path) -> bool {
    let is_cache =
        |name: &str| ["_npx", "dlx"].contains(&name) || name.starts_with("dlx-") || name.starts_with("bunx-");
    let names = program.iter().map(|name| name.to_string_lossy());
    names.skip_while(|name| !is_cache(name)).any(|name| name == "node_modules")
}

/// uvx and `pipx run` put a virtual environment below a folder that they mark as a cache. uv gives the same mark to the
/// folder of each environment, also of one that is meant to stay.
fn is_in_python_cache(program: &Path) -> bool {
    let from_environment = program.ancestors().skip_while(|folder| !folder.join("pyvenv.cfg").is_file());
    from_environment.skip(1).any(|folder| folder.join("CACHEDIR.TAG").is_file())
}
