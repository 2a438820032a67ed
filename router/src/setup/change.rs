//! Works out what installing in one client would change. Nothing here starts a server or writes a file.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tool_guardian_core::text;
use tool_guardian_engine::backend::ServerError;
use tool_guardian_engine::config::{Environment, Mode};

use super::client::{Client, Scope};
use super::convert::{ConvertError, Converted, Obstacle, convert};
use super::draft::Draft;
use super::guards::{self, Guard};
use super::policy::ConvertedRules;
use super::registration::{self, is_router};
use super::router_config::{self, AddOutcome};
use super::rules::{self, Rule};
use super::source::Source;
use super::target::Target;
use super::{claude_code, hook, values};

/// A trial start shows, for each server in the router's config, its tools or why it does not run.
pub(crate) type Trial = HashMap<String, Result<Vec<String>, ServerError>>;

pub(crate) struct Change {
    pub(crate) mode: Mode,
    /// This is the router's config, not the client's.
    pub(crate) config: Draft,
    /// Each pair is a server's name in the client and its name in the router.
    pub(crate) moved: Vec<(String, String)>,
    pub(crate) notes: Vec<String>,
    client_files: Vec<Draft>,
    router_entry_name: String,
}

enum MoveOutcome {
    Moved,
    Stays(ReasonToStay),
}

#[derive(Debug, thiserror::Error)]
enum ReasonToStay {
    #[error("{}, which would no longer apply behind the router.", text::one_line(&.0.to_string()))]
    Guarded(Guard),
    #[error("{0}.")]
    NotConvertible(ConvertError),
    #[error("it is switched off.")]
    SwitchedOff,
    #[error("{}.", .0.iter().map(Obstacle::to_string).collect::<Vec<_>>().join("; "))]
    Obstacles(Vec<Obstacle>),
    #[error("{} has another server of that name; rename one.", .config.display())]
    NameTaken { config: PathBuf },
    #[error("it did not start here. {0}")]
    DidNotStart(ServerError),
}

impl Change {
    /// Without a `trial`, every server that can be converted is taken to run.
    pub(crate) fn of(target: &Target, trial: Option<&Trial>, environment: &Environment) -> Result<Self> {
        let client = target.client;
        let mut sources = target.sources(environment)?;
        let (first_source, first_file) = &sources[0];
        let installed =
            first_source.entries(&first_file.value).into_iter().find(|(_, entry)| is_router(entry, environment));
        let mut change = Self::empty(target, installed.as_ref(), environment)?;

        let mut moved_entries = Vec::new();
        for (source, file) in &mut sources {
            moved_entries.extend(change.move_servers(target, source, file, trial, environment)?);
        }
        if let Some(trial) = trial {
            let rules = rules::read(client, target.scope, &moved_entries, environment)?;
            change.convert_rules(&rules, client, trial)?;
        }

        let (first_source, first_file) = &mut sources[0];
        if router_config::entries(&change.config.value).next().is_some() {
            let installed_entry = installed.map(|(_, entry)| entry);
            change.register_router(target, first_source, first_file, installed_entry, environment)?;
        } else if trial.is_some() {
            bail!(
                "no server of {} in {} can go behind the router. {}\nfix: add one with `tool-guardian setup add`, or try the other --scope",
                client.title(),
                first_source.path.display(),
                change.notes.join("\n")
            );
        }
        let mut client_files: Vec<_> = sources.into_iter().map(|(_, file)| file).collect();
        client_files.append(&mut change.client_files);
        Ok(Self { client_files, ..change })
    }

    /// The router's config comes first, so that a failure half-way leaves the client working.
    pub(crate) fn changed_files(&self) -> impl Iterator<Item = &Draft> {
        std::iter::once(&self.config).chain(&self.client_files).filter(|draft| draft.is_changed())
    }

    /// What the user did not choose is taken from the router's `installed` entry, if the client has one.
    fn empty(target: &Target, installed: Option<&(String, Value)>, environment: &Environment) -> Result<Self> {
        let client = target.client;
        let installed_words = installed.map(|(_, entry)| registration::words(entry)).unwrap_or_default();
        let installed_flag = |name: &str| installed_words.iter().skip_while(|word| *word != name).nth(1);

        let installed_mode = installed_flag("--mode").and_then(|mode| Mode::parse(mode));
        let mode = target.mode.or(installed_mode).unwrap_or(client.default_mode());
        ensure!(
            client != Client::ClaudeCode || mode != Mode::Native,
            "Claude Code has no native plan: it defers tools itself, so native would save nothing. Use --mode compact"
        );
        ensure!(target.hook.is_none() || client == Client::ClaudeCode, "--hook is for --host claude-code");

        let installed_config = installed_flag("--config").map(PathBuf::from);
        let path = target.config.clone().or(installed_config).unwrap_or_else(|| target.default_config(environment));
        let config = Draft::open(&environment.absolute(path))?;
        let router_entry_name = match installed {
            Some((name, _)) => name.clone(),
            None => target.entry_name(environment),
        };
        Ok(Self { mode, config, moved: Vec::new(), notes: Vec::new(), client_files: Vec::new(), router_entry_name })
    }

