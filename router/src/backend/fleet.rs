//! All the servers together, as callers see them: a catalogue, a status each, and ways to wait for them.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::admission::admitted;
use super::cache::CacheEntry;
use super::member::{Board, Member};
use super::supervisor::Supervisor;
use super::{Audience, Connection, LogLevel, News, Status, Subscription};
use crate::catalogue::{Catalogue, Listing, Server};
use crate::config::{ServerConfig, Settings};
use crate::tasks::lock;

/// Servers that load at once take every core. Those known from the cache leave them to the client's first requests.
const HEAD_START: Duration = Duration::from_millis(25);
/// How long after a server's start a look-up still waits for it, without and with its tools in the cache.
const WAIT_FOR_UNLISTED: Duration = Duration::from_secs(10);
const WAIT_FOR_CACHED: Duration = Duration::from_secs(2);
const WAIT_FOR_LISTING: Duration = Duration::from_secs(3);

/// For the calls in flight on a server that has left the config, and for its process to go before its successor comes.
const WAIT_FOR_LAST_CALLS: Duration = Duration::from_secs(30);
const WAIT_FOR_PREDECESSOR: Duration = Duration::from_millis(600);

pub(crate) struct Fleet {
    board: Arc<Board>,
    members: Vec<Arc<Member>>,
    crew: Arc<Crew>,
}

/// What a fleet hands on to its successor.
struct Crew {
    audience: Arc<Audience>,
    tasks: Mutex<JoinSet<()>>,
    is_stopping: watch::Sender<bool>,
}

impl Fleet {
    /// Returns at once; the servers start in the background.
    pub(crate) fn start(configs: Vec<ServerConfig>, settings: &Settings, audience: Arc<Audience>) -> Self {
        let crew = Crew { audience, tasks: Mutex::default(), is_stopping: watch::Sender::new(false) };
        Self::assemble(configs, settings, Arc::new(crew), &[])
    }

    /// The fleet for a changed config. A server that is started as before runs on.
    pub(crate) fn succeeded_by(&self, configs: Vec<ServerConfig>, settings: &Settings) -> Self {
        let next = Self::assemble(configs, settings, self.crew.clone(), &self.members);
        for left in self.members.iter().filter(|member| !next.members.iter().any(|kept| Arc::ptr_eq(kept, member))) {
            lock(&self.crew.tasks).spawn(retire(left.clone(), self.crew.clone()));
        }
        next
    }

    fn assemble(configs: Vec<ServerConfig>, settings: &Settings, crew: Arc<Crew>, earlier: &[Arc<Member>]) -> Self {
        let board = Arc::new(Board {
            policy: settings.policy.clone(),
            mode: settings.mode.name(),
            catalogue: watch::Sender::default(),
            state_file: settings.state.clone().map(Mutex::new),
        });
        let (mut members, mut servers) = (Vec::new(), Vec::new());
        for (position, config) in configs.into_iter().enumerate() {
            let (seat, namesake) =
                ((board.clone(), position), earlier.iter().find(|member| member.name == config.name));
            let member = match namesake.filter(|member| member.config.runs_as(&config)) {
                Some(member) => {
                    *lock(&member.seat) = seat;
                    member.clone()
                }
                None => {
                    let subscriptions = namesake.map(|member| member.subscriptions.clone()).unwrap_or_default();
                    let member = Arc::new(Member {
                        subscriptions,
                        ..Member::new(config.clone(), CacheEntry::of(&config, settings), seat)
                    });
                    let usual_delay = if member.listing().is_some() { HEAD_START } else { Duration::ZERO };
                    let delay = namesake.map_or(usual_delay, |_| WAIT_FOR_PREDECESSOR);
                    let supervisor = Supervisor {
                        member: member.clone(),
                        audience: crew.audience.clone(),
                        is_replacement: namesake.is_some(),
                    };
                    lock(&crew.tasks).spawn(supervisor.run(Instant::now() + delay));
                    member
                }
            };
            servers.push(server(&config, settings, member.listing().as_deref()));
            members.push(member);
        }
        board.catalogue.send_replace(Arc::new(Catalogue { servers }));
        Self { board, members, crew }
    }

