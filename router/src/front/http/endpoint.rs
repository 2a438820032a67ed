//! `/mcp`. A request of revision 2026-07-28 is a client of its own; an older one belongs to a session.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Body;
use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, Method, Request, StatusCode};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Server;
use super::reply::{self, Response};
use crate::front::session::{self, Session};
use crate::json::Object;
use crate::wire::message::{self, Incoming, Message};
use crate::wire::outbox::Outbox;
use crate::wire::{self, mirror, modern};
use crate::{limits, tasks};

const WAIT_FOR_BODY: Duration = Duration::from_secs(30);

/// The client's end of a POST. When it goes, a request of revision 2026-07-28 is cancelled; an older one runs on.
struct Listener {
    outbox: Arc<Outbox>,
    stateless: Option<Arc<Session>>,
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.outbox.close();
        self.stateless.iter().for_each(|session| session.end());
    }
}

impl Server {
    pub(super) async fn mcp(&self, request: Request<hyper::body::Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let answered = match (&head.method, text(&head.headers, mirror::SESSION_HEADER)) {
            (&Method::POST, _) => self.post(&head.headers, body).await,
            (&Method::GET, Some(_)) => self.session(&head.headers).map(|session| self.stream_apart(session)),
            (&Method::DELETE, Some(id)) => self.session(&head.headers).map(|_| {
                self.sessions.end(id);
                reply::empty(StatusCode::OK)
            }),
            _ => {
                let mut response = reply::refusal(StatusCode::METHOD_NOT_ALLOWED, "Send MCP messages with POST.");
                response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("POST"));
                Ok(response)
            }
        };
        answered.unwrap_or_else(|(status, why)| reply::refusal(status, why))
    }

    async fn post(&self, headers: &HeaderMap, body: hyper::body::Incoming) -> Result<Response, Refusal> {
        let incoming = read(headers, body).await?;
        let names_new_revision =
            text(headers, mirror::VERSION_HEADER).is_some_and(|version| !wire::REVISIONS.contains(&version));
        let is_in_session = headers.contains_key(mirror::SESSION_HEADER);
        match &incoming {
            Incoming::One(Message::Broken { id, fault, .. }) if !is_in_session || id.is_none() => {
                return Ok(reply::error(
                    StatusCode::BAD_REQUEST,
                    id.as_deref().unwrap_or("null"),
                    session::unreadable(*fault),
                ));
            }
            Incoming::One(Message::Request { id, method, params }) => {
                let params = Object::of_raw(params).unwrap_or_default();
                let is_claimed = modern::is_claimed(&modern::meta_of(&params));
                if method == "initialize" && !is_claimed {
                    return self.open_session(incoming).await;
                }
                if is_claimed || names_new_revision && !is_in_session {
                    if let Err(error) = self.check_mirrored(headers, method, &params).await {
                        return Ok(reply::error(StatusCode::BAD_REQUEST, id, error));
                    }
                    let session = Session::new(self.hub.clone(), Arc::default(), self.hub.log.for_request());
                    return Ok(exchange(session, incoming, true).await);
                }
            }
            Incoming::One(Message::Notification { .. }) if names_new_revision && !is_in_session => {
                return Ok(reply::empty(StatusCode::ACCEPTED));
            }
            _ => {}
        }
        if names_new_revision {
            return Err((
                StatusCode::BAD_REQUEST,
                "MCP-Protocol-Version names a revision that has no sessions, or an unknown one.",
            ));
        }
        Ok(exchange(self.session(headers)?, incoming, false).await)
    }

    async fn open_session(&self, initialize: Incoming) -> Result<Response, Refusal> {
        let session = Session::new(self.hub.clone(), Arc::default(), self.hub.log.for_session());
        let id = self
            .sessions
            .add(session.clone())
            .ok_or((StatusCode::SERVICE_UNAVAILABLE, "All 1,024 sessions are in use."))?;
        let mut response = exchange(session, initialize, false).await;
        response
            .headers_mut()
            .extend(HeaderValue::try_from(id).map(|id| (header::HeaderName::from_static(mirror::SESSION_HEADER), id)));
        Ok(response)
    }

    fn session(&self, headers: &HeaderMap) -> Result<Arc<Session>, Refusal> {
        let lacking = (StatusCode::BAD_REQUEST, "Send initialize first, and its Mcp-Session-Id with each request.");
        let id = text(headers, mirror::SESSION_HEADER).ok_or(lacking)?;
        self.sessions.get(id).ok_or((StatusCode::NOT_FOUND, "This session has ended. Send initialize again."))
    }

    /// For what belongs to no request.
    fn stream_apart(&self, session: Arc<Session>) -> Response {
        let (hub, outbox, mut closer) = (self.hub.clone(), session.host.peer.outbox.clone(), JoinSet::new());
        let closed = outbox.clone();
        closer.spawn(async move {
            hub.audience.closing().await;
            closed.close();
        });
        reply::events(None, outbox, (session, closer))
    }

    /// The error is raw.
    async fn check_mirrored(&self, headers: &HeaderMap, method: &str, params: &Object<'_>) -> Result<(), String> {
        let meta = modern::meta_of(params);
        let mismatch = |name: &str| {
            message::error(modern::HEADER_MISMATCH, &format!("The header {name} is missing, or differs from the body."))
        };
        if meta
            .string(modern::VERSION_KEY)
            .is_some_and(|version| text(headers, mirror::VERSION_HEADER) != Some(&version))
        {
            return Err(mismatch(mirror::VERSION_HEADER));
        }
        modern::check(&meta)?;
        let tool = match params.string("name").filter(|_| method == "tools/call") {
            Some(name) => self.hub.surface().tool_shown_as(&name).await,
            None => None,
        };
        let expected = mirror::headers(
            method,
            params,
            tool.as_ref().filter(|tool| mirror::may_mark(&tool.definition)).map(|tool| tool.schema()),
        );
        let wrong = expected
            .iter()
            .find(|(name, value)| !text(headers, name).is_some_and(|header| mirror::agrees(header, value)));
        wrong.map_or(Ok(()), |(name, _)| Err(mismatch(name)))
    }
}

