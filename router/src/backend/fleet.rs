//! All the servers together, as callers see them: a catalogue, a status each, and ways to wait for them.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::admission::admitted;
use super::supervisor::{Shared, State, Supervisor};
use super::{Connection, Host, Status};
use crate::catalogue::{Catalogue, Server};
use crate::config::{Launch, ServerConfig, Settings};
use crate::store::cache::CacheEntry;
use crate::tasks::lock;

/// Servers that load at once take every core. Those known from the cache leave them to the client's first requests.
const HEAD_START: Duration = Duration::from_millis(25);
/// How long after a server's start a look-up still waits for it, without and with its tools in the cache.
const WAIT_FOR_UNLISTED: Duration = Duration::from_secs(10);
const WAIT_FOR_CACHED: Duration = Duration::from_secs(2);
const WAIT_FOR_LISTING: Duration = Duration::from_secs(3);

pub(crate) struct Fleet {
    shared: Arc<Shared>,
    states: Vec<watch::Sender<State>>,
    supervisors: Mutex<JoinSet<()>>,
}

impl Fleet {
    /// Returns at once; the servers start in the background.
    pub(crate) fn start(configs: Vec<ServerConfig>, settings: &Settings, host: Arc<Host>) -> Self {
        let shared = Arc::new(Shared {
            host,
            policy: settings.policy.clone(),
            mode: settings.mode.name(),
            catalogue: watch::Sender::default(),
            is_stopping: watch::Sender::new(false),
            state_file: settings.state.clone().map(Mutex::new),
        });
        let (mut states, mut supervisors) = (Vec::new(), Vec::new());
        let cached = cached_catalogue(&configs, settings);
        for ((position, config), server) in configs.into_iter().enumerate().zip(&cached.servers) {
            let cache = CacheEntry::of(&config, settings);
            let (ServerConfig { name, launch, lazy, start_timeout, call_timeout, .. }, listing) =
                (config, &server.listing);
            let status = match &launch {
                Launch::Stdio(_) if lazy && listing.is_some() => Status::Idle,
                Launch::Stdio(_) => Status::Starting { since: Instant::now() },
                Launch::Remote => Status::Unsupported,
                Launch::Invalid(cause) => Status::Unknown { cause: cause.clone(), retry_at: None },
            };
            let state = watch::Sender::new(State { status, connection: None });
            if let Launch::Stdio(command) = launch {
                let delay = if listing.is_some() { HEAD_START } else { Duration::ZERO };
                let (shared, state, name) = (shared.clone(), state.clone(), name.clone());
                supervisors.push(
                    Supervisor { shared, state, position, name, command, cache, start_timeout, call_timeout }
                        .run(Instant::now() + delay),
                );
            }

            states.push(state);
        }
        shared.catalogue.send_replace(Arc::new(cached));
        Self { shared, states, supervisors: Mutex::new(supervisors.into_iter().collect()) }
    }

    pub(crate) fn catalogue(&self) -> Arc<Catalogue> {
        self.shared.catalogue.borrow().clone()
    }

    pub(crate) fn catalogue_changes(&self) -> watch::Receiver<Arc<Catalogue>> {
        self.shared.catalogue.subscribe()
    }

    pub(crate) fn status(&self, server: usize) -> Status {
        self.states[server].borrow().status.clone()
    }

    /// The one server, or all.
    pub(crate) fn scope(&self, server: Option<usize>) -> Range<usize> {
        server.map_or(0..self.states.len(), |server| server..server + 1)
    }

    /// A connection that takes calls. Starts or restarts the server if that is due, and waits for it.
    pub(crate) async fn ready(&self, server: usize) -> Result<Arc<Connection>, Status> {
        loop {
            match self.connection(server) {
                Some(connection) if !connection.chores.borrow().is_suspect => return Ok(connection),
                Some(connection) => connection.chores_until(|chores| !chores.is_suspect).await,
                None => {
                    self.start_if(server, |status| {
                        matches!(status, Status::Idle | Status::Exited { .. }) || is_due(status)
                    });
                    self.started(server).await;
                    let status = self.status(server);
                    if status.is_failed() {
                        return Err(status);
                    }
                }
            }
        }
    }

