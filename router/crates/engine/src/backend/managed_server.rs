//! One configured server. It outlives a change of the config that leaves its entry alone.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;
use tool_guardian_core::breach::Rule;
use tool_guardian_core::catalogue::{Catalogue, Listing};
use tool_guardian_core::{limits, text};

use super::cache::CacheFile;
use super::last_run::LastRun;
use super::subscriptions::SubscriberCounts;
use super::{Connection, ServerError, ServerErrorKind, ServerState};
use crate::config::{Launch, Mode, ServerConfig};
use crate::diagnostics;
use crate::store::shapes::Shapes;
use crate::store::state;
use crate::tasks::lock;

/// This many threads may check arguments for one server at a time.
const WORKERS: usize = 2;

/// Takes a server's name and its whole listing, and returns the listing that goes into the catalogue.
pub(crate) type ListingFilter = Box<dyn Fn(&str, &Listing) -> Listing + Send + Sync>;

/// The catalogue that the servers of one config publish their tools to.
pub(super) struct SharedCatalogue {
    pub(super) current: watch::Sender<Arc<Catalogue>>,
    pub(super) filter: ListingFilter,
    /// This is locked while the file is written, so that an older catalogue cannot land last.
    pub(super) state_file: Option<Mutex<PathBuf>>,
    /// The state file records the mode beside the tools.
    pub(super) mode: Mode,
}

/// Where a server stands in a catalogue.
#[derive(Clone)]
pub(super) struct Placement {
    pub(super) catalogue: Weak<SharedCatalogue>,
    pub(super) position: usize,
}

pub(super) struct ManagedServer {
    pub(super) config: ServerConfig,
    pub(super) current: watch::Sender<Current>,
    pub(super) restarts: AtomicUsize,
    /// A changed config adds a placement. The earlier catalogues live on while calls that began under them do.
    placements: Mutex<Vec<Placement>>,
    /// Each call holds a permit from when it knows its server, so a server that hangs uses up only its own.
    pub(super) call_permits: Semaphore,
    pub(super) work_permits: Arc<Semaphore>,
    /// Whether the cache had its tools, and said that they are of this very entry.
    pub(super) is_cached_for_this_entry: bool,
    /// Only a server that may be idle has this.
    pub(super) last_run: Option<LastRun>,
    pub(super) subscribers: Arc<Mutex<SubscriberCounts>>,
    pub(super) shapes: Arc<Shapes>,
    is_stopping: watch::Sender<bool>,
    unfiltered_listing: Mutex<Option<Arc<Listing>>>,
    cache: Option<CacheFile>,
}

pub(super) struct Current {
    pub(super) state: ServerState,
    /// There is a connection while the state is OK.
    pub(super) connection: Option<Arc<Connection>>,
}

