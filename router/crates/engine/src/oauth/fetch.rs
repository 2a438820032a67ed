//! Requests to URLs that a remote server chose. They carry no credentials, and are limited in address, time and size.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request, Response, StatusCode};
use url::Url;

use crate::web::{self, AddressFilter, ClientError, ClientOptions, Redirects, RequestError};

const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_BYTES: usize = 1024 * 1024;
/// MCP asks for a revision in requests for metadata. None has been agreed yet, so the oldest is named.
const REVISION: &str = "2024-11-05";

pub(super) struct Fetcher {
    client: reqwest::Client,
    addresses: AddressFilter,
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{origin} is a local or reserved address")]
    FilteredAddress { origin: String },
    #[error("cannot reach {origin}: {cause}")]
    Unreachable { origin: String, cause: RequestError },
    #[error("{origin} answered HTTP {status}")]
    Unavailable { origin: String, status: StatusCode },
    #[error("{origin} answered with more than {MOST_BYTES} bytes")]
    TooLarge { origin: String },
}

impl Fetcher {
    pub(super) fn new(server: &Url, redirects: Redirects) -> Result<Self, ClientError> {
        let addresses = AddressFilter::for_server(server);
        let client = web::client(ClientOptions { addresses: Some(addresses), ..ClientOptions::new(redirects) })?;
        Ok(Self { client, addresses })
    }

    /// A passing failure is an error. Taken for "not here", it would send the login on to a worse guess.
    pub(super) async fn get(&self, url: &Url) -> Result<Response, FetchError> {
        let mut request = Request::new(Method::GET, url.clone());
        request.headers_mut().insert("mcp-protocol-version", HeaderValue::from_static(REVISION));
        let response = self.send(request).await?;
        let status = response.status();
        let asks_to_retry =
            matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_EARLY | StatusCode::TOO_MANY_REQUESTS);
        if status.is_server_error() || asks_to_retry {
            return Err(FetchError::Unavailable { origin: web::origin(url), status });
        }
        Ok(response)
    }

    pub(super) async fn post(&self, url: Url, body: &serde_json::Value) -> Result<Response, FetchError> {
        let mut request = Request::new(Method::POST, url);
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        *request.body_mut() = Some(body.to_string().into());
        self.send(request).await
    }

    async fn send(&self, mut request: Request) -> Result<Response, FetchError> {
        let origin = web::origin(request.url());
        if !self.addresses.allows_url(request.url()) {
            return Err(FetchError::FilteredAddress { origin });
        }
        *request.timeout_mut() = Some(TIMEOUT);
        self.client.execute(request).await.map_err(|error| FetchError::Unreachable { origin, cause: error.into() })
    }
}

/// Reads a whole body, unless it is too large to be metadata.
pub(super) async fn body(mut response: Response) -> Result<Vec<u8>, FetchError> {
    let origin = web::origin(response.url());
    let mut body = Vec::new();
    loop {
        match response.chunk().await {
            Ok(None) => return Ok(body),
            Ok(Some(chunk)) if body.len() + chunk.len() > MOST_BYTES => return Err(FetchError::TooLarge { origin }),
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Err(error) => return Err(FetchError::Unreachable { origin, cause: error.into() }),
        }
    }
}
