//! `/mcp`. A request of revision 2026-07-28 is a client of its own, and an older one belongs to a session.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tool_guardian_core::json::{Json, Object};
use tool_guardian_core::limits;
use tool_guardian_core::schema::header_arguments;
use tool_guardian_engine::tasks;
use tool_guardian_engine::wire::message::{Incoming, Message};
use tool_guardian_engine::wire::outbox::Outbox;
use tool_guardian_engine::wire::{self, RpcError, headers, stateless};

use super::HttpServer;
use super::responses::{self, Refusal};
use crate::front::client::Client;
use crate::front::session::{self, Session};

const WAIT_FOR_BODY: Duration = Duration::from_secs(30);

/// A POST whose client is still there. When the client goes, a request of revision 2026-07-28 is cancelled, and an
/// older one runs on.
struct OpenPost {
    outbox: Arc<Outbox>,
    session: Arc<Session>,
    is_stateless: bool,
}

impl Drop for OpenPost {
    fn drop(&mut self) {
        self.outbox.close();
        if self.is_stateless {
            self.session.end();
        }
    }
}

pub(super) async fn answer(
    State(server): State<Arc<HttpServer>>,
    method: Method,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    match (method, header_text(&headers, headers::SESSION)) {
        (Method::POST, _) => post(&server, &headers, read_body(&headers, body).await?).await,
        (Method::GET, Some(_)) => Ok(standalone_stream(session_of(&server, &headers)?)),
        (Method::DELETE, Some(id)) => {
            session_of(&server, &headers)?;
            server.sessions.end(id);
            Ok(StatusCode::OK.into_response())
        }
        _ => {
            let refusal = Refusal(StatusCode::METHOD_NOT_ALLOWED, "Send MCP messages with POST.");
            Ok(([(header::ALLOW, "POST")], refusal).into_response())
        }
    }
}

