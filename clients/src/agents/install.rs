//! Puts a client's pinned version into the cache folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::recipes::Recipe;

const OLDEST_NODE: u32 = 22;

/// The error says why the client cannot be run.
pub(super) fn client(recipe: &Recipe, cache: &Path) -> Result<PathBuf> {
    let node =
        Command::new("node").arg("--version").output().context("node is not on PATH; conda-forge has it as nodejs")?;
    let node = String::from_utf8_lossy(&node.stdout).trim().to_owned();
    let major = node.trim_start_matches('v').split('.').next().and_then(|major| major.parse().ok());
    ensure!(
        major >= Some(OLDEST_NODE),
        "node is {node}, and {OLDEST_NODE} or later is needed; conda-forge has it as nodejs"
    );

    let folder = cache.join(format!("{}-{}", recipe.name, recipe.version));
    let finished = folder.join("installed");
    if !finished.exists() {
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let manifest = json!({"private": true, "dependencies": {recipe.package: recipe.version}}).to_string();
        std::fs::write(folder.join("package.json"), recipe.manifest.unwrap_or(&manifest))?;
        let mut npm = Command::new("npm");
        npm.args(["install", "--no-audit", "--no-fund", "--legacy-peer-deps"]).env("DO_NOT_TRACK", "1");
        let output = npm.current_dir(&folder).output().context("npm is not on PATH")?;
        ensure!(
            output.status.success(),
            "npm could not install {}: {:.600}",
            recipe.package,
            String::from_utf8_lossy(&output.stderr)
        );
        std::fs::write(finished, "")?;
    }
    Ok(folder)
}