type Refusal = (StatusCode, &'static str);

async fn read(headers: &HeaderMap, body: hyper::body::Incoming) -> Result<Incoming, Refusal> {
    // A web page can post any other type without asking first.
    if !text(headers, "content-type").is_some_and(|kind| kind.to_ascii_lowercase().starts_with("application/json")) {
        return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, "The Content-Type must be application/json."));
    }
    let too_large = (StatusCode::PAYLOAD_TOO_LARGE, "The body is over the limit of 16 MiB, or broke off.");
    if body.size_hint().lower() > limits::HTTP_BODY_BYTES as u64 {
        return Err(too_large);
    }
    let read = timeout(WAIT_FOR_BODY, Limited::new(body, limits::HTTP_BODY_BYTES).collect()).await;
    let bytes = read
        .map_err(|_| (StatusCode::REQUEST_TIMEOUT, "The body did not arrive within 30 s."))?
        .map_err(|_| too_large)?
        .to_bytes();
    Ok(tasks::sized(bytes.len(), move || Incoming::parse_body(bytes.into())).await)
}

/// Answers with plain JSON where the response is all there is to say, and else with a stream.
async fn exchange(session: Arc<Session>, incoming: Incoming, is_stateless: bool) -> Response {
    let outbox = Arc::<Outbox>::default();
    let listener = Listener { outbox: outbox.clone(), stateless: is_stateless.then(|| session.clone()) };
    session.receive(incoming, Some(outbox.clone()));
    match timeout(reply::KEEP_ALIVE, outbox.next()).await {
        Ok(None) => reply::empty(StatusCode::ACCEPTED),
        Ok(Some((_, line))) if outbox.is_spent() => {
            reply::json(if is_stateless { status_of(&line) } else { StatusCode::OK }, line)
        }
        first => reply::events(first.ok().flatten().map(|(_, line)| line), outbox, listener),
    }
}

fn status_of(response: &str) -> StatusCode {
    match Object::of_raw(response).and_then(|response| message::code_of(response.get("error")?)) {
        Some(message::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(modern::MISSING_CAPABILITY | modern::UNSUPPORTED_VERSION) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
