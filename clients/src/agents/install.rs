//! Puts a client's pinned version into the cache folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::recipes::Recipe;

const OLDEST_NODE: u32 = 22;

/// Installs the client unless it is there already, and returns its folder. An error says why it cannot be run.
pub(super) fn client(recipe: &Recipe, cache: &Path) -> Result<PathBuf> {
    check_node_version()?;
    let folder = cache.join(format!("{}-{}", recipe.name, recipe.version));
    // The marker is written last, so that an interrupted install is done again.
    let marker = folder.join("installed");
    if !marker.exists() {
        npm_install(recipe, &folder)?;
        std::fs::write(marker, "")?;
    }
    Ok(folder)
}

fn check_node_version() -> Result<()> {
    let output =
        Command::new("node").arg("--version").output().context("node is not on PATH; conda-forge has it as nodejs")?;
    let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let major = version.trim_start_matches('v').split('.').next().and_then(|major| major.parse::<u32>().ok());
    ensure!(
        major.is_some_and(|major| major >= OLDEST_NODE),
        "node is {version}, and {OLDEST_NODE} or later is needed; conda-forge has it as nodejs"
    );
    Ok(())
}

fn npm_install(recipe: &Recipe, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let usual_manifest = json!({"private": true, "dependencies": {recipe.package: recipe.version}}).to_string();
    std::fs::write(folder.join("package.json"), recipe.manifest.unwrap_or(&usual_manifest))?;
    let mut npm = Command::new("npm");
    npm.args(["install", "--no-audit", "--no-fund", "--legacy-peer-deps"]).env("DO_NOT_TRACK", "1");
    let output = npm.current_dir(folder).output().context("npm is not on PATH")?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "npm could not install {}: {errors:.600}", recipe.package);
    Ok(())
}
