//! `init` gives this folder a config, or adopts the one that it has.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use tool_guardian_engine::config::{Environment, project};
use tool_guardian_engine::store::files;

use super::terminal::print;

pub(super) fn run(source: Option<&Path>) -> anyhow::Result<ExitCode> {
    let environment = Environment::of_process();
    let (path, done) = match project::find(&environment) {
        Some(path) => (path, "Adopted".to_owned()),
        None => {
            let (source, text) = project::draft(&environment, source)?.with_context(|| {
                format!(
                    "no MCP servers were found in this folder ({}). Name their file with --config",
                    project::CLIENT_FILES.join(", ")
                )
            })?;
            let path = environment.absolute(project::FILE);
            files::write_atomically(&path, text.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
            (path, format!("Copied the servers of {}, with any secrets written in it, to", source.display()))
        }
    };
    let servers = project::give_consent(&path, &environment)?;
    print(&format!(
        "{done} {}.\n`tool-guardian start` in this folder now runs: {}.\nCheck it with \
            `tool-guardian validate`, then give it to your client with `tool-guardian install --host \
            NAME --scope project`.",
        path.display(),
        servers.join(", ")
    ))?;
    Ok(ExitCode::SUCCESS)
}