impl ManagedServer {
    /// `replaced` is the server that had this name under an earlier config. Its subscribers carry over, and its tools
    /// stay listed until this one has its own.
    pub(super) fn new(
        config: ServerConfig,
        cache: Option<CacheFile>,
        placement: Placement,
        replaced: Option<&Self>,
    ) -> Self {
        let cached = cache.as_ref().and_then(CacheFile::read);
        // The listing of a changed entry serves only until the server has started.
        let was_cached = cached.as_ref().is_some_and(|cached| cached.is_of_same_entry != Some(false));
        let is_cached_for_this_entry = cached.as_ref().is_some_and(|cached| cached.is_of_same_entry == Some(true));
        let listing = cached.map(|cached| Arc::new(cached.listing));
        let last_run = config.may_be_idle.then(|| {
            let file = cache.as_ref().map(CacheFile::for_last_run);
            if was_cached { LastRun::new(file) } else { LastRun::of_changed_entry(file) }
        });
        let has_subscribers = replaced.is_some_and(|server| !lock(&server.subscribers).is_empty());
        let state = match &config.launch {
            Launch::Invalid(mistake) => {
                ServerState::Unknown { error: ServerError::new(ServerErrorKind::InvalidEntry, mistake), retry_at: None }
            }
            _ if config.lazy && was_cached && !has_subscribers => ServerState::Idle,
            _ => ServerState::Starting { since: Instant::now() },
        };
        Self {
            config,
            current: watch::Sender::new(Current { state, connection: None }),
            restarts: AtomicUsize::new(0),
            placements: Mutex::new(vec![placement]),
            call_permits: Semaphore::new(limits::CALLS_PER_SERVER),
            work_permits: Arc::new(Semaphore::new(WORKERS)),
            is_cached_for_this_entry,
            last_run,
            subscribers: replaced.map(|server| server.subscribers.clone()).unwrap_or_default(),
            shapes: Arc::new(Shapes::new(cache.as_ref().map(CacheFile::for_shapes))),
            is_stopping: watch::Sender::new(false),
            unfiltered_listing: Mutex::new(listing.or_else(|| replaced?.unfiltered_listing())),
            cache,
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.config.name
    }

    pub(super) fn state(&self) -> ServerState {
        self.current.borrow().state.clone()
    }

    pub(super) fn connection(&self) -> Option<Arc<Connection>> {
        self.current.borrow().connection.clone()
    }

    pub(super) fn unfiltered_listing(&self) -> Option<Arc<Listing>> {
        lock(&self.unfiltered_listing).clone()
    }

    /// Setting the state to STARTING is what makes the supervisor start the server.
    pub(super) fn start_if(&self, should_start: impl Fn(&ServerState) -> bool) {
        self.current.send_if_modified(|current| {
            let starts = should_start(&current.state);
            if starts {
                current.state = ServerState::Starting { since: Instant::now() };
            }
            starts
        });
    }

    pub(super) async fn wait_for_state(&self, condition: impl Fn(&ServerState) -> bool) {
        let _ = self.current.subscribe().wait_for(|current| condition(&current.state)).await;
    }

    pub(super) async fn wait_while_starting(&self) {
        self.wait_for_state(|state| !state.is_starting()).await;
    }

    pub(super) fn stop(&self) {
        self.is_stopping.send_replace(true);
    }

    pub(super) fn is_stopping(&self) -> bool {
        *self.is_stopping.borrow()
    }

    pub(super) async fn wait_until_stopping(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// Returns whether a call is using the server, or may be waiting to learn its tools.
    pub(super) fn may_be_needed(&self) -> bool {
        self.has_calls() || self.current.borrow().state.is_starting() && !self.catalogues().is_empty()
    }

    /// A call that waits for the server to start counts too.
    pub(super) fn has_calls(&self) -> bool {
        self.call_permits.available_permits() < limits::CALLS_PER_SERVER
    }

    pub(super) fn place(&self, placement: Placement) {
        let mut placements = lock(&self.placements);
        placements.retain(|earlier| earlier.catalogue.strong_count() > 0);
        placements.push(placement);
    }

    /// Returns the catalogues that are still in use, oldest first, each with this server's position in it.
    fn catalogues(&self) -> Vec<(Arc<SharedCatalogue>, usize)> {
        lock(&self.placements)
            .iter()
            .filter_map(|placement| Some((placement.catalogue.upgrade()?, placement.position)))
            .collect()
    }

    /// Puts a listing into the catalogues. Returns whether that changed one.
    pub(super) fn publish(&self, unfiltered: Listing) -> Result<bool, ServerError> {
        let mut changed = None;
        for (shared, position) in self.catalogues() {
            let listing = Arc::new((shared.filter)(self.name(), &unfiltered));
            let mut catalogue = Catalogue::clone(&shared.current.borrow());
            if catalogue.servers[position].listing.as_ref() == Some(&listing) {
                continue;
            }
            catalogue.servers[position].listing = Some(listing.clone());
            if catalogue.tool_count() > limits::TOOLS {
                return Err(ServerError::too_many_tools());
            }
            shared.current.send_replace(Arc::new(catalogue));
            changed = Some(listing);
        }
        let Some(listing) = changed else { return Ok(false) };
        self.warn_of_missing_tools(&listing);
        *lock(&self.unfiltered_listing) = Some(Arc::new(unfiltered));
        Ok(true)
    }

    fn warn_of_missing_tools(&self, listing: &Listing) {
        if listing.unusable > 0 {
            let skipped = text::counted(listing.unusable, "tool");
            diagnostics::warn(format_args!("server {}: skipped {skipped} without a name", self.name()));
        }
        let unapproved = listing.withheld().iter().filter(|held| held.breach.rule == Rule::RequireApproval).count();
        if unapproved > 0 {
            let tools = text::counted(unapproved, "new or changed tool");
            diagnostics::warn(format_args!(
                "server {}: holding back {tools}; run `tool-guardian approve`",
                self.name()
            ));
        }
    }

    /// This writes a file, so it must not run on the serving thread.
    pub(super) fn write_cache(&self) {
        if let (Some(cache), Some(listing)) = (&self.cache, self.unfiltered_listing()) {
            cache.write(&listing);
        }
    }

    /// This writes a file, so it must not run on the serving thread.
    pub(super) fn write_state_file(&self) {
        let Some((shared, _)) = self.catalogues().pop() else { return };
        let Some(path) = shared.state_file.as_ref().map(lock) else { return };
        let catalogue = shared.current.borrow().clone();
        if let Err(error) = state::record_catalogue(&path, &catalogue, shared.mode.name()) {
            diagnostics::warn(format_args!("{} was left as it is: {error}", path.display()));
        }
    }
}
