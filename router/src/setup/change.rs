//! Works out what installing in one client would change. Nothing here starts a server or writes a file.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tool_guardian_core::text;
use tool_guardian_engine::config::{self, Environment, Flags, Mode};

use super::client::{Client, Scope};
use super::draft::Draft;
use super::registration::{self, Registration, is_router};
use super::source::Source;
use super::target::Target;
use super::timeouts::Limits;
use super::transfer::{self, Moved, Options, Tools, Transfer};
use super::{client_variables, hook, locations, router_config, values};

pub(crate) struct Change {
    pub(crate) registration: Registration,
    /// This is the router's config, not the client's.
    pub(crate) config: Draft,
    /// Each server is listed under its name in the client.
    pub(crate) moved: Vec<(String, Moved)>,
    pub(crate) notes: Vec<String>,
    /// These are the entries that stay in the client.
    staying: Vec<(String, Value)>,
    client_files: Vec<Draft>,
}

impl Change {
    pub(crate) fn of(target: &Target, tools: Tools, environment: &Environment) -> Result<Self> {
        let mut sources = target.sources(environment)?;
        transfer::check_forced(&target.forced, &sources)?;
        let (first_source, first_file) = &sources[0];
        let installed =
            first_source.entries(&first_file.value).into_iter().find(|(_, entry)| is_router(entry, environment));
        let mut notes = Vec::new();
        let registration = target.registration(installed.as_ref(), &mut notes, environment)?;
        let config = Draft::open(&registration.config)?;
        let earlier_config = config.value.clone();
        let mut change =
            Self { registration, config, moved: Vec::new(), notes, staying: Vec::new(), client_files: Vec::new() };

        let mut limits = None;
        for (source, file) in &mut sources {
            limits = limits.or(change.move_servers(target, source, file, tools, environment)?);
        }
        change.leave_out_what_stays(&earlier_config, installed.is_some());
        change.add_notes_on_moved(target);

        let (first_source, first_file) = &mut sources[0];
        if change.offered_servers().next().is_some() {
            let installed_entry = installed.map(|(_, entry)| entry);
            let entry = change.router_entry(target, limits, environment)?;
            change.register_router(target, (first_source, first_file), entry, installed_entry)?;
            change.add_hook(target, environment)?;
        } else if !matches!(tools, Tools::ToBeTried) {
            bail!(
                "no server of {} in {} can go behind the router.\n{}fix: add one with `tool-guardian setup add`, or try the other --scope",
                target.client.title(),
                first_source.path.display(),
                change.notes.iter().map(|note| format!("{note}\n")).collect::<String>()
            );
        }
        let mut client_files: Vec<_> = sources.into_iter().map(|(_, file)| file).collect();
        client_files.append(&mut change.client_files);
        Ok(Self { client_files, ..change })
    }

    /// The router's config comes first and then the file with the router's entry, so that a failure half-way leaves
    /// the client working.
    pub(crate) fn changed_files(&self) -> impl Iterator<Item = &Draft> {
        std::iter::once(&self.config).chain(&self.client_files).filter(|draft| draft.is_changed())
    }

