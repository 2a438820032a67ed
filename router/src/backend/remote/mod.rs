//! A server behind a URL. Takes the lines meant for it from the connection's outbox, and makes HTTP requests of them.

mod events;
mod older_sse;
mod request;
mod streamable;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Method;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use url::Url;

use super::Connection;
use super::member::Member;
use crate::config::Remote;
use crate::json::Object;
use crate::oauth::Bearer;
use crate::tasks::lock;
use crate::wire::message::{Incoming, Message};
use crate::wire::peer::{NoReply, own_id};

const GOODBYE: Duration = Duration::from_millis(500);

pub(super) struct Link {
    remote: Remote,
    client: reqwest::Client,
    bearer: Bearer,
    connection: Arc<Connection>,
    member: Arc<Member>,
    session: watch::Sender<Session>,
    /// Held while an expired session is replaced.
    renewal: tokio::sync::Mutex<()>,
    tasks: Mutex<JoinSet<()>>,
    /// Why the link is of no more use.
    ending: watch::Sender<Option<String>>,
}

/// What the revisions before 2026-07-28 keep between requests.
#[derive(Clone, Default)]
struct Session {
    id: Option<String>,
    revision: Option<String>,
    /// The `initialize` that opened it.
    opening: Option<Arc<Outgoing>>,
    /// Where messages go, on the HTTP+SSE transport.
    endpoint: Option<Url>,
}

struct Outgoing {
    /// Of a request.
    id: Option<u64>,
    /// Empty for a response.
    method: String,
    line: bytes::Bytes,
    /// The headers that revision 2026-07-28 adds.
    mirrored: Vec<(String, String)>,
}

/// Why a request has no reply.
struct Failure {
    may_have_run: bool,
    cause: String,
}

impl Failure {
    fn before_running(cause: impl Into<String>) -> Self {
        Self { may_have_run: false, cause: cause.into() }
    }

    fn perhaps_after_running(cause: impl Into<String>) -> Self {
        Self { may_have_run: true, cause: cause.into() }
    }
}

impl Link {
    pub(super) fn new(remote: &Remote, connection: Arc<Connection>, member: Arc<Member>) -> Result<Arc<Self>, String> {
        Ok(Arc::new(Self {
            client: crate::web::client()?,
            bearer: Bearer::new(&member.name, remote),
            remote: remote.clone(),
            connection,
            member,
            session: watch::Sender::default(),
            renewal: tokio::sync::Mutex::default(),
            tasks: Mutex::default(),
            ending: watch::Sender::default(),
        }))
    }

    /// Returns only to say why the link has ended.
    pub(super) async fn run(self: &Arc<Self>) -> String {
        let mut ending = self.ending.subscribe();
        tokio::select! {
            () = self.forward() => String::new(),
            cause = ending.wait_for(Option::is_some) => cause.ok().and_then(|cause| cause.clone()).unwrap_or_default(),
        }
    }

    async fn forward(self: &Arc<Self>) {
        let mut in_flight = HashMap::<u64, AbortHandle>::new();
        while let Some((id, line)) = self.connection.peer.outbox.next().await {
            in_flight.retain(|_, task| !task.is_finished());
            let members = Object::of_raw(&line).unwrap_or_default();
            let (method, params) = (members.string("method").unwrap_or_default().into_owned(), members.get("params"));
            let params = params.and_then(Object::of_raw).unwrap_or_default();
            if method == "notifications/cancelled" {
                params
                    .get("requestId")
                    .and_then(own_id)
                    .and_then(|id| in_flight.remove(&id))
                    .iter()
                    .for_each(AbortHandle::abort);
                // There, closing the stream is the cancellation.
                if self.connection.is_stateless() {
                    continue;
                }
            }
            let mirrored = self.mirrored(&method, &params);
            let (link, must_arrive_first) = (self.clone(), method == "notifications/initialized");
            let outgoing = Arc::new(Outgoing { id, method, line: line.into(), mirrored });
            if must_arrive_first {
                link.deliver(outgoing).await;
                self.listen_apart();
            } else {
                let task = self.spawn(link.deliver(outgoing));
                in_flight.extend(id.map(|id| (id, task)));
            }
        }
    }

    async fn deliver(self: Arc<Self>, outgoing: Arc<Outgoing>) {
        let endpoint = self.session.borrow().endpoint.clone();
        let delivered = match endpoint {
            Some(endpoint) => self.post_to_endpoint(endpoint, &outgoing).await,
            None if outgoing.method == "initialize" => self.open(&outgoing).await,
            None => self.post(&outgoing).await,
        };
        if let (Err(Failure { may_have_run, cause }), Some(id)) = (delivered, outgoing.id) {
            self.connection
                .peer
                .resolve(&id.to_string(), Err(NoReply::Lost { may_have_run, cause: self.masked(&cause) }));
        }
    }

    /// Tries the transport that the entry names, and then the other: clients' configs often have it wrong.
    async fn open(self: &Arc<Self>, initialize: &Arc<Outgoing>) -> Result<(), Failure> {
        if self.remote.is_sse {
            return match self.open_event_stream().await {
                Ok(endpoint) => self.post_to_endpoint(endpoint, initialize).await,
                Err(failure) => self.post(initialize).await.map_err(|_| failure),
            };
        }
        match self.post(initialize).await {
            Err(failure)
                if ["400", "404", "405"].iter().any(|status| failure.cause.contains(&format!("HTTP {status}"))) =>
            {
                self.post_to_endpoint(self.open_event_stream().await.map_err(|_| failure)?, initialize).await
            }
            posted => posted,
        }
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let mut tasks = lock(&self.tasks);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(work)
    }

    /// A server's error may repeat the credentials that it was sent.
    fn hand_on(&self, incoming: Incoming, call: Option<u64>) {
        match incoming {
            Incoming::Batch(batch) => batch.into_iter().for_each(|message| self.hand_on(Incoming::One(message), call)),
            Incoming::One(Message::Response { id, outcome }) => {
                let outcome = outcome.map_err(|error| self.masked(&error));
                self.connection.receive(Incoming::One(Message::Response { id, outcome }), call);
            }
            other => self.connection.receive(other, call),
        }
    }

    pub(super) fn masked(&self, text: &str) -> String {
        self.remote.secrets.mask(&self.bearer.masked(text))
    }

    pub(super) async fn close(&self) {
        lock(&self.tasks).abort_all();
        let session = self.session.borrow().clone();
        if session.id.is_some() {
            let goodbye = self.send(|| self.request(Method::DELETE, self.remote.url.clone(), &session));
            let _ = tokio::time::timeout(GOODBYE, goodbye).await;
        }
    }
}
