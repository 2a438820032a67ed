//! What the servers need from whoever calls them: answers to their questions, and a place for their notifications.
//!
//! The engine knows no MCP client. A front implements these traits for its clients, and a command uses
//! [`Clients::none`] and [`Unattended`].

mod capabilities;
mod requester;

use std::sync::Arc;

use tokio::sync::{broadcast, watch};
use tool_guardian_core::catalogue::Traits;
use tool_guardian_core::json::{Json, JsonBuf};

pub(crate) use capabilities::is_by_url;
pub use capabilities::{ClientCapabilities, LogLevel};
pub use requester::{Continuation, Requester, Unattended};

use crate::config::Settings;
use crate::wire::outbox::Outbox;
use crate::wire::{Outcome, RpcError};

/// A listener that is further behind than this misses the oldest events.
const EVENTS_KEPT: usize = 256;

/// The clients that are connected to one engine.
pub struct Clients {
    sole: Option<Arc<dyn SoleClient>>,
    /// What the servers are told that they may ask for. This is `None` until it is known.
    capabilities: watch::Sender<Option<ClientCapabilities>>,
    events: broadcast::Sender<ServerEvent>,
    is_closing: watch::Sender<bool>,
}

/// The only client of a router on stdio. Whatever a server says is meant for it.
pub trait SoleClient: Send + Sync {
    /// Returns the way to ask the client while none of its calls is running, if its revision has one.
    fn outside_calls(self: Arc<Self>) -> Option<Arc<dyn Requester>>;

    fn log_level(&self) -> Option<LogLevel>;

    /// Returns the queue of messages to the client, which shows whether it keeps up.
    fn outbox(&self) -> &Outbox;
}

/// What a server announces apart from any call.
#[derive(Clone)]
pub enum ServerEvent {
    PromptsChanged,
    ResourcesChanged,
    /// A server with these traits has started, or has left the config.
    StartedOrRemoved(Traits),
    ResourceUpdated {
        server: String,
        params: JsonBuf,
    },
}

impl Clients {
    /// A server is told only of what this client really offers, so handshakes wait for [`Self::set_capabilities`].
    pub fn one(client: Arc<dyn SoleClient>) -> Self {
        Self::new(Some(client), None)
    }

    /// The servers start before any client has come, so they are offered everything.
    pub fn many(settings: &Settings) -> Self {
        Self::new(None, Some(ClientCapabilities::all().under(settings)))
    }

    /// A command or a script has no client, so the servers are offered nothing.
    pub fn none() -> Self {
        Self::new(None, Some(ClientCapabilities::default()))
    }

    fn new(sole: Option<Arc<dyn SoleClient>>, capabilities: Option<ClientCapabilities>) -> Self {
        Self {
            sole,
            capabilities: watch::Sender::new(capabilities),
            events: broadcast::Sender::new(EVENTS_KEPT),
            is_closing: watch::Sender::default(),
        }
    }

    /// Lets the servers' handshakes begin. Only the first call counts.
    pub fn set_capabilities(&self, capabilities: impl FnOnce() -> ClientCapabilities) {
        if self.capabilities.borrow().is_none() {
            self.capabilities.send_replace(Some(capabilities()));
        }
    }

    pub fn subscribe_to_events(&self) -> broadcast::Receiver<ServerEvent> {
        self.events.subscribe()
    }

    /// Ends the streams and questions that would otherwise stay open for ever.
    pub fn close(&self) {
        self.is_closing.send_replace(true);
    }

    pub async fn wait_until_closing(&self) {
        let _ = self.is_closing.subscribe().wait_for(|is_closing| *is_closing).await;
    }

    pub(crate) fn sole(&self) -> Option<&Arc<dyn SoleClient>> {
        self.sole.as_ref()
    }

    pub(crate) async fn wait_for_capabilities(&self) -> ClientCapabilities {
        let mut capabilities = self.capabilities.subscribe();
        let known = capabilities.wait_for(Option::is_some).await;
        known.ok().and_then(|known| known.clone()).unwrap_or_default()
    }

    pub(crate) fn announce(&self, event: ServerEvent) {
        let _ = self.events.send(event);
    }

    /// Says when a server may be read further. What a sole client has not read then waits in the server's pipe, and not
    /// in our memory. A server that sends more than replies must wait sooner, or the replies of all the others would
    /// queue behind its flood.
    pub(crate) async fn wait_for_room(&self, after_response: bool) {
        match &self.sole {
            Some(client) if after_response => client.outbox().wait_for_room().await,
            Some(client) => client.outbox().wait_until_short().await,
            None => {}
        }
    }

    pub(crate) fn is_congested(&self) -> bool {
        self.sole.as_ref().is_some_and(|client| !client.outbox().is_short())
    }

    /// Gives up when the router closes, since it then takes no connection on which the answer could come.
    pub(crate) async fn ask(&self, requester: &dyn Requester, method: &str, params: Json<'_>) -> Outcome {
        if !requester.can_answer(method) {
            return Err(RpcError::unknown_method(method));
        }
        let has_mode =
            |offered: &ClientCapabilities| if is_by_url(params) { offered.shows_urls() } else { offered.shows_forms() };
        if method == "elicitation/create" && !requester.capabilities().is_some_and(has_mode) {
            return Err(RpcError::invalid_params("The client does not have this mode of elicitation."));
        }
        tokio::select! {
            outcome = requester.ask(method, params) => outcome,
            () = self.wait_until_closing() => Err(RpcError::internal("The router is shutting down.")),
        }
    }

    /// One of many clients must not silence a server for those that have set no level.
    pub(crate) fn shared_log_level(&self, wanted: LogLevel) -> LogLevel {
        if self.sole.is_some() { wanted } else { wanted.min(LogLevel::INFO) }
    }
}
