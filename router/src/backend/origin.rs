//! The client's request behind a call: where its progress goes, and how its client is asked.

use std::sync::{Arc, Mutex};

use tokio::sync::{mpsc, oneshot};

use super::{Host, LogLevel, Offers};
use crate::json::Object;
use crate::tasks::lock;
use crate::wire::message::{self, Outcome};
use crate::wire::modern;
use crate::wire::outbox::Outbox;

pub(crate) struct Origin {
    pub(super) host: Arc<Host>,
    /// Raw, without the members that describe the client to the router.
    pub(super) meta: String,
    pub(super) stateless: Option<Stateless>,
    channel: Mutex<Channel>,
}

/// What a request of revision 2026-07-28 brings along.
#[derive(Clone)]
pub(crate) struct Stateless {
    pub(crate) offers: Offers,
    pub(crate) log_level: Option<LogLevel>,
    /// `inputResponses` and `requestState`, raw, where the request answers a server's input-required result.
    pub(crate) continuation: Vec<(&'static str, String)>,
    /// Such a client is asked by answering its request, which is the front's job.
    pub(crate) questions: mpsc::UnboundedSender<Question>,
}

pub(crate) struct Question {
    pub(crate) method: String,
    pub(crate) params: String,
    pub(crate) answer: oneshot::Sender<String>,
}

struct Channel {
    outbox: Arc<Outbox>,
    /// Raw. `None` if the client wants no progress.
    progress_token: Option<String>,
}

impl Origin {
    pub(crate) fn new(host: Arc<Host>, outbox: Arc<Outbox>, meta: &Object, stateless: Option<Stateless>) -> Arc<Self> {
        let own = [modern::VERSION_KEY, modern::CLIENT_KEY, modern::CAPABILITIES_KEY, modern::LOG_LEVEL_KEY];
        let rest = Object(meta.0.iter().filter(|(key, _)| !own.contains(&key.as_ref())).cloned().collect());
        Arc::new(Self { host, meta: rest.to_raw(), stateless, channel: Mutex::new(Channel::new(outbox, meta)) })
    }

    /// For the requests that the router makes on the way to this one.
    pub(crate) fn without_continuation(&self) -> Arc<Self> {
        let stateless = self.stateless.clone().map(|stateless| Stateless { continuation: Vec::new(), ..stateless });
        Self::new(self.host.clone(), lock(&self.channel).outbox.clone(), &Object::default(), stateless)
    }

    /// For a call that goes on under a later request.
    pub(crate) fn rebind(&self, outbox: Arc<Outbox>, meta: &Object) {
        *lock(&self.channel) = Channel::new(outbox, meta);
    }

    /// Whether a server's own answer must reach the client as it is, since only the client can act on it.
    pub(crate) fn takes_verbatim(&self, outcome: &Outcome) -> bool {
        self.stateless.as_ref().is_some_and(|stateless| match outcome {
            Ok(_) => modern::is_interim(outcome),
            Err(error) => {
                !stateless.continuation.is_empty() || message::code_of(error) == Some(modern::MISSING_CAPABILITY)
            }
        })
    }

    pub(super) fn offers(&self) -> Option<&Offers> {
        self.stateless.as_ref().map(|stateless| &stateless.offers).or_else(|| self.host.offers.get())
    }

    pub(super) fn serves(&self, method: &str) -> bool {
        self.offers().is_some_and(|offers| offers.serve(method))
    }

    /// The level that the client has asked for.
    pub(super) fn log_level(&self) -> Option<LogLevel> {
        self.stateless.as_ref().map_or_else(|| self.host.log_level(), |stateless| stateless.log_level)
    }

    pub(super) async fn ask(&self, method: &str, params: &str) -> Outcome {
        let no_answer = || Err(message::error(message::INTERNAL_ERROR, "The client gave no usable answer."));
        if !self.serves(method) {
            return Err(message::unknown_method(method));
        }
        let Some(stateless) = &self.stateless else {
            let outbox = lock(&self.channel).outbox.clone();
            let mut request = self.host.peer.request_on(&outbox, method, |_| params.to_owned());
            return tokio::select! {
                biased;
                reply = request.reply() => reply.unwrap_or_else(|_| no_answer()),
                () = outbox.closed() => no_answer(),
            };
        };
        let (answer, answered) = oneshot::channel();
        let _ = stateless.questions.send(Question { method: method.to_owned(), params: params.to_owned(), answer });
        answered.await.map_or_else(|_| no_answer(), Ok)
    }

    pub(super) fn progress(&self, params: Object) {
        let channel = lock(&self.channel);
        if let Some(token) = &channel.progress_token {
            let mut params = params;
            params.set("progressToken", token);
            channel.outbox.send_unless_congested(message::notification("notifications/progress", &params.to_raw()));
        }
    }

    /// An older client that has set no level gets everything, and a newer one nothing.
    pub(super) fn wants_log(&self, level: LogLevel) -> bool {
        self.log_level().map_or(self.stateless.is_none(), |least| level >= least)
    }

    pub(super) fn notify(&self, method: &str, params: &str) {
        lock(&self.channel).outbox.send_unless_congested(message::notification(method, params));
    }
}

impl Channel {
    fn new(outbox: Arc<Outbox>, meta: &Object) -> Self {
        Self { outbox, progress_token: meta.get("progressToken").map(str::to_owned) }
    }
}