    pub(crate) fn catalogue(&self) -> Arc<Catalogue> {
        self.board.catalogue.borrow().clone()
    }

    pub(crate) fn catalogue_changes(&self) -> watch::Receiver<Arc<Catalogue>> {
        self.board.catalogue.subscribe()
    }

    pub(crate) fn status(&self, server: usize) -> Status {
        self.members[server].state.borrow().status.clone()
    }

    /// How often servers have been started again after they had run.
    pub(crate) fn restarts(&self) -> usize {
        self.members.iter().map(|member| member.restarts.load(Ordering::Relaxed)).sum()
    }

    /// The one server, or all.
    pub(crate) fn scope(&self, server: Option<usize>) -> Range<usize> {
        server.map_or(0..self.members.len(), |server| server..server + 1)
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

    pub(crate) fn roots_changed(&self) {
        let older = self
            .members
            .iter()
            .filter_map(|member| member.connection())
            .filter(|connection| !connection.is_stateless());
        // A server that many share would ask, and be refused.
        older
            .filter(|_| self.crew.audience.sole.is_some())
            .for_each(|connection| connection.peer.notify("notifications/roots/list_changed", "{}"));
    }

    pub(crate) fn lower_log_level(&self, level: LogLevel) {
        self.members
            .iter()
            .filter_map(|member| member.connection())
            .for_each(|connection| connection.lower_log_level(level));
    }

    pub(crate) async fn subscribe(&self, server: usize, uri: String) -> Subscription {
        let _ = self.ready(server).await;
        Subscription::open(self.members[server].clone(), uri).await
    }

    /// Returns once every process group has ended.
    pub(crate) async fn stop(&self) {
        self.crew.is_stopping.send_replace(true);
        for member in &self.members {
            member.is_stopping.send_replace(true);
        }
        let mut tasks = std::mem::take(&mut *lock(&self.crew.tasks));
        while tasks.join_next().await.is_some() {}
    }

    fn connection(&self, server: usize) -> Option<Arc<Connection>> {
        self.members[server].connection()
    }

    fn is_listed(&self, server: usize) -> bool {
        self.board.catalogue.borrow().servers[server].listing.is_some()
    }

    fn start_if(&self, server: usize, should_start: impl Fn(&Status) -> bool) {
        self.members[server].state.send_if_modified(|state| {
            let starts = should_start(&state.status);
            if starts {
                state.status = Status::Starting { since: Instant::now() };
            }
            starts
        });
    }

    async fn started(&self, server: usize) {
        let _ = self.members[server]
            .state
            .subscribe()
            .wait_for(|state| !matches!(state.status, Status::Starting { .. }))
            .await;
    }
}

async fn retire(member: Arc<Member>, crew: Arc<Crew>) {
    member.listing().iter().for_each(|listing| drop(crew.audience.news.send(News::CameOrWent(listing.traits))));
    let has_calls = || member.connection().is_some_and(|connection| !lock(&connection.activity).calls.is_empty());
    let deadline = Instant::now() + WAIT_FOR_LAST_CALLS;
    while has_calls() && Instant::now() < deadline && !*crew.is_stopping.borrow() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    member.is_stopping.send_replace(true);
}

/// The servers with the tools that they had last time.
pub(crate) fn cached_catalogue(configs: &[ServerConfig], settings: &Settings) -> Catalogue {
    let cached = |config| CacheEntry::of(config, settings).and_then(|cache| cache.read());
    Catalogue { servers: configs.iter().map(|config| server(config, settings, cached(config).as_ref())).collect() }
}

fn server(config: &ServerConfig, settings: &Settings, listing: Option<&Listing>) -> Server {
    Server {
        name: config.name.clone(),
        description: config.description.clone(),
        hints: config.hints.clone(),
        listing: listing.map(|listing| admitted(&settings.policy, &config.name, listing)),
    }
}

fn is_due(status: &Status) -> bool {
    status.retry_at().is_some_and(|retry_at| retry_at <= Instant::now())
}
