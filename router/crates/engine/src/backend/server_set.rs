//! All the servers of one config, as callers see them: one catalogue, and ways to wait for them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{SemaphorePermit, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use tool_guardian_core::catalogue::Catalogue;
use tool_guardian_core::json::{Json, JsonBuf};

use super::cache::CacheFile;
use super::managed_server::{ListingFilter, ManagedServer, Placement, SharedCatalogue};
use super::supervisor::Supervisor;
use super::transport::Transport;
use super::{Connection, ServerState, Subscription};
use crate::clients::{Clients, LogLevel, ServerEvent};
use crate::config::{Launch, ServerConfig, Settings};
use crate::status::ServerStatus;
use crate::store::shapes::Shapes;
use crate::tasks::{self, lock};

/// Servers that load at once take every core. Those known from the cache wait this long, which leaves the cores to
/// the client's first requests.
const DELAY_FOR_CACHED: Duration = Duration::from_millis(25);
/// A changed server waits this long, so that its old process can go first.
const DELAY_FOR_REPLACEMENT: Duration = Duration::from_millis(600);
/// How long after a server's start a look-up still waits for it, without and with its tools in the cache.
const WAIT_FOR_UNLISTED: Duration = Duration::from_secs(10);
const WAIT_FOR_CACHED: Duration = Duration::from_secs(2);
const WAIT_FOR_LISTING: Duration = Duration::from_secs(3);
/// How long a server that has left the config may go on with its calls in flight.
const WAIT_FOR_LAST_CALLS: Duration = Duration::from_secs(30);

/// Servers are named by their position in the catalogue. Where that is an `Option`, `None` means all of them.
pub struct ServerSet {
    catalogue: Arc<SharedCatalogue>,
    servers: Vec<Arc<ManagedServer>>,
    supervisors: Arc<Supervisors>,
}

/// The tasks of all servers and what they need. The set for a changed config takes this over.
struct Supervisors {
    clients: Arc<Clients>,
    transport: Arc<dyn Transport>,
    tasks: Mutex<JoinSet<()>>,
    is_stopping: AtomicBool,
}

impl ServerSet {
    /// Returns at once, while the servers start in the background.
    pub(crate) fn start(
        configs: Vec<ServerConfig>,
        settings: &Settings,
        filter: ListingFilter,
        clients: Arc<Clients>,
        transport: Arc<dyn Transport>,
    ) -> Self {
        let supervisors = Supervisors { clients, transport, tasks: Mutex::default(), is_stopping: false.into() };
        Self::assemble(configs, settings, filter, Arc::new(supervisors), &[])
    }

    /// Returns the set for a changed config. A server that would be started as before runs on.
    pub(crate) fn reconfigured(&self, configs: Vec<ServerConfig>, settings: &Settings, filter: ListingFilter) -> Self {
        let next = Self::assemble(configs, settings, filter, self.supervisors.clone(), &self.servers);
        for server in &self.servers {
            if !next.servers.iter().any(|kept| Arc::ptr_eq(kept, server)) {
                lock(&self.supervisors.tasks).spawn(stop_after_last_call(server.clone(), self.supervisors.clone()));
            }
        }
        next
    }

    fn assemble(
        configs: Vec<ServerConfig>,
        settings: &Settings,
        filter: ListingFilter,
        supervisors: Arc<Supervisors>,
        earlier: &[Arc<ManagedServer>],
    ) -> Self {
        let shared = Arc::new(SharedCatalogue {
            current: watch::Sender::default(),
            filter,
            state_file: settings.state.clone().map(Mutex::new),
            mode: settings.mode,
        });
        let mut servers = Vec::new();
        let mut catalogue = Catalogue::default();
        for (position, config) in configs.iter().enumerate() {
            let placement = Placement { catalogue: Arc::downgrade(&shared), position };
            let server = match earlier.iter().find(|server| server.name() == config.name) {
                Some(unchanged) if unchanged.config.runs_as(config) => {
                    unchanged.place(placement);
                    unchanged.start_if(|state| *state == ServerState::Idle && unchanged.config.lazy && !config.lazy);
                    unchanged.clone()
                }
                replaced => supervisors.add(config, settings, placement, replaced.map(|server| &**server)),
            };
            let listing = server.unfiltered_listing().map(|listing| (shared.filter)(&config.name, &listing));
            catalogue.servers.push(config.catalogue_entry(listing));
            servers.push(server);
        }
        shared.current.send_replace(Arc::new(catalogue));
        Self { catalogue: shared, servers, supervisors }
    }

    pub(crate) fn catalogue(&self) -> Arc<Catalogue> {
        self.catalogue.current.borrow().clone()
    }

    pub(crate) fn clients(&self) -> &Clients {
        &self.supervisors.clients
    }

    pub fn catalogue_changes(&self) -> watch::Receiver<Arc<Catalogue>> {
        self.catalogue.current.subscribe()
    }

    pub fn shapes(&self, server: usize) -> Arc<Shapes> {
        self.servers[server].shapes.clone()
    }

