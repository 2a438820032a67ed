//! The client for an OpenAI-compatible chat endpoint, and what its errors mean.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

use crate::judge::{Cause, Failure};

const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(10);
/// A key shorter than this could be an ordinary word of the model's answer.
const SHORTEST_DISTINCT_KEY: usize = 8;

// Endpoints share no error codes, so their errors can only be recognised by these words.
const NO_TOOL_SUPPORT_WORDS: &[&str] =
    &["support tools", "support tool", "tool-choice", "tool choice", "--jinja", "tools are not supported"];
const OVERFLOW_WORDS: &[&str] =
    &["exceed_context", "context length", "context_length", "context size", "context window"];
const NOT_FOUND_WORDS: &[&str] = &["not found", "not_found", "does not exist", "unknown model", "no model"];
const BAD_SCHEMA_WORDS: &[&str] = &["schema", "grammar", "unmarshal"];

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
}

pub(crate) enum RequestError {
    /// No task can run, so the run ends.
    EndpointUnusable(anyhow::Error),
    /// This task fails, and the run goes on.
    TaskFailed(Failure),
}

impl Endpoint {
    pub(crate) fn new(options: EndpointOptions) -> Result<Self> {
        let base = base_url(&options.url)
            .context("the endpoint's URL cannot be read; write it like http://127.0.0.1:11434/v1")?;

        let is_local = matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let client = if is_local { Client::builder().no_proxy() } else { Client::builder() };
        let client = client.connect_timeout(LOOK_UP_TIMEOUT).build()?;
        let mut endpoint = Self { model: options.model.clone().unwrap_or_default(), base, client, options };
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
        &self,
        messages: &[Value],
        tools: &Value,
        seed: u64,
        is_first: bool,
    ) -> Result<Value, RequestError> {
        let EndpointOptions { temperature, max_tokens, timeout, .. } = self.options;
        let body = json!({"model": self.model, "messages": messages, "tools": tools, "stream": false,
            "temperature": temperature, "seed": seed % (1 << 31), "max_tokens": max_tokens});
        let timeout = if is_first { 2 * timeout } else { timeout };
        match self.send_with_retries(|| self.client.post(self.url("chat/completions")).json(&body).timeout(timeout)) {
            Ok((status, reply)) if status.is_success() && reply["choices"][0].is_object() => Ok(reply),
            Ok((status, reply)) => Err(self.classify_error(status, &reply)),
            Err(error) if error.is_timeout() && !error.is_connect() => {
                let detail = format!("no reply within {} s; raise --timeout", timeout.as_secs_f64());
                Err(RequestError::TaskFailed(Failure::new(Cause::TimedOut, detail)))
            }
            Err(error) => Err(RequestError::EndpointUnusable(self.connection_error(error))),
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
            .map_err(|error| self.connection_error(error))?;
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
        match self.classify_error(status, &reply) {
            RequestError::EndpointUnusable(error) => Err(error),
            RequestError::TaskFailed(failure) => {
                bail!("{}\nfix: check the endpoint, or name a model with --model", failure.detail)
            }
        }
    }

    /// Tries again after status 429 and 5xx. A body that is not JSON is returned as a JSON string.
    fn send_with_retries(&self, request: impl Fn() -> RequestBuilder) -> reqwest::Result<(StatusCode, Value)> {
        let mut attempt = 0;
        loop {
            let reply = self.authorized(request()).send()?;
            let status = reply.status();
            let requested_pause = retry_after(&reply);
            let text = self.without_key(reply.text()?, status);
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

    /// Decides whether an error reply ends the run or only the task.
    fn classify_error(&self, status: StatusCode, reply: &Value) -> RequestError {
        let detail = format!("{} answered {status}: {}", self.address(), error_message(reply));
        let unusable = |fix: &str| RequestError::EndpointUnusable(anyhow!("{detail}\nfix: {fix}"));
        let task_failed = |cause: Cause| RequestError::TaskFailed(Failure::new(cause, &detail));
        let body = reply.to_string().to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| body.contains(word));
        let code = status.as_u16();

        if matches!(code, 401 | 403) {
            unusable("set TOOL_GUARDIAN_PROVE_KEY to a key that it accepts")
        } else if mentions(NO_TOOL_SUPPORT_WORDS) {
            unusable(
                "choose a model that supports tools. llama.cpp needs --jinja, and vLLM --enable-auto-tool-choice with \
                 a --tool-call-parser",
            )
        } else if mentions(OVERFLOW_WORDS) {
            task_failed(Cause::ContextOverflow)
        } else if body.contains("model") && mentions(NOT_FOUND_WORDS) {
            unusable("name a model that it has with --model or TOOL_GUARDIAN_PROVE_MODEL; `ollama list` shows Ollama's")
        } else if matches!(code, 404 | 405) {
            unusable("check the URL; it usually ends in /v1")
        } else if matches!(code, 400 | 422) && mentions(BAD_SCHEMA_WORDS) {
            task_failed(Cause::SchemaRejected)
        } else {
            task_failed(Cause::EndpointError)
        }
    }

    fn connection_error(&self, error: reqwest::Error) -> anyhow::Error {
        // The URL may hold credentials.
        let cause = anyhow!(error.without_url());
        anyhow!(
            "cannot reach {}: {}\nfix: start the server (for Ollama, `ollama serve`), or correct the URL",
            self.address(),
            cause.root_cause()
        )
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

/// Returns the message of an error reply, wherever the endpoint put it, as one line of at most 400 characters.
fn error_message(reply: &Value) -> String {
    let places = [&reply["error"]["message"], &reply["error"], &reply["message"], &reply["detail"], reply];
    let message = match places.into_iter().find_map(Value::as_str) {
        Some(text) => text.to_owned(),
        None => reply.to_string(),
    };
    let words: Vec<_> = message.split_whitespace().collect();
    words.join(" ").chars().take(400).collect()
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
