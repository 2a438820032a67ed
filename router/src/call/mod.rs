//! The one path to a server: resolve, repair, validate, authorize, send, shorten. It returns
//! facts; the surface words them.

mod gate;
mod loop_guard;
mod result;
mod shortening;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::time::Instant;

pub(crate) use loop_guard::WARN_FROM;
pub(crate) use result::ToolResult;
pub(crate) use shortening::Notice;

use crate::arguments::envelope::Envelope;
use crate::arguments::{self, Problems, Unreadable};
use crate::backend::{APPROVAL_RULE, CallError, Fleet, Origin, Status};
use crate::catalogue::names::{self, Miss};
use crate::catalogue::{Located, Tool};
use crate::config::{LadderSettings, Settings};
use crate::json::{self, Object};
use crate::policy::Breach;
use crate::relay::Relay;
use crate::tasks::{self, lock};
use crate::wire::message::Outcome;
use gate::Gate;
use loop_guard::LoopGuard;
use shortening::Shortener;

pub(crate) struct Caller {
    fleet: Arc<Fleet>,
    settings: Arc<Settings>,
    gate: Gate,
    relay: Arc<Relay>,
}

/// What the pipeline keeps for one client.
pub(crate) struct Memory {
    loop_guard: Mutex<LoopGuard>,
    /// A restart before this cost the client nothing.
    since: Instant,
    /// For each server, the last restart that this client has been told of.
    restarts_told: Mutex<HashMap<String, Instant>>,
}

impl Memory {
    pub(crate) fn new() -> Self {
        Self { loop_guard: Mutex::default(), since: Instant::now(), restarts_told: Mutex::default() }
    }

    fn is_news(&self, server: &str, restart: Instant) -> bool {
        restart > self.since && lock(&self.restarts_told).insert(server.to_owned(), restart) != Some(restart)
    }
}

/// What the surface decides about one call.
pub(crate) struct Manner<'a> {
    /// Only a tool that is annotated so may run.
    pub(crate) is_read_only: bool,
    pub(crate) origin: &'a Arc<Origin>,
    pub(crate) memory: &'a Memory,
    pub(crate) ladder: &'a LadderSettings,
    /// Words the line above a shortened text.
    pub(crate) notice: fn(&Notice) -> String,
}

pub(crate) struct Answer {
    pub(crate) result: ToolResult,
    pub(crate) follows_restart: bool,
    /// How often in a row this call has given this result.
    pub(crate) repeats: usize,
}

/// Why a name leads to no tool.
pub(crate) enum Unresolved {
    Missing(Miss),
    Refused(Breach),
    Unavailable { server: usize, status: Status },
}

/// Why a call to a known tool has no result. Only after the last two may it have run.
pub(crate) enum Failure {
    Unavailable(Status),
    Withdrawn,
    Unreadable(Unreadable),
    Invalid(Problems),
    Refused(Breach),
    Looping,
    Failed(CallError),
    /// The server's answer is for the client, not for the model.
    Interim(Outcome),
}

impl Caller {
    pub(crate) fn new(fleet: Arc<Fleet>, settings: Arc<Settings>, relay: Arc<Relay>) -> Self {
        Self { gate: Gate::new(settings.policy.clone()), fleet, settings, relay }
    }

    /// A name that is not known yet is looked for again once its server has started, and again after a fresh listing.
    pub(crate) async fn resolve(&self, server: Option<&str>, tool: &str) -> Result<Located, Unresolved> {
        let catalogue = self.fleet.catalogue();
        let named = server.map(|name| names::find_server(&catalogue, name)).transpose().map_err(Unresolved::Missing)?;
        let implied = named.or_else(|| names::qualifying_server(&catalogue, tool).map(|(server, _)| server));
        if self.withheld(named, tool).is_some_and(|(_, breach)| breach.rule == APPROVAL_RULE) {
            // The user may have approved it since.
            self.fleet.relist(implied).await;
        }
        let find = || match self.withheld(named, tool) {
            Some((meant, breach)) => Err(Unresolved::Refused(self.gate.refuse(
                &self.fleet.catalogue().servers[meant.server].name,
                &meant.tool.name,
                breach,
            ))),
            None => names::find_tool(&self.fleet.catalogue(), named, tool).map_err(Unresolved::Missing),
        };
        match implied {
            // A bare name is unique only among servers that have been heard from.
            None => self.fleet.settle(None).await,
            Some(server) => match find() {
                found @ (Ok(_) | Err(Unresolved::Refused(_))) => return found,
                Err(_) => {
                    drop(self.fleet.ready(server).await.map_err(|status| Unresolved::Unavailable { server, status })?)
                }
            },
        }
        match find() {
            Err(Unresolved::Missing(Miss::Tool { .. })) => self.fleet.relist(implied).await,
            found => return found,
        }
        find()
    }

