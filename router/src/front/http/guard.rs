//! Who may use the endpoint. Pure.

use hyper::HeaderMap;
use hyper::header::{self, HeaderName, HeaderValue};
use url::{Host, Url};

use crate::config::{HttpSettings, TOKEN_VARIABLE};
use crate::text;

pub(super) fn check_exposure(is_on_loopback: bool, settings: &HttpSettings) -> Result<(), String> {
    if is_on_loopback || settings.token.is_some() {
        return Ok(());
    }
    Err(format!("anyone who reaches that address could run your tools. Set {TOKEN_VARIABLE}, or listen on 127.0.0.1"))
}

/// Keeps out web pages, and with them DNS rebinding.
pub(super) fn check_addressing(
    headers: &HeaderMap,
    is_on_loopback: bool,
    settings: &HttpSettings,
) -> Result<(), &'static str> {
    if headers.get_all(header::ORIGIN).iter().any(|origin| !is_allowed_origin(origin, settings)) {
        return Err("This Origin is not allowed. Add it to toolGuardian.httpOrigins.");
    }
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let is_known = Url::parse(&format!("http://{host}")).is_ok_and(|url| {
        is_loopback(&url) || settings.hosts.iter().any(|known| *known == host || Some(known.as_str()) == url.host_str())
    });
    // Off loopback there is a token, which a rebound page does not have.
    if is_known || !is_on_loopback && settings.hosts.is_empty() {
        return Ok(());
    }
    Err("This Host is not allowed. Add it to toolGuardian.httpHosts.")
}

pub(super) fn is_authorized(headers: &HeaderMap, settings: &HttpSettings) -> bool {
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    // Digests, so that the time taken says nothing of the token.
    settings
        .token
        .as_ref()
        .is_none_or(|token| given.is_some_and(|given| text::digest(given, 64) == text::digest(token, 64)))
}

/// For a page that is allowed.
pub(super) fn cors(headers: &HeaderMap, settings: &HttpSettings) -> Vec<(HeaderName, HeaderValue)> {
    let Some(origin) = headers.get(header::ORIGIN).filter(|origin| is_allowed_origin(origin, settings)) else {
        return Vec::new();
    };
    let fixed = [
        (header::VARY, "origin"),
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, "mcp-session-id, www-authenticate"),
    ];
    let asked = headers
        .get(header::ACCESS_CONTROL_REQUEST_HEADERS)
        .map(|asked| (header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone()));
    let fixed = fixed.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value)));
    fixed.chain(asked).chain([(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone())]).collect()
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
