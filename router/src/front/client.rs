//! An MCP client and one of its requests, in the form in which the engine reaches them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use tool_guardian_core::json::{Json, JsonBuf, Object};
use tool_guardian_engine::clients::{ClientCapabilities, Continuation, LogLevel, Requester, SoleClient};
use tool_guardian_engine::config::Environment;
use tool_guardian_engine::store::asked_calls::{AskedCall, AskedCalls};
use tool_guardian_engine::tasks::lock;
use tool_guardian_engine::wire::message::{self, Fault};
use tool_guardian_engine::wire::outbox::Outbox;
use tool_guardian_engine::wire::peer::Peer;
use tool_guardian_engine::wire::{Outcome, RpcError, stateless};

use crate::client_habits::{self, CLAUDE_CODE_CALL_ID_KEY, Habits, WHOLE_RESULT_KEY};

/// These members of `_meta` describe the client to the router, and do not go on to a server.
const OWN_META_KEYS: [&str; 5] = [
    stateless::VERSION_KEY,
    stateless::CLIENT_KEY,
    stateless::CAPABILITIES_KEY,
    stateless::LOG_LEVEL_KEY,
    WHOLE_RESULT_KEY,
];

pub(super) struct Client {
    /// Its outbox takes the messages that belong to no request.
    pub(super) peer: Peer<Fault>,
    /// These come with `initialize`, so they stay unset for a client of revision 2026-07-28.
    pub(super) capabilities: OnceLock<ClientCapabilities>,
    pub(super) log_level: Mutex<Option<LogLevel>>,
    /// These are known once the client has given its name.
    pub(super) habits: OnceLock<Habits>,
    id: u64,
}

pub(super) struct ClientRequest {
    client: Arc<Client>,
    meta: Option<JsonBuf>,
    is_from_program: bool,
    stateless: Option<StatelessParts>,
    destination: Mutex<Destination>,
}

/// What a request of revision 2026-07-28 brings along, since its client has no session.
#[derive(Clone)]
pub(super) struct StatelessParts {
    pub(super) capabilities: ClientCapabilities,
    pub(super) log_level: Option<LogLevel>,
    pub(super) continuation: Vec<(&'static str, JsonBuf)>,
    /// Such a client can be asked only by answering its request, which `suspended` does.
    pub(super) questions: mpsc::Sender<Question>,
}

pub(super) struct Question {
    pub(super) method: String,
    pub(super) params: JsonBuf,
    pub(super) answer: oneshot::Sender<JsonBuf>,
}

/// Where the messages about a request go.
struct Destination {
    outbox: Arc<Outbox>,
    /// This is `None` if the client wants no progress.
    progress_token: Option<JsonBuf>,
}

impl Client {
    pub(super) fn new() -> Arc<Self> {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            peer: Peer::default(),
            capabilities: OnceLock::new(),
            log_level: Mutex::default(),
            habits: OnceLock::new(),
            id: LAST_ID.fetch_add(1, Ordering::Relaxed) + 1,
        })
    }

    pub(super) fn habits(&self) -> Habits {
        self.habits.get().copied().unwrap_or_default()
    }
}

impl SoleClient for Client {
    fn outside_calls(self: Arc<Self>) -> Option<Arc<dyn Requester>> {
        // Only a client that has sent `initialize` can be asked at any time.
        self.capabilities.get()?;
        let outbox = self.peer.outbox.clone();
        Some(ClientRequest::new(self, outbox, &Object::default(), None))
    }

    fn log_level(&self) -> Option<LogLevel> {
        *lock(&self.log_level)
    }

    fn outbox(&self) -> &Outbox {
        &self.peer.outbox
    }
}

impl ClientRequest {
    pub(super) fn new(
        client: Arc<Client>,
        outbox: Arc<Outbox>,
        meta: &Object,
        stateless: Option<StatelessParts>,
    ) -> Arc<Self> {
        let for_server: Object = meta.iter().filter(|(key, _)| !OWN_META_KEYS.contains(key)).collect();
        Arc::new(Self {
            is_from_program: client.habits().calls_from_scripts || client_habits::is_from_program(meta),
            client,
            meta: (!for_server.is_empty()).then(|| for_server.to_json()),
            stateless,
            destination: Mutex::new(Destination::new(outbox, meta)),
        })
    }

