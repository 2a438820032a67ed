//! HTTP responses: plain ones, and streams of events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{self, HeaderValue};

use crate::wire::message;
use crate::wire::outbox::Outbox;

/// Shorter than any proxy's patience with a silent connection.
pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub(super) type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub(super) fn text(status: StatusCode, text: String) -> Response {
    whole(status, "text/plain; version=0.0.4; charset=utf-8", text)
}

pub(super) fn json(status: StatusCode, raw: String) -> Response {
    whole(status, "application/json", raw)
}

/// `id` and `error` are raw.
pub(super) fn error(status: StatusCode, id: &str, error: String) -> Response {
    json(status, message::response(id, Err(error)))
}

pub(super) fn refusal(status: StatusCode, why: &str) -> Response {
    error(status, "null", message::error(message::INVALID_REQUEST, why))
}

pub(super) fn unauthorized() -> Response {
    let mut response = refusal(StatusCode::UNAUTHORIZED, "Send the router's token as `Authorization: Bearer TOKEN`.");
    response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    response
}

fn whole(status: StatusCode, kind: &'static str, body: String) -> Response {
    let mut response = empty(status).map(|_| Full::from(body).boxed_unsync());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

/// Sends `first` and then the outbox's lines until it closes. `held` is dropped when the stream ends or breaks.
pub(super) fn events(first: Option<String>, outbox: Arc<Outbox>, held: impl Send + 'static) -> Response {
    let frames = futures_util::stream::unfold((Some(first), outbox, held), |(first, outbox, held)| async move {
        let line = match first {
            Some(first) => first,
            None => match tokio::time::timeout(KEEP_ALIVE, outbox.next()).await {
                Ok(next) => Some(next?.1),
                Err(_) => None,
            },
        };
        // In JSON a carriage return is white space; here it would end the line.
        let event = line
            .map_or_else(|| ":\n\n".to_owned(), |line| format!("event: message\ndata: {}\n", line.replace('\r', " ")));
        Some((Ok(Frame::data(Bytes::from(event))), (None, outbox, held)))
    });
    let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
    for (name, value) in
        [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")]
    {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
