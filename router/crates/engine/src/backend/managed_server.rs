//! One configured server. It outlives a change of the config that leaves its entry alone.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;
use tokio::time::Instant;
use tool_guardian_core::breach::Rule;
use tool_guardian_core::catalogue::{Catalogue, Listing};
use tool_guardian_core::{limits, text};

use super::cache::CacheFile;
use super::subscriptions::SubscriberCounts;
use super::{Connection, ServerError, ServerErrorKind, ServerState};
use crate::config::{Launch, Mode, ServerConfig};
use crate::diagnostics;
use crate::store::state;
use crate::tasks::lock;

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
    pub(super) catalogue: Arc<SharedCatalogue>,
    pub(super) position: usize,
}

pub(super) struct ManagedServer {
    pub(super) config: ServerConfig,
    pub(super) current: watch::Sender<Current>,
    pub(super) restarts: AtomicUsize,
    /// A changed config moves the server to a new catalogue.
    pub(super) placement: Mutex<Placement>,
    pub(super) subscribers: Arc<Mutex<SubscriberCounts>>,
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
    pub(super) fn new(
        config: ServerConfig,
        cache: Option<CacheFile>,
        placement: Placement,
        subscribers: Arc<Mutex<SubscriberCounts>>,
    ) -> Self {
        let listing = cache.as_ref().and_then(CacheFile::read).map(Arc::new);
        let state = match &config.launch {
            Launch::Invalid(mistake) => {
                ServerState::Unknown { error: ServerError::new(ServerErrorKind::InvalidEntry, mistake), retry_at: None }
            }
            _ if config.lazy && listing.is_some() => ServerState::Idle,
            _ => ServerState::Starting { since: Instant::now() },
        };
        Self {
            config,
            current: watch::Sender::new(Current { state, connection: None }),
            restarts: AtomicUsize::new(0),
            placement: Mutex::new(placement),
            subscribers,
            is_stopping: watch::Sender::new(false),
            unfiltered_listing: Mutex::new(listing),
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

    /// Puts a listing into the catalogue. Returns whether that changed the catalogue.
    pub(super) fn publish(&self, unfiltered: Listing) -> Result<bool, ServerError> {
        let Placement { catalogue: shared, position } = lock(&self.placement).clone();
        let listing = Arc::new((shared.filter)(self.name(), &unfiltered));
        let mut catalogue = Catalogue::clone(&shared.current.borrow());
        if catalogue.servers[position].listing.as_ref() == Some(&listing) {
            return Ok(false);
        }
        catalogue.servers[position].listing = Some(listing.clone());
        if catalogue.tool_count() > limits::TOOLS {
            return Err(ServerError::too_many_tools());
        }
        self.warn_of_missing_tools(&listing);
        *lock(&self.unfiltered_listing) = Some(Arc::new(unfiltered));
        shared.current.send_replace(Arc::new(catalogue));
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
        let shared = lock(&self.placement).catalogue.clone();
        let Some(path) = shared.state_file.as_ref().map(lock) else { return };
        let catalogue = shared.current.borrow().clone();
        if let Err(error) = state::record_catalogue(&path, &catalogue, shared.mode.name()) {
            diagnostics::warn(format_args!("{} was left as it is: {error}", path.display()));
        }
    }
}
