//! An OpenAI-compatible `/embeddings` endpoint.

use std::time::{Duration, Instant};

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::web::{self, ClientError, ClientOptions, Redirects, RequestError};
use tool_guardian_core::text;

/// A request that gets HTTP 429 is made again this often, if its time allows.
const MOST_WAITS: u32 = 3;

pub(super) struct Endpoint {
    client: reqwest::Client,
    url: Url,
    model: String,
    key: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("the embeddings URL must be like http://127.0.0.1:11434/v1")]
    MalformedUrl,
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("cannot reach {origin}: {cause}")]
    Unreachable { origin: String, cause: RequestError },
    #[error("{origin} answered HTTP {status}: {excerpt}")]
    Refused { origin: String, status: StatusCode, excerpt: String },
    #[error("{origin} did not answer with an embedding for each text")]
    Incomplete { origin: String },
}

#[derive(Deserialize)]
struct Embeddings {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Endpoint {
    pub(super) fn new(base: &str, model: &str, key: Option<String>) -> Result<Self, EndpointError> {
        let url = embeddings_url(base).ok_or(EndpointError::MalformedUrl)?;
        let client = web::client(ClientOptions::new(Redirects::Never))?;
        Ok(Self { client, url, model: model.to_owned(), key })
    }

    /// Returns a vector for each text, in the order of the texts.
    pub(super) async fn embed(&self, texts: &[String], timeout: Duration) -> Result<Vec<Vec<f32>>, EndpointError> {
        let origin = web::origin(&self.url);
        let (status, body) = match self.post(texts, timeout).await {
            Ok(answer) => answer,
            Err(cause) => return Err(EndpointError::Unreachable { origin, cause }),
        };
        if !status.is_success() {
            return Err(EndpointError::Refused { origin, status, excerpt: self.excerpt(&body) });
        }
        let mut data = match serde_json::from_str(&body) {
            Ok(Embeddings { data }) if data.len() == texts.len() => data,
            _ => return Err(EndpointError::Incomplete { origin }),
        };
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }

    async fn post(&self, texts: &[String], timeout: Duration) -> Result<(StatusCode, String), RequestError> {
        let body = json!({"model": self.model, "input": texts});
        let deadline = Instant::now() + timeout;
        let mut waits = 0;
        loop {
            let time_left = deadline.saturating_duration_since(Instant::now());
            let mut request = self.client.post(self.url.clone()).timeout(time_left).json(&body);
            if let Some(key) = &self.key {
                request = request.bearer_auth(key);
            }
            let response = web::send_following(request, |_| true).await?;
            let wait = web::retry_after(response.headers()).unwrap_or(Duration::from_secs(1 << waits));
            let has_time = wait < deadline.saturating_duration_since(Instant::now());
            if response.status() != StatusCode::TOO_MANY_REQUESTS || waits == MOST_WAITS || !has_time {
                return Ok((response.status(), response.text().await?));
            }
            waits += 1;
            tokio::time::sleep(wait).await;
        }
    }

    /// Returns the start of an error's body without the key, which some endpoints repeat.
    fn excerpt(&self, body: &str) -> String {
        let mut line = text::one_line(body);
        if let Some(key) = &self.key {
            line = line.replace(key, "***");
        }
        text::clip(&line, 200).into_owned()
    }
}

/// `base` may end in `/embeddings` already. A host alone gets `/v1` too.
fn embeddings_url(base: &str) -> Option<Url> {
    let mut url = Url::parse(base).ok().filter(|url| url.scheme().starts_with("http"))?;
    let path = url.path().trim_end_matches('/').trim_end_matches("/embeddings");
    let path = format!("{}/embeddings", if path.is_empty() { "/v1" } else { path });
    url.set_path(&path);
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_is_completed() {
        for base in ["http://a.test", "http://a.test/v1/", "http://a.test/v1/embeddings"] {
            assert_eq!(embeddings_url(base).unwrap().as_str(), "http://a.test/v1/embeddings");
        }
        assert_eq!(embeddings_url("http://a.test/api?v=2").unwrap().as_str(), "http://a.test/api/embeddings?v=2");
        assert_eq!(embeddings_url("localhost:11434"), None);
    }
}
