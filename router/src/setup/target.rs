//! The client and scope that the user chose to install in, and the files and names that follow from that choice.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tool_guardian_core::text;
use tool_guardian_engine::config::{ConfigError, Environment, Mode, project};

use super::client::{Client, Scope};
use super::draft::Draft;
use super::hook::HookMode;
use super::installs::Installs;
use super::registration::{NAME, Registration, flag_values, is_router};
use super::source::{Source, is_same_file};
use super::{locations, shell};

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) client: Client,
    pub(crate) scope: Scope,
    pub(crate) mode: Option<Mode>,
    pub(crate) config: Option<PathBuf>,
    pub(crate) hook: Option<HookMode>,
    /// Whether the client's shell commands are to go through the ladder.
    pub(crate) wires_shell: bool,
    /// This is known once the servers have been tried.
    pub(crate) measured: Option<Measured>,
    /// These servers move whatever they lose.
    pub(crate) forced: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Measured {
    pub(crate) cheapest_mode: Mode,
    /// Whether the router will ask the user before any tool.
    pub(crate) has_questions: bool,
}

impl Target {
    /// Returns the flags that name this client and scope, for a command that the user is to run.
    pub(crate) fn as_flags(&self) -> String {
        format!("--host {}{}", self.client.name(), if self.scope == Scope::Project { " --scope project" } else { "" })
    }

    /// Returns the files that the client reads together. The first is always there, and is for the router's entry.
    pub(crate) fn sources(&self, environment: &Environment) -> Result<Vec<(Source, Draft)>> {
        let Self { client, scope, .. } = *self;
        let mut found = Source::find(client, scope, environment).into_iter().collect::<Result<Vec<_>>>()?;
        // A file that has the router comes first, and then those that have any server. Continue's command-line
        // program reads only its config.yaml.
        found.sort_by_key(|(source, draft)| {
            let entries = source.entries(&draft.value);
            let has_router = entries.iter().any(|(_, entry)| is_router(entry, environment));
            (!has_router, !source.path.ends_with("config.yaml"), entries.is_empty())
        });
        if client == Client::Vscode {
            // Its general settings count only if they already hold servers.
            found.retain(|(source, draft)| {
                source.path.ends_with("mcp.json") || !source.entries(&draft.value).is_empty()
            });
        }
        // Claude Code's servers for a repository and those for a folder in it run in different places.
        let project = found.first().and_then(|(source, _)| source.project.clone());
        found.retain(|(source, _)| source.project == project);
        if !client.reads_files_together() {
            found.truncate(1);
        }
        if found.is_empty() {
            let files = locations::files(client, scope, environment);
            let path = files
                .first()
                .with_context(|| format!("{} has no config for a project; use --scope user", client.title()))?;
            found.push(Source::open(client, scope, path, environment)?);
        }
        Ok(found)
    }

    /// What the user did not choose is taken from the router's `installed` entry, if the client has one.
    pub(super) fn registration(
        &self,
        installed: Option<&(String, Value)>,
        notes: &mut Vec<String>,
        environment: &Environment,
    ) -> Result<Registration> {
        let client = self.client;
        let installed_values = |flag| installed.map(|(_, entry)| flag_values(entry, flag)).unwrap_or_default();
        let installed_mode = installed_values("--mode").first().and_then(|mode| Mode::parse(mode));
        // A mode that an earlier install measured is measured again, unless the user has changed it since.
        let measured_before = Installs::of(client, self.scope, environment).measured_mode();
        let chosen = self.mode.or(installed_mode.filter(|mode| measured_before != Some(*mode)));
        let mode = chosen.or(self.measured.map(|measured| measured.cheapest_mode)).or(installed_mode);
        if self.wires_shell {
            shell::check_client(client)?;
        }
        ensure!(self.hook.is_none() || client == Client::ClaudeCode, "--hook is for --host claude-code");

        let installed_config = installed_values("--config").first().map(|path| environment.absolute(path));
        let config = self.config_path(installed_config, notes, environment)?;
        let is_adopted = project::was_adopted(&config, environment);
        if is_adopted && !project::has_consent(&config, environment)? {
            return Err(ConfigError::NoConsent(config).into());
        }
        if is_adopted {
            notes.extend(self.notes_on_adopted(&config, environment));
        }
        Ok(Registration {
            name: installed.map_or_else(|| self.entry_name(environment), |(name, _)| name.clone()),
            mode: mode.unwrap_or(client.usual_mode()),
            is_mode_measured: chosen.is_none(),
            config,
            is_adopted,
            left_out: installed_values("--without").into_iter().collect(),
            forwarded: installed_values("--forwarded")
                .iter()
                .flat_map(|names| names.split(','))
                .map(str::to_owned)
                .collect(),
        })
    }

