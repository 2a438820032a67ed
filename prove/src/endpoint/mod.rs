//! The client for an OpenAI-compatible chat endpoint.

mod errors;
mod parameters;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

use crate::failure::{Cause, Failure};
pub(crate) use errors::RequestError;
use parameters::Parameters;

const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LOADING_PAUSE: Duration = Duration::from_secs(1);
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(10);
/// A key shorter than this could be an ordinary word of the model's answer.
const SHORTEST_DISTINCT_KEY: usize = 8;

pub struct EndpointOptions {
    pub url: String,
    /// Without a name, the first chat model that the endpoint lists is used.
    pub model: Option<String>,
    pub key: Option<String>,
    pub timeout: Duration,
    pub max_tokens: u64,
    pub temperature: f64,
}

pub(crate) struct Endpoint {
    pub(crate) model: String,
    base: Url,
    client: Client,
    options: EndpointOptions,
    parameters: Parameters,
    /// These tell the user how requests had to be changed. The runner takes them from here.
    pub(crate) notes: Vec<&'static str>,
}

impl Endpoint {
    pub(crate) fn new(options: EndpointOptions) -> Result<Self> {
        let base = base_url(&options.url)
            .context("the endpoint's URL cannot be read; write it like http://127.0.0.1:11434/v1")?;

        let is_local = matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let client = if is_local { Client::builder().no_proxy() } else { Client::builder() };
        let client = client.connect_timeout(LOOK_UP_TIMEOUT).build()?;
        let parameters = Parameters::new(options.max_tokens, options.temperature);
        let model = options.model.clone().unwrap_or_default();
        let mut endpoint = Self { model, base, client, options, parameters, notes: Vec::new() };
        if endpoint.model.is_empty() {
            endpoint.model = endpoint.first_chat_model()?;
        }
        Ok(endpoint)
    }

