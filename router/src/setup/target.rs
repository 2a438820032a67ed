//! The client and scope that the user chose to install in, and the files and names that follow from that choice.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tool_guardian_core::text;
use tool_guardian_engine::config::{Environment, Mode};

use super::client::{Client, Scope};
use super::draft::Draft;
use super::hook::HookMode;
use super::registration::{NAME, is_router};
use super::source::Source;

pub(crate) struct Target {
    pub(crate) client: Client,
    pub(crate) scope: Scope,
    pub(crate) mode: Option<Mode>,
    pub(crate) config: Option<PathBuf>,
    pub(crate) hook: Option<HookMode>,
}

impl Target {
    /// Returns the files that the client reads together. The first is always there, and is for the router's entry.
    pub(crate) fn sources(&self, environment: &Environment) -> Result<Vec<(Source, Draft)>> {
        let Self { client, scope, .. } = *self;
        let mut found = Source::find(client, scope, environment).into_iter().collect::<Result<Vec<_>>>()?;
        // A file that has the router comes first, and then those that have any server.
        found.sort_by_key(|(source, draft)| {
            let entries = source.entries(&draft.value);
            let has_router = entries.iter().any(|(_, entry)| is_router(entry, environment));
            (!has_router, entries.is_empty())
        });
        if client == Client::Vscode {
            // Its general settings count only if they already hold servers.
            found.retain(|(source, draft)| {
                source.path.ends_with("mcp.json") || !source.entries(&draft.value).is_empty()
            });
        }
        if !client.reads_files_together() {
            found.truncate(1);
        }
        if found.is_empty() {
            let files = client.files(scope, environment);
            let path = files
                .first()
                .with_context(|| format!("{} has no config for a project; use --scope user", client.title()))?;
            found.push(Source::open(client, scope, path, environment)?);
        }
        Ok(found)
    }

    pub(super) fn default_config(&self, environment: &Environment) -> PathBuf {
        match self.scope {
            Scope::User => environment.own_config(),
            Scope::Project => {
                let project = environment.absolute("");
                let name = project.file_name().unwrap_or_default().display();
                let digest = text::digest(&project.to_string_lossy(), 8);
                environment.data_dir().join("projects").join(format!("{name}-{digest}.json"))
            }
        }
    }

    /// Returns a name for the router's entry that the other scope does not use, because a project's entry would hide
    /// the user's if both had one name.
    pub(super) fn entry_name(&self, environment: &Environment) -> String {
        let (other_scope, suffix) = match self.scope {
            Scope::User => (Scope::Project, "user"),
            Scope::Project => (Scope::User, "project"),
        };
        let mut readable = Source::find(self.client, other_scope, environment).into_iter().flatten();
        let is_taken = readable.any(|(source, draft)| source.has_entry(&draft.value, NAME));
        if is_taken { format!("{NAME}-{suffix}") } else { NAME.to_owned() }
    }
}
