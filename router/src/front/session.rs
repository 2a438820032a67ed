//! One client: its requests in flight, and the handshake and subscriptions of the revisions before 2026-07-28.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::task::AbortHandle;

use super::hub::Hub;
use super::listening::Interests;
use super::responder::{Responder, Route};
use crate::backend::{Host, LogLevel, Offers, Origin};
use crate::json::Object;
use crate::relay::{self, Relay};
use crate::store::call_log::CallLog;
use crate::surface::Visit;
use crate::tasks::lock;
use crate::wire::message::{self, Fault, Incoming, Message, Outcome};
use crate::wire::outbox::Outbox;
use crate::wire::peer::NoReply;
use crate::wire::{self, modern};

pub(super) struct Session {
    pub(super) hub: Arc<Hub>,
    pub(super) host: Arc<Host>,
    pub(super) visit: Visit,
    pub(super) interests: Arc<Interests>,
    /// By raw request id.
    in_flight: Mutex<HashMap<String, AbortHandle>>,
    /// The task that sends an older client its notifications.
    announcer: Mutex<Option<AbortHandle>>,
}

impl Session {
    pub(super) fn new(hub: Arc<Hub>, host: Arc<Host>, log: CallLog) -> Arc<Self> {
        let (interests, in_flight, announcer) = Default::default();
        Arc::new(Self { hub, host, visit: Visit::new(log), interests, in_flight, announcer })
    }

