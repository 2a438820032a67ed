//! Works out what installing in one client would change. Nothing here starts a server or writes a file.

mod client_settings;
mod notes;
mod other_servers;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use tool_guardian_core::text;
use tool_guardian_engine::config::{self, Environment, Flags, Mode, is_for_client};

use super::client::Client;
use super::draft::Draft;
use super::program::Program;
use super::registration::{self, Registration, is_router};
use super::sharing::Sharing;
use super::shell::Wrapper;
use super::source::{Source, is_same_file};
use super::target::Target;
use super::timeouts::Limits;
use super::transfer::{self, Moved, Options, Tools, Transfer};
use super::{client_variables, router_config, values};
use other_servers::ConfigUse;

pub(crate) struct Change {
    pub(crate) registration: Registration,
    /// This is the router's config, not the client's.
    pub(crate) config: Draft,
    client: String,
    /// Each server is listed under its name in the client.
    pub(crate) moved: Vec<(String, Moved)>,
    /// These servers were in the router's config, and are new to the client.
    gained: Vec<(String, Moved)>,
    pub(crate) notes: Vec<String>,
    /// These are the entries that stay in the client.
    staying: Vec<(String, Value)>,
    client_files: Vec<Draft>,
    pub(crate) program: Program,
    /// The script that the client will run its shell commands with.
    pub(crate) wrapper: Option<Wrapper>,
}

impl Change {
    pub(crate) fn of(target: &Target, tools: Tools, environment: &Environment) -> Result<Self> {
        let mut sources = target.sources(environment)?;
        let (first_source, first_file) = &sources[0];
        let installed =
            first_source.entries(&first_file.value).into_iter().find(|(_, entry)| is_router(entry, environment));
        let mut notes = Vec::new();
        let registration = target.registration(installed.as_ref(), &mut notes, environment)?;
        let config = Draft::open(&registration.config)?;
        transfer::check_forced(&target.forced, &sources, &config.value)?;
        let originals = sources.clone();
        let transfers = transfers(&originals, &registration, &config, (target, tools), environment)?;
        let mut change = Self {
            registration,
            config,
            client: target.client.name(),
            moved: Vec::new(),
            gained: Vec::new(),
            notes,
            staying: Vec::new(),
            client_files: Vec::new(),
            program: Program::of(environment)?,
            wrapper: None,
        };

        for (transfer, (source, file)) in transfers.iter().zip(&mut sources) {
            change.move_servers(transfer, source, file, environment)?;
        }
        let sharing = Sharing::of(&change.config.path, target, environment)?;
        let has_this_config = |(_, entry): &(String, Value)| {
            is_same_file(&registration::config_of(entry, environment), &change.config.path)
        };
        let usage = ConfigUse {
            by_this_client: installed.as_ref().is_some_and(has_this_config),
            by_others: sharing.is_shared(),
        };
        change.choose_other_servers(&transfers[0], usage)?;
        change.add_notes_on_moved(target);
        change.make_new_config_lazy();
        if !change.moved.is_empty() {
            change.notes.extend(sharing.warnings(target.client));
        }

        let (first_source, first_file) = &mut sources[0];
        if change.has_servers() {
            let installed_entry = installed.map(|(_, entry)| entry);
            let entry = change.router_entry(target, transfers[0].limits(), environment)?;
            change.register_router(target, (first_source, first_file), entry, installed_entry)?;
        } else if !matches!(tools, Tools::ToBeTried) && !target.wires_shell {
            bail!(
                "no server of {} in {} can go behind the router.\n{}fix: add one with `tool-guardian setup add`, or try the other --scope",
                target.client.title(),
                first_source.path.display(),
                change.notes.iter().map(|note| format!("{note}\n")).collect::<String>()
            );
        }
        change.client_files = sources.into_iter().map(|(_, file)| file).collect();
        change.edit_client_settings(target, environment)?;
        change.notes.extend(change.program.note());
        Ok(change)
    }

    /// The router's config comes first and then the file with the router's entry, so that a failure half-way leaves
    /// the client working.
    pub(crate) fn changed_files(&self) -> impl Iterator<Item = &Draft> {
        std::iter::once(&self.config).chain(&self.client_files).filter(|draft| draft.is_changed())
    }

    pub(crate) fn changes_anything(&self) -> bool {
        self.changed_files().next().is_some() || self.program.needs_copying()
    }

    /// Returns the flags with which the client will start the router.
    pub(crate) fn flags(&self) -> Flags {
        let left_out_servers = Vec::from_iter(self.registration.left_out.iter().cloned());
        Flags {
            mode: Some(self.mode()),
            is_start: true,
            client: Some(self.client.clone()),
            left_out_servers,
            ..Flags::default()
        }
    }

    pub(crate) fn mode(&self) -> Mode {
        self.registration.mode
    }

