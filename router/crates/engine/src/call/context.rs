//! Who makes a call, and what is remembered between their calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::loop_guard::LoopGuard;
use crate::clients::{Requester, Unattended};
use crate::store::call_log::{CallRow, SessionLog};
use crate::tasks::lock;

/// One client, script or command. Callers share nothing, so one's repeats do not count against another.
pub struct Caller {
    pub log: SessionLog,
    pub(super) loop_guard: Mutex<LoopGuard>,
    /// A restart before this time cost the caller nothing.
    since: Instant,
    /// For each server, the last restart that the caller has been told of.
    restarts_told: Mutex<HashMap<String, Instant>>,
}

impl Caller {
    pub fn new(log: SessionLog) -> Self {
        Self { log, loop_guard: Mutex::default(), since: Instant::now(), restarts_told: Mutex::default() }
    }

    /// Returns true once for each restart that may have cost this caller a server's state.
    pub(super) fn should_hear_of(&self, server: &str, restart: Instant) -> bool {
        restart > self.since && lock(&self.restarts_told).insert(server.to_owned(), restart) != Some(restart)
    }
}

/// One request. Its row goes into the call log when this is dropped, so a cancelled call is logged too, and whoever
/// shortens the result can note that first.
pub struct CallContext<'a> {
    pub row: CallRow,
    pub(super) caller: &'a Caller,
    pub requester: Arc<dyn Requester>,
    started: Instant,
}

impl<'a> CallContext<'a> {
    /// `logged_as` is the router's tool that the call came through.
    pub fn new(caller: &'a Caller, requester: Arc<dyn Requester>, logged_as: &'static str) -> Self {
        Self { row: CallRow { tool: logged_as, ..CallRow::default() }, caller, requester, started: Instant::now() }
    }

    /// Makes the context for a call that no MCP client stands behind.
    pub fn unattended(caller: &'a Caller) -> Self {
        Self::new(caller, Arc::new(Unattended), "call_tool")
    }
}

impl Drop for CallContext<'_> {
    fn drop(&mut self) {
        self.row.ms = self.started.elapsed().as_millis();
        self.caller.log.called(&self.row);
    }
}
