//! What installing in one host comes to. Nothing here starts a server or writes a file.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::carry::{Carried, carry};
use super::client::{Client, Scope};
use super::draft::{self, Draft};
use super::own::{self, Admission};
use super::registration::{self, NAME};
use super::rules::{self, Effect, Rule};
use super::source::Source;
use tool_guardian_core::text;
use tool_guardian_engine::backend::ServerError;
use tool_guardian_engine::config::{self, Environment, Mode};

pub(crate) use rules::is_switched_off;

pub(crate) struct Target {
    pub(crate) client: Client,
    pub(crate) scope: Scope,
    pub(crate) mode: Option<Mode>,
    pub(crate) config: Option<PathBuf>,
    /// Whether the hook denies, if one is wanted.
    pub(crate) hook: Option<bool>,
}

/// What a trial start showed of each server in the router's config: its tools, or why it does not run.
pub(crate) type Trial = HashMap<String, Result<Vec<String>, ServerError>>;

pub(crate) struct Change {
    pub(crate) mode: Mode,
    /// The router's own.
    pub(crate) config: Draft,
    pub(crate) host_files: Vec<Draft>,
    /// Each server's name in the host, and in the router.
    pub(crate) moved: Vec<(String, String)>,
    pub(crate) notes: Vec<String>,
    /// Of the router's entry.
    name: String,
}

impl Target {
    /// The files that the host reads together, with the one for the router's entry first.
    pub(crate) fn sources(&self, environment: &Environment) -> Result<Vec<(Source, Draft)>> {
        let Self { client, scope, .. } = *self;
        let mut found = Source::find(client, scope, environment).into_iter().collect::<Result<Vec<_>>>()?;
        found.sort_by_key(|(source, draft)| {
            let entries = source.entries(&draft.value);
            (!entries.iter().any(|(_, entry)| is_router(entry, environment)), entries.is_empty())
        });
        found.retain(|(source, draft)| {
            client != Client::Vscode || source.path.ends_with("mcp.json") || !source.entries(&draft.value).is_empty()
        });
        found.truncate(if client.joins_files() { usize::MAX } else { 1 });
        if found.is_empty() {
            let files = client.files(scope, environment);
            let path = files
                .first()
                .with_context(|| format!("{} has no config for a project; use --scope user", client.title()))?;
            found.push(Source::open(client, scope, path, environment)?);
        }
        Ok(found)
    }

    fn default_config(&self, environment: &Environment) -> PathBuf {
        let project = environment.absolute("");
        let name = format!(
            "{}-{}.json",
            project.file_name().unwrap_or_default().display(),
            text::digest(&project.to_string_lossy(), 8)
        );
        match self.scope {
            Scope::User => environment.own_config(),
            Scope::Project => environment.data_dir().join("projects").join(name),
        }
    }

    /// A project's entry would hide the user's if both had one name.
    fn entry_name(&self, environment: &Environment) -> String {
        let (other, suffix) =
            if self.scope == Scope::User { (Scope::Project, "user") } else { (Scope::User, "project") };
        let has_name =
            |(source, draft): (Source, Draft)| source.entries(&draft.value).iter().any(|(name, _)| name == NAME);
        let is_taken = Source::find(self.client, other, environment).into_iter().flatten().any(has_name);
        if is_taken { format!("{NAME}-{suffix}") } else { NAME.to_owned() }
    }
}

pub(crate) fn is_router(entry: &Value, environment: &Environment) -> bool {
    let words = registration::words(entry);
    config::is_router(&json!({"command": words.first(), "args": words.get(1..)}), environment)
}