    fn config_path(
        &self,
        installed: Option<PathBuf>,
        notes: &mut Vec<String>,
        environment: &Environment,
    ) -> Result<PathBuf> {
        if let Some(named) = self.config.as_ref().map(|path| environment.absolute(path)) {
            if let Some(earlier) = installed.filter(|earlier| !is_same_file(earlier, &named)) {
                notes.push(format!("The client will no longer get the servers of {}.", earlier.display()));
            }
            return Ok(named);
        }
        let in_project = || project::find_in(&locations::project_folder(self.client, environment));
        let projects_own = project::find(environment).or_else(|| in_project().filter(|_| self.scope == Scope::Project));
        let adopted = projects_own.clone().filter(|path| project::was_adopted(path, environment));
        if let Some(skipped) = projects_own.filter(|_| adopted.is_none()) {
            notes
                .push(format!("{} and its policy are not used until you run `tool-guardian init`.", skipped.display()));
        }
        match (adopted, installed) {
            (Some(adopted), Some(installed)) if !is_same_file(&adopted, &installed) => bail!(
                "this folder has {}, and the installed router runs under {}.\nfix: name the one that you mean with \
                 --config, or install with --scope project",
                adopted.display(),
                installed.display()
            ),
            (adopted, installed) => Ok(adopted.or(installed).unwrap_or_else(|| self.default_config(environment))),
        }
    }

    fn notes_on_adopted(&self, config: &Path, environment: &Environment) -> Vec<String> {
        let mut notes = vec![format!("The router runs under the policy of {}.", config.display())];
        if self.scope == Scope::User {
            notes.push(
                "The client will get this project's servers in every folder. To avoid that, add --scope project."
                    .to_owned(),
            );
            let users_files = locations::user_files(self.client, environment);
            for (source, file) in Source::find(self.client, Scope::Project, environment).into_iter().flatten() {
                let has_servers = source.entries(&file.value).iter().any(|(_, entry)| !is_router(entry, environment));
                if has_servers && !users_files.contains(&source.path) {
                    let path = source.path.display();
                    notes.push(format!(
                        "The servers of {path} stay outside that policy until you install with --scope project."
                    ));
                }
            }
        }
        notes
    }

    fn default_config(&self, environment: &Environment) -> PathBuf {
        match self.scope {
            Scope::User => environment.own_config(),
            Scope::Project => {
                let project = locations::project_folder(self.client, environment);
                let name = project.file_name().unwrap_or_default().display();
                let digest = text::digest(&project.to_string_lossy(), 8);
                environment.data_dir().join("projects").join(format!("{name}-{digest}.json"))
            }
        }
    }

    /// Returns a name for the router's entry that the other scope does not use, because a project's entry would hide
    /// the user's if both had one name.
    fn entry_name(&self, environment: &Environment) -> String {
        let (other_scope, suffix) = match self.scope {
            Scope::User => (Scope::Project, "user"),
            Scope::Project => (Scope::User, "project"),
        };
        let mut readable = Source::find(self.client, other_scope, environment).into_iter().flatten();
        let is_taken = readable.any(|(source, draft)| source.has_entry(&draft.value, NAME))
            || self.scope == Scope::User && Installs::of(self.client, self.scope, environment).has_any_for_a_project();
        if is_taken { format!("{NAME}-{suffix}") } else { NAME.to_owned() }
    }
}
