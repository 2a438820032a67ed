//! Sends a request on to the model server, and its response back, with nothing changed but the hop's own headers.

use std::fmt;
use std::net::SocketAddr;

use axum::body::Body;
use axum::http::header::{self, HeaderMap};
use axum::http::request::Parts;
use axum::response::Response;
use tool_guardian_engine::web::{self, ClientError};
use url::Url;

/// These are about one connection, and end at the proxy.
#[rustfmt::skip]
const HOP_HEADERS: [&str; 9] = [
    "connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding",
    "upgrade", "expect",
];

pub(crate) struct Upstream {
    base: Url,
    client: reqwest::Client,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum UpstreamError {
    #[error("--upstream needs the model server's address, such as http://127.0.0.1:11434")]
    NoUrl,
    #[error(transparent)]
    Client(#[from] ClientError),
}

#[derive(Debug, thiserror::Error)]
#[error("the model server at {origin} gave no answer: {cause}. Start it, or correct --upstream.")]
pub(super) struct NoAnswer {
    origin: String,
    cause: String,
}

impl Upstream {
    pub(crate) fn new(typed: &str) -> Result<Self, UpstreamError> {
        let typed = typed.trim();
        let base = Url::parse(&if typed.contains("://") { typed.to_owned() } else { format!("http://{typed}") });
        // A port alone would be read as an IPv4 address.
        let is_usable = |base: &Url| matches!(base.scheme(), "http" | "https") && typed.parse::<u32>().is_err();
        Ok(Self { base: base.ok().filter(is_usable).ok_or(UpstreamError::NoUrl)?, client: web::relay_client()? })
    }

    pub(super) fn is_at(&self, address: SocketAddr) -> bool {
        let is_here = |host: &str| ["localhost", "0.0.0.0"].contains(&host) || host == address.ip().to_string();
        self.base.port_or_known_default() == Some(address.port()) && self.base.host_str().is_some_and(is_here)
    }

    /// Dropping this future, or the response, closes the connection. The server then stops its work.
    pub(super) async fn send(&self, head: &Parts, body: Option<reqwest::Body>) -> Result<reqwest::Response, NoAnswer> {
        let mut url = self.base.clone();
        url.set_path(&joined(self.base.path(), head.uri.path()));
        let queries: Vec<_> = self.base.query().into_iter().chain(head.uri.query()).collect();
        url.set_query((!queries.is_empty()).then(|| queries.join("&")).as_deref());
        let mut headers = without_hop_headers(head.headers.clone());
        headers.remove(header::HOST);
        let mut request = self.client.request(head.method.clone(), url).headers(headers);
        if let Some(body) = body {
            request = request.body(body);
        }
        request.send().await.map_err(|error| self.no_answer(error))
    }

    pub(super) fn no_answer(&self, error: reqwest::Error) -> NoAnswer {
        NoAnswer { origin: self.to_string(), cause: web::cause(error) }
    }
}

/// The path and the user's name may hold a key, so they are not shown.
impl fmt::Display for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&web::origin(&self.base))
    }
}

/// Passes a response on as it comes.
pub(super) fn relayed(response: reqwest::Response) -> Response {
    let head = head_of(&response);
    head.map(|()| Body::from_stream(response.bytes_stream()))
}

pub(super) fn head_of(response: &reqwest::Response) -> Response<()> {
    let mut head = Response::new(());
    *head.status_mut() = response.status();
    *head.headers_mut() = without_hop_headers(response.headers().clone());
    head
}

fn without_hop_headers(mut headers: HeaderMap) -> HeaderMap {
    let listed = headers.get(header::CONNECTION).and_then(|names| names.to_str().ok()).unwrap_or_default().to_owned();
    for name in listed.split(',').map(str::trim).chain(HOP_HEADERS) {
        headers.remove(name);
    }
    headers
}

/// Users give the address with or without `/v1`, and so do clients.
fn joined(base: &str, path: &str) -> String {
    let base = base.trim_end_matches('/');
    if path.strip_prefix(base).is_some_and(|rest| rest.starts_with('/')) {
        return path.to_owned();
    }
    let starts_at_root = path == "/" || path.starts_with("/v1/") || path.starts_with("/api/");
    format!("{}{path}", base.strip_suffix("/v1").filter(|_| starts_at_root).unwrap_or(base))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_version_stands_once_in_a_path() {
        for (base, path, joined) in [
            ("/", "/v1/models", "/v1/models"),
            ("/v1", "/v1/models", "/v1/models"),
            ("/v1/", "/models", "/v1/models"),
            ("/v1", "/api/chat", "/api/chat"),
            ("/llm/v1", "/v1/models", "/llm/v1/models"),
            ("/llm", "/llmx", "/llm/llmx"),
        ] {
            assert_eq!(super::joined(base, path), joined);
        }
    }
}
