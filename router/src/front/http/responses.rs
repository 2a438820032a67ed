//! HTTP responses: plain ones, and streams of events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_engine::wire::outbox::Outbox;
use tool_guardian_engine::wire::{RpcError, message};

/// This is shorter than any proxy's patience with a silent connection.
pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// A status and its reason, which is sent as a JSON-RPC error with no id.
pub(in crate::front) struct Refusal(pub(in crate::front) StatusCode, pub(in crate::front) &'static str);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, reason) = self;
        error(status, Json::NULL, RpcError::new(RpcError::INVALID_REQUEST, reason))
    }
}

pub(super) fn unauthorized() -> Response {
    let refusal = Refusal(StatusCode::UNAUTHORIZED, "Send the router's token as `Authorization: Bearer TOKEN`.");
    ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

pub(super) fn text(status: StatusCode, text: String) -> Response {
    (status, [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
}

pub(super) fn json(status: StatusCode, body: JsonBuf) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], body.into_string()).into_response()
}

pub(super) fn error(status: StatusCode, id: Json, error: RpcError) -> Response {
    json(status, message::response(id, Err(error)))
}

/// Sends `first`, and then the outbox's messages until it closes. `held` is dropped when the stream ends or breaks.
pub(super) fn events(first: Option<JsonBuf>, outbox: Arc<Outbox>, held: impl Send + 'static) -> Response {
    let later = stream::unfold((outbox, held), async |(outbox, held)| {
        let message = match tokio::time::timeout(KEEP_ALIVE, outbox.next()).await {
            Ok(next) => Some(next?.message),
            Err(_) => None,
        };
        Some((message, (outbox, held)))
    });
    let events = stream::iter([first]).chain(later).map(|message| Ok::<_, Infallible>(event(message)));
    let headers = [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(events)).into_response()
}

/// With no message this is an empty comment, which keeps the connection alive.
fn event(message: Option<JsonBuf>) -> String {
    match message {
        // In JSON a carriage return is white space, but here it would end the line.
        Some(message) => format!("event: message\ndata: {}\n\n", message.as_str().replace('\r', " ")),
        None => ":\n\n".to_owned(),
    }
}