    /// Returns the URL without any credentials, so that it can be printed.
    pub(crate) fn address(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path().trim_end_matches('/'))
    }

    /// Sends a chat request and returns the reply's body. The first request of a task gets twice the timeout, because
    /// the model may have to be loaded.
    pub(crate) fn complete(
        &mut self,
        messages: &[Value],
        tools: &Value,
        seed: u64,
        is_first: bool,
    ) -> Result<Value, RequestError> {
        let timeout = if is_first { 2 * self.options.timeout } else { self.options.timeout };
        loop {
            let mut body = json!({"model": self.model, "messages": messages, "tools": tools, "stream": false});
            for (name, value) in self.parameters.to_json(seed) {
                body[name] = value;
            }
            let sent =
                self.send_with_retries(|| self.client.post(self.url("chat/completions")).json(&body).timeout(timeout));
            let (status, reply) = match sent {
                Ok((status, reply)) if status.is_success() && reply["choices"][0].is_object() => return Ok(reply),
                Ok(refusal) => refusal,
                Err(error) if error.is_timeout() && !error.is_connect() => {
                    let detail = format!("no reply within {} s; raise --timeout", timeout.as_secs_f64());
                    return Err(Failure::new(Cause::TimedOut, detail).into());
                }
                Err(error) => {
                    return Err(RequestError::EndpointUnusable(errors::of_connection(&self.address(), error)));
                }
            };
            let error = errors::classify(&self.address(), status, &reply);
            // An overflow's message may name a parameter too.
            let is_unexplained =
                matches!(&error, RequestError::TaskFailed(failure) if failure.cause == Cause::EndpointError);
            if is_unexplained
                && matches!(status.as_u16(), 400 | 422)
                && let Some(note) = self.parameters.adapt_to(&reply.to_string().to_lowercase())
            {
                self.notes.push(note);
            } else {
                return Err(error);
            }
        }
    }

    /// Returns the model's context length, if the endpoint tells it. Each kind of endpoint has its own route for that.
    pub(crate) fn context_length(&self) -> Option<u64> {
        let from_ollama =
            || self.find_model(&self.get_json("../api/ps")?["models"], "name")?["context_length"].as_u64();
        let from_vllm = || self.find_model(&self.get_json("models")?["data"], "id")?["max_model_len"].as_u64();
        let from_llama_cpp = || self.get_json("../props")?["default_generation_settings"]["n_ctx"].as_u64();
        let from_lm_studio =
            || self.find_model(&self.get_json("../api/v0/models")?["data"], "id")?["loaded_context_length"].as_u64();
        from_ollama().or_else(from_vllm).or_else(from_llama_cpp).or_else(from_lm_studio)
    }

    fn get_json(&self, path: &str) -> Option<Value> {
        let reply = self.authorized(self.client.get(self.url(path))).timeout(LOOK_UP_TIMEOUT).send().ok()?;
        reply.error_for_status().ok()?.json().ok()
    }

    /// Returns our model's entry in a list of models. Ollama adds `:latest` to a name that has no tag.
    fn find_model<'a>(&self, models: &'a Value, name_key: &str) -> Option<&'a Value> {
        let tagged = format!("{}:latest", self.model);
        models.as_array()?.iter().find(|model| model[name_key] == self.model || model[name_key] == tagged)
    }

    fn first_chat_model(&self) -> Result<String> {
        let (status, reply) = self
            .send_with_retries(|| self.client.get(self.url("models")).timeout(LOOK_UP_TIMEOUT))
            .map_err(|error| errors::of_connection(&self.address(), error))?;
        let mut ids = reply["data"].as_array().into_iter().flatten().filter_map(|model| model["id"].as_str());
        if let Some(id) = ids.find(|id| is_chat_model(id)) {
            return Ok(id.to_owned());
        }
        if status.is_success() && reply.is_object() {
            bail!(
                "{} lists no chat model.\nfix: load one, or name it with --model or TOOL_GUARDIAN_PROVE_MODEL",
                self.address()
            );
        }
        match errors::classify(&self.address(), status, &reply) {
            RequestError::EndpointUnusable(error) => Err(error),
            RequestError::TaskFailed(failure) => {
                bail!("{}\nfix: check the endpoint, or name a model with --model", failure.detail)
            }
        }
    }

    /// Tries again after status 429 and 5xx, and for as long as the timeout while the model is loading. A body
    /// that is not JSON is returned as a JSON string.
    fn send_with_retries(&self, request: impl Fn() -> RequestBuilder) -> reqwest::Result<(StatusCode, Value)> {
        let started = Instant::now();
        let mut attempt = 0;
        loop {
            let reply = self.authorized(request()).send()?;
            let status = reply.status();
            let requested_pause = retry_after(&reply);
            let text = self.without_key(reply.text()?, status);
            if errors::is_loading(status, &text) && started.elapsed() < self.options.timeout {
                std::thread::sleep(LOADING_PAUSE);
                continue;
            }
            let is_temporary = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
            if !is_temporary || attempt == RETRIES {
                return Ok((status, serde_json::from_str(&text).unwrap_or(Value::String(text))));
            }
            let pause = requested_pause.unwrap_or(FIRST_PAUSE * 2_u32.pow(attempt));
            std::thread::sleep(pause.min(LONGEST_PAUSE));
            attempt += 1;
        }
    }

    /// An endpoint may repeat the key, and its replies are printed and saved.
    fn without_key(&self, text: String, status: StatusCode) -> String {
        match &self.options.key {
            Some(key) if key.len() >= SHORTEST_DISTINCT_KEY || !status.is_success() => text.replace(key, "***"),
            _ => text,
        }
    }

    fn authorized(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.options.key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    fn url(&self, path: &str) -> Url {
        self.base.join(path).unwrap_or_else(|_| self.base.clone())
    }
}

/// A list of models does not say what each is for, so this goes by the name.
fn is_chat_model(id: &str) -> bool {
    const OTHER_USES: [&str; 9] =
        ["embed", "rerank", "minilm", "bge-", "e5-", "whisper", "tts", "dall-e", "moderation"];
    let id = id.to_lowercase();
    !OTHER_USES.iter().any(|word| id.contains(word))
}

fn retry_after(reply: &Response) -> Option<Duration> {
    let seconds = reply.headers().get("retry-after")?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}

/// Turns what the user typed into a URL that ends in a slash, to which routes can be joined. A bare host means its
/// `/v1`.
fn base_url(typed: &str) -> Option<Url> {
    let typed = typed.trim();
    let with_scheme = if typed.contains("://") { typed.to_owned() } else { format!("http://{typed}") };
    let mut url = Url::parse(&with_scheme).ok()?;
    if !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    let path = if path.is_empty() { "/v1/".to_owned() } else { format!("{path}/") };
    url.set_path(&path);
    Some(url)
}