    /// Sends what follows to a later request, under which the same call goes on.
    pub(super) fn redirect(&self, outbox: Arc<Outbox>, meta: &Object) {
        *lock(&self.destination) = Destination::new(outbox, meta);
    }

    fn outbox(&self) -> Arc<Outbox> {
        lock(&self.destination).outbox.clone()
    }

    async fn answer_to(&self, method: &str, params: Json<'_>) -> Option<Outcome> {
        if let Some(stateless) = &self.stateless {
            let (answer, answered) = oneshot::channel();
            let _ =
                stateless.questions.send(Question { method: method.to_owned(), params: params.to_buf(), answer }).await;
            return answered.await.ok().map(Ok);
        }
        let outbox = self.outbox();
        let peer = &self.client.peer;
        let mut request = peer.request_on(&outbox, peer.next_id(), method, &params.members());
        tokio::select! {
            biased;
            reply = request.reply() => reply.ok(),
            () = outbox.wait_until_closed() => None,
        }
    }

    /// An older client that has set no level gets every message, and a newer one gets none.
    fn wants_log_message(&self, params: Json) -> bool {
        let level =
            params.get("level").and_then(Json::string).and_then(|name| LogLevel::parse(&name)).unwrap_or_default();
        self.log_level().map_or(self.stateless.is_none(), |least| level >= least)
    }
}

impl Requester for ClientRequest {
    fn client_id(&self) -> u64 {
        self.client.id
    }

    fn capabilities(&self) -> Option<&ClientCapabilities> {
        match &self.stateless {
            Some(stateless) => Some(&stateless.capabilities),
            None => self.client.capabilities.get(),
        }
    }

    fn meta(&self) -> Object<'_> {
        self.meta.as_ref().map(|meta| meta.as_json().members()).unwrap_or_default()
    }

    fn log_level(&self) -> Option<LogLevel> {
        match &self.stateless {
            Some(stateless) => stateless.log_level,
            None => self.client.log_level(),
        }
    }

    fn continuation(&self) -> Option<&Continuation> {
        Some(&self.stateless.as_ref()?.continuation)
    }

    fn ask<'a>(&'a self, method: &'a str, params: Json<'a>) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let answer = self.answer_to(method, params).await;
            answer.unwrap_or_else(|| Err(RpcError::internal("The client gave no usable answer.")))
        })
    }

    fn notify(&self, method: &str, params: Json) {
        let destination = lock(&self.destination);
        let mut params = params.to_buf();
        match (method, &destination.progress_token) {
            ("notifications/progress", Some(token)) => params.set("progressToken", token.as_json()),
            ("notifications/message", _) if self.wants_log_message(params.as_json()) => {}
            ("notifications/elicitation/complete", _) if self.stateless.is_none() => {}
            _ => return,
        }
        destination.outbox.send_unless_congested(message::notification(method, params.as_json()));
    }

    fn is_program(&self) -> bool {
        self.is_from_program
    }

    fn has_asked_user(&self, server: &str, tool: &str) -> bool {
        let id = self.meta().string(CLAUDE_CODE_CALL_ID_KEY);
        id.is_some_and(|id| AskedCalls::of(&Environment::of_process()).take(AskedCall { id: &id, server, tool }))
    }

    fn for_side_request(&self) -> Arc<dyn Requester> {
        let stateless = self.stateless.clone().map(|parts| StatelessParts { continuation: Vec::new(), ..parts });
        Self::new(self.client.clone(), self.outbox(), &Object::default(), stateless)
    }
}

impl Destination {
    fn new(outbox: Arc<Outbox>, meta: &Object) -> Self {
        Self { outbox, progress_token: meta.get("progressToken").map(Json::to_buf) }
    }
}
