//! The task that runs one server, from each start to its end.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::health::{History, Status};
use super::member::{Member, State};
use super::opening::{self, Probe};
use super::process::{InputGauge, Process};
use super::remote::Link;
use super::{Audience, Connection, News, handshake, subscriptions};
use crate::config::{Command, Launch, Remote};
use crate::wire::frame::MessageReader;
use crate::wire::mirror;
use crate::{diagnostics, tasks};

/// For replies that were still in the pipe when the server exited.
const LAST_OUTPUT: Duration = Duration::from_millis(300);
/// Keeps a server that announces a change after every listing from spinning.
const PAUSE_AFTER_NO_CHANGE: Duration = Duration::from_millis(200);
const LOCAL_PROBE_PATIENCE: Duration = Duration::from_millis(250);
/// Over HTTP even a refusal is an answer, so silence mostly means a slow server.
const REMOTE_PROBE_PATIENCE: Duration = Duration::from_secs(8);
/// Trying a URL costs little, and the user may have logged in since.
const REMOTE_RETRY: Duration = Duration::from_secs(2);
const STOPPING: &str = "The router is shutting down, or this server's entry has changed.";

pub(super) struct Supervisor {
    pub(super) member: Arc<Member>,
    pub(super) audience: Arc<Audience>,
    /// A server of this name has run under an earlier config.
    pub(super) is_replacement: bool,
}

/// What is left of a run.
struct Remains {
    process: Option<Process>,
    cause: String,
    /// The server is not known to have failed before it read the probe.
    may_blame_probe: bool,
}

impl Supervisor {
    /// Starts the server, no sooner than `not_before`, whenever a caller has set its status to STARTING.
    pub(super) async fn run(self, mut not_before: Instant) {
        let (member, mut history) = (&self.member, History::default());
        let (mut has_run, mut probe_did_harm) = (self.is_replacement, false);
        loop {
            let wanted = async {
                let _ =
                    member.state.subscribe().wait_for(|state| matches!(state.status, Status::Starting { .. })).await;
                sleep_until(not_before).await;
            };
            tokio::select! {
                biased;
                () = member.stopping() => break,
                () = wanted => {}
            }
            member.restarts.fetch_add(usize::from(has_run), Ordering::Relaxed);
            let connection =
                Arc::new(Connection::new(&member.name, self.audience.clone(), member.config.call_timeout, has_run));
            let probes = !probe_did_harm && !member.listing().is_some_and(|listing| listing.traits.needs_handshake);
            let Remains { process, cause, may_blame_probe } = match &member.config.launch {
                Launch::Stdio(command) => self.run_local(command, &connection, probes).await,
                // Boxed, so that a local server's task does not carry its size.
                Launch::Remote(remote) => Box::pin(self.run_remote(remote, &connection, probes)).await,
                Launch::Invalid(_) => return,
            };
            if probes && may_blame_probe && connection.terms.get().is_none() {
                probe_did_harm = true;
            } else {
                let had_started = member.connection().is_some();
                has_run |= had_started;
                let status = self.verdict(&mut history, had_started, &cause);
                if let Status::Exited { retry_at, .. } = status {
                    not_before = retry_at;
                }
                member.state.send_replace(State { status, connection: None });
            }
            connection.end(cause);
            if let Some(process) = process {
                process.stop().await;
            }
        }
        let status = Status::Unknown { cause: STOPPING.to_owned(), retry_at: None };
        member.state.send_replace(State { status, connection: None });
    }

    fn verdict(&self, history: &mut History, had_started: bool, cause: &str) -> Status {
        let (now, member) = (Instant::now(), &self.member);
        let status = match member.config.launch {
            _ if had_started => history.exited(cause.to_owned(), now),
            Launch::Remote(_) => Status::Unknown { cause: cause.to_owned(), retry_at: Some(now + REMOTE_RETRY) },
            _ => history.failed_to_start(cause.to_owned(), now),
        };
        if !*member.is_stopping.borrow() {
            // Once it has had calls, its standard error may hold their arguments.
            let logged = if had_started { cause.split(" Its last").next().unwrap_or_default() } else { cause };
            diagnostics::note(format_args!("server {} is {}: {logged}", member.name, status.label()));
        }
        status
    }

    async fn run_local(&self, command: &Command, connection: &Arc<Connection>, probes: bool) -> Remains {
        let (mut process, stdin, stdout) = match Process::spawn(command) {
            Ok(spawned) => spawned,
            Err(cause) => {
                return Remains { process: None, cause: self.with_unset_variables(cause), may_blame_probe: false };
            }
        };
        let gauge = InputGauge::of(&stdin);
        let (writing, reading) = (connection.clone(), connection.clone());
        let mut writer = tokio::spawn(async move { writing.peer.outbox.pump(stdin).await });
        let mut reader = tokio::spawn(async move {
            let mut messages = MessageReader::new(stdout);
            while let Some(incoming) = messages.next().await {
                reading.receive(incoming, None);
                reading.audience.room().await;
            }
        });
        let was_taken = AtomicBool::new(false);
        let taken = async {
            gauge.emptied().await;
            was_taken.store(gauge.works(), Ordering::Relaxed);
        };
        let probe = Probe { taken, patience: LOCAL_PROBE_PATIENCE, is_sure: gauge.works() };
        let failure = tokio::select! {
            biased;
            () = self.member.stopping() => Some(STOPPING.to_owned()),
            _ = process.exited() => None,
            _ = &mut reader => None,
            _ = &mut writer => None,
            Err(cause) = self.serve(connection, probes.then_some(probe)) => Some(command.secrets.mask(&cause)),
        };
        let may_blame_probe = was_taken.into_inner() || connection.peer.outbox.has_written() && !gauge.has_unread();
        drop(gauge);
        connection.suspect();
        writer.abort();
        let cause = match failure {
            Some(cause) => cause,
            None => {
                if !reader.is_finished() {
                    let _ = timeout(LAST_OUTPUT, &mut reader).await;
                }
                process.exit_sentence().await.unwrap_or_else(|| "It closed its connection.".to_owned())
            }
        };
        let cause = match cause.as_str() {
            STOPPING => cause,
            _ => self.with_unset_variables(cause) + &process.last_words(&command.secrets).await,
        };
        reader.abort();
        Remains { process: Some(process), cause, may_blame_probe }
    }

