//! Checks who is asking, and sends each request the way that suits it.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::time::timeout;
use tool_guardian_core::limits;
use tool_guardian_engine::config::HttpSettings;
use tool_guardian_engine::diagnostics;

use super::api::Api;
use super::exchange::Exchange;
use super::{Proxy, upstream};
use crate::front::http::access;
use crate::front::http::responses::Refusal;

const WAIT_FOR_BODY: Duration = Duration::from_secs(30);
/// Clients of Anthropic's API send their key in this header.
const KEY_HEADER: &str = "x-api-key";

pub(super) fn all(proxy: Arc<Proxy>) -> axum::Router {
    axum::Router::new().fallback(answer).with_state(proxy)
}

async fn answer(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let errors_api = if head.uri.path().starts_with("/api/") { Api::Ollama } else { Api::Chat };
    if let Err(Refusal(status, reason)) = admit(&mut head, &proxy.settings.http) {
        return error(errors_api, status, reason);
    }
    let answered = match Api::of_path(head.uri.path()).filter(|_| head.method == Method::POST) {
        Some(api) => match read(body).await {
            Ok(body) => chat(proxy, api, head, body).await,
            Err(Refusal(status, reason)) => return error(api, status, reason),
        },
        None => {
            let body = (!body.is_end_stream()).then(|| reqwest::Body::wrap_stream(body.into_data_stream()));
            proxy.upstream.send(&head, body).await.map(upstream::relayed)
        }
    };
    answered.unwrap_or_else(|no_answer| {
        diagnostics::error(&no_answer);
        error(errors_api, StatusCode::BAD_GATEWAY, &no_answer.to_string())
    })
}

async fn chat(proxy: Arc<Proxy>, api: Api, head: Parts, body: Bytes) -> Result<Response, upstream::NoAnswer> {
    // In a task of its own, a panic while choosing costs only the choice.
    match tokio::spawn(Exchange::prepare(proxy.clone(), api, head.clone(), body.clone())).await {
        Ok(Some(exchange)) => exchange.run().await,
        Ok(None) | Err(_) => proxy.upstream.send(&head, Some(body.into())).await.map(upstream::relayed),
    }
}

/// Applies the guards of `--http`, and takes our token out of the request.
fn admit(head: &mut Parts, settings: &HttpSettings) -> Result<(), Refusal> {
    access::check_origin_and_host(&head.headers, true, settings)?;
    // A browser asks first, and without credentials.
    if settings.token.is_none() || head.method == Method::OPTIONS {
        return Ok(());
    }
    let has_token = take_token(&mut head.headers, settings);
    let reason = "Give the client the value of TOOL_GUARDIAN_HTTP_TOKEN as its API key.";
    if has_token { Ok(()) } else { Err(Refusal(StatusCode::UNAUTHORIZED, reason)) }
}

fn take_token(headers: &mut HeaderMap, settings: &HttpSettings) -> bool {
    let is_bearer = access::is_authorized(headers, settings);
    let is_key =
        headers.get(KEY_HEADER).and_then(|key| key.to_str().ok()).is_some_and(|key| access::is_token(key, settings));
    if is_bearer {
        headers.remove(AUTHORIZATION);
    }
    if is_key {
        headers.remove(KEY_HEADER);
    }
    is_bearer || is_key
}

async fn read(body: Body) -> Result<Bytes, Refusal> {
    const TOO_LARGE: Refusal =
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, "The body is over the limit of 128 MiB, or broke off.");
    if body.size_hint().lower() > limits::MESSAGE_BYTES as u64 {
        return Err(TOO_LARGE);
    }
    match timeout(WAIT_FOR_BODY, axum::body::to_bytes(body, limits::MESSAGE_BYTES)).await {
        Ok(read) => read.map_err(|_| TOO_LARGE),
        Err(_) => Err(Refusal(StatusCode::REQUEST_TIMEOUT, "The body did not arrive within 30 s.")),
    }
}

fn error(api: Api, status: StatusCode, message: &str) -> Response {
    let mut response = (status, [(CONTENT_TYPE, "application/json")], api.error(message).into_string()).into_response();
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