impl Change {
    /// Without a `trial`, every server that can be carried is taken to run.
    pub(crate) fn of(target: &Target, trial: Option<&Trial>, environment: &Environment) -> Result<Self> {
        let (client, mut sources) = (target.client, target.sources(environment)?);
        let installed =
            sources[0].0.entries(&sources[0].1.value).into_iter().find(|(_, entry)| is_router(entry, environment));
        let words = installed.as_ref().map(|(_, entry)| registration::words(entry)).unwrap_or_default();
        let flag = |name: &str| words.iter().skip_while(|word| *word != name).nth(1);
        let mode = target.mode.or_else(|| Mode::parse(flag("--mode")?)).unwrap_or(client.default_mode());
        ensure!(
            client != Client::ClaudeCode || mode != Mode::Native,
            "Claude Code has no native plan: it defers tools itself, so native would save nothing. Use --mode compact"
        );
        ensure!(target.hook.is_none() || client == Client::ClaudeCode, "--hook is for --host claude-code");
        let config = target
            .config
            .clone()
            .or(flag("--config").map(PathBuf::from))
            .unwrap_or_else(|| target.default_config(environment));
        let config = Draft::open(&environment.absolute(config))?;
        let name = installed.as_ref().map_or_else(|| target.entry_name(environment), |(name, _)| name.clone());
        let mut change = Self { mode, config, host_files: Vec::new(), moved: Vec::new(), notes: Vec::new(), name };

        let mut taken_out = Vec::new();
        for (source, draft) in &mut sources {
            ensure!(
                source.path != change.config.path,
                "--config names the host's own file; the router needs one of its own"
            );
            for (name, entry) in
                source.entries(&draft.value).into_iter().filter(|(_, entry)| !is_router(entry, environment))
            {
                let carried = match rules::immovable_guard(&name, client, target.scope, environment) {
                    Some(guard) => {
                        Err(format!("{}, which would no longer apply behind the router", text::one_line(&guard)))
                    }
                    None => carry(&name, &entry, source, &environment.with_dotenv_near(&change.config.path)),
                };
                let is_off = is_switched_off(&name, source, &draft.value, environment);
                match change.take(carried, is_off, trial)? {
                    Ok(()) => taken_out.push((name.clone(), entry)),
                    Err(reason) => {
                        change.notes.push(format!("{} stays where it is: {reason}", text::one_line(&name)));
                        continue;
                    }
                }
                source.set(&mut draft.value, &name, None)?;
            }
        }
        if let Some(trial) = trial {
            change.carry_rules(&rules::of(client, target.scope, &taken_out, environment)?, client, trial)?;
        }
        if own::entries(&change.config.value).next().is_some() {
            change.register(target, &mut sources[0], installed.map(|(_, entry)| entry), environment)?;
        } else if trial.is_some() {
            bail!(
                "no server of {} in {} can go behind the router. {}\nfix: add one with `tool-guardian setup add`, or try the other --scope",
                client.title(),
                sources[0].0.path.display(),
                change.notes.join("\n")
            );
        }
        change.host_files.splice(..0, sources.into_iter().map(|(_, draft)| draft));
        Ok(change)
    }

    /// The inner error says why the server stays.
    fn take(
        &mut self,
        carried: Result<Carried, String>,
        is_off: bool,
        trial: Option<&Trial>,
    ) -> Result<Result<(), String>> {
        let carried = match carried {
            Ok(carried) if is_off || carried.entry["disabled"] == true => {
                return Ok(Err("it is switched off.".to_owned()));
            }
            Ok(carried) if carried.obstacles.is_empty() => carried,
            Ok(Carried { obstacles, .. }) => return Ok(Err(obstacles.join("; ") + ".")),
            Err(reason) => return Ok(Err(reason + ".")),
        };
        let mut config = self.config.value.clone();
        let routed = match own::admit(&mut config, &carried)? {
            Admission::Added => carried.name.clone(),
            Admission::Same(known) => known,
            Admission::Clash => {
                return Ok(Err(format!("{} has another server of that name; rename one.", self.config.path.display())));
            }
        };
        if let Some(Err(cause)) = trial.and_then(|trial| trial.get(&routed)) {
            return Ok(Err(format!("it did not start here. {cause}")));
        }
        self.config.value = config;
        self.moved.push((carried.name, routed));
        Ok(Ok(()))
    }

    fn carry_rules(&mut self, rules: &[Rule], client: Client, trial: &Trial) -> Result<()> {
        let (mut denials, mut lapsing) = (Vec::new(), Vec::new());
        for (server, routed) in &self.moved {
            let tools = trial.get(routed).into_iter().flatten().flatten();
            for (position, rule) in rules.iter().enumerate() {
                let matched: Vec<_> = tools.clone().filter(|tool| rule.matches(client, server, tool)).collect();
                // In OpenCode the last rule that matches wins.
                let is_overruled = |tool: &str| {
                    client == Client::Opencode
                        && rules[position + 1..].iter().any(|later| later.matches(client, server, tool))
                };
                let denied: Vec<_> = matched.iter().filter(|tool| !is_overruled(tool)).collect();
                match (rule.effect, rule.within(client, server)) {
                    (Effect::Deny, Some(pattern)) if denied.len() == matched.len() => {
                        denials.push(format!("{routed}.{pattern}"))
                    }
                    (Effect::Deny, _) => denials.extend(denied.iter().map(|tool| format!("{routed}.{tool}"))),
                    (effect, within) if rule.typed != "*" && (within.is_some() || !matched.is_empty()) => {
                        lapsing.push(format!("{} {}", if effect == Effect::Ask { "ask" } else { "allow" }, rule.typed));
                    }
                    _ => {}
                }
            }
        }
        for list in [&mut denials, &mut lapsing] {
            list.sort();
            list.dedup();
        }
        denials
            .iter()
            .try_for_each(|denial| draft::add_to_list(&mut self.config.value, &["tools", "deny"], json!(denial)))?;
        self.notes.extend(
            (!denials.is_empty())
                .then(|| format!("The host's deny rules become the router's policy: {}.", denials.join(", "))),
        );
        self.notes.extend(
            (!lapsing.is_empty())
                .then(|| format!("These rules of the host will stop matching: {}.", lapsing.join(", "))),
        );
        Ok(())
    }