    /// Returns the entries that were taken out of `file`. Each server that stays gets a note.
    fn move_servers(
        &mut self,
        target: &Target,
        source: &Source,
        file: &mut Draft,
        trial: Option<&Trial>,
        environment: &Environment,
    ) -> Result<Vec<(String, Value)>> {
        ensure!(source.path != self.config.path, "--config names the host's own file; the router needs one of its own");
        let mut moved_entries = Vec::new();
        for (name, entry) in source.entries(&file.value) {
            if is_router(&entry, environment) {
                continue;
            }
            let outcome = match self.convert_if_movable(&name, &entry, target, source, file, environment) {
                Ok(converted) => self.add_server(converted, trial)?,
                Err(reason) => MoveOutcome::Stays(reason),
            };
            match outcome {
                MoveOutcome::Moved => {
                    source.remove(&mut file.value, &name)?;
                    moved_entries.push((name, entry));
                }
                MoveOutcome::Stays(reason) => {
                    self.notes.push(format!("{} stays where it is: {reason}", text::one_line(&name)));
                }
            }
        }
        Ok(moved_entries)
    }

    fn convert_if_movable(
        &self,
        name: &str,
        entry: &Value,
        target: &Target,
        source: &Source,
        file: &Draft,
        environment: &Environment,
    ) -> Result<Converted, ReasonToStay> {
        if let Some(guard) = guards::find(name, target.client, target.scope, environment) {
            return Err(ReasonToStay::Guarded(guard));
        }
        let router_environment = environment.with_dotenv_near(&self.config.path);
        let converted = convert(name, entry, source, &router_environment).map_err(ReasonToStay::NotConvertible)?;
        if guards::is_switched_off(name, source, &file.value, environment) || converted.entry["disabled"] == true {
            return Err(ReasonToStay::SwitchedOff);
        }
        if !converted.obstacles.is_empty() {
            return Err(ReasonToStay::Obstacles(converted.obstacles));
        }
        Ok(converted)
    }

    fn add_server(&mut self, converted: Converted, trial: Option<&Trial>) -> Result<MoveOutcome> {
        // A server that stays must leave no trace in the config, so a copy is edited.
        let mut config = self.config.value.clone();
        let name_in_router = match router_config::add_server(&mut config, &converted)? {
            AddOutcome::Added => converted.name.clone(),
            AddOutcome::MergedWith(known) => known,
            AddOutcome::NameTaken => {
                return Ok(MoveOutcome::Stays(ReasonToStay::NameTaken { config: self.config.path.clone() }));
            }
        };
        if let Some(Err(cause)) = trial.and_then(|trial| trial.get(&name_in_router)) {
            return Ok(MoveOutcome::Stays(ReasonToStay::DidNotStart(cause.clone())));
        }
        self.config.value = config;
        self.moved.push((converted.name, name_in_router));
        Ok(MoveOutcome::Moved)
    }

    fn convert_rules(&mut self, rules: &[Rule], client: Client, trial: &Trial) -> Result<()> {
        let mut converted = ConvertedRules::default();
        for (name_in_client, name_in_router) in &self.moved {
            let tools = match trial.get(name_in_router) {
                Some(Ok(tools)) => tools.as_slice(),
                _ => &[],
            };
            converted.add_server(rules, client, name_in_client, name_in_router, tools);
        }
        for denial in &converted.denials {
            values::add_to_list(&mut self.config.value, &["tools", "deny"], json!(denial))?;
        }
        self.notes.extend(converted.into_notes());
        Ok(())
    }

    /// Puts the router's entry in `file`, and adds the hook if one is wanted.
    fn register_router(
        &mut self,
        target: &Target,
        source: &Source,
        file: &mut Draft,
        installed: Option<Value>,
        environment: &Environment,
    ) -> Result<()> {
        let client = target.client;
        let program = environment.executable.as_deref().context("cannot find this program's own file")?;
        let variables = router_config::needed_variables(&self.config, environment);
        let mut entry = registration::entry(client, program, self.mode, &self.config.path, &variables);
        if let Some(seconds) = router_config::longest_call_timeout(&self.config.value) {
            registration::raise_call_timeout(client, &mut entry, seconds);
        }

        let name = &self.router_entry_name;
        if let Some(installed) = installed {
            let updated = registration::updated(installed.clone(), &entry);
            if updated != installed {
                source.insert(&mut file.value, name, updated)?;
            }
        } else {
            ensure!(!source.has_entry(&file.value, name), "another server is called {name}; rename it");
            source.insert(&mut file.value, name, entry)?;
        }
        if client == Client::Gemini && file.value["mcp"]["allowed"].is_array() {
            values::add_to_list(&mut file.value, &["mcp", "allowed"], json!(name))?;
        }
        self.add_notes_on_entry(target, &variables);

        if let Some(mode) = target.hook {
            let mut settings = Draft::open(&claude_code::unshared_settings_file(target.scope, environment))?;
            hook::add(&mut settings.value, program, mode)?;
            self.client_files.push(settings);
        }
        Ok(())
    }

    fn add_notes_on_entry(&mut self, target: &Target, variables: &BTreeSet<String>) {
        if target.client == Client::ClaudeDesktop && !variables.is_empty() {
            let names = text::list_within(variables, 500);
            let dotenv = self.config.path.parent().unwrap_or(Path::new("")).join(".env");
            self.notes.push(format!("Claude Desktop passes on no variables: put {names} in {}.", dotenv.display()));
        }
        if target.scope == Scope::Project && !self.moved.is_empty() {
            self.notes.push(
                "The entry has paths of this machine. If the project's file is shared, do not commit the change."
                    .to_owned(),
            );
        }
    }
}