async fn post(server: &HttpServer, headers: &HeaderMap, incoming: Incoming) -> Result<Response, Refusal> {
    let names_newer_revision =
        header_text(headers, headers::VERSION).is_some_and(|version| !wire::REVISIONS.contains(&version));
    let is_in_session = headers.contains_key(headers::SESSION);
    match &incoming {
        Incoming::One(Message::Broken { id, fault, .. }) if !is_in_session || id.is_none() => {
            let id = id.as_ref().map_or(Json::NULL, |id| id.as_json());
            return Ok(responses::error(StatusCode::BAD_REQUEST, id, session::unreadable(*fault)));
        }
        Incoming::One(Message::Request { id, method, params }) => {
            let params = params.as_json().members();
            let is_stateless = stateless::is_stateless_request(&stateless::meta_of(&params));
            if method == "initialize" && !is_stateless {
                return open_session(server, incoming).await;
            }
            if is_stateless || names_newer_revision && !is_in_session {
                if let Err(error) = check_repeated_headers(server, headers, method, &params).await {
                    return Ok(responses::error(StatusCode::BAD_REQUEST, id.as_json(), error));
                }
                let session =
                    Session::new(server.router.clone(), Client::new(), server.router.log.lone_request(), None);
                return Ok(exchange(OpenPost { outbox: Arc::default(), session, is_stateless: true }, incoming).await);
            }
        }
        Incoming::One(Message::Notification { .. }) if names_newer_revision && !is_in_session => {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        _ => {}
    }
    if names_newer_revision {
        let reason = "MCP-Protocol-Version names a revision that has no sessions, or an unknown one.";
        return Err(Refusal(StatusCode::BAD_REQUEST, reason));
    }
    let session = session_of(server, headers)?;
    Ok(exchange(OpenPost { outbox: Arc::default(), session, is_stateless: false }, incoming).await)
}

async fn open_session(server: &HttpServer, initialize: Incoming) -> Result<Response, Refusal> {
    let session = Session::new(server.router.clone(), Client::new(), server.router.log.next_session(), None);
    let id = server.sessions.add(session.clone());
    let id = id.ok_or(Refusal(StatusCode::SERVICE_UNAVAILABLE, "All 1,024 sessions are in use."))?;
    let response = exchange(OpenPost { outbox: Arc::default(), session, is_stateless: false }, initialize).await;
    Ok(([(headers::SESSION, id)], response).into_response())
}

fn session_of(server: &HttpServer, headers: &HeaderMap) -> Result<Arc<Session>, Refusal> {
    let Some(id) = header_text(headers, headers::SESSION) else {
        return Err(Refusal(
            StatusCode::BAD_REQUEST,
            "Send initialize first, and its Mcp-Session-Id with each request.",
        ));
    };
    server.sessions.get(id).ok_or(Refusal(StatusCode::NOT_FOUND, "This session has ended. Send initialize again."))
}

/// Opens the stream for messages that belong to no request. It ends when the router closes.
fn standalone_stream(session: Arc<Session>) -> Response {
    let outbox = session.client.peer.outbox.clone();
    let clients = session.router.clients.clone();
    let to_close = outbox.clone();
    let mut closer = JoinSet::new();
    closer.spawn(async move {
        clients.wait_until_closing().await;
        to_close.close();
    });
    responses::events(None, outbox, (session, closer))
}

/// Revision 2026-07-28 repeats parts of the body in headers, and requires that the two agree.
async fn check_repeated_headers(
    server: &HttpServer,
    headers: &HeaderMap,
    method: &str,
    params: &Object<'_>,
) -> Result<(), RpcError> {
    let mismatch = |name: &str| {
        RpcError::new(
            RpcError::HEADER_MISMATCH,
            format_args!("The header {name} is missing, or differs from the body."),
        )
    };
    let meta = stateless::meta_of(params);
    if meta
        .string(stateless::VERSION_KEY)
        .is_some_and(|version| header_text(headers, headers::VERSION) != Some(&version))
    {
        return Err(mismatch(headers::VERSION));
    }
    stateless::check_meta(&meta)?;
    let tool = match params.string("name") {
        Some(name) if method == "tools/call" => server.router.surface_for_request(&meta).direct_tool(&name).await,
        _ => None,
    };
    let marked = tool.as_ref().and_then(|tool| header_arguments::of_tool(tool).ok()).unwrap_or_default();
    for (name, value) in headers::repeated(method, params, &marked) {
        if !header_text(headers, &name).is_some_and(|header| headers::agrees(header, &value)) {
            return Err(mismatch(&name));
        }
    }
    Ok(())
}

async fn read_body(headers: &HeaderMap, body: Body) -> Result<Incoming, Refusal> {
    const TOO_LARGE: Refusal =
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, "The body is over the limit of 16 MiB, or broke off.");
    // A web page can post any other type without asking first.
    let content_type = header_text(headers, "content-type").unwrap_or_default();
    if !content_type.to_ascii_lowercase().starts_with("application/json") {
        return Err(Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "The Content-Type must be application/json."));
    }
    if body.size_hint().lower() > limits::HTTP_BODY_BYTES as u64 {
        return Err(TOO_LARGE);
    }
    match timeout(WAIT_FOR_BODY, axum::body::to_bytes(body, limits::HTTP_BODY_BYTES)).await {
        Ok(Ok(bytes)) => Ok(tasks::sized(bytes.len(), move || Incoming::parse_body(bytes.into())).await),
        Ok(Err(_)) => Err(TOO_LARGE),
        Err(_) => Err(Refusal(StatusCode::REQUEST_TIMEOUT, "The body did not arrive within 30 s.")),
    }
}

/// Answers with plain JSON where the response is all that there is to say, and otherwise with a stream.
async fn exchange(post: OpenPost, incoming: Incoming) -> Response {
    let outbox = post.outbox.clone();
    post.session.receive(incoming, Some(outbox.clone()));
    match timeout(responses::KEEP_ALIVE, outbox.next()).await {
        Ok(None) => StatusCode::ACCEPTED.into_response(),
        Ok(Some(only)) if outbox.is_closed_and_empty() => {
            let status = if post.is_stateless { stateless_status(only.message.as_json()) } else { StatusCode::OK };
            responses::json(status, only.message)
        }
        Ok(Some(first)) => responses::events(Some(first.message), outbox, post),
        Err(_) => responses::events(None, outbox, post),
    }
}

/// Revision 2026-07-28 gives some errors an HTTP status of their own.
fn stateless_status(response: Json) -> StatusCode {
    match response.get("error").and_then(|error| RpcError(error.to_buf()).code()) {
        Some(RpcError::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(RpcError::MISSING_CAPABILITY | RpcError::UNSUPPORTED_VERSION) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
