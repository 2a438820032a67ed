//! One run of a server behind a URL. Each message in the connection's outbox becomes an HTTP request.

mod cookies;
mod events;
mod http_sse;
mod request;
mod session;
mod streamable;

use std::collections::HashMap;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use super::handshake::Probe;
use super::managed_server::ManagedServer;
use super::transport::Run;
use super::{Connection, ServerError, ServerErrorKind, masked_errors, serving};
use crate::config::Remote;
use crate::oauth::Bearer;
use crate::secret_commands;
use crate::tasks::lock;
use crate::web::{self, ClientOptions};
use crate::wire::message::Message;
use crate::wire::outbox::Queued;
use crate::wire::peer::{NoReply, own_id};
use cookies::Cookies;
use session::Session;

/// Over HTTP even a refusal is an answer, so silence mostly means a slow server.
const PROBE_PATIENCE: Duration = Duration::from_secs(8);
/// Some servers never answer the POST of `notifications/initialized`, so the requests after it wait only this long.
const WAIT_FOR_INITIALIZED: Duration = Duration::from_secs(2);
/// A stream that was opened only on the chance that the server has the older transport must name its endpoint by then.
const WAIT_FOR_ENDPOINT: Duration = Duration::from_secs(5);
/// Nobody waits for a notification or a response to arrive, so these bound them. Past the bound they are dropped.
const MOST_ONE_WAY_POSTS: usize = 32;
const MOST_ONE_WAY_BYTES: usize = 32 * 1024 * 1024;
const LEAST_BYTES_PER_POST: usize = 16 * 1024;
const WAIT_FOR_ONE_WAY_POST: Duration = Duration::from_secs(30);

/// Returns only to say why the server cannot be used.
pub(super) async fn run(remote: &Remote, run: &Run) -> ServerError {
    let remote = tokio::select! {
        () = run.server.wait_until_stopping() => return ServerError::stopped(),
        remote = secret_commands::with_headers(remote, run.server.config.start_timeout) => remote,
    };
    let remote = match &remote {
        Ok(remote) => remote,
        Err(error) => return ServerError::new(ServerErrorKind::SecretNotRead, error),
    };
    let options =
        ClientOptions { redirects_left_to_caller: Some(remote.url.clone()), ..ClientOptions::for_remote_server() };
    let client = match web::client(options) {
        Ok(client) => client,
        Err(error) => return ServerError::new(ServerErrorKind::Unreachable, error),
    };
    let transport = Arc::new(HttpTransport {
        client,
        bearer: Bearer::new(remote),
        remote: remote.clone(),
        connection: run.connection.clone(),
        server: run.server.clone(),
        session: Mutex::default(),
        cookies: Cookies::default(),
        one_way_posts: Semaphore::new(MOST_ONE_WAY_POSTS),
        one_way_bytes: Arc::new(Semaphore::new(MOST_ONE_WAY_BYTES)),
        renewal: tokio::sync::Mutex::default(),
        tasks: Mutex::default(),
        ended_by: watch::Sender::default(),
    });
    let probe = Probe { has_been_read: async {}, patience: PROBE_PATIENCE, can_detect_hang: false };
    let error = tokio::select! {
        biased;
        () = run.server.wait_until_stopping() => ServerError::stopped(),
        error = transport.wait_until_ended() => error,
        () = transport.forward_outbox() => ServerError::stopped(),
        error = serving::serve(run, (run.probes && !remote.is_sse).then_some(probe)) => error,
    };
    lock(&transport.tasks).abort_all();
    transport.close_session().await;
    error.reworded(|message| transport.masked(message))
}

struct HttpTransport {
    remote: Remote,
    client: reqwest::Client,
    bearer: Bearer,
    connection: Arc<Connection>,
    server: Arc<ManagedServer>,
    session: Mutex<Session>,
    cookies: Cookies,
    one_way_posts: Semaphore,
    one_way_bytes: Arc<Semaphore>,
    /// This is held while a lost session is replaced, so that other requests wait for the new one.
    renewal: tokio::sync::Mutex<()>,
    tasks: Mutex<JoinSet<()>>,
    ended_by: watch::Sender<Option<ServerError>>,
}

/// A message on its way to the server.
struct Outgoing {
    request_id: Option<u64>,
    /// This is empty for a response.
    method: String,
    body: bytes::Bytes,
    /// The headers that revision 2026-07-28 adds. A message of an older revision has none.
    stateless_headers: Vec<(String, String)>,
}

impl Outgoing {
    fn is_stateless(&self) -> bool {
        !self.stateless_headers.is_empty()
    }
}