    /// The withheld tool that `spelling` would name if there were no policy. It must not fall to a look-alike instead.
    fn withheld(&self, server: Option<usize>, spelling: &str) -> Option<(Located, Breach)> {
        let catalogue = self.fleet.catalogue();
        let is_exact = |located: Located| {
            spelling == located.tool.name && server.is_some() || spelling == catalogue.full_name(&located)
        };
        if catalogue.servers.iter().all(|server| server.withheld().is_empty())
            || names::find_tool(&catalogue, server, spelling).is_ok_and(is_exact)
        {
            return None;
        }
        let meant = names::find_tool(&catalogue.with_withheld(), server, spelling).ok()?;
        let held = catalogue.servers[meant.server].withheld().iter().find(|held| held.tool.name == meant.tool.name)?;
        Some((meant, Breach::blocking(held.rule, held.reason.clone())))
    }

    /// For the call tool that hosts may run without asking.
    fn require_read_only(&self, target: &Located) -> Result<(), Failure> {
        let breach = || {
            Breach::blocking("read-only", "the tool is not annotated as read-only, so it needs call_tool".to_owned())
        };
        let refuse = || {
            Failure::Refused(self.gate.refuse(
                &self.fleet.catalogue().servers[target.server].name,
                &target.tool.name,
                breach(),
            ))
        };
        if target.tool.is_read_only() { Ok(()) } else { Err(refuse()) }
    }

    /// Sends the call at most once. `target` is brought up to date if its server's start changed the definition.
    pub(crate) async fn call(
        &self,
        target: &mut Located,
        envelope: Envelope,
        manner: Manner<'_>,
    ) -> Result<Answer, Failure> {
        let connection = self.fleet.ready(target.server).await.map_err(Failure::Unavailable)?;
        let catalogue = self.fleet.catalogue();
        let server = &catalogue.servers[target.server];
        let Some(current) = server.find(&target.tool.name) else {
            let refusal = self
                .withheld(Some(target.server), &target.tool.name)
                .map(|(_, breach)| self.gate.refuse(&server.name, &target.tool.name, breach));
            return Err(refusal.map_or(Failure::Withdrawn, Failure::Refused));
        };
        target.tool = current.clone();
        if manner.is_read_only {
            self.require_read_only(target)?;
        }

        let (tool, validates) = (target.tool.clone(), self.settings.validate_arguments);
        let (policy, server_name) = (self.settings.policy.clone(), server.name.clone());
        let (inspection, arguments) = tasks::sized(envelope.size(), move || {
            let arguments = envelope.arguments_for(&tool).map_err(Failure::Unreadable)?;
            let arguments = if validates { repaired(&tool, arguments)? } else { arguments };
            Ok((policy.inspect(&server_name, &tool.name, &arguments), arguments))
        })
        .await?;
        let flags = self.gate.judge(&server.name, &target.tool.name, inspection).await.map_err(Failure::Refused)?;

        let guarded = self
            .settings
            .loop_guard
            .then(|| lock(&manner.memory.loop_guard).admit(target.server, &target.tool.name, &arguments));
        let ticket = guarded.map(|ticket| ticket.ok_or(Failure::Looping)).transpose()?;
        self.gate.pass(&server.name, &target.tool.name, &flags).map_err(Failure::Refused)?;

        let name = json::quote(&target.tool.name);
        let params = Object(vec![("name".into(), &name), ("arguments".into(), &arguments)]);
        let mut outcome = connection.send("tools/call", params, manner.origin).await.map_err(|error| {
            lock(&manner.memory.loop_guard).forget();
            Failure::Failed(error)
        })?;

        if manner.origin.takes_verbatim(&outcome) {
            return Err(Failure::Interim(outcome));
        }
        if let Ok(result) = &mut outcome {
            self.relay.adopt_links(&server.name, result, manner.origin).await;
        }

        let size = outcome.as_ref().map_or_else(String::len, String::len);
        let result = match self.shortener((&server.name, &target.tool.name), size, manner.ladder, manner.notice) {
            Some(shortener) => tasks::blocking(move || ToolResult::of_outcome(outcome, Some(&shortener))).await,
            None => tasks::sized(size, move || ToolResult::of_outcome(outcome, None)).await,
        };
        let repeats = ticket.map_or(1, |ticket| lock(&manner.memory.loop_guard).record(ticket, result.fingerprint));
        let follows_restart =
            connection.restarted_at().is_some_and(|restart| manner.memory.is_news(&server.name, restart));
        Ok(Answer { result, follows_restart, repeats })
    }

    /// `None` if a reply of so many bytes passes whole in any case.
    pub(crate) fn shortener(
        &self,
        (server, tool): (&str, &str),
        bytes: usize,
        ladder: &LadderSettings,
        wording: fn(&Notice) -> String,
    ) -> Option<Shortener> {
        let rules = ladder.rules_for(server, tool).filter(|rules| bytes >= rules.compact_above_chars)?;
        Some(Shortener {
            rules: rules.clone(),
            reads_files: ladder.reads_files(server, tool),
            archive: self.settings.archive.clone(),
            tool: format!("{server}.{tool}"),
            wording,
        })
    }
}

fn repaired(tool: &Tool, arguments: String) -> Result<String, Failure> {
    match arguments::check(tool, &arguments).map_err(Failure::Invalid)? {
        Cow::Borrowed(_) => Ok(arguments),
        Cow::Owned(repaired) => Ok(repaired),
    }
}
