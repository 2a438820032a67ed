//! Decides whether one of a client's servers can go into the router's config, and puts it there. `install` and
//! `import` both come through here. Nothing here starts a server or writes a file.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use tool_guardian_core::{masking, text};
use tool_guardian_engine::backend::{ServerError, ServerErrorKind};
use tool_guardian_engine::config::{self, Environment};

use super::client_variables;
use super::convert::{self, Context, ConvertError};
use super::draft::Draft;
use super::guards::{self, Guards, Verdict};
use super::obstacle::Obstacle;
use super::registration::NAME;
use super::router_config::{self, Incoming, Place};
use super::source::Source;
use super::timeouts::Limits;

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

#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    /// This is the name of the router's entry in the client, or `None` for an import, which leaves the client as it is.
    pub(crate) router_name: Option<&'a str>,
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
        "the router's config has a server {known} that differs in {key}. Rename or remove one, or use another --config."
    )]
    Differs { known: String, key: String },
    #[error("it did not start here. {cause}{}", how_to_log_in(.name, .cause))]
    DidNotStart { name: String, cause: ServerError },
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
        };
        let converted = convert::convert(typed, &context).map_err(ReasonToStay::NotConvertible)?;
        let siblings: Vec<_> = self.entries.iter().map(|(name, _)| name.as_str()).collect();
        let mut incoming = Incoming {
            name,
            entry: converted.entry,
            typed,
            siblings: &siblings,
            has_dotenv: !self.environment.of_dotenv().is_empty(),
            is_for_adopted: self.options.is_adopted,
        };
        let twin = router_config::twin_of(config, &incoming);
        let tried = match self.options.tools {
            Tools::Tried(trial) => trial.get(&text::one_line(name)).or(trial.get(twin.as_deref().unwrap_or(name))),
            _ => None,
        };

        let verdict = self.judge(name, typed, tried);
        if verdict.is_off {
            incoming.entry["disabled"] = json!(true);
        }
        if is_install && incoming.entry["disabled"] == true {
            return Err(ReasonToStay::SwitchedOff);
        }
        router_config::add_filters(&mut incoming.entry, verdict.included.as_deref(), &verdict.excluded);
        let mut obstacles = [converted.obstacles, verdict.obstacles].concat();
        let needs_login = obstacles.iter().any(|obstacle| matches!(obstacle, Obstacle::Login(_)));
        if !is_install
            || matches!(self.options.tools, Tools::ToBeTried)
            || tried.is_some_and(|tried| tried.is_logged_in)
        {
            obstacles.retain(|obstacle| !matches!(obstacle, Obstacle::Login(_)));
        }
        if is_install {
            obstacles.extend(self.obstacles_in_config(&incoming, twin.is_none()));
        }
        let losses = self.overridden(name, obstacles)?;

        let place = match router_config::place_for(config, &incoming) {
            // The filters are not all known before the trial.
            Place::Differs { known, .. } if matches!(self.options.tools, Tools::ToBeTried) && twin.is_some() => {
                return Ok(Moved::plain(known, true));
            }
            // An import adds a server beside one that is filtered differently. An install would so give each client
            // the tools that only the other may use.
            Place::Differs { known, .. } if !is_install && known != name => Place::New,
            // What it loses made it another server than the one that it now looks like.
            Place::Same(known) if known != name && !losses.is_empty() => Place::New,
            place => place,
        };
        let (name_in_router, was_there) = match place {
            Place::New => (name.to_owned(), false),
            Place::Same(known) => (known, true),
            Place::Differs { known, key } => return Err(ReasonToStay::Differs { known, key }),
        };
        match (self.options.tools, tried.map(|tried| &tried.tools)) {
            (_, Some(Err(cause))) => {
                return Err(ReasonToStay::DidNotStart { name: name.to_owned(), cause: cause.clone() });
            }
            (Tools::Tried(_), None) => return Err(ReasonToStay::NotTried),
            _ => router_config::put(config, &name_in_router, &incoming),
        }
        let (denials, lapsing_rules) = (verdict.excluded, verdict.lapsing);
        Ok(Moved { losses, denials, lapsing_rules, needs_login, ..Moved::plain(name_in_router, was_there) })
    }

    fn judge(&self, name: &str, entry: &Value, tried: Option<&Tried>) -> Verdict {
        let Some(guards) = &self.guards else { return Verdict::default() };
        let tools = match (self.options.tools, tried) {
            (Tools::Unknown, _) => None,
            (_, Some(Tried { tools: Ok(tools), .. })) => Some(tools.as_slice()),
            _ => Some([].as_slice()),
        };
        self.with_router(|router| guards.judge(guards::Server { name, entry, tools }, router))
    }

    fn with_router<T>(&self, use_router: impl FnOnce(guards::Server) -> T) -> T {
        let name = self.options.router_name.unwrap_or(NAME);
        use_router(guards::Server { name, entry: &Value::Null, tools: Some(&["call_tool".to_owned()]) })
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
        let credentials: Value =
            ["env", "headers", "oauth", "url"].into_iter().map(|key| (key, incoming.entry[key].clone())).collect();
        let is_from_project = self.config_path.parent().is_some_and(|project| self.source.path.starts_with(project));
        if self.options.is_adopted && is_new && !is_from_project && masking::config(&credentials) != credentials {
            obstacles.push(Obstacle::SecretInProject(self.config_path.clone()));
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
        let is_forced = self.options.forced.iter().any(|forced| forced == name);
        if obstacles.iter().all(|obstacle| is_forced && obstacle.can_be_forced()) {
            Ok(obstacles)
        } else {
            Err(ReasonToStay::Obstacles { name: name.to_owned(), obstacles })
        }
    }
}

impl Moved {
    fn plain(name_in_router: String, was_there: bool) -> Self {
        let (losses, denials, lapsing_rules) = Default::default();
        Self { name_in_router, was_there, losses, denials, lapsing_rules, needs_login: false }
    }
}

/// Fails if `--force` names a server that none of the `sources` has, since that is a typing mistake.
pub(crate) fn check_forced(forced: &[String], sources: &[(Source, Draft)]) -> Result<()> {
    let is_known = |name: &&String| sources.iter().any(|(source, file)| source.has_entry(&file.value, name));
    match forced.iter().find(|name| !is_known(name)) {
        Some(name) => {
            anyhow::bail!("--force names {name}, and there is no such server. Give its name as the client has it")
        }
        None => Ok(()),
    }
}

pub(crate) fn listed(obstacles: &[Obstacle]) -> String {
    text::one_line(&obstacles.iter().map(Obstacle::to_string).collect::<Vec<_>>().join("; "))
}

fn how_to_force(name: &str, obstacles: &[Obstacle]) -> String {
    if obstacles.iter().all(Obstacle::can_be_forced) {
        format!(" To give that up, add --force {}.", quoted(name))
    } else {
        String::new()
    }
}

fn how_to_log_in(name: &str, cause: &ServerError) -> String {
    if cause.kind == ServerErrorKind::LoginRequired {
        format!(
            " Before that, copy it to the router's config with `tool-guardian setup import`; afterwards, install {} again.",
            quoted(name)
        )
    } else {
        String::new()
    }
}

fn quoted(name: &str) -> String {
    shlex::try_quote(&text::one_line(name)).map(Into::into).unwrap_or_default()
}
