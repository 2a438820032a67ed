//! One client: its requests in flight, and the handshake and subscriptions of the revisions before 2026-07-28.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::future::BoxFuture;
use rustc_hash::FxHashMap;
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::AbortHandle;
use tool_guardian_core::json::{Json, JsonBuf, Object};
use tool_guardian_engine::clients::{ClientCapabilities, LogLevel, Requester};
use tool_guardian_engine::resources::Resources;
use tool_guardian_engine::store::call_log::SessionLog;
use tool_guardian_engine::tasks::lock;
use tool_guardian_engine::wire::message::{self, Fault, Incoming, Message};
use tool_guardian_engine::wire::outbox::Outbox;
use tool_guardian_engine::wire::peer::NoReply;
use tool_guardian_engine::wire::{self, Outcome, RpcError, stateless};
use tool_guardian_surface::{ClientState, Surface};

use super::catalogue_request::{self, CATALOGUE_METHOD};
use super::client::{Client, ClientRequest};
use super::notifications::{Interests, Notifier};
use super::responder::{Responder, ReturnPath};
use super::router::Router;

pub(super) struct Session {
    pub(super) router: Arc<Router>,
    pub(super) client: Arc<Client>,
    pub(super) state: ClientState,
    pub(super) interests: Arc<Interests>,
    extension: Option<Box<dyn Extension>>,
    /// The task of each request, by the request's id.
    in_flight: Mutex<FxHashMap<JsonBuf, AbortHandle>>,
    /// The task that sends an older client its notifications. It starts when the handshake ends.
    notifier: OnceLock<AbortHandle>,
}

/// Requests beyond MCP, which one front adds.
pub(super) trait Extension: Send + Sync {
    fn serves(&self, method: &str) -> bool;

    fn answer<'a>(
        &'a self,
        router: &'a Router,
        method: &'a str,
        params: Json<'a>,
        requester: Arc<dyn Requester>,
    ) -> BoxFuture<'a, Outcome>;
}

