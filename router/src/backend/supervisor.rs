//! The task that owns one server's process, from each start to its end.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::admission::{APPROVAL_RULE, admitted};
use super::handshake::{self, Greeting};
use super::health::{History, Status};
use super::process::Process;
use super::{Connection, Host};
use crate::catalogue::{Catalogue, Listing};
use crate::config::Command;
use crate::policy::Policy;
use crate::store::cache::CacheEntry;
use crate::store::state;
use crate::wire::frame::MessageReader;
use crate::wire::message::Incoming;
use crate::{diagnostics, limits, tasks, text};

/// For replies that were still in the pipe when the server exited.
const LAST_OUTPUT: Duration = Duration::from_millis(300);
/// Keeps a server that announces a change after every listing from spinning.
const PAUSE_AFTER_NO_CHANGE: Duration = Duration::from_millis(200);

/// What all supervisors share.
pub(super) struct Shared {
    pub(super) host: Arc<Host>,
    pub(super) policy: Arc<Policy>,
    pub(super) mode: String,
    pub(super) catalogue: watch::Sender<Arc<Catalogue>>,
    pub(super) is_stopping: watch::Sender<bool>,
    /// Locked while it is written, so that an older catalogue cannot land last.
    pub(super) state_file: Option<Mutex<PathBuf>>,
}

pub(super) struct State {
    pub(super) status: Status,
    /// Present while the status is OK.
    pub(super) connection: Option<Arc<Connection>>,
}

pub(super) struct Supervisor {
    pub(super) shared: Arc<Shared>,
    pub(super) state: watch::Sender<State>,
    pub(super) position: usize,
    pub(super) name: String,
    pub(super) command: Command,
    pub(super) cache: Option<CacheEntry>,
    pub(super) start_timeout: Duration,
    pub(super) call_timeout: Duration,
}

/// How a run came to its end.
enum Ending {
    Stopping,
    /// It exited, or closed a pipe.
    Left,
    Failed(String),
}

impl Supervisor {
    /// Starts the server, no sooner than `not_before`, whenever a caller has set its status to STARTING.
    pub(super) async fn run(self, mut not_before: Instant) {
        let (mut history, mut restarts) = (History::default(), 0);
        loop {
            let wanted = async {
                let _ = self.state.subscribe().wait_for(|state| matches!(state.status, Status::Starting { .. })).await;
                sleep_until(not_before).await;
            };
            tokio::select! {
                biased;
                () = self.stopping() => break,
                () = wanted => {}
            }
            let connection =
                Arc::new(Connection::new(&self.name, self.shared.host.clone(), self.call_timeout, restarts));
            let (process, cause) = self.run_once(&connection).await;
            let had_started = self.state.borrow().connection.is_some();
            let status = if had_started {
                history.exited(cause.clone(), Instant::now())
            } else {
                history.failed_to_start(cause.clone(), Instant::now())
            };
            restarts += u64::from(had_started);
            if let Status::Exited { retry_at, .. } = status {
                not_before = retry_at;
            }
            if !*self.shared.is_stopping.borrow() {
                // Once it has had calls, its standard error may hold their arguments.
                let logged = if had_started { cause.split(" Its last").next().unwrap_or_default() } else { &cause };
                diagnostics::note(format_args!("server {} is {}: {logged}", self.name, status.label()));
            }
            self.state.send_replace(State { status, connection: None });
            connection.end(cause);
            if let Some(process) = process {
                process.stop().await;
            }
        }
        let status = Status::Unknown { cause: STOPPING.to_owned(), retry_at: None };
        self.state.send_replace(State { status, connection: None });
    }

