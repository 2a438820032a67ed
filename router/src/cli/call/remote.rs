//! Reaches a router that `--http` runs, with requests of revision 2026-07-28, which need no session.

use anyhow::{Context, Result};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::json;
use tool_guardian_core::json::{self, Json, JsonBuf, Object};
use tool_guardian_engine::config::{Settings, TOKEN_VARIABLE};
use tool_guardian_engine::web::{self, ClientOptions, Redirects};
use tool_guardian_engine::wire::event_stream::{EventParser, StreamPosition};
use tool_guardian_engine::wire::{self, RpcError, headers, stateless};
use url::Url;

use super::Failure;
use crate::cli::terminal;
use crate::client_habits::WHOLE_RESULT_KEY;
use crate::front::catalogue_request::{CATALOGUE_METHOD, Inventory};

/// A server that keeps asking must not keep the command running for ever.
const MOST_ROUNDS: usize = 10;

pub(super) struct RemoteRouter {
    client: reqwest::Client,
    url: Url,
    token: Option<String>,
}

impl RemoteRouter {
    /// `typed` is a URL, or what `--http` takes.
    pub(super) fn new(typed: &str, settings: &Settings) -> Result<Self> {
        let address = match typed.parse::<u16>() {
            Ok(port) => format!("http://127.0.0.1:{port}"),
            Err(_) if !typed.contains("://") => format!("http://{typed}"),
            Err(_) => typed.to_owned(),
        };
        let url = Url::parse(&address).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.context("--url is no address. Write it like http://127.0.0.1:8765/mcp")?;
        if url.path() == "/" {
            url.set_path("/mcp");
        }
        Ok(Self { client: web::client(ClientOptions::new(Redirects::Never))?, url, token: settings.http.token.clone() })
    }

    pub(super) async fn inventory(&self, name: Option<&str>) -> Result<Inventory, Failure> {
        let answer = self.request(CATALOGUE_METHOD, json!({"name": name}).into()).await?;
        Ok(Inventory::of_json(answer.as_json()))
    }

    /// The router asks about a call by answering it with its questions, and goes on when it is sent again with the answers.
    pub(super) async fn call(&self, tool: &str, arguments: Json<'_>) -> Result<JsonBuf, Failure> {
        let first = Object::from_iter([("name", json::quote(tool).as_json()), ("arguments", arguments)]).to_json();
        let mut params = first.clone();
        for _ in 0..MOST_ROUNDS {
            let result = self.request("tools/call", params).await?;
            if !stateless::requires_input(result.as_json()) {
                return Ok(stateless::without_own_members(result.as_json()));
            }
            let mut answers = JsonBuf::empty_object();
            for (key, question) in result.as_json().get("inputRequests").into_iter().flat_map(Json::entries) {
                answers
                    .set(&key, super::answer_at_terminal(question.get("params").unwrap_or(Json::NULL)).await.as_json());
            }
            params = first.clone();
            params.set("inputResponses", answers.as_json());
            if let Some(state) = result.as_json().get("requestState") {
                params.set("requestState", state);
            }
        }
        Err(Failure(format!("{tool} keeps asking for input that a command cannot give")))
    }

    async fn request(&self, method: &str, mut params: JsonBuf) -> Result<JsonBuf, Failure> {
        let capabilities = if terminal::is_someone_to_ask() { json!({"elicitation": {"form": {}}}) } else { json!({}) };
        let meta = json!({
            stateless::VERSION_KEY: stateless::REVISION,
            stateless::CLIENT_KEY: wire::implementation(),
            stateless::CAPABILITIES_KEY: capabilities,
            WHOLE_RESULT_KEY: true,
        });
        params.set("_meta", JsonBuf::from(meta).as_json());
        let mut message = JsonBuf::from(json!({"jsonrpc": "2.0", "id": 1, "method": method}));
        message.set("params", params.as_json());

        let mut post = self.client.post(self.url.clone()).header(headers::VERSION, stateless::REVISION);
        post = post.header(CONTENT_TYPE, "application/json").header(ACCEPT, "application/json, text/event-stream");
        for (name, value) in headers::repeated(method, &params.as_json().members(), &[]) {
            post = post.header(name, headers::encode(&value));
        }
        if let Some(token) = &self.token {
            post = post.bearer_auth(token);
        }
        let response = post.body(message.into_string()).send().await.map_err(|error| self.unreachable(error))?;
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.unreachable(error))?;

        let origin = web::origin(&self.url);
        let reply = last_message(&body);
        let member = |key| reply.as_ref()?.as_json().get(key).map(Json::to_buf);
        member("result").ok_or_else(|| {
            Failure(match member("error").map(RpcError) {
                _ if status == 401 => format!("{origin} wants the router's token. Set {TOKEN_VARIABLE}"),
                Some(error) if error.code() != Some(RpcError::METHOD_NOT_FOUND) => {
                    format!("{origin} answered: {error}")
                }
                _ => format!("{origin} is no Tool Guardian of this version (HTTP {status}). Check --url"),
            })
        })
    }

    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let advice = if error.is_connect() {
            "Start it with `tool-guardian --http`"
        } else {
            "A call may have run all the same"
        };
        Failure(format!("no answer from {}: {}. {advice}", web::origin(&self.url), web::cause(error)))
    }
}

/// The body is one message, or a stream of events that ends with the response.
fn last_message(mut body: &[u8]) -> Option<JsonBuf> {
    let parse = |bytes: &[u8]| Some(Json::parse(str::from_utf8(bytes).ok()?)?.to_buf());
    if let Some(message) = parse(body) {
        return Some(message);
    }
    let (mut parser, mut position, mut last) = (EventParser::default(), StreamPosition::default(), None);
    while !body.is_empty() {
        let (taken, event) = parser.push(body, &mut position);
        body = &body[taken..];
        last = event.or(last);
    }
    parse(&last?.data)
}
