//! A scripted MCP client over Streamable HTTP, and a router started to serve it.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tool_guardian_fixtures::harness::{Client, Received};

use crate::conformance::rig::until;
use crate::usage;

pub(crate) const STATELESS_REVISION: &str = "2026-07-28";

/// `params` as revision 2026-07-28 wants them.
pub fn with_envelope(mut params: Value, capabilities: &Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(STATELESS_REVISION);
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities.clone();
    params
}

/// Stopped when dropped.
pub struct Served {
    pub process: Client,
    pub origin: String,
    pub http: reqwest::blocking::Client,
}

pub struct WebClient {
    http: reqwest::blocking::Client,
    url: String,
    /// `None` for a client of revision 2026-07-28.
    session: Option<Vec<(String, String)>>,
    capabilities: Value,
    last_id: u64,
}

/// The answer to one POST.
pub struct Exchange {
    pub status: u16,
    pub session: Option<String>,
    is_stream: bool,
    body: BufReader<reqwest::blocking::Response>,
}

impl Served {
    /// `flags` make the router serve HTTP, with `{address}` or `{port}` in them.
    pub fn start(command: &mut Command, flags: &[impl AsRef<str>], patience: Duration) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let fill =
            |flag: &str| flag.replace("{address}", &address.to_string()).replace("{port}", &address.port().to_string());
        let process = Client::spawn(command.args(flags.iter().map(|flag| fill(flag.as_ref()))))?;
        let http = reqwest::blocking::Client::builder().no_proxy().timeout(patience).build()?;
        let served = Self { process, origin: format!("http://{address}"), http };
        until(patience, "nothing listens", || TcpStream::connect(address).is_ok())
            .with_context(|| served.process.stderr())?;
        Ok(served)
    }

    pub fn stateless(&self, capabilities: &Value) -> WebClient {
        WebClient {
            http: self.http.clone(),
            url: format!("{}/mcp", self.origin),
            session: None,
            capabilities: capabilities.clone(),
            last_id: 0,
        }
    }

    /// After the handshake.
    pub fn session(&self, capabilities: &Value) -> Result<WebClient> {
        let mut client = WebClient { session: Some(Vec::new()), ..self.stateless(capabilities) };
        let params = json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": {"name": "scripted-client", "version": "1"}});
        let mut opening = client.send("initialize", params)?;
        ensure!(!opening.response()?.is_error(), "initialize was refused");
        let id = opening.session.map(|id| ("mcp-session-id".to_owned(), id));
        client.session =
            Some(id.into_iter().chain([("mcp-protocol-version".to_owned(), "2025-06-18".to_owned())]).collect());
        client.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}), &[])?;
        Ok(client)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if usage::is_running(self.process.pid()) || !cfg!(target_os = "linux") {
            usage::terminate(self.process.pid());
        }
    }
}

impl WebClient {
    pub fn request(&mut self, method: &str, params: Value) -> Result<Received> {
        self.send(method, params)?.response()
    }

    pub fn send(&mut self, method: &str, params: Value) -> Result<Exchange> {
        self.send_with(method, params, &[])
    }

    /// `headers` replace the usual ones.
    pub fn send_with(&mut self, method: &str, mut params: Value, headers: &[(&str, &str)]) -> Result<Exchange> {
        self.last_id += 1;
        let name = params["name"].as_str().or(params["uri"].as_str()).map(str::to_owned);
        let mut usual = Vec::new();
        if self.session.is_none() {
            params = with_envelope(params, &self.capabilities);
            usual.extend([("mcp-protocol-version", STATELESS_REVISION), ("mcp-method", method)]);
            usual.extend(name.as_deref().map(|name| ("mcp-name", name)));
        }
        self.post(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
            &[&usual, headers].concat(),
        )
    }

    pub fn post(&self, body: &Value, headers: &[(&str, &str)]) -> Result<Exchange> {
        let mut all = std::collections::BTreeMap::from([
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
        ]);
        all.extend(
            self.session
                .iter()
                .flatten()
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .chain(headers.iter().copied()),
        );
        let request =
            all.into_iter().fold(self.http.post(&self.url), |request, (name, value)| request.header(name, value));
        let response = request.body(body.to_string()).send()?;
        let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let is_stream = header("content-type").is_some_and(|kind| kind.contains("event-stream"));
        Ok(Exchange {
            status: response.status().as_u16(),
            session: header("mcp-session-id"),
            is_stream,
            body: BufReader::new(response),
        })
    }
}

impl Exchange {
    pub fn message(&mut self) -> Result<Received> {
        let (is_stream, status) = (self.is_stream, self.status);
        let data = |line: String| if is_stream { line.strip_prefix("data:").map(str::to_owned) } else { Some(line) };
        let mut lines = (&mut self.body).lines().map_while(Result::ok).filter_map(data);
        lines
            .find(|line| !line.trim().is_empty())
            .map(Received::new)
            .with_context(|| format!("HTTP {status} with no further message"))
    }

    pub fn response(&mut self) -> Result<Received> {
        loop {
            let message = self.message()?;
            if message.method.is_none() {
                return Ok(message);
            }
        }
    }
}
