//! The one path to a server: resolve, repair, validate, send, shorten. It returns facts; the surface words them.

mod loop_guard;
mod result;
mod shortening;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub(crate) use loop_guard::WARN_FROM;
pub(crate) use result::ToolResult;
pub(crate) use shortening::Notice;

use crate::arguments::envelope::Envelope;
use crate::arguments::{self, Problems, Unreadable};
use crate::backend::{CallError, Fleet, Status};
use crate::catalogue::names::{self, Miss};
use crate::catalogue::{Located, Tool};
use crate::config::Settings;
use crate::tasks::{self, lock};
use loop_guard::LoopGuard;
use shortening::Shortener;

/// The pipeline as one client uses it.
pub(crate) struct Caller {
    fleet: Arc<Fleet>,
    settings: Arc<Settings>,
    /// Words the line above a shortened text.
    notice: fn(&Notice) -> String,
    loop_guard: Mutex<LoopGuard>,
    /// For each server, how many of its restarts this client has been told of.
    restarts_told: Mutex<HashMap<usize, u64>>,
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
    Unavailable { server: usize, status: Status },
}

/// Why a call to a known tool has no result. Only after `Failed` may it have run.
pub(crate) enum Failure {
    Unavailable(Status),
    Withdrawn,
    Unreadable(Unreadable),
    Invalid(Problems),
    Looping,
    Failed(CallError),
}

impl Caller {
    pub(crate) fn new(fleet: Arc<Fleet>, settings: Arc<Settings>, notice: fn(&Notice) -> String) -> Self {
        Self { fleet, settings, notice, loop_guard: Mutex::default(), restarts_told: Mutex::default() }
    }

    /// A name that is not known yet is looked for again once its server has started, and again after a fresh listing.
    pub(crate) async fn resolve(&self, server: Option<&str>, tool: &str) -> Result<Located, Unresolved> {
        let catalogue = self.fleet.catalogue();
        let named = server.map(|name| names::find_server(&catalogue, name)).transpose().map_err(Unresolved::Missing)?;
        let implied = named.or_else(|| names::qualifying_server(&catalogue, tool).map(|(server, _)| server));
        let find = || names::find_tool(&self.fleet.catalogue(), named, tool);
        match implied {
            // A bare name is unique only among servers that have been heard from.
            None => self.fleet.settle(None).await,
            Some(server) => match find() {
                Ok(located) => return Ok(located),
                Err(_) => {
                    drop(self.fleet.ready(server).await.map_err(|status| Unresolved::Unavailable { server, status })?)
                }
            },
        }
        match find() {
            Err(Miss::Tool { .. }) => self.fleet.relist(implied).await,
            found => return found.map_err(Unresolved::Missing),
        }
        find().map_err(Unresolved::Missing)
    }

    /// Sends the call at most once. `target` is brought up to date if its server's start changed the definition.
    pub(crate) async fn call(
        &self,
        target: &mut Located,
        envelope: Envelope,
        meta: Option<&str>,
    ) -> Result<Answer, Failure> {
        let connection = self.fleet.ready(target.server).await.map_err(Failure::Unavailable)?;
        target.tool =
            self.fleet.catalogue().servers[target.server].find(&target.tool.name).ok_or(Failure::Withdrawn)?.clone();

        let (tool, validates) = (target.tool.clone(), self.settings.validate_arguments);
        let arguments = tasks::sized(envelope.size(), move || {
            let arguments = envelope.arguments_for(&tool).map_err(Failure::Unreadable)?;
            if validates { repaired(&tool, arguments) } else { Ok(arguments) }
        })
        .await?;

        let guarded = self
            .settings
            .loop_guard
            .then(|| lock(&self.loop_guard).admit(target.server, &target.tool.name, &arguments));
        let ticket = guarded.map(|ticket| ticket.ok_or(Failure::Looping)).transpose()?;
        let outcome = connection.call(&target.tool.name, &arguments, meta).await.map_err(|error| {
            lock(&self.loop_guard).forget();
            Failure::Failed(error)
        })?;

        let size = outcome.as_ref().map_or_else(String::len, String::len);
        let result = match self.shortener(target, size) {
            Some(shortener) => tasks::blocking(move || ToolResult::of_outcome(outcome, Some(&shortener))).await,
            None => tasks::sized(size, move || ToolResult::of_outcome(outcome, None)).await,
        };
        let repeats = ticket.map_or(1, |ticket| lock(&self.loop_guard).record(ticket, result.fingerprint));
        let mut restarts_told = lock(&self.restarts_told);
        let told = restarts_told.entry(target.server).or_default();
        let follows_restart = connection.restarts > *told;
        *told = connection.restarts.max(*told);
        Ok(Answer { result, follows_restart, repeats })
    }

    /// `None` if a reply of so many bytes passes whole in any case.
    fn shortener(&self, target: &Located, bytes: usize) -> Option<Shortener> {
        let (catalogue, ladder) = (self.fleet.catalogue(), &self.settings.ladder);
        let (server, tool) = (&catalogue.servers[target.server].name, &target.tool.name);
        let rules = ladder.rules_for(server, tool).filter(|rules| bytes >= rules.compact_above_chars)?;
        Some(Shortener {
            rules: rules.clone(),
            reads_files: ladder.reads_files(server, tool),
            archive: self.settings.archive.clone(),
            tool: catalogue.full_name(target),
            wording: self.notice,
        })
    }
}

fn repaired(tool: &Tool, arguments: String) -> Result<String, Failure> {
    match arguments::check(tool, &arguments).map_err(Failure::Invalid)? {
        Cow::Borrowed(_) => Ok(arguments),
        Cow::Owned(repaired) => Ok(repaired),
    }
}
