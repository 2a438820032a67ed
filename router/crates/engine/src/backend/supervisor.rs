//! The task that starts one server whenever it is wanted, and decides what each failure means.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::managed_server::{Current, ManagedServer};
use super::state::FailureHistory;
use super::transport::{Run, RunEnd, Transport};
use super::{Connection, ServerError, ServerErrorKind, ServerState};
use crate::clients::Clients;
use crate::config::Launch;
use crate::diagnostics;
use crate::tasks::lock;

/// Trying a URL costs little, and the user may have logged in since.
const REMOTE_RETRY: Duration = Duration::from_secs(2);

pub(super) struct Supervisor {
    pub(super) server: Arc<ManagedServer>,
    pub(super) clients: Arc<Clients>,
    pub(super) transport: Arc<dyn Transport>,
    /// The earliest time for the next start.
    pub(super) not_before: Instant,
    /// Whether a server of this name has run and then failed or changed, which makes the next start a restart.
    pub(super) has_run: bool,
    /// Whether a run that was stopped as unused had calls, whose state is then gone.
    pub(super) has_lost_state: bool,
}

impl Supervisor {
    pub(super) async fn run(mut self) {
        let mut history = FailureHistory::default();
        let mut probe_did_harm = false;
        while self.wait_until_wanted().await {
            let run = self.begin_run(probe_did_harm);
            let RunEnd { error, may_blame_probe, process } = self.transport.run(&run).await;
            let error = self.with_unset_variables(error);
            if error.kind == ServerErrorKind::Unused {
                // The state is IDLE already, or STARTING if a call has come since.
                self.has_run = false;
                self.has_lost_state |= lock(&run.connection.activity).newest_call.is_some();
            } else if run.probes && may_blame_probe && run.connection.server_info.get().is_none() {
                // The state stays STARTING, so the server is started again at once, this time without the probe.
                probe_did_harm = true;
            } else {
                self.record_failure(&mut history, &error);
            }
            run.connection.end(error);
            if let Some(process) = process {
                process.stop().await;
            }
        }
        let state = ServerState::Unknown { error: ServerError::stopped(), retry_at: None };
        self.server.current.send_replace(Current { state, connection: None });
    }

    /// Waits until a caller has set the state to STARTING. Returns false if the server is to stop instead.
    async fn wait_until_wanted(&self) -> bool {
        let wanted = async {
            self.server.wait_for_state(ServerState::is_starting).await;
            sleep_until(self.not_before).await;
        };
        tokio::select! {
            biased;
            () = self.server.wait_until_stopping() => false,
            () = wanted => true,
        }
    }

    fn begin_run(&self, probe_did_harm: bool) -> Run {
        let server = &self.server;
        if self.has_run {
            server.restarts.fetch_add(1, Ordering::Relaxed);
        }
        let restarted_at = (self.has_run || self.has_lost_state).then(Instant::now);
        let connection = Connection::new(server.name(), self.clients.clone(), server.config.call_timeout, restarted_at);
        let is_known_as_older = server.unfiltered_listing().is_some_and(|listing| listing.traits.needs_handshake);
        let probes = !probe_did_harm && !is_known_as_older;
        Run { server: server.clone(), connection: Arc::new(connection), probes, began: Instant::now() }
    }

    fn record_failure(&mut self, history: &mut FailureHistory, error: &ServerError) {
        let now = Instant::now();
        let had_started = self.server.connection().is_some();
        let state = if had_started {
            history.exited(error.clone(), now)
        } else if matches!(self.server.config.launch, Launch::Remote(_)) {
            ServerState::Unknown { error: error.clone(), retry_at: Some(now + REMOTE_RETRY) }
        } else {
            history.failed_to_start(error.clone(), now)
        };
        if !self.server.is_stopping() {
            // Once the server has had calls, its standard error may hold their arguments.
            let cause = if had_started { error.message().to_owned() } else { error.to_string() };
            diagnostics::note(format_args!("server {} is {}: {cause}", self.server.name(), state.label()));
        }
        self.has_run |= had_started;
        if let ServerState::Exited { retry_at, .. } = state {
            self.not_before = retry_at;
        }
        self.server.current.send_replace(Current { state, connection: None });
    }

    /// A variable that stayed as typed is a likely cause of any failure.
    fn with_unset_variables(&self, error: ServerError) -> ServerError {
        let names = self.server.config.launch.unset_variables().join(", ");
        if names.is_empty() || error.kind == ServerErrorKind::Stopped {
            return error;
        }
        error.reworded(|message| format!("{message} Its entry uses variables that are not set: {names}."))
    }
}