impl HttpTransport {
    async fn forward_outbox(self: &Arc<Self>) {
        let mut in_flight = HashMap::<u64, AbortHandle>::new();
        while let Some(Queued { request_id, message }) = self.connection.peer.outbox.next().await {
            in_flight.retain(|_, task| !task.is_finished());
            let members = message.as_json().members();
            let method = members.string("method").unwrap_or_default().into_owned();
            let params = members.object("params").unwrap_or_default();
            if method == "notifications/cancelled" {
                if let Some(task) = params.get("requestId").and_then(own_id).and_then(|id| in_flight.remove(&id)) {
                    task.abort();
                }
                // In revision 2026-07-28, closing the request's stream is the cancellation.
                if self.connection.is_stateless() {
                    continue;
                }
            }
            let stateless_headers = self.stateless_headers(&method, &params);
            let must_arrive_first = method == "notifications/initialized";
            let outgoing =
                Arc::new(Outgoing { request_id, method, body: message.into_string().into(), stateless_headers });
            if must_arrive_first {
                self.announce_initialized(outgoing).await;
            } else if let Some(id) = request_id {
                in_flight.insert(id, self.spawn(self.clone().deliver(outgoing)));
            } else {
                self.post_one_way(outgoing);
            }
        }
    }

    async fn announce_initialized(self: &Arc<Self>, initialized: Arc<Outgoing>) {
        let (sender, delivered) = oneshot::channel();
        let transport = self.clone();
        self.spawn(async move {
            let session = transport.session();
            let _ = match session.sse_endpoint.clone() {
                Some(endpoint) => transport.post_to_sse_endpoint(endpoint, &initialized).await,
                None => transport.post_in_session(&session, &initialized).await.map(drop),
            };
            let _ = sender.send(());
        });
        let _ = timeout(WAIT_FOR_INITIALIZED, delivered).await;
        self.open_standalone_stream();
    }

    fn post_one_way(self: &Arc<Self>, outgoing: Arc<Outgoing>) {
        let bytes = outgoing.body.len().clamp(LEAST_BYTES_PER_POST, MOST_ONE_WAY_BYTES / 2);
        let Ok(room) = self.one_way_bytes.clone().try_acquire_many_owned(bytes as u32) else { return };
        let transport = self.clone();
        self.spawn(async move {
            let _held = (room, transport.one_way_posts.acquire().await);
            let _ = timeout(WAIT_FOR_ONE_WAY_POST, transport.clone().deliver(outgoing)).await;
        });
    }

    async fn deliver(self: Arc<Self>, outgoing: Arc<Outgoing>) {
        let delivered = match self.session().sse_endpoint {
            Some(endpoint) => self.post_to_sse_endpoint(endpoint, &outgoing).await,
            None if outgoing.method == "initialize" => self.initialize_over_either_transport(&outgoing).await,
            None => self.post(&outgoing).await,
        };
        if let (Err(error), Some(id)) = (delivered, outgoing.request_id) {
            let error = error.reworded(|message| self.masked(message));
            self.connection.peer.resolve_own(id, Err(NoReply::Failed(error)));
        }
    }

    /// Tries the transport that the entry names and then the other, because clients' configs often have it wrong.
    async fn initialize_over_either_transport(self: &Arc<Self>, initialize: &Arc<Outgoing>) -> Result<(), ServerError> {
        if self.remote.is_sse {
            return match self.open_sse_stream().await {
                Ok(endpoint) => self.post_to_sse_endpoint(endpoint, initialize).await,
                Err(error) => self.post(initialize).await.map_err(|_| error),
            };
        }
        match self.post(initialize).await {
            Err(error)
                if error.kind == ServerErrorKind::HttpRefusal && matches!(error.http_status, Some(400 | 404 | 405)) =>
            {
                let Ok(Ok(endpoint)) = timeout(WAIT_FOR_ENDPOINT, self.open_sse_stream()).await else {
                    return Err(error);
                };
                self.post_to_sse_endpoint(endpoint, initialize).await
            }
            posted => posted,
        }
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let mut tasks = lock(&self.tasks);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(work)
    }

    fn receive(&self, message: Message, call: Option<u64>) {
        self.connection.receive(masked_errors::mask(message, &|text| self.masked(text)), call);
    }

    fn masked(&self, text: &str) -> String {
        self.remote.secrets.mask(&self.bearer.masked(text))
    }

    fn end(&self, error: ServerError) {
        self.ended_by.send_replace(Some(error));
    }

    async fn wait_until_ended(&self) -> ServerError {
        let error = self.ended_by.subscribe().wait_for(Option::is_some).await.ok().and_then(|error| error.clone());
        match error {
            Some(error) => error,
            None => pending().await,
        }
    }
}