    async fn stopping(&self) {
        let _ = self.shared.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// Returns when the run is over, with what is left of the process and the reason.
    async fn run_once(&self, connection: &Arc<Connection>) -> (Option<Process>, String) {
        let (mut process, stdin, stdout) = match Process::spawn(&self.command) {
            Ok(spawned) => spawned,
            Err(cause) => return (None, self.with_unset_variables(cause)),
        };
        let (writing, reading) = (connection.clone(), connection.clone());
        let mut writer = tokio::spawn(async move { writing.peer.outbox.pump(stdin).await });
        let mut reader = tokio::spawn(async move {
            let mut messages = MessageReader::new(stdout);
            while let Some(incoming) = messages.next().await {
                match incoming {
                    Incoming::One(message) => reading.receive(message),
                    Incoming::Batch(batch) => batch.into_iter().for_each(|message| reading.receive(message)),
                }
                // Results for a client that does not read them wait in the server's pipe, not in our memory.
                reading.host.peer.outbox.room().await;
            }
        });
        let ending = tokio::select! {
            biased;
            () = self.stopping() => Ending::Stopping,
            _ = process.exited() => Ending::Left,
            _ = &mut reader => Ending::Left,
            _ = &mut writer => Ending::Left,
            Err(cause) = self.serve(connection) => Ending::Failed(self.command.secrets.mask(&cause)),
        };
        connection.suspect();
        writer.abort();
        let cause = match ending {
            Ending::Stopping => STOPPING.to_owned(),
            Ending::Failed(cause) => {
                self.with_unset_variables(cause) + &process.last_words(&self.command.secrets).await
            }
            Ending::Left => {
                if !reader.is_finished() {
                    let _ = timeout(LAST_OUTPUT, &mut reader).await;
                }
                let cause = process.exit_sentence().await.unwrap_or_else(|| "It closed its connection.".to_owned());
                self.with_unset_variables(cause) + &process.last_words(&self.command.secrets).await
            }
        };
        reader.abort();
        (Some(process), cause)
    }

    fn with_unset_variables(&self, cause: String) -> String {
        match &self.command.unset_variables[..] {
            [] => cause,
            names => format!("{cause} Its entry uses variables that are not set: {}.", names.join(", ")),
        }
    }

    /// Returns only to say why the server cannot be used.
    async fn serve(&self, connection: &Arc<Connection>) -> Result<Infallible, String> {
        let offers = self.shared.host.offers().await;
        let start = async {
            let greeting = handshake::initialize(connection, &offers).await?;
            self.refresh_listing(connection, &greeting).await.map(|_| greeting)
        };
        let too_slow = |_| format!("It did not start within {} s (startTimeout).", self.start_timeout.as_secs_f64());
        let greeting = timeout(self.start_timeout, start).await.map_err(too_slow)??;
        handshake::let_roots_settle(connection).await;
        self.state.send_replace(State { status: Status::Ok, connection: Some(connection.clone()) });
        tokio::select! {
            never = self.follow_changes(connection, &greeting) => match never {},
            () = watch_for_hang(connection) => Err("It answered no ping after a call timed out, and was stopped.".to_owned()),
        }
    }

    async fn follow_changes(&self, connection: &Connection, greeting: &Greeting) -> Infallible {
        loop {
            connection.chores_until(|chores| chores.listings_wanted > chores.listings_done).await;
            let refreshed = timeout(self.start_timeout, self.refresh_listing(connection, greeting)).await;
            if !matches!(refreshed, Ok(Ok(_))) {
                diagnostics::warn(format_args!(
                    "server {}: its tools could not be listed again; the last list stays",
                    self.name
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
    async fn refresh_listing(&self, connection: &Connection, greeting: &Greeting) -> Result<bool, String> {
        let wanted = connection.chores.borrow().listings_wanted;
        let listing = Arc::new(handshake::list_tools(connection, greeting).await?);
        let has_changed = self.publish(&admitted(&self.shared.policy, &self.name, &listing))?;
        if has_changed || wanted == 0 {
            let (shared, cache) = (self.shared.clone(), self.cache.clone().filter(|_| has_changed));
            tasks::blocking(move || persist(&shared, cache.as_ref(), &listing)).await;
        }
        connection.chores.send_modify(|chores| chores.listings_done = wanted);
        Ok(has_changed)
    }

    fn publish(&self, listing: &Arc<Listing>) -> Result<bool, String> {
        let mut catalogue = Catalogue::clone(&self.shared.catalogue.borrow());
        if catalogue.servers[self.position].listing.replace(listing.clone()).as_ref() == Some(listing) {
            return Ok(false);
        }
        if catalogue.tool_count() > limits::TOOLS {
            return Err(handshake::too_many_tools());
        }
        if listing.unusable > 0 {
            diagnostics::warn(format_args!(
                "server {}: skipped {} without a name",
                self.name,
                text::counted(listing.unusable, "tool")
            ));
        }
        let held = listing.withheld.iter().filter(|held| held.rule == APPROVAL_RULE).count();
        if held > 0 {
            let held = text::counted(held, "new or changed tool");
            diagnostics::warn(format_args!("server {}: holding back {held}; run `tool-guardian approve`", self.name));
        }
        self.shared.catalogue.send_replace(Arc::new(catalogue));
        Ok(true)
    }
}

const STOPPING: &str = "The router is shutting down.";

async fn watch_for_hang(connection: &Connection) {
    loop {
        connection.chores_until(|chores| chores.is_suspect).await;
        if !handshake::is_alive(connection).await {
            return;
        }
        connection.chores.send_modify(|chores| chores.is_suspect = false);
    }
}

fn persist(shared: &Shared, cache: Option<&CacheEntry>, listing: &Listing) {
    if let Some(cache) = cache {
        cache.write(listing);
    }
    let Some(path) = shared.state_file.as_ref().map(tasks::lock) else { return };
    let catalogue = shared.catalogue.borrow().clone();
    if let Err(error) = state::record_catalogue(&path, &catalogue, &shared.mode) {
        diagnostics::warn(format_args!("{} was left as it is: {error}", path.display()));
    }
}