    async fn run_remote(&self, remote: &Remote, connection: &Arc<Connection>, probes: bool) -> Remains {
        let probe = Probe { taken: async {}, patience: REMOTE_PROBE_PATIENCE, is_sure: false };
        let cause = match Link::new(remote, connection.clone(), self.member.clone()) {
            Err(cause) => cause,
            Ok(link) => {
                let cause = tokio::select! {
                    biased;
                    () = self.member.stopping() => STOPPING.to_owned(),
                    cause = link.run() => cause,
                    Err(cause) = self.serve(connection, (probes && !remote.is_sse).then_some(probe)) => cause,
                };
                link.close().await;
                link.masked(&cause)
            }
        };
        Remains { process: None, cause: self.with_unset_variables(cause), may_blame_probe: false }
    }

    fn with_unset_variables(&self, cause: String) -> String {
        match self.member.config.launch.unset_variables() {
            [] => cause,
            names => format!("{cause} Its entry uses variables that are not set: {}.", names.join(", ")),
        }
    }

    /// Returns only to say why the server cannot be used.
    async fn serve(
        &self,
        connection: &Arc<Connection>,
        probe: Option<Probe<impl Future>>,
    ) -> Result<Infallible, String> {
        let (member, offers) = (&self.member, self.audience.offers().await);
        let start = async {
            let terms = opening::open(connection, offers, probe).await?;
            let _ = connection.terms.set(terms);
            self.refresh_listing(connection).await
        };
        let limit = member.config.start_timeout;
        let too_slow = |_| format!("It did not start within {} s (startTimeout).", limit.as_secs_f64());
        timeout(limit, start).await.map_err(too_slow)??;
        handshake::let_roots_settle(connection).await;
        self.audience
            .sole
            .iter()
            .filter_map(|host| host.log_level())
            .for_each(|level| connection.lower_log_level(level));
        member.state.send_replace(State { status: Status::Ok, connection: Some(connection.clone()) });
        let traits = connection.terms.get().map(|terms| terms.traits).unwrap_or_default();
        let _ = self.audience.news.send(News::CameOrWent(traits));
        tokio::select! {
            never = self.follow_changes(connection) => match never {},
            never = subscriptions::follow(member, connection) => match never {},
            () = watch_for_hang(connection) => Err("It answered no ping after a call timed out, and was stopped.".to_owned()),
        }
    }

    async fn follow_changes(&self, connection: &Connection) -> Infallible {
        loop {
            connection.chores_until(|chores| chores.listings_wanted > chores.listings_done).await;
            let refreshed = timeout(self.member.config.start_timeout, self.refresh_listing(connection)).await;
            if !matches!(refreshed, Ok(Ok(_))) {
                diagnostics::warn(format_args!(
                    "server {}: its tools could not be listed again; the last list stays",
                    self.member.name
                ));
                connection.chores.send_modify(|chores| chores.listings_done = chores.listings_wanted);
            }
            let is_wanted_again =
                { connection.chores.borrow().listings_wanted > connection.chores.borrow().listings_done };
            if is_wanted_again && refreshed != Ok(Ok(true)) {
                sleep(PAUSE_AFTER_NO_CHANGE).await;
            }
        }
    }

    /// True if the listing changed.
    async fn refresh_listing(&self, connection: &Connection) -> Result<bool, String> {
        let wanted = connection.chores.borrow().listings_wanted;
        let mut listing = handshake::list_tools(connection).await?;
        if connection.is_stateless() && matches!(self.member.config.launch, Launch::Remote(_)) {
            let is_invalid = |tool: &crate::catalogue::Tool| {
                mirror::may_mark(&tool.definition) && mirror::marked(tool.schema()).is_none()
            };
            listing = listing.without(|tool| is_invalid(tool).then(|| ("", String::new())));
            for invalid in listing.withheld.drain(..) {
                let (server, tool) = (&self.member.name, &invalid.tool.name);
                diagnostics::warn(format_args!(
                    "server {server}: skipped {tool}, whose x-mcp-header breaks the specification"
                ));
            }
        }
        let has_changed = self.member.publish(Arc::new(listing))?;
        if has_changed || wanted == 0 {
            let member = self.member.clone();
            tasks::blocking(move || member.persist(has_changed)).await;
        }
        connection.chores.send_modify(|chores| chores.listings_done = wanted);
        Ok(has_changed)
    }
}

async fn watch_for_hang(connection: &Connection) {
    loop {
        connection.chores_until(|chores| chores.is_suspect).await;
        if !handshake::is_alive(connection).await {
            return;
        }
        connection.chores.send_modify(|chores| chores.is_suspect = false);
    }
}