    /// Returns the flags with which the client will start the router.
    pub(crate) fn flags(&self) -> Flags {
        let left_out_servers = Vec::from_iter(self.registration.left_out.iter().cloned());
        Flags { mode: Some(self.mode()), is_start: true, left_out_servers, ..Flags::default() }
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

    fn offered_servers(&self) -> impl Iterator<Item = &Value> {
        let entries = router_config::entries(&self.config.value);
        entries.filter(|(name, _)| !self.registration.left_out.contains(*name)).map(|(_, entry)| entry)
    }

    /// Takes each server that can move out of `file`, and gives each other one a note. Returns the client's limits.
    fn move_servers(
        &mut self,
        target: &Target,
        source: &Source,
        file: &mut Draft,
        tools: Tools,
        environment: &Environment,
    ) -> Result<Option<Limits>> {
        ensure!(source.path != self.config.path, "--config names the host's own file; the router needs one of its own");
        let Registration { name: router_name, is_adopted, .. } = &self.registration;
        let options =
            Options { router_name: Some(router_name), tools, forced: &target.forced, is_adopted: *is_adopted };
        let transfer = Transfer::new((source, &file.value), &self.config, options, environment)?;
        if let Some(obstacle) = transfer.against_router() {
            bail!(
                "every server stays where it is: {obstacle}.\nfix: allow the server {router_name} and its tools there"
            );
        }
        for (name, entry) in source.entries(&file.value).into_iter().filter(|(_, entry)| !is_router(entry, environment))
        {
            match transfer.carry(&name, &entry, &mut self.config.value)? {
                Ok(moved) => {
                    source.remove(&mut file.value, &name)?;
                    self.moved.push((name, moved));
                }
                Err(reason) => {
                    self.notes.push(format!("{} stays where it is: {reason}", text::one_line(&name)));
                    self.staying.push((name, entry));
                }
            }
        }
        Ok(transfer.limits())
    }

    /// The config may have a server that stays in the client, from another client or an import. Through the router its
    /// tools would be there twice, and without their guards.
    fn leave_out_what_stays(&mut self, earlier_config: &Value, was_installed: bool) {
        let is_moved = |name: &String| self.moved.iter().any(|(_, moved)| moved.name_in_router == *name);
        self.registration.left_out.retain(|name| !is_moved(name));
        // An installed router's servers are the client's by now, whatever it has been given since.
        if was_installed {
            return;
        }
        for (name, known) in router_config::entries(earlier_config).filter(|(name, _)| !is_moved(name)) {
            let is_twin = |(own, typed): &(String, Value)| {
                router_config::may_be_same_server(known, typed) || own == name && !self.registration.is_adopted
            };
            if self.staying.iter().any(is_twin) {
                self.registration.left_out.insert(name.clone());
                self.notes.push(format!("The router leaves out its own {} for this client.", text::one_line(name)));
            }
        }
    }

    fn add_notes_on_moved(&mut self, target: &Target) {
        let mut denials = BTreeSet::new();
        let mut lapsing = BTreeSet::new();
        for (name, moved) in &self.moved {
            if !moved.losses.is_empty() {
                let (name, losses) = (text::one_line(name), transfer::listed(&moved.losses));
                self.notes.push(format!("{name} moves because of --force, although {losses}."));
            }
            denials.extend(moved.denials.iter().map(|pattern| format!("{}.{pattern}", moved.name_in_router)));
            lapsing.extend(moved.lapsing_rules.iter().map(|rule| text::one_line(rule)));
        }
        if !denials.is_empty() {
            self.notes
                .push(format!("The router now denies what the client did: {}.", text::list_within(denials, 2_000)));
        }
        if !lapsing.is_empty() {
            let lapsing = text::list_within(lapsing, 2_000);
            self.notes
                .push(format!("These allow or record calls, and will not know the moved tools by name: {lapsing}."));
        }
        if target.scope == Scope::Project && !self.moved.is_empty() {
            let note =
                "The entry has paths of this machine. If the project's file is shared, do not commit the change.";
            self.notes.push(note.to_owned());
        }
    }

    fn router_entry(&mut self, target: &Target, limits: Option<Limits>, environment: &Environment) -> Result<Value> {
        let client = target.client;
        let program = environment.executable.as_deref().context("cannot find this program's own file")?;
        let environment = client_variables::environment_of(client, environment).with_dotenv_near(&self.config.path);
        let used = self.offered_servers().flat_map(|entry| config::variables_in(entry, &environment));
        // Continue stops at a secret that it cannot find.
        let is_wanted = |name: &String| {
            !environment.of_dotenv().contains_key(name)
                && (client != Client::Continue || environment.filled(name).is_some())
        };
        let variables: BTreeSet<_> = used.filter(is_wanted).collect();
        if client == Client::ClaudeDesktop && !variables.is_empty() {
            let names = text::list_within(&variables, 500);
            let dotenv = self.config.path.with_file_name(".env");
            self.notes.push(format!("Claude Desktop passes on no variables: put {names} in {}.", dotenv.display()));
        }
        let mut entry = self.registration.entry(client, program, &variables);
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

    /// The hook has a local path, so it goes in a file that is not shared with other people.
    fn add_hook(&mut self, target: &Target, environment: &Environment) -> Result<()> {
        let (Some(mode), Some(program)) = (target.hook, &environment.executable) else { return Ok(()) };
        let mut settings = Draft::open(&match target.scope {
            Scope::User => locations::user_folder(target.client, environment).join("settings.json"),
            Scope::Project => locations::project_folder(target.client, environment).join(".claude/settings.local.json"),
        })?;
        hook::add(&mut settings.value, program, mode)?;
        self.client_files.push(settings);
        Ok(())
    }
}
