//! Decides who may use the endpoint. It does no I/O.

use axum::http::header::{self, HeaderValue};
use axum::http::{HeaderMap, StatusCode};
use tool_guardian_core::text;
use tool_guardian_engine::config::{HttpSettings, TOKEN_VARIABLE};
use url::{Host, Url};

use super::responses::Refusal;

#[derive(Debug, thiserror::Error)]
#[error("anyone who reaches that address could run your tools. Set {TOKEN_VARIABLE}, or listen on 127.0.0.1")]
pub(super) struct ExposedWithoutToken;

pub(super) fn check_exposure(is_on_loopback: bool, settings: &HttpSettings) -> Result<(), ExposedWithoutToken> {
    if is_on_loopback || settings.token.is_some() { Ok(()) } else { Err(ExposedWithoutToken) }
}

/// Keeps out web pages, and with them DNS rebinding.
pub(in crate::front) fn check_origin_and_host(
    headers: &HeaderMap,
    is_on_loopback: bool,
    settings: &HttpSettings,
) -> Result<(), Refusal> {
    if headers.get_all(header::ORIGIN).iter().any(|origin| !is_allowed_origin(origin, settings)) {
        return Err(Refusal(StatusCode::FORBIDDEN, "This Origin is not allowed. Add it to toolGuardian.httpOrigins."));
    }
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let is_known = Url::parse(&format!("http://{host}")).is_ok_and(|url| {
        is_loopback(&url) || settings.hosts.iter().any(|known| *known == host || Some(known.as_str()) == url.host_str())
    });
    // Off loopback there is a token, which a rebound page does not have.
    if is_known || !is_on_loopback && settings.hosts.is_empty() {
        return Ok(());
    }
    Err(Refusal(StatusCode::FORBIDDEN, "This Host is not allowed. Add it to toolGuardian.httpHosts."))
}

pub(in crate::front) fn is_authorized(headers: &HeaderMap, settings: &HttpSettings) -> bool {
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    settings.token.is_none()
        || given.is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer") && is_token(given, settings))
}

/// Digests are compared, so that the time taken says nothing of the token.
pub(in crate::front) fn is_token(given: &str, settings: &HttpSettings) -> bool {
    settings.token.as_ref().is_some_and(|token| text::digest(given.trim(), 64) == text::digest(token, 64))
}

/// Returns the headers that let an allowed web page read the response. Any other request gets none.
pub(super) fn cors_headers(request: &HeaderMap, settings: &HttpSettings) -> HeaderMap {
    let mut cors = HeaderMap::new();
    let Some(origin) = request.get(header::ORIGIN).filter(|origin| is_allowed_origin(origin, settings)) else {
        return cors;
    };
    cors.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    cors.insert(header::VARY, HeaderValue::from_static("origin"));
    cors.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    cors.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("mcp-session-id, www-authenticate"));
    if let Some(asked) = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        cors.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    cors
}

fn is_allowed_origin(origin: &HeaderValue, settings: &HttpSettings) -> bool {
    let origin = origin.to_str().unwrap_or_default().to_ascii_lowercase();
    settings.origins.contains(&origin) || Url::parse(&origin).is_ok_and(|url| is_loopback(&url))
}

fn is_loopback(url: &Url) -> bool {
    url.username().is_empty()
        && match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
}