    /// `own_outbox` is that of a POST, which is closed once all in it is answered.
    pub(super) fn receive(self: &Arc<Self>, incoming: Incoming, own_outbox: Option<Arc<Outbox>>) {
        let (is_batch, closes) = (matches!(incoming, Incoming::Batch(_)), own_outbox.is_some());
        let route = Route::new(own_outbox.unwrap_or_else(|| self.host.peer.outbox.clone()), is_batch, closes);
        match incoming {
            Incoming::One(message) => self.handle(message, &route),
            Incoming::Batch(messages) => messages.into_iter().for_each(|message| self.handle(message, &route)),
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        !lock(&self.in_flight).is_empty()
    }

    /// Cancels whatever is in flight.
    pub(super) fn end(&self) {
        lock(&self.in_flight)
            .drain()
            .map(|(_, task)| task)
            .chain(lock(&self.announcer).take())
            .for_each(|task| task.abort());
        self.host.peer.outbox.close();
    }

    fn handle(self: &Arc<Self>, message: Message, route: &Arc<Route>) {
        match message {
            Message::Request { id, method, params } => self.answer(method, params, route.responder(id)),
            Message::Notification { method, params } => self.notice(&method, &params),
            Message::Response { id, outcome } => self.host.peer.resolve(&id, Ok(outcome)),
            Message::Broken { id, has_method, fault } => {
                // Without a method it is an answer to one of our requests, and the id is ours.
                let (own_id, clients_id) = if has_method { (None, id) } else { (id, None) };
                own_id.iter().for_each(|id| self.host.peer.resolve(id, Err(NoReply::Unreadable(fault))));
                route.responder(clients_id.unwrap_or_else(|| "null".to_owned())).respond(Err(unreadable(fault)));
            }
        }
    }

    fn answer(self: &Arc<Self>, method: String, params: String, responder: Responder) {
        let members = Object::of_raw(&params).unwrap_or_default();
        let meta = modern::meta_of(&members);
        if modern::is_claimed(&meta) || method == "server/discover" {
            return self.answer_stateless(method, params, responder);
        }
        let (session, origin) = (self.clone(), Origin::new(self.host.clone(), responder.outbox(), &meta, None));
        match method.as_str() {
            "initialize" => responder.respond(Ok(self.initialize(&members))),
            "ping" => responder.respond(Ok("{}".to_owned())),
            "logging/setLevel" => responder.respond(log_level(members.get("level")).map(|level| {
                self.host.set_log_level(level);
                self.hub.surface().fleet.lower_log_level(level);
                "{}".to_owned()
            })),
            "resources/unsubscribe" => responder.respond(relay::named(&members, "uri").map(|uri| {
                lock(&self.interests.resources).remove(&uri);
                "{}".to_owned()
            })),
            "resources/subscribe" => {
                let uri = relay::named(&members, "uri");
                self.begin_operation();
                self.spawn(responder, false, async move {
                    session.interests.subscribe(&session.hub, uri?, &origin).await.map(|()| "{}".to_owned())
                });
            }
            _ if is_work(&method) || method.starts_with("bridge/") && self.hub.bridge.get().is_some() => {
                self.begin_operation();
                self.spawn(
                    responder,
                    method == "tools/call",
                    async move { session.work(&method, &params, &origin).await },
                );
            }
            _ => responder.respond(Err(message::unknown_method(&method))),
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
            "notifications/roots/list_changed" => self.hub.surface().fleet.roots_changed(),
            _ => {}
        }
    }

    fn initialize(&self, params: &Object) -> String {
        let asked = params.string("protocolVersion").unwrap_or_default();
        let revision = wire::REVISIONS.into_iter().find(|revision| *revision == asked).unwrap_or(wire::LATEST_REVISION);
        let _ = self.host.offers.set(Offers::of_capabilities(&params.object("capabilities").unwrap_or_default()));
        self.visit.log.connected(&client_name(params.get("clientInfo")));
        let surface = self.hub.surface();
        let result = json!({
            "protocolVersion": revision,
            "capabilities": surface.relay.capabilities(),
            "serverInfo": wire::implementation(),
            "instructions": surface.instructions(),
        });
        result.to_string()
    }

    /// A request for tools ends the handshake too: not every client says `initialized`, or even `initialize`.
    fn begin_operation(&self) {
        self.hub.audience.announce(|| self.host.offers.get().cloned().unwrap_or_default());
        lock(&self.announcer).get_or_insert_with(|| {
            let announcing = self.interests.clone().announce(self.hub.clone(), self.host.peer.outbox.clone(), None);
            tokio::spawn(announcing).abort_handle()
        });
    }

    /// A call that finds no place is told so in a result, which is what a model gets to see.
    pub(super) fn spawn(
        self: &Arc<Self>,
        responder: Responder,
        is_call: bool,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) {
        match self.hub.places.clone().try_acquire_owned() {
            Ok(place) => self.track(responder, work, place),
            Err(_) if is_call => responder.respond(Ok(self.hub.surface().busy())),
            Err(_) => {
                responder.respond(Err(message::error(message::INTERNAL_ERROR, "Too many requests are in flight.")))
            }
        }
    }

    /// `held` is dropped after the response.
    pub(super) fn track(
        self: &Arc<Self>,
        responder: Responder,
        work: impl Future<Output = Outcome> + Send + 'static,
        held: impl Send + 'static,
    ) {
        let (session, id) = (self.clone(), responder.id().to_owned());
        let mut in_flight = lock(&self.in_flight);
        let task = tokio::spawn(async move {
            let outcome = work.await;
            lock(&session.in_flight).remove(responder.id());
            responder.respond(outcome);
            drop(held);
        });
        in_flight.insert(id, task.abort_handle());
    }

    /// The requests that all revisions have.
    pub(super) async fn work(&self, method: &str, raw_params: &str, origin: &Arc<Origin>) -> Outcome {
        let (surface, params) = (self.hub.surface(), Object::of_raw(raw_params).unwrap_or_default());
        match method {
            "tools/call" => {
                let name = relay::named(&params, "name")?;
                surface.call(&name, params.get("arguments").unwrap_or("{}"), &self.visit, origin).await
            }
            "tools/list" => {
                surface.wait_for_servers().await;
                let tools = surface.tools();
                self.interests.note_tools(&tools);
                Ok(format!(r#"{{"tools":{tools}}}"#))
            }
            _ if let Some(bridge) = self.hub.bridge.get().filter(|_| method.starts_with("bridge/")) => {
                Box::pin(bridge.answer(&self.hub, method, raw_params, origin)).await
            }
            _ => {
                self.interests.note_request(method);
                Box::pin(surface.relay.answer(method, &params, origin)).await
            }
        }
    }
}

pub(super) fn is_work(method: &str) -> bool {
    method == "tools/call" || method == "tools/list" || Relay::serves(method)
}

pub(super) fn unreadable(fault: Fault) -> String {
    let code = if fault == Fault::NotJson { message::PARSE_ERROR } else { message::INVALID_REQUEST };
    message::error(code, &format!("The message {fault}. Nothing was sent to a server."))
}

pub(super) fn log_level(raw: Option<&str>) -> Result<LogLevel, String> {
    let level = raw.and_then(crate::json::string).and_then(|name| LogLevel::parse(&name));
    level.ok_or_else(|| message::error(message::INVALID_PARAMS, "The log level must be one of RFC 5424, such as info."))
}

pub(super) fn client_name(raw_info: Option<&str>) -> String {
    raw_info.and_then(Object::of_raw).and_then(|info| info.string("name")).unwrap_or_default().into_owned()
}
