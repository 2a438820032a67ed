//! One configured server. It outlives a change of the config that leaves its entry alone.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;
use tokio::time::Instant;

use super::admission::{APPROVAL_RULE, admitted};
use super::cache::CacheEntry;
use super::subscriptions::Wanted;
use super::{Connection, Status, handshake};
use crate::catalogue::{Catalogue, Listing};
use crate::config::{Launch, ServerConfig};
use crate::policy::Policy;
use crate::store::state;
use crate::tasks::lock;
use crate::{diagnostics, limits, text};

/// What the members of one fleet share.
pub(super) struct Board {
    pub(super) policy: Arc<Policy>,
    pub(super) mode: String,
    pub(super) catalogue: watch::Sender<Arc<Catalogue>>,
    /// Locked while it is written, so that an older catalogue cannot land last.
    pub(super) state_file: Option<Mutex<PathBuf>>,
}

pub(super) struct Member {
    pub(super) name: String,
    pub(super) config: ServerConfig,
    pub(super) state: watch::Sender<State>,
    pub(super) restarts: AtomicUsize,
    pub(super) is_stopping: watch::Sender<bool>,
    /// With its position there.
    pub(super) seat: Mutex<(Arc<Board>, usize)>,
    /// Before the policy has seen it.
    pub(super) listing: Mutex<Option<Arc<Listing>>>,
    pub(super) subscriptions: Arc<Mutex<Wanted>>,
    pub(super) cache: Option<CacheEntry>,
}

pub(super) struct State {
    pub(super) status: Status,
    /// Present while the status is OK.
    pub(super) connection: Option<Arc<Connection>>,
}

impl Member {
    pub(super) fn new(config: ServerConfig, cache: Option<CacheEntry>, seat: (Arc<Board>, usize)) -> Self {
        let listing = cache.as_ref().and_then(CacheEntry::read).map(Arc::new);
        let status = match &config.launch {
            Launch::Invalid(cause) => Status::Unknown { cause: cause.clone(), retry_at: None },
            _ if config.lazy && listing.is_some() => Status::Idle,
            _ => Status::Starting { since: Instant::now() },
        };
        Self {
            name: config.name.clone(),
            config,
            state: watch::Sender::new(State { status, connection: None }),
            restarts: AtomicUsize::new(0),
            is_stopping: watch::Sender::new(false),
            seat: Mutex::new(seat),
            listing: Mutex::new(listing),
            subscriptions: Arc::default(),
            cache,
        }
    }

    pub(super) fn connection(&self) -> Option<Arc<Connection>> {
        self.state.borrow().connection.clone()
    }

    pub(super) fn listing(&self) -> Option<Arc<Listing>> {
        lock(&self.listing).clone()
    }

    pub(super) async fn stopping(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// True if the catalogue changed.
    pub(super) fn publish(&self, whole: Arc<Listing>) -> Result<bool, String> {
        let (board, position) = lock(&self.seat).clone();
        let listing = admitted(&board.policy, &self.name, &whole);
        let mut catalogue = Catalogue::clone(&board.catalogue.borrow());
        if catalogue.servers[position].listing.replace(listing.clone()).as_ref() == Some(&listing) {
            return Ok(false);
        }
        if catalogue.tool_count() > limits::TOOLS {
            return Err(handshake::too_many_tools());
        }
        if listing.unusable > 0 {
            let skipped = text::counted(listing.unusable, "tool");
            diagnostics::warn(format_args!("server {}: skipped {skipped} without a name", self.name));
        }
        let held = listing.withheld.iter().filter(|held| held.rule == APPROVAL_RULE).count();
        if held > 0 {
            let held = text::counted(held, "new or changed tool");
            diagnostics::warn(format_args!("server {}: holding back {held}; run `tool-guardian approve`", self.name));
        }
        *lock(&self.listing) = Some(whole);
        board.catalogue.send_replace(Arc::new(catalogue));
        Ok(true)
    }

    /// Blocks.
    pub(super) fn persist(&self, has_changed: bool) {
        if let Some((cache, listing)) = self.cache.as_ref().filter(|_| has_changed).zip(self.listing()) {
            cache.write(&listing);
        }
        let board = lock(&self.seat).0.clone();
        let Some(path) = board.state_file.as_ref().map(lock) else { return };
        let catalogue = board.catalogue.borrow().clone();
        if let Err(error) = state::record_catalogue(&path, &catalogue, &board.mode) {
            diagnostics::warn(format_args!("{} was left as it is: {error}", path.display()));
        }
    }
}
