//! Decides whether one of a client's servers can go into the router's config, and puts it there. `install` and
//! `import` both come through here. Nothing here starts a server or writes a file.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tool_guardian_core::text;
use tool_guardian_engine::backend::{ServerError, ServerErrorKind};
use tool_guardian_engine::config::{self, Environment};

use super::client::Client;
use super::client_variables;
use super::convert::{self, Context, ConvertError};
use super::draft::Draft;
use super::guards::{self, Guards, Verdict};
use super::obstacle::Obstacle;
use super::registration::NAME;
use super::router_config::{self, Incoming, Place};
use super::source::Source;
use super::timeouts::Limits;

const HOW_TO_LOG_IN: &str =
    " To move it, first `setup import` it into the router's config, and `login` with that config.";

/// What a trial start showed of each server in the router's config.
pub(crate) type Trial = HashMap<String, Tried>;

pub(crate) struct Tried {
    pub(crate) tools: Result<Vec<String>, ServerError>,
    pub(crate) is_logged_in: bool,
}

/// Some guards depend on which tools a server has, and only starting it shows that.
#[derive(Clone, Copy)]
pub(crate) enum Tools<'a> {
    /// The servers that pass now will be started, and then judged again.
    ToBeTried,
    Tried(&'a Trial),
    Unknown,
}

pub(crate) struct Options<'a> {
    /// This is the name of the router's entry in the client, or `None` for an import, which leaves the client as it is.
    pub(crate) router_name: Option<String>,
    pub(crate) tools: Tools<'a>,
    /// These servers go whatever they lose.
    pub(crate) forced: &'a [String],
    /// Whether the config is a project's own, to which the user has agreed with `init`.
    pub(crate) is_adopted: bool,
}

/// The transfer of one source's servers.
pub(crate) struct Transfer<'a> {
    source: &'a Source,
    entries: Vec<(String, Value)>,
    guards: Option<Guards>,
    shared_sandbox: Value,
    /// The router would have these variables, with those of its `.env`.
    environment: Environment,
    config_path: PathBuf,
    options: Options<'a>,
}

pub(crate) struct Moved {
    pub(crate) name_in_router: String,
    pub(crate) was_there: bool,
    /// These are the obstacles that `--force` has overridden.
    pub(crate) losses: Vec<Obstacle>,
    /// These patterns carry the client's rules that deny.
    pub(crate) denials: Vec<String>,
    /// These patterns carry its rules that ask.
    pub(crate) questions: Vec<String>,
    pub(crate) has_allowances: bool,
    pub(crate) lapsing_rules: Vec<String>,
    pub(crate) needs_login: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReasonToStay {
    #[error("{0}.")]
    NotConvertible(ConvertError),
    #[error("it is switched off.")]
    SwitchedOff,
    #[error("{}.{}", listed(.obstacles), how_to_force(.name, .obstacles))]
    Obstacles { name: String, obstacles: Vec<Obstacle> },
    #[error(
        "the router's config has a server {known} that differs in {key}. Rename one of the two, or give this \
         client a config of its own with --config."
    )]
    Differs { known: String, key: String },
    #[error("it did not start here. {0}{advice}", advice = if .0.kind == ServerErrorKind::LoginRequired { HOW_TO_LOG_IN } else { "" })]
    DidNotStart(ServerError),
    #[error("it could not be tried.")]
    NotTried,
}

