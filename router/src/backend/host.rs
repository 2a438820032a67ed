//! The clients, as the servers see them through the router.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use tokio::sync::{broadcast, watch};

use super::Origin;
use crate::catalogue::Traits;
use crate::json::Object;
use crate::wire::message::{self, Outcome};
use crate::wire::peer::Peer;

const LOG_LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
/// A client that is further behind than this misses the oldest.
const NEWS_KEPT: usize = 256;

/// Whoever the router serves.
pub(crate) struct Audience {
    /// On stdio there is one client, and whatever a server says is meant for it.
    pub(super) sole: Option<Arc<Host>>,
    /// What the servers are told that they may ask for. `None` until that is known.
    offers: watch::Sender<Option<Offers>>,
    pub(crate) news: broadcast::Sender<News>,
    /// Ends the streams and questions that would stay open for ever.
    pub(crate) is_closing: watch::Sender<bool>,
}

/// What a server announces apart from any call.
#[derive(Clone)]
pub(crate) enum News {
    PromptsChanged,
    ResourcesChanged,
    /// A server with these traits has started, or has left the config.
    CameOrWent(Traits),
    ResourceUpdated {
        server: String,
        params: String,
    },
}

/// One client.
#[derive(Default)]
pub(crate) struct Host {
    /// Its outbox takes what belongs to no request.
    pub(crate) peer: Peer,
    /// From `initialize`, and so unset for a client of revision 2026-07-28.
    pub(crate) offers: OnceLock<Offers>,
    /// One more than the level that it has set.
    log_level: AtomicUsize,
}

/// The client's capabilities that the router relays, raw.
#[derive(Clone, Default)]
pub(crate) struct Offers([Option<String>; 3]);

/// Each with the request that it allows.
const CAPABILITIES: [(&str, &str); 3] =
    [("roots", "roots/list"), ("elicitation", "elicitation/create"), ("sampling", "sampling/createMessage")];

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) struct LogLevel(usize);

impl Audience {
    pub(crate) fn of_one(host: Arc<Host>) -> Self {
        Self { sole: Some(host), offers: watch::Sender::default(), ..Self::absent() }
    }

    /// The servers start before any client has come, so they are offered everything.
    pub(crate) fn of_many() -> Self {
        Self::offering(Offers(["{}", r#"{"form":{},"url":{}}"#, "{}"].map(|raw| Some(raw.to_owned()))))
    }

    /// For commands, which have no client.
    pub(crate) fn absent() -> Self {
        Self::offering(Offers::default())
    }

    fn offering(offers: Offers) -> Self {
        Self {
            sole: None,
            offers: watch::Sender::new(Some(offers)),
            news: broadcast::Sender::new(NEWS_KEPT),
            is_closing: watch::Sender::default(),
        }
    }

    /// Lets the servers' handshakes begin. Only the first call counts.
    pub(crate) fn announce(&self, offers: impl FnOnce() -> Offers) {
        if self.offers.borrow().is_none() {
            self.offers.send_replace(Some(offers()));
        }
    }

    /// A server is told only of what the client really serves, so its handshake waits for the client's.
    pub(super) async fn offers(&self) -> Offers {
        let mut offers = self.offers.subscribe();
        offers.wait_for(Option::is_some).await.ok().and_then(|offers| offers.clone()).unwrap_or_default()
    }

    /// Results for a sole client that does not read them wait in the server's pipe, not in our memory.
    pub(super) async fn room(&self) {
        if let Some(host) = &self.sole {
            host.peer.outbox.room().await;
        }
    }

    pub(crate) async fn closing(&self) {
        let _ = self.is_closing.subscribe().wait_for(|is_closing| *is_closing).await;
    }

    /// A router that is closing takes no connection on which the answer could come.
    pub(super) async fn ask(&self, origin: &Origin, method: &str, params: &str) -> Outcome {
        tokio::select! {
            outcome = origin.ask(method, params) => outcome,
            () = self.closing() => Err(message::error(message::INTERNAL_ERROR, "The router is shutting down.")),
        }
    }

    /// One of many clients must not silence a server for those that have set no level.
    pub(super) fn shared_log_level(&self, wanted: LogLevel) -> LogLevel {
        LogLevel::parse("info").filter(|info| self.sole.is_none() && *info < wanted).unwrap_or(wanted)
    }

    pub(super) fn is_congested(&self) -> bool {
        self.sole.as_ref().is_some_and(|host| host.peer.outbox.is_congested())
    }
}

impl Host {
    pub(crate) fn set_log_level(&self, level: LogLevel) {
        self.log_level.store(level.0 + 1, Ordering::Relaxed);
    }

    pub(super) fn log_level(&self) -> Option<LogLevel> {
        self.log_level.load(Ordering::Relaxed).checked_sub(1).map(LogLevel)
    }
}

impl Offers {
    pub(crate) fn of_capabilities(capabilities: &Object) -> Self {
        Self(CAPABILITIES.map(|(key, _)| capabilities.get(key).filter(|raw| raw.starts_with('{')).map(str::to_owned)))
    }

    /// The router tells an older server when it has fetched the roots of a client that cannot be asked at any time.
    pub(crate) fn with_changing_roots(mut self) -> Self {
        self.0[0] = self.0[0].take().map(|_| r#"{"listChanged":true}"#.to_owned());
        self
    }

    pub(super) fn serve(&self, method: &str) -> bool {
        CAPABILITIES.iter().zip(&self.0).any(|((_, allowed), raw)| *allowed == method && raw.is_some())
    }

    pub(super) fn to_raw(&self) -> String {
        let offered =
            CAPABILITIES.iter().zip(&self.0).filter_map(|((key, _), raw)| Some(((*key).into(), raw.as_deref()?)));
        Object(offered.collect()).to_raw()
    }
}

impl LogLevel {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        LOG_LEVELS.iter().position(|known| *known == name).map(Self)
    }

    pub(super) fn to_raw(self) -> String {
        crate::json::quote(LOG_LEVELS[self.0])
    }
}