    fn register(
        &mut self,
        target: &Target,
        (source, file): &mut (Source, Draft),
        installed: Option<Value>,
        environment: &Environment,
    ) -> Result<()> {
        let (client, program) =
            (target.client, environment.executable.as_deref().context("cannot find this program's own file")?);
        let variables = needed_variables(&self.config, environment);
        let mut fresh = registration::entry(client, program, self.mode, &self.config.path, &variables);
        let timeouts = own::entries(&self.config.value).filter_map(|(_, entry)| entry["callTimeout"].as_f64());
        timeouts.reduce(f64::max).into_iter().for_each(|longest| registration::allow_time(client, &mut fresh, longest));
        let entry = installed.clone().map_or_else(|| fresh.clone(), |installed| updated(installed, &fresh));
        if installed.as_ref() != Some(&entry) {
            ensure!(
                installed.is_some() || source.entries(&file.value).iter().all(|(name, _)| *name != self.name),
                "another server is called {}; rename it",
                self.name
            );
            source.set(&mut file.value, &self.name, Some(entry))?;
        }
        if client == Client::Gemini && file.value["mcp"]["allowed"].is_array() {
            draft::add_to_list(&mut file.value, &["mcp", "allowed"], json!(self.name))?;
        }
        if client == Client::ClaudeDesktop && !variables.is_empty() {
            let (names, folder) =
                (text::list_within(&variables, 500), self.config.path.parent().unwrap_or(Path::new("")));
            self.notes.push(format!(
                "Claude Desktop passes on no variables: put {names} in {}.",
                folder.join(".env").display()
            ));
        }
        if target.scope == Scope::Project && !self.moved.is_empty() {
            self.notes.push(
                "The entry has paths of this machine. If the project's file is shared, do not commit the change."
                    .to_owned(),
            );
        }
        if let Some(denies) = target.hook {
            let mut settings = Draft::open(&registration::claude_settings(target.scope, environment))?;
            registration::add_hook(&mut settings, program, denies)?;
            self.host_files.push(settings);
        }
        Ok(())
    }

    /// The router's config first, so that a failure half-way leaves the host working.
    pub(crate) fn changed_files(&self) -> impl Iterator<Item = &Draft> {
        [&self.config].into_iter().chain(&self.host_files).filter(|draft| draft.is_changed())
    }
}

/// Those that the config uses and its `.env` does not give.
fn needed_variables(config: &Draft, environment: &Environment) -> BTreeSet<String> {
    let mut names = config::variables_used(&config.into(), environment);
    let forwarded = own::entries(&config.value).filter_map(|(_, entry)| entry["env_vars"].as_array()).flatten();
    names.extend(forwarded.filter_map(|name| name.as_str().or(name["name"].as_str())).map(str::to_owned));
    names
}

/// Keeps what the user has added to an entry: keys, variables, and flags such as `--read-only`.
fn updated(mut installed: Value, fresh: &Value) -> Value {
    let (old, new) = (registration::words(&installed), registration::words(fresh));
    let is_ours =
        |at: &usize| old[*at] == "start" || old[at - 1..=*at].iter().any(|word| word == "--mode" || word == "--config");
    let first_flag = old.iter().position(|word| word.contains("guardian")).unwrap_or(0) + 1;
    let own_flags = (first_flag..old.len()).filter(|at| !is_ours(at)).map(|at| old[at].clone());
    let words: Vec<_> = new.into_iter().chain(own_flags).collect();
    for (key, value) in fresh.as_object().into_iter().flatten() {
        match (key.as_str(), &mut installed[key], value) {
            ("command", place, Value::Array(_)) => *place = json!(words),
            ("args", place, _) => *place = json!(words[1..]),
            (_, Value::Array(kept), Value::Array(new)) => {
                let absent: Vec<_> = new.iter().filter(|item| !kept.contains(item)).cloned().collect();
                kept.extend(absent);
            }
            (_, Value::Object(kept), Value::Object(new)) => {
                new.iter().for_each(|(name, value)| _ = kept.entry(name).or_insert(value.clone()))
            }
            (_, place, _) => place.clone_from(value),
        }
    }
    installed
}