impl<'a> Transfer<'a> {
    pub(crate) fn new(
        (source, file): (&'a Source, &Value),
        config: &Draft,
        options: Options<'a>,
        environment: &Environment,
    ) -> Result<Self> {
        // After an import the router runs without the client, and so without the variables that the client loads.
        let environment = match source.client {
            Some(client) if options.router_name.is_some() => client_variables::environment_of(client, environment),
            _ => environment.clone(),
        };
        let guards = source.client.map(|client| Guards::read(client, source, file, &environment)).transpose()?;
        let environment = environment.with_dotenv_near(&config.path);
        Ok(Self {
            source,
            entries: source.entries(file),
            guards,
            shared_sandbox: source.beside_block(file, "sandbox").clone(),
            environment,
            config_path: config.path.clone(),
            options,
        })
    }

    /// Adds the server to `config`. One that must stay leaves no trace there.
    pub(crate) fn carry(&self, name: &str, typed: &Value, config: &mut Value) -> Result<Result<Moved, ReasonToStay>> {
        let mut edited = config.clone();
        router_config::block(&mut edited, name)?;
        let outcome = self.add(name, typed, &mut edited);
        if outcome.is_ok() {
            *config = edited;
        }
        Ok(outcome)
    }

    pub(super) fn limits(&self) -> Option<Limits> {
        Some(Limits::of(self.source.client?, self.guards.as_ref()?.call_timeout, &self.environment))
    }

    /// Returns why the client would not let the model use the router, if it would not.
    pub(super) fn against_router(&self) -> Option<Obstacle> {
        self.with_router(|router| self.guards.as_ref()?.against_router(router, &self.source.path))
    }

    fn add(&self, name: &str, typed: &Value, config: &mut Value) -> Result<Moved, ReasonToStay> {
        let is_install = self.options.router_name.is_some();
        let context = Context {
            source: self.source,
            environment: &self.environment,
            config: &self.config_path,
            replaces_server: is_install,
            limits: self.limits(),
            shared_sandbox: &self.shared_sandbox,
        };
        let converted = convert::convert(typed, &context).map_err(ReasonToStay::NotConvertible)?;
        let siblings: Vec<_> = self.entries.iter().map(|(name, _)| name.as_str()).collect();
        let mut incoming = Incoming {
            name,
            entry: converted.entry,
            client: self.source.client.filter(|_| is_install).map(Client::name),
            limits: self.limits(),
            typed,
            siblings: &siblings,
            has_dotenv: !self.environment.of_dotenv().is_empty(),
            is_for_adopted: self.options.is_adopted,
        };
        let twin = router_config::twin_of(config, &incoming);
        let tried = self.tried(name).or(twin.as_deref().and_then(|twin| self.tried(twin)));

        let verdict = self.judge(self.server(name, typed, tried));
        if verdict.is_off {
            incoming.entry["disabled"] = json!(true);
        }
        if is_install && incoming.entry["disabled"] == true {
            return Err(ReasonToStay::SwitchedOff);
        }
        router_config::add_filters(&mut incoming.entry, verdict.included.as_deref(), &verdict.excluded, &verdict.asked);
        let mut obstacles = [converted.obstacles, verdict.obstacles].concat();
        if siblings.iter().filter(|sibling| **sibling == name).count() > 1 {
            obstacles.push(Obstacle::NameTwice);
        }
        let needs_login = obstacles.contains(&Obstacle::Login);
        let is_pending = matches!(self.options.tools, Tools::ToBeTried);
        if !is_install || is_pending || tried.is_some_and(|tried| tried.is_logged_in) {
            obstacles.retain(|obstacle| *obstacle != Obstacle::Login);
        }
        if is_install {
            obstacles.extend(self.obstacles_in_config(&incoming, twin.is_none()));
        }
        let losses = self.overridden(name, obstacles)?;

        let (name_in_router, was_there) = match router_config::place_for(config, &incoming) {
            // What it loses made it another server than the one that it now looks like.
            Place::Same(known) if known == name || losses.is_empty() => (known, true),
            Place::Same(_) | Place::New => (name.to_owned(), false),
            // The filters are not all known before the trial.
            Place::Differs { known, .. } if is_pending && twin.as_ref() == Some(&known) => (known, true),
            Place::Differs { known, key } => return Err(ReasonToStay::Differs { known, key }),
        };
        match (self.options.tools, tried.map(|tried| &tried.tools)) {
            (_, Some(Err(cause))) => return Err(ReasonToStay::DidNotStart(cause.clone())),
            (Tools::Tried(_), None) => return Err(ReasonToStay::NotTried),
            _ => router_config::put(config, &name_in_router, &incoming),
        }
        let Verdict { excluded: denials, asked: questions, has_allowances, lapsing: lapsing_rules, .. } = verdict;
        Ok(Moved { name_in_router, was_there, losses, denials, questions, has_allowances, lapsing_rules, needs_login })
    }

    /// Applies the client's guards to a server that it is about to get from the router's config, such as the copy that
    /// `init` made of a project's server. An error says why the client must not get it.
    pub(super) fn guard(&self, name: &str, entry: &mut Value) -> Result<Moved, ReasonToStay> {
        let verdict =
            self.judge(guards::Server { is_new_to_client: true, ..self.server(name, entry, self.tried(name)) });
        if verdict.is_off {
            return Err(ReasonToStay::SwitchedOff);
        }
        let losses = self.overridden(name, verdict.obstacles)?;
        router_config::add_filters(entry, verdict.included.as_deref(), &verdict.excluded, &verdict.asked);
        Ok(Moved {
            name_in_router: name.to_owned(),
            was_there: true,
            losses,
            denials: verdict.excluded,
            questions: verdict.asked,
            has_allowances: verdict.has_allowances,
            lapsing_rules: Vec::new(),
            needs_login: false,
        })
    }

    pub(super) fn is_forced(&self, name: &str) -> bool {
        self.options.forced.iter().any(|forced| forced == name)
    }

    fn tried(&self, name: &str) -> Option<&'a Tried> {
        let Tools::Tried(trial) = self.options.tools else { return None };
        trial.get(&text::one_line(name))
    }

