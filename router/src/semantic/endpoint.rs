//! An OpenAI-compatible `/embeddings` endpoint.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::{text, web};

pub(super) struct Endpoint {
    client: reqwest::blocking::Client,
    url: Url,
    model: String,
    key: Option<String>,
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
    /// `base` may have `/v1` and `/embeddings`, or lack them.
    pub(super) fn new(base: &str, model: &str, key: Option<String>) -> Result<Self> {
        let url = Url::parse(base).ok().filter(|url| url.scheme().starts_with("http"));
        let mut url = url.context("the embeddings URL must be like http://127.0.0.1:11434/v1")?;
        let path = url.path().trim_end_matches('/').trim_end_matches("/embeddings").to_owned();
        url.set_path(&format!("{}/embeddings", if path.is_empty() { "/v1" } else { &path }));
        Ok(Self { client: reqwest::blocking::Client::builder().build()?, url, model: model.to_owned(), key })
    }

    pub(super) fn embed(&self, texts: &[&str], patience: Duration) -> Result<Vec<Vec<f32>>> {
        let origin = web::origin(&self.url);
        let request =
            self.client.post(self.url.clone()).timeout(patience).json(&json!({"model": self.model, "input": texts}));
        let request = self.key.iter().fold(request, reqwest::blocking::RequestBuilder::bearer_auth);
        let unreached = |error| anyhow!("cannot reach {origin}: {}", web::cause(error));
        let response = request.send().map_err(unreached)?;
        let (status, body) = (response.status(), response.text().map_err(unreached)?);
        if !status.is_success() {
            let said = self.key.iter().fold(text::one_line(&body), |said, key| said.replace(key, "***"));
            bail!("{origin} answered HTTP {status}: {}", text::clip(&said, 200));
        }
        let embeddings =
            serde_json::from_str::<Embeddings>(&body).ok().filter(|embeddings| embeddings.data.len() == texts.len());
        let mut data =
            embeddings.with_context(|| format!("{origin} did not answer with an embedding for each text"))?.data;
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}