    /// Returns whether both changes move the same servers with the same losses.
    pub(crate) fn moves_same_as(&self, other: &Self) -> bool {
        let moves = |change: &Self| {
            Vec::from_iter(change.moved.iter().map(|(name, moved)| (name.clone(), moved.losses.clone())))
        };
        moves(self) == moves(other)
    }

    /// An install that only wires the shell may have none.
    pub(crate) fn has_servers(&self) -> bool {
        self.offered_servers().next().is_some()
    }

    /// A config that exists is the user's, and keeps its settings.
    fn make_new_config_lazy(&mut self) {
        if self.config.is_new() && self.config.is_changed() {
            self.config.value["toolGuardian"] = json!({"lazy": true});
        }
    }

    fn offered_servers(&self) -> impl Iterator<Item = &Value> {
        let entries = router_config::entries(&self.config.value);
        entries
            .filter(|(name, entry)| is_for_client(entry, &self.client) && !self.registration.left_out.contains(*name))
            .map(|(_, entry)| entry)
    }

    /// Takes each server that can move out of `file`, and gives each other one a note.
    fn move_servers(
        &mut self,
        transfer: &Transfer,
        source: &Source,
        file: &mut Draft,
        environment: &Environment,
    ) -> Result<()> {
        for (name, entry) in source.entries(&file.value).into_iter().filter(|(_, entry)| !is_router(entry, environment))
        {
            match transfer.carry(&name, &entry, &mut self.config.value)? {
                Ok(moved) => {
                    source.remove(&mut file.value, &name)?;
                    self.registration.left_out.remove(&moved.name_in_router);
                    self.moved.push((name, moved));
                }
                Err(reason) => {
                    self.notes.push(format!("{} stays where it is: {reason}", text::one_line(&name)));
                    self.staying.push((name, entry));
                }
            }
        }
        Ok(())
    }

    fn router_entry(&mut self, target: &Target, limits: Option<Limits>, environment: &Environment) -> Result<Value> {
        let client = target.client;
        let environment = client_variables::environment_of(client, environment).with_dotenv_near(&self.config.path);
        let used = self.offered_servers().flat_map(|entry| config::variables_in(entry, &environment));
        // Continue stops at a secret that it cannot find.
        let is_wanted = |name: &String| {
            !environment.of_dotenv().contains_key(name)
                && (client != Client::Continue || environment.filled(name).is_some())
        };
        let mut variables: BTreeSet<_> = used.filter(is_wanted).collect();
        if client == Client::Codex && self.offered_servers().any(|entry| entry["command"].is_null()) {
            variables.extend(registration::NETWORK_VARIABLES.map(str::to_owned));
        }
        if client == Client::ClaudeDesktop && !variables.is_empty() {
            let names = text::list_within(&variables, 500);
            let dotenv = self.config.path.with_file_name(".env");
            self.notes.push(format!("Claude Desktop passes on no variables: put {names} in {}.", dotenv.display()));
        }
        let mut entry = self.registration.entry(client, &self.program.path, &variables);
        if let Some(limits) = limits {
            limits.raise_for_router(client, &mut entry, &Vec::from_iter(self.offered_servers()));
        }
        Ok(entry)
    }

    fn register_router(
        &self,
        target: &Target,
        (source, file): (&Source, &mut Draft),
        entry: Value,
        installed: Option<Value>,
    ) -> Result<()> {
        let name = &self.registration.name;
        if let Some(installed) = installed {
            let updated = registration::updated(installed.clone(), &entry);
            if updated != installed {
                source.insert(&mut file.value, name, updated)?;
            }
        } else {
            ensure!(!source.has_entry(&file.value, name), "another server is called {name}; rename it");
            source.insert(&mut file.value, name, entry)?;
        }
        // An empty list allows every server.
        if target.client == Client::Gemini && !values::items(&file.value["mcp"]["allowed"]).is_empty() {
            values::add_to_list(&mut file.value, &["mcp", "allowed"], json!(name))?;
        }
        Ok(())
    }
}

/// Reads the guards of each source, and fails if they would keep the model from using the router.
fn transfers<'a>(
    sources: &'a [(Source, Draft)],
    registration: &Registration,
    config: &Draft,
    (target, tools): (&'a Target, Tools<'a>),
    environment: &Environment,
) -> Result<Vec<Transfer<'a>>> {
    let Registration { name, is_adopted, .. } = registration;
    let mut transfers = Vec::new();
    for (source, file) in sources {
        ensure!(source.path != config.path, "--config names the client's own file; the router needs one of its own");
        let options =
            Options { router_name: Some(name.clone()), tools, forced: &target.forced, is_adopted: *is_adopted };
        let transfer = Transfer::new((source, &file.value), config, options, environment)?;
        if let Some(obstacle) = transfer.against_router() {
            bail!("every server stays where it is: {obstacle}.\nfix: allow the server {name} and its tools there");
        }
        transfers.push(transfer);
    }
    Ok(transfers)
}
