//! An OpenAI-compatible chat endpoint, and the ways in which one refuses.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

use crate::judge::{Cause, Failure};

const RETRIES: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(10);

pub struct EndpointOptions {
    pub url: String,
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

pub(crate) enum Refusal {
    /// No task can run.
    Unusable(anyhow::Error),
    Task(Failure),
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

    /// Without any credentials in it.
    pub(crate) fn address(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path().trim_end_matches('/'))
    }

    /// `is_first` allows for the time that a model takes to load.
    pub(crate) fn complete(
        &self,
        messages: &[Value],
        tools: &Value,
        seed: u64,
        is_first: bool,
    ) -> Result<Value, Refusal> {
        let EndpointOptions { temperature, max_tokens, timeout, .. } = self.options;
        let body = json!({"model": self.model, "messages": messages, "tools": tools, "stream": false,
            "temperature": temperature, "seed": seed % (1 << 31), "max_tokens": max_tokens});
        let timeout = if is_first { 2 * timeout } else { timeout };
        match self.exchange(|| self.client.post(self.url("chat/completions")).json(&body).timeout(timeout)) {
            Ok((status, reply)) if status.is_success() && reply["choices"][0].is_object() => Ok(reply),
            Ok((status, reply)) => Err(self.refusal(status, &reply)),
            Err(error) if error.is_timeout() && !error.is_connect() => {
                let detail = format!("no reply within {} s; raise --timeout", timeout.as_secs_f64());
                Err(Refusal::Task(Failure::new(Cause::TimedOut, detail)))
            }
            Err(error) => Err(Refusal::Unusable(self.unreachable(error))),
        }
    }

    /// The context length, where Ollama (once the model is loaded), vLLM, llama.cpp or LM Studio tells it.
    pub(crate) fn context_length(&self) -> Option<u64> {
        let get = |path: &str| {
            let reply = self.authorized(self.client.get(self.url(path))).timeout(LOOK_UP_TIMEOUT).send().ok()?;
            reply.error_for_status().ok()?.json::<Value>().ok()
        };
        let of_model = |path: &str, list: &str, name: &str, length: &str| {
            let is_ours = |model: &&Value| {
                model[name].as_str().is_some_and(|name| name == self.model || name == format!("{}:latest", self.model))
            };
            get(path)?[list].as_array()?.iter().find(is_ours)?[length].as_u64()
        };
        (of_model("../api/ps", "models", "name", "context_length"))
            .or_else(|| of_model("models", "data", "id", "max_model_len"))
            .or_else(|| get("../props")?["default_generation_settings"]["n_ctx"].as_u64())
            .or_else(|| of_model("../api/v0/models", "data", "id", "loaded_context_length"))
    }

    fn first_chat_model(&self) -> Result<String> {
        const OTHER_USES: [&str; 9] =
            ["embed", "rerank", "minilm", "bge-", "e5-", "whisper", "tts", "dall-e", "moderation"];
        let listed = self.exchange(|| self.client.get(self.url("models")).timeout(LOOK_UP_TIMEOUT));
        let (status, reply) = listed.map_err(|error| self.unreachable(error))?;
        let ids = reply["data"].as_array().into_iter().flatten().filter_map(|model| model["id"].as_str());
        match ids.into_iter().find(|id| !OTHER_USES.iter().any(|word| id.to_lowercase().contains(word))) {
            Some(id) => Ok(id.to_owned()),
            None if status.is_success() && reply.is_object() => bail!(
                "{} lists no chat model.\nfix: load one, or name it with --model or TOOL_GUARDIAN_PROVE_MODEL",
                self.address()
            ),
            None => Err(match self.refusal(status, &reply) {
                Refusal::Unusable(error) => error,
                Refusal::Task(failure) => {
                    anyhow!("{}\nfix: check the endpoint, or name a model with --model", failure.detail)
                }
            }),
        }
    }

    /// Tries again after 429 and 5xx. A body that is no JSON comes back as a string.
    fn exchange(&self, request: impl Fn() -> RequestBuilder) -> reqwest::Result<(StatusCode, Value)> {
        let mut attempt = 0;
        loop {
            let reply = self.authorized(request()).send()?;
            let status = reply.status();
            let asked = reply.headers().get("retry-after").and_then(|after| after.to_str().ok()?.parse().ok());
            let mut text = reply.text()?;
            if let Some(key) = self.options.key.as_ref().filter(|key| key.len() >= 8 || !status.is_success()) {
                text = text.replace(key, "***");
            }
            if attempt == RETRIES || status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
                return Ok((status, serde_json::from_str(&text).unwrap_or(Value::String(text))));
            }
            std::thread::sleep(
                asked.map_or(Duration::from_millis(250 << attempt), Duration::from_secs).min(LONGEST_PAUSE),
            );
            attempt += 1;
        }
    }

    fn refusal(&self, status: StatusCode, reply: &Value) -> Refusal {
        let places = [&reply["error"]["message"], &reply["error"], &reply["message"], &reply["detail"], reply];
        let message = places.into_iter().find_map(Value::as_str).map_or_else(|| reply.to_string(), str::to_owned);
        let message: String = message.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(400).collect();
        let (said, lower) =
            (format!("{} answered {status}: {message}", self.address()), reply.to_string().to_lowercase());
        let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        let fix = match status.as_u16() {
            401 | 403 => "set TOOL_GUARDIAN_PROVE_KEY to a key that it accepts",
            _ if has(&[
                "support tools",
                "support tool",
                "tool-choice",
                "tool choice",
                "--jinja",
                "tools are not supported",
            ]) =>
            {
                "choose a model that supports tools. llama.cpp needs --jinja, and vLLM --enable-auto-tool-choice with a --tool-call-parser"
            }
            _ if has(&["exceed_context", "context length", "context_length", "context size", "context window"]) => {
                return Refusal::Task(Failure::new(Cause::ContextOverflow, said));
            }
            _ if has(&["model"]) && has(&["not found", "not_found", "does not exist", "unknown model", "no model"]) => {
                "name a model that it has with --model or TOOL_GUARDIAN_PROVE_MODEL; `ollama list` shows Ollama's"
            }
            404 | 405 => "check the URL; it usually ends in /v1",
            400 | 422 if has(&["schema", "grammar", "unmarshal"]) => {
                return Refusal::Task(Failure::new(Cause::SchemaRejected, said));
            }
            _ => return Refusal::Task(Failure::new(Cause::EndpointError, said)),
        };
        Refusal::Unusable(anyhow!("{said}\nfix: {fix}"))
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        let cause = anyhow!(error.without_url());
        anyhow!(
            "cannot reach {}: {}\nfix: start the server (for Ollama, `ollama serve`), or correct the URL",
            self.address(),
            cause.root_cause()
        )
    }

    fn authorized(&self, request: RequestBuilder) -> RequestBuilder {
        self.options.key.iter().fold(request, RequestBuilder::bearer_auth)
    }

    fn url(&self, path: &str) -> Url {
        self.base.join(path).unwrap_or_else(|_| self.base.clone())
    }
}

/// Ends in a slash. A bare host means its `/v1`.
fn base_url(typed: &str) -> Option<Url> {
    let typed = typed.trim();
    let mut url = Url::parse(&if typed.contains("://") { typed.to_owned() } else { format!("http://{typed}") }).ok()?;
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
    url.set_path(&if path.is_empty() { "/v1/".to_owned() } else { path + "/" });
    ["http", "https"].contains(&url.scheme()).then_some(url)
}
