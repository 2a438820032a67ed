//! One client's connection: handshake, requests in flight, and what it has been told of the tools.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use super::responder::{Responder, Route};
use crate::backend::{Host, Offers};
use crate::json::Object;
use crate::surface::Surface;
use crate::tasks::lock;
use crate::wire::message::{self, Fault, Incoming, Message, Outcome};
use crate::{limits, wire};

/// Servers that come up together cause one `list_changed`, since each one empties the host's prompt cache.
const CHANGE_DEBOUNCE: Duration = Duration::from_millis(100);

pub(super) struct Session {
    host: Arc<Host>,
    surface: Surface,
    offers: OnceLock<Offers>,
    places: Arc<Semaphore>,
    /// By raw request id.
    in_flight: Mutex<HashMap<String, AbortHandle>>,
    /// The tools as the client knows them, or as it has been told to fetch them.
    shown_tools: Mutex<Option<String>>,
}

impl Session {
    pub(super) fn new(host: Arc<Host>, surface: Surface) -> Arc<Self> {
        Arc::new(Self {
            host,
            surface,
            offers: OnceLock::new(),
            places: Arc::new(Semaphore::new(limits::CALLS_IN_FLIGHT)),
            in_flight: Mutex::default(),
            shown_tools: Mutex::default(),
        })
    }

    pub(super) fn receive(self: &Arc<Self>, incoming: Incoming) {
        match incoming {
            Incoming::One(message) => self.handle(message, &Route::Alone(self.host.clone())),
            Incoming::Batch(messages) => {
                let route = Route::new_batch(self.host.clone());
                messages.into_iter().for_each(|message| self.handle(message, &route));
            }
        }
    }

    /// Returns once no request is in flight.
    pub(super) async fn idle(&self) {
        let _ = self.places.acquire_many(limits::CALLS_IN_FLIGHT as u32).await;
    }

    /// Sends `list_changed` whenever a new catalogue changes the definitions. Never returns.
    pub(super) async fn follow_catalogue(self: Arc<Self>) {
        let mut changes = self.surface.fleet.catalogue_changes();
        loop {
            tokio::time::sleep(CHANGE_DEBOUNCE).await;
            changes.mark_unchanged();
            if let Some(shown) = lock(&self.shown_tools).as_mut() {
                let tools = self.surface.tools();
                if std::mem::replace(shown, tools) != *shown {
                    self.host.peer.outbox.send(message::notification("notifications/tools/list_changed", "{}"));
                }
            }
            tokio::select! {
                () = async { self.surface.prepare_search().await; std::future::pending().await } => {}
                _ = changes.changed() => {}
            }
        }
    }

    fn handle(self: &Arc<Self>, message: Message, route: &Route) {
        match message {
            Message::Request { id, method, params } => self.answer(&method, params, route.responder(id)),
            Message::Notification { method, params } => self.notice(&method, &params),
            Message::Response { id, outcome } => self.host.peer.resolve(&id, Ok(outcome)),
            Message::Broken { id, has_method, fault } => {
                // Without a method it is an answer to one of our requests, and the id is ours.
                let (own_id, clients_id) = if has_method { (None, id) } else { (id, None) };
                own_id.iter().for_each(|id| self.host.peer.resolve(id, Err(fault)));
                let code = if fault == Fault::NotJson { message::PARSE_ERROR } else { message::INVALID_REQUEST };
                let error = message::error(code, &format!("The message {fault}. Nothing was sent to a server."));
                route.responder(clients_id.unwrap_or_else(|| "null".to_owned())).respond(Err(error));
            }
        }
    }

    fn answer(self: &Arc<Self>, method: &str, params: String, responder: Responder) {
        let session = self.clone();
        match method {
            "initialize" => responder.respond(Ok(self.initialize(&Object::of_raw(&params).unwrap_or_default()))),
            "ping" => responder.respond(Ok("{}".to_owned())),
            "tools/list" => {
                let work = async move { Ok(session.list_tools().await) };
                self.spawn(responder, work, || {
                    Err(message::error(message::INTERNAL_ERROR, "Too many requests are in flight."))
                });
            }
            "tools/call" => {
                self.spawn(responder, async move { session.call_tool(&params).await }, || Ok(self.surface.busy()))
            }
            _ => responder.respond(Err(message::unknown_method(method))),
        }
    }

    fn notice(&self, method: &str, params: &str) {
        match method {
            "notifications/initialized" => self.begin_operation(),
            "notifications/cancelled" => {
                let id = Object::of_raw(params).and_then(|params| params.get("requestId"));
                let request = id.and_then(|id| lock(&self.in_flight).remove(id));
                request.iter().for_each(AbortHandle::abort);
            }
            "notifications/roots/list_changed" => self.surface.fleet.notify_all(method, params),
            _ => {}
        }
    }

    fn initialize(&self, params: &Object) -> String {
        let asked = params.string("protocolVersion").unwrap_or_default();
        let revision = wire::REVISIONS.into_iter().find(|revision| *revision == asked).unwrap_or(wire::LATEST_REVISION);
        if self.offers.set(Offers::of_capabilities(&params.object("capabilities").unwrap_or_default())).is_ok() {
            self.surface
                .log
                .connected(&params.object("clientInfo").and_then(|client| client.string("name")).unwrap_or_default());
        }
        let result = json!({
            "protocolVersion": revision,
            "capabilities": {"tools": {"listChanged": true}},
            "serverInfo": wire::implementation(),
            "instructions": self.surface.instructions(),
        });
        result.to_string()
    }

    /// A request for tools ends the handshake too: not every client says `initialized`, or even `initialize`.
    fn begin_operation(&self) {
        self.host.announce(self.offers.get().unwrap_or(&Offers::default()));
    }

    fn spawn(
        self: &Arc<Self>,
        responder: Responder,
        work: impl Future<Output = Outcome> + Send + 'static,
        when_busy: impl FnOnce() -> Outcome,
    ) {
        self.begin_operation();
        let Ok(place) = self.places.clone().try_acquire_owned() else { return responder.respond(when_busy()) };
        let (session, id) = (self.clone(), responder.id().to_owned());
        let mut in_flight = lock(&self.in_flight);
        let task = tokio::spawn(async move {
            let outcome = work.await;
            lock(&session.in_flight).remove(responder.id());
            responder.respond(outcome);
            drop(place);
        });
        in_flight.insert(id, task.abort_handle());
    }

    async fn list_tools(&self) -> String {
        self.surface.wait_for_servers().await;
        format!(r#"{{"tools":{}}}"#, lock(&self.shown_tools).insert(self.surface.tools()))
    }

    async fn call_tool(&self, params: &str) -> Outcome {
        let params = Object::of_raw(params).unwrap_or_default();
        let name =
            params.string("name").ok_or_else(|| message::error(message::INVALID_PARAMS, "tools/call needs a name."))?;
        let meta = params.get("_meta").filter(|meta| meta.starts_with('{'));
        Ok(self.surface.call(&name, params.get("arguments").unwrap_or("{}"), meta).await)
    }
}
