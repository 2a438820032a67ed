//! What the servers got during one turn of a client, and how two such turns differ.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::recorder::{self, Launch, SLOW_MILLISECONDS, SLOW_SERVER};
use super::table::Table;
use crate::agents::client_run::ClientRun;
use crate::loopback::Server;

/// The router gives every server this variable, so that one which starts the router again does not loop.
const ROUTERS_OWN_VARIABLE: &str = "TOOL_GUARDIAN_ANCESTORS";
const COMPARED_HEADERS: [&str; 4] = ["authorization", "x-one", "x-two", "x-three"];

pub(super) struct Observation {
    launches: BTreeMap<String, Launch>,
    /// Each path and query that a remote server was asked at, with the values of the compared headers.
    requests: BTreeMap<String, Vec<Option<String>>>,
    /// These tools ran.
    pub(super) calls: BTreeSet<String>,
}

impl Observation {
    pub(super) fn of(
        run: &ClientRun,
        table: &Table,
        remote: &Server,
        take_turn: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        let home = run.sandbox.home();
        for server in table.local_servers() {
            // `install` starts the servers too, and that must not count.
            let _ = std::fs::remove_file(recorder::launch_file(home, server));
            let _ = std::fs::remove_file(recorder::journal_file(home, server));
        }
        let (earlier_requests, earlier_turns) = (remote.requests().len(), run.model.requests().len());
        take_turn()?;

        let mut seen = Self { launches: BTreeMap::new(), requests: BTreeMap::new(), calls: BTreeSet::new() };
        for server in table.local_servers() {
            if let Ok(record) = std::fs::read(recorder::launch_file(home, server)) {
                let mut launch: Launch = serde_json::from_slice(&record)?;
                launch.variables.retain(|name, _| name != ROUTERS_OWN_VARIABLE && !table.set_at_random.contains(name));
                seen.launches.insert(server.to_owned(), launch);
            }
            let journal = std::fs::read_to_string(recorder::journal_file(home, server)).unwrap_or_default();
            let messages = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let called = messages.filter_map(|message| Some(message["params"]["name"].as_str()?.to_owned()));
            // The slow call counts only if its answer got through to the model.
            let answer = format!("slept {SLOW_MILLISECONDS}");
            let is_answered = || {
                run.model.requests()[earlier_turns..].iter().any(|request| request.results.concat().contains(&answer))
            };
            seen.calls.extend(called.filter(|_| server != SLOW_SERVER || is_answered()));
        }
        for request in
            remote.requests()[earlier_requests..].iter().filter(|request| request.body["method"] == "tools/list")
        {
            let headers = COMPARED_HEADERS.map(|name| request.header(name).map(str::to_owned));
            seen.requests.insert(request.path.clone(), headers.into());
        }
        Ok(seen)
    }

    pub(super) fn has_reached(&self, server: &str) -> bool {
        self.launches.contains_key(server)
            || self.requests.keys().any(|path| path[1..].split('?').next() == Some(server))
    }

    pub(super) fn variables_that_differ(&self, other: &Self) -> BTreeSet<String> {
        let both = self.launches.iter().filter_map(|(server, own)| Some((own, other.launches.get(server)?)));
        both.flat_map(|(own, other)| differing_variables(own, other)).collect()
    }

    /// Of an `unstable` variable, only its presence is compared.
    pub(super) fn differences(&self, after: &Self, unstable: &BTreeSet<String>) -> Vec<String> {
        let mut faults = Vec::new();
        let mut check = |what: String, before: &dyn std::fmt::Debug, after: &dyn std::fmt::Debug| {
            let (before, after) = (format!("{before:?}"), format!("{after:?}"));
            if before != after {
                faults.push(format!("{what}: {before} before, and {after} after"));
            }
        };
        check("the servers that started".to_owned(), &self.launches.keys(), &after.launches.keys());
        for (server, before) in &self.launches {
            let Some(after) = after.launches.get(server) else { continue };
            check(format!("the command line of {server}"), &before.command_line, &after.command_line);
            check(format!("the folder of {server}"), &before.folder, &after.folder);
            for name in differing_variables(before, after) {
                let [before, after] = [before, after].map(|launch| launch.variables.get(&name));
                if !unstable.contains(&name) || before.is_some() != after.is_some() {
                    check(format!("{name} of {server}"), &before, &after);
                }
            }
        }
        check("the remote servers' requests".to_owned(), &self.requests, &after.requests);
        let [only_before, only_after] = [(self, after), (after, self)].map(|(one, other)| &one.calls - &other.calls);
        check("the tools that ran only then".to_owned(), &only_before, &only_after);
        faults
    }
}

fn differing_variables<'a>(one: &'a Launch, other: &'a Launch) -> impl Iterator<Item = String> + 'a {
    let names: BTreeSet<_> = one.variables.keys().chain(other.variables.keys()).collect();
    names.into_iter().filter(|name| one.variables.get(*name) != other.variables.get(*name)).cloned()
}