    pub(crate) fn statuses(&self, catalogue: &Catalogue) -> Vec<ServerStatus> {
        let status = |(position, server): (usize, &Arc<ManagedServer>)| {
            let connection = server.connection();
            ServerStatus {
                name: server.name().to_owned(),
                state: server.state(),
                listing: catalogue.servers[position].listing.clone(),
                is_local: matches!(server.config.launch, Launch::Stdio(_)),
                is_confined: matches!(&server.config.launch, Launch::Stdio(command) if command.sandbox.is_some()),
                start_time: connection.as_ref().and_then(|connection| connection.start_time.get().copied()),
                process_id: connection.as_ref().and_then(|connection| connection.process_id.get().copied()),
                memory_bytes: None,
                reach: connection.as_ref().and_then(|connection| connection.reach.get().cloned()),
                restarts: server.restarts.load(Ordering::Relaxed),
                unset_variables: server.config.launch.unset_variables().to_vec(),
            }
        };
        self.servers.iter().enumerate().map(status).collect()
    }

    /// Returns `None` if the server has too many calls in flight. The call counts until the permit is dropped.
    pub(crate) fn admit(&self, server: usize) -> Option<SemaphorePermit<'_>> {
        self.servers[server].call_permits.try_acquire().ok()
    }

    /// Runs work for a call on another thread. Only a few run at once for one server, which bounds their memory.
    pub async fn work_for<T: Send + 'static>(&self, server: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
        let permit = self.servers[server].work_permits.clone().acquire_owned().await;
        tasks::blocking(move || {
            let _until_done = permit;
            work()
        })
        .await
    }

    /// Returns a connection that takes calls. It starts or restarts the server if that is due, and waits for it.
    pub(crate) async fn connection(&self, server: usize) -> Result<Arc<Connection>, ServerState> {
        let server = &self.servers[server];
        match server.connection() {
            Some(connection) if !connection.upkeep.borrow().needs_health_check => Ok(connection),
            _ => Box::pin(wait_for_connection(server)).await,
        }
    }

    /// Gives servers a bounded time to start, or to list their changed tools, before the catalogue is read.
    pub async fn wait_until_current(&self, server: Option<usize>) {
        self.wait_unless(server, is_running_and_listed).await;
    }

    /// Gives servers a bounded time to start. It does not wait for one that is only slow to list its changed tools.
    pub(crate) async fn wait_for_starts(&self) {
        self.wait_unless(None, |server| matches!(server.current.borrow().state, ServerState::Ok | ServerState::Idle))
            .await;
    }

    async fn wait_unless(&self, server: Option<usize>, is_ready: fn(&ManagedServer) -> bool) {
        let range = server.map_or(0..self.servers.len(), |position| position..position + 1);
        let mut behind = Vec::new();
        for position in range {
            let managed = &self.servers[position];
            if !is_ready(managed) {
                managed.start_if(is_due_for_retry);
                behind.push(position);
            }
        }
        if !behind.is_empty() {
            Box::pin(self.wait_for_servers_behind(behind, server.is_some())).await;
        }
    }

    async fn wait_for_servers_behind(&self, positions: Vec<usize>, was_named: bool) {
        let listings_deadline = Instant::now() + WAIT_FOR_LISTING;
        for position in positions {
            let server = &self.servers[position];
            if let ServerState::Starting { since } = server.state() {
                let deadline = if self.is_listed(position) {
                    since + WAIT_FOR_CACHED
                } else if was_named {
                    // A server that was asked for by name is worth waiting for again.
                    Instant::now() + WAIT_FOR_UNLISTED
                } else {
                    since + WAIT_FOR_UNLISTED
                };
                let _ = timeout_at(deadline, server.wait_while_starting()).await;
            }
            if let Some(connection) = server.connection() {
                let wanted = connection.upkeep.borrow().listings_wanted;
                let listed = connection.wait_for_upkeep(|upkeep| upkeep.listings_done >= wanted);
                // A server that has long owed a listing must not hold up every request that is not about it.
                let owed_since = connection.upkeep.borrow().listing_owed_since.filter(|_| !was_named);
                let _ =
                    timeout_at(owed_since.map_or(listings_deadline, |since| since + WAIT_FOR_LISTING), listed).await;
            }
        }
    }

    /// Lists the tools of running servers again, because some add a tool without saying so.
    pub async fn list_again(&self, server: Option<usize>) {
        for position in self.catalogue().positions(server) {
            if let Some(connection) = self.servers[position].connection() {
                connection.want_listing();
            }
        }
        self.wait_until_current(server).await;
    }

    /// Returns the pages with which a server that is not running last answered `method`.
    pub(crate) fn list_while_idle(&self, server: usize, method: &str) -> Option<Vec<JsonBuf>> {
        let server = &self.servers[server];
        server.last_run.as_ref().filter(|_| server.state() == ServerState::Idle)?.list(method)
    }

    pub(crate) fn states_ttl(&self, server: usize) -> bool {
        self.servers[server].connection().is_some_and(|connection| connection.upkeep.borrow().states_ttl)
    }

    /// Lists a server's tools again if its last listing may no longer be trusted.
    pub(crate) async fn list_again_if_stale(&self, server: usize) {
        let fresh_until =
            self.servers[server].connection().and_then(|connection| connection.upkeep.borrow().listing_fresh_until);
        if fresh_until.is_some_and(|until| Instant::now() < until) {
            self.wait_until_current(Some(server)).await;
        } else {
            self.list_again(Some(server)).await;
        }
    }

    /// Waits until each server's tools are known or it has failed, but no longer than `deadline`.
    pub async fn wait_until_listed(&self, deadline: Instant) {
        for (position, server) in self.servers.iter().enumerate() {
            if !self.is_listed(position) {
                let _ = timeout_at(deadline, server.wait_while_starting()).await;
            }
        }
    }

    /// Waits until each server has started or failed.
    pub async fn wait_until_started(&self) {
        for server in &self.servers {
            server.wait_while_starting().await;
        }
    }

    /// Tells the older servers that the client's roots have changed.
    pub fn announce_changed_roots(&self) {
        // A server that many clients share would ask for the roots, and be refused.
        if self.supervisors.clients.sole().is_none() {
            return;
        }
        for connection in self.connections().filter(|connection| !connection.is_stateless()) {
            connection.peer.notify("notifications/roots/list_changed", Json::EMPTY_OBJECT);
        }
    }

    pub fn lower_log_level(&self, level: LogLevel) {
        for connection in self.connections() {
            connection.lower_log_level(level);
        }
    }

    pub(crate) async fn subscribe(&self, server: usize, uri: String) -> Subscription {
        // A server that is down now is subscribed when it comes back.
        let _ = self.connection(server).await;
        Subscription::open(self.servers[server].clone(), uri).await
    }

    /// Returns once every process group has ended.
    pub(crate) async fn stop(&self) {
        self.supervisors.is_stopping.store(true, Ordering::Relaxed);
        for server in &self.servers {
            server.stop();
        }
        let mut tasks = std::mem::take(&mut *lock(&self.supervisors.tasks));
        while tasks.join_next().await.is_some() {}
    }

    fn connections(&self) -> impl Iterator<Item = Arc<Connection>> {
        self.servers.iter().filter_map(|server| server.connection())
    }

    fn is_listed(&self, server: usize) -> bool {
        self.catalogue.current.borrow().servers[server].listing.is_some()
    }
}