impl Session {
    pub(super) fn new(
        router: Arc<Router>,
        client: Arc<Client>,
        log: SessionLog,
        extension: Option<Box<dyn Extension>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            router,
            client,
            state: ClientState::new(log),
            interests: Arc::default(),
            extension,
            in_flight: Mutex::default(),
            notifier: OnceLock::new(),
        })
    }

    /// `post_outbox` takes the responses to an HTTP POST. Without it, they go to the client's own outbox.
    pub(super) fn receive(self: &Arc<Self>, incoming: Incoming, post_outbox: Option<Arc<Outbox>>) {
        let path = Arc::new(ReturnPath {
            batch: matches!(incoming, Incoming::Batch(_)).then(Mutex::default),
            closes_outbox: post_outbox.is_some(),
            outbox: post_outbox.unwrap_or_else(|| self.client.peer.outbox.clone()),
        });
        for message in incoming {
            match message {
                Message::Request { id, method, params } => self.take_request(method, params, Responder::new(id, &path)),
                Message::Notification { method, params } => self.take_notification(&method, params.as_json()),
                Message::Response { id, outcome } => self.client.peer.resolve(id.as_json(), Ok(outcome)),
                Message::Broken { id: Some(id), has_method: true, fault } => {
                    Responder::new(id, &path).respond(Err(unreadable(fault)));
                }
                Message::Broken { id, fault, .. } => {
                    // Without a method it is an answer to one of our requests, so the id is ours and not the client's.
                    if let Some(id) = id {
                        self.client.peer.resolve(id.as_json(), Err(NoReply::Failed(fault)));
                    }
                    Responder::new(Json::NULL.to_buf(), &path).respond(Err(unreadable(fault)));
                }
            }
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        !lock(&self.in_flight).is_empty()
    }

    /// Cancels whatever is in flight.
    pub(super) fn end(&self) {
        for (_, task) in lock(&self.in_flight).drain() {
            task.abort();
        }
        if let Some(notifier) = self.notifier.get() {
            notifier.abort();
        }
        self.client.peer.outbox.close();
    }

    fn take_request(self: &Arc<Self>, method: String, params: JsonBuf, responder: Responder) {
        let meta = params.as_json().get("_meta").map(Json::members).unwrap_or_default();
        if stateless::is_stateless_request(&meta) || method == "server/discover" {
            return self.take_stateless_request(method, params, responder);
        }
        if !is_common_method(&method) && method != "resources/subscribe" && self.extension_for(&method).is_none() {
            return responder.respond(self.answer_at_once(&method, &params.as_json().members()));
        }
        self.end_handshake();
        let requester = ClientRequest::new(self.client.clone(), responder.outbox(), &meta, None);
        let Some((responder, permit)) = self.admit(responder, &method) else { return };
        let session = self.clone();
        self.spawn(responder, Some(permit), async move { session.answer(&method, params.as_json(), requester).await });
    }

    fn answer_at_once(&self, method: &str, params: &Object) -> Outcome {
        match method {
            "initialize" => return Ok(self.initialize(params)),
            "ping" => {}
            "logging/setLevel" => {
                let level = log_level(params.get("level").unwrap_or(Json::NULL))?;
                *lock(&self.client.log_level) = Some(level);
                self.router.surface().engine().servers().lower_log_level(level);
            }
            "resources/unsubscribe" => self.interests.unsubscribe(&message::required_string(params, "uri")?),
            _ => return Err(RpcError::unknown_method(method)),
        }
        Ok(JsonBuf::empty_object())
    }

    /// Answers a request that may have to wait for a server.
    pub(super) async fn answer(&self, method: &str, params: Json<'_>, requester: Arc<dyn Requester>) -> Outcome {
        if method != "tools/call" {
            // The other requests are boxed, so that the task of a call does not carry their size.
            return Box::pin(self.answer_other(method, params, requester)).await;
        }
        let params = params.members();
        let name = params.string("name").ok_or_else(|| message::missing_param("name"))?;
        let arguments = params.get("arguments").unwrap_or(Json::EMPTY_OBJECT);
        self.surface().call(&name, arguments, &self.state, requester).await
    }

    async fn answer_other(&self, method: &str, params: Json<'_>, requester: Arc<dyn Requester>) -> Outcome {
        if let Some(extension) = self.extension_for(method) {
            return extension.answer(&self.router, method, params, requester).await;
        }
        let surface = self.surface();
        match method {
            CATALOGUE_METHOD => Ok(catalogue_request::answer(surface.engine(), &params.members()).await),
            "tools/list" => {
                surface.wait_for_servers().await;
                surface.note_tools_shown();
                let all = surface.tools_with_apps();
                self.interests.note_tools(all.as_json());
                let tools = if requester.shows_apps() { all } else { surface.tools() };
                Ok(Object::from_iter([("tools", tools.as_json())]).to_json())
            }
            "resources/subscribe" => {
                let uri = message::required_string(&params.members(), "uri")?;
                self.interests.subscribe(surface.engine(), uri, &*requester).await?;
                Ok(JsonBuf::empty_object())
            }
            _ => {
                self.interests.note_request(method);
                surface.engine().resources().answer(method, &params.members(), &requester).await
            }
        }
    }

    fn extension_for(&self, method: &str) -> Option<&dyn Extension> {
        self.extension.as_deref().filter(|extension| extension.serves(method))
    }

    fn take_notification(&self, method: &str, params: Json) {
        match method {
            "notifications/initialized" => self.end_handshake(),
            "notifications/cancelled" => {
                if let Some(task) = params.get("requestId").and_then(|id| lock(&self.in_flight).remove(&id.to_buf())) {
                    task.abort();
                }
            }
            "notifications/roots/list_changed" => self.router.surface().engine().servers().announce_changed_roots(),
            _ => {}
        }
    }

    fn initialize(&self, params: &Object) -> JsonBuf {
        let asked = params.string("protocolVersion").unwrap_or_default();
        let revision = wire::REVISIONS.into_iter().find(|revision| *revision == asked).unwrap_or(wire::LATEST_REVISION);
        self.client.capabilities.get_or_init(|| {
            ClientCapabilities::of(&params.object("capabilities").unwrap_or_default())
                .under(self.router.surface().settings())
        });
        self.note_client_info(params.get("clientInfo"));
        let result = json!({
            "protocolVersion": revision,
            "capabilities": self.router.capabilities(),
            "serverInfo": wire::implementation(),
            "instructions": self.surface().instructions(),
        });
        result.into()
    }

    pub(super) fn note_client_info(&self, info: Option<Json>) {
        let name = client_name(info);
        self.client.habits.get_or_init(|| self.router.known_habits.of_client(&name));
        self.state.caller.log.connected(&name);
    }

    fn surface(&self) -> Arc<Surface> {
        self.router.surface_for(self.client.habits().loading)
    }

    /// A request for tools ends the handshake too, since not every client says `initialized`, or even `initialize`.
    fn end_handshake(&self) {
        self.notifier.get_or_init(|| {
            self.router.clients.set_capabilities(|| self.client.capabilities.get().cloned().unwrap_or_default());
            let (interests, outbox) = (self.interests.clone(), self.client.peer.outbox.clone());
            let notifier = Notifier::new(self.router.clone(), self.client.habits().loading, interests, outbox, None);
            tokio::spawn(notifier.run()).abort_handle()
        });
    }

    /// Refuses the request if too many are in flight. A call is told so in a result, which a model gets to see.
    pub(super) fn admit(&self, responder: Responder, method: &str) -> Option<(Responder, OwnedSemaphorePermit)> {
        match self.router.admit_request() {
            Some(permit) => return Some((responder, permit)),
            None if method == "tools/call" => responder.respond(Ok(self.router.surface().busy())),
            None => responder.respond(Err(RpcError::internal("Too many requests are in flight."))),
        }
        None
    }

    /// Runs a request as a task that the client can cancel.
    pub(super) fn spawn(
        self: &Arc<Self>,
        responder: Responder,
        permit: Option<OwnedSemaphorePermit>,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) {
        let session = self.clone();
        let id = responder.id().clone();
        let mut in_flight = lock(&self.in_flight);
        let task = tokio::spawn(async move {
            let outcome = work.await;
            lock(&session.in_flight).remove(responder.id());
            responder.respond(outcome);
            drop(permit);
        });
        in_flight.insert(id, task.abort_handle());
    }
}

/// Returns whether every revision has this request, and it may have to wait for a server.
pub(super) fn is_common_method(method: &str) -> bool {
    method == "tools/call" || method == "tools/list" || method == CATALOGUE_METHOD || Resources::serves(method)
}

pub(super) fn client_name(info: Option<Json<'_>>) -> Cow<'_, str> {
    info.and_then(|info| info.get("name")?.string()).unwrap_or_default()
}

pub(super) fn unreadable(fault: Fault) -> RpcError {
    let code = if fault == Fault::NotJson { RpcError::PARSE_ERROR } else { RpcError::INVALID_REQUEST };
    RpcError::new(code, format_args!("The message {fault}. Nothing was sent to a server."))
}

pub(super) fn log_level(given: Json) -> Result<LogLevel, RpcError> {
    let level = given.string().and_then(|name| LogLevel::parse(&name));
    level.ok_or_else(|| RpcError::invalid_params("The log level must be one of RFC 5424, such as info."))
}