    /// Before a look-up: gives servers a bounded time to start or to list their changed tools.
    pub(crate) async fn settle(&self, server: Option<usize>) {
        self.scope(server).for_each(|server| self.start_if(server, is_due));
        let listings_deadline = Instant::now() + WAIT_FOR_LISTING;
        for position in self.scope(server) {
            if let Status::Starting { since } = self.status(position) {
                let deadline = match (self.is_listed(position), server) {
                    (true, _) => since + WAIT_FOR_CACHED,
                    (false, None) => since + WAIT_FOR_UNLISTED,
                    // Asked for by name, it is worth waiting for again.
                    (false, Some(_)) => Instant::now() + WAIT_FOR_UNLISTED,
                };
                let _ = timeout_at(deadline, self.started(position)).await;
            }
            if let Some(connection) = self.connection(position) {
                let wanted = connection.chores.borrow().listings_wanted;
                let _ = timeout_at(listings_deadline, connection.chores_until(|chores| chores.listings_done >= wanted))
                    .await;
            }
        }
    }

    /// Lists the running servers' tools again, for those that add one without saying so.
    pub(crate) async fn relist(&self, server: Option<usize>) {
        self.scope(server)
            .filter_map(|server| self.connection(server))
            .for_each(|connection| connection.want_listing());
        self.settle(server).await;
    }

    /// Waits until each server's tools are known or it has failed, or until `deadline`.
    pub(crate) async fn listed(&self, deadline: Instant) {
        for server in self.scope(None).filter(|server| !self.is_listed(*server)) {
            let _ = timeout_at(deadline, self.started(server)).await;
        }
    }

    /// Whether each server's tools are known, or it has failed.
    pub(crate) fn is_complete(&self) -> bool {
        self.scope(None).all(|server| self.is_listed(server) || self.status(server).is_failed())
    }

    /// Waits until each server has started or failed.
    pub(crate) async fn all_started(&self) {
        for server in self.scope(None) {
            self.started(server).await;
        }
    }

    pub(crate) fn notify_all(&self, method: &str, params: &str) {
        self.scope(None)
            .filter_map(|server| self.connection(server))
            .for_each(|connection| connection.peer.notify(method, params));
    }

    /// Returns once every process group has ended.
    pub(crate) async fn stop(&self) {
        self.shared.is_stopping.send_replace(true);
        let mut supervisors = std::mem::take(&mut *lock(&self.supervisors));
        while supervisors.join_next().await.is_some() {}
    }

    fn connection(&self, server: usize) -> Option<Arc<Connection>> {
        self.states[server].borrow().connection.clone()
    }

    fn is_listed(&self, server: usize) -> bool {
        self.shared.catalogue.borrow().servers[server].listing.is_some()
    }

    fn start_if(&self, server: usize, should_start: impl Fn(&Status) -> bool) {
        self.states[server].send_if_modified(|state| {
            let starts = should_start(&state.status);
            if starts {
                state.status = Status::Starting { since: Instant::now() };
            }
            starts
        });
    }

    async fn started(&self, server: usize) {
        let _ =
            self.states[server].subscribe().wait_for(|state| !matches!(state.status, Status::Starting { .. })).await;
    }
}

/// The servers with the tools that they had last time.
pub(crate) fn cached_catalogue(configs: &[ServerConfig], settings: &Settings) -> Catalogue {
    let server = |config: &ServerConfig| {
        let cached = CacheEntry::of(config, settings).and_then(|cache| cache.read());
        let listing = cached.map(|cached| admitted(&settings.policy, &config.name, &cached));
        Server {
            name: config.name.clone(),
            description: config.description.clone(),
            hints: config.hints.clone(),
            listing,
        }
    };
    Catalogue { servers: configs.iter().map(server).collect() }
}

fn is_due(status: &Status) -> bool {
    status.retry_at().is_some_and(|retry_at| retry_at <= Instant::now())
}