    fn server<'s>(&self, name: &'s str, entry: &'s Value, tried: Option<&'s Tried>) -> guards::Server<'s> {
        let tools = match (self.options.tools, tried) {
            (Tools::Unknown, _) => None,
            (_, Some(Tried { tools: Ok(tools), .. })) => Some(tools.as_slice()),
            _ => Some([].as_slice()),
        };
        guards::Server { name, entry, tools, is_new_to_client: false }
    }

    fn judge(&self, server: guards::Server) -> Verdict {
        self.guards.as_ref().map(|guards| self.with_router(|router| guards.judge(server, router))).unwrap_or_default()
    }

    fn with_router<T>(&self, use_router: impl FnOnce(guards::Server) -> T) -> T {
        let name = self.options.router_name.as_deref().unwrap_or(NAME);
        use_router(guards::Server {
            name,
            entry: &Value::Null,
            tools: Some(&["call_tool".to_owned()]),
            is_new_to_client: false,
        })
    }

    /// Returns what would change because of where the router's config is.
    fn obstacles_in_config(&self, incoming: &Incoming, is_new: bool) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        // The user is told to put these variables in the `.env`.
        let is_meant = ["${input:", "secrets."].iter().any(|form| incoming.typed.to_string().contains(form));
        for variable in config::variables_in(&incoming.entry, &self.environment) {
            if self.environment.of_dotenv().contains_key(&variable) && !is_meant {
                let dotenv = config::dotenv_near(&self.config_path).unwrap_or_default();
                obstacles.push(Obstacle::OnlyInDotenv { variable, dotenv });
            }
        }
        let is_from_project = self.config_path.parent().is_some_and(|project| self.source.path.starts_with(project));
        if self.options.is_adopted && is_new && !is_from_project {
            obstacles.push(Obstacle::NotTheProjects(self.config_path.clone()));
        }
        obstacles
    }

    /// Returns the obstacles, each once, if the user has chosen to lose them all.
    fn overridden(&self, name: &str, found: Vec<Obstacle>) -> Result<Vec<Obstacle>, ReasonToStay> {
        let mut obstacles = Vec::new();
        for obstacle in found {
            if !obstacles.contains(&obstacle) {
                obstacles.push(obstacle);
            }
        }
        if obstacles.iter().all(|obstacle| self.is_forced(name) && obstacle.can_be_forced()) {
            Ok(obstacles)
        } else {
            Err(ReasonToStay::Obstacles { name: name.to_owned(), obstacles })
        }
    }
}

/// Fails if `--force` names a server that neither the `sources` nor the router's `config` has.
pub(crate) fn check_forced(forced: &[String], sources: &[(Source, Draft)], config: &Value) -> Result<()> {
    let is_known = |name: &&String| {
        sources.iter().any(|(source, file)| source.has_entry(&file.value, name))
            || router_config::entries(config).any(|(known, _)| known == *name)
    };
    match forced.iter().find(|name| !is_known(name)) {
        Some(name) => bail!("--force names {name}, and there is no such server. Give --force once for each server"),
        None => Ok(()),
    }
}

pub(crate) fn listed(obstacles: &[Obstacle]) -> String {
    text::one_line(&obstacles.iter().map(Obstacle::to_string).collect::<Vec<_>>().join("; "))
}

fn how_to_force(name: &str, obstacles: &[Obstacle]) -> String {
    let name = text::one_line(name);
    match shlex::try_quote(&name) {
        _ if obstacles == [Obstacle::Login] => HOW_TO_LOG_IN.to_owned(),
        Ok(name) if obstacles.iter().all(Obstacle::can_be_forced) => format!(" To give that up, add --force {name}."),
        _ => String::new(),
    }
}