impl Supervisors {
    /// `replaced` is the server that had this name under the earlier config.
    fn add(
        &self,
        config: &ServerConfig,
        settings: &Settings,
        placement: Placement,
        replaced: Option<&ManagedServer>,
    ) -> Arc<ManagedServer> {
        let cache = CacheFile::of(config, settings);
        let server = Arc::new(ManagedServer::new(config.clone(), cache, placement, replaced));
        let delay = if replaced.is_some() {
            DELAY_FOR_REPLACEMENT
        } else if server.unfiltered_listing().is_some() {
            DELAY_FOR_CACHED
        } else {
            Duration::ZERO
        };
        let supervisor = Supervisor {
            server: server.clone(),
            clients: self.clients.clone(),
            transport: self.transport.clone(),
            not_before: Instant::now() + delay,
            has_run: replaced.is_some(),
            has_lost_state: false,
        };
        lock(&self.tasks).spawn(supervisor.run());
        server
    }
}

async fn wait_for_connection(server: &ManagedServer) -> Result<Arc<Connection>, ServerState> {
    loop {
        match server.connection() {
            Some(connection) if !connection.upkeep.borrow().needs_health_check => return Ok(connection),
            Some(connection) => connection.wait_for_upkeep(|upkeep| !upkeep.needs_health_check).await,
            None => {
                server.start_if(|state| {
                    matches!(state, ServerState::Idle | ServerState::Exited { .. }) || is_due_for_retry(state)
                });
                server.wait_while_starting().await;
                let state = server.state();
                if state.is_failed() {
                    return Err(state);
                }
            }
        }
    }
}

fn is_running_and_listed(server: &ManagedServer) -> bool {
    server.current.borrow().connection.as_ref().is_some_and(|connection| {
        let upkeep = connection.upkeep.borrow();
        upkeep.listings_done >= upkeep.listings_wanted
    })
}

fn is_due_for_retry(state: &ServerState) -> bool {
    state.retry_at().is_some_and(|retry_at| retry_at <= Instant::now())
}

async fn stop_after_last_call(server: Arc<ManagedServer>, supervisors: Arc<Supervisors>) {
    if let Some(listing) = server.unfiltered_listing() {
        supervisors.clients.announce(ServerEvent::StartedOrRemoved(listing.traits));
    }
    let deadline = Instant::now() + WAIT_FOR_LAST_CALLS;
    while server.may_be_needed() && Instant::now() < deadline && !supervisors.is_stopping.load(Ordering::Relaxed) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    server.stop();
}
