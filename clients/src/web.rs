//! A scripted MCP client over Streamable HTTP, and a router started to serve it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tool_guardian_fixtures::harness::{Client, Received};

use crate::usage;
use crate::wait::wait_until;

pub(crate) const STATELESS_REVISION: &str = "2026-07-28";
const SESSION_REVISION: &str = "2025-06-18";

/// Adds the revision and the client's capabilities to `params`. Revision 2026-07-28 has no handshake, so each request
/// carries them.
pub fn with_envelope(mut params: Value, capabilities: &Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(STATELESS_REVISION);
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities.clone();
    params
}

/// A router process that serves HTTP on loopback. It is stopped when this is dropped.
pub struct HttpRouter {
    /// The process, for its id, its standard error and its exit. No MCP is spoken on its stdio.
    pub process: Client,
    /// The start of the router's URLs, such as `http://127.0.0.1:4711`.
    pub origin: String,
    pub http: reqwest::blocking::Client,
}

#[doc(hidden)]
pub use HttpRouter as Served;

pub struct WebClient {
    http: reqwest::blocking::Client,
    url: String,
    /// The headers that each request of the session carries. A client of revision 2026-07-28 has no session.
    session_headers: Option<Vec<(&'static str, String)>>,
    capabilities: Value,
    last_id: u64,
}

/// The answer to one POST, whose messages are read as they arrive.
pub struct Exchange {
    pub status: u16,
    /// The value of the `Mcp-Session-Id` header.
    pub session: Option<String>,
    is_stream: bool,
    body: BufReader<reqwest::blocking::Response>,
}

impl HttpRouter {
    /// Starts the router on a free port, and waits until it listens.
    ///
    /// `flags` are the arguments that make it serve HTTP, with `{address}` or `{port}` to be filled in.
    pub fn start(command: &mut Command, flags: &[impl AsRef<str>], patience: Duration) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        for flag in flags {
            let flag = flag.as_ref().replace("{address}", &address.to_string());
            command.arg(flag.replace("{port}", &address.port().to_string()));
        }
        let process = Client::spawn(command)?;
        let http = reqwest::blocking::Client::builder().no_proxy().timeout(patience).build()?;
        let router = Self { process, origin: format!("http://{address}"), http };
        wait_until(patience, "nothing listens", || TcpStream::connect(address).is_ok())
            .with_context(|| router.process.stderr())?;
        Ok(router)
    }

    /// Returns a client of revision 2026-07-28.
    pub fn stateless(&self, capabilities: &Value) -> WebClient {
        WebClient {
            http: self.http.clone(),
            url: format!("{}/mcp", self.origin),
            session_headers: None,
            capabilities: capabilities.clone(),
            last_id: 0,
        }
    }

    /// Returns a client of an older revision that has completed its handshake.
    pub fn session(&self, capabilities: &Value) -> Result<WebClient> {
        let mut client = WebClient { session_headers: Some(Vec::new()), ..self.stateless(capabilities) };
        let params = json!({
            "protocolVersion": SESSION_REVISION,
            "capabilities": capabilities,
            "clientInfo": {"name": "scripted-client", "version": "1"},
        });
        let mut exchange = client.send("initialize", params)?;
        ensure!(!exchange.response()?.is_error(), "initialize was refused");
        let mut headers = vec![("mcp-protocol-version", SESSION_REVISION.to_owned())];
        if let Some(id) = exchange.session {
            headers.push(("mcp-session-id", id));
        }
        client.session_headers = Some(headers);
        client.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}), &[])?;
        Ok(client)
    }
}

impl Drop for HttpRouter {
    fn drop(&mut self) {
        // The id of a process that has ended may belong to another one by now. Only on Linux can we tell that it ended.
        let has_ended = cfg!(target_os = "linux") && !usage::is_running(self.process.pid());
        if !has_ended {
            usage::terminate(self.process.pid());
        }
    }
}

impl WebClient {
    /// Sends a request and waits for its response.
    pub fn request(&mut self, method: &str, params: Value) -> Result<Received> {
        self.send(method, params)?.response()
    }

    /// Sends a request, and returns as soon as the answer's headers have arrived.
    pub fn send(&mut self, method: &str, params: Value) -> Result<Exchange> {
        self.send_with(method, params, &[])
    }

    /// Does what [`Self::send`] does, with more headers. Each replaces a usual header of the same name.
    pub fn send_with(&mut self, method: &str, mut params: Value, headers: &[(&str, &str)]) -> Result<Exchange> {
        self.last_id += 1;
        let name = params["name"].as_str().or(params["uri"].as_str()).map(str::to_owned);
        let mut all_headers = Vec::new();
        if self.session_headers.is_none() {
            params = with_envelope(params, &self.capabilities);
            all_headers.push(("mcp-protocol-version", STATELESS_REVISION));
            all_headers.push(("mcp-method", method));
            if let Some(name) = &name {
                all_headers.push(("mcp-name", name));
            }
        }
        all_headers.extend_from_slice(headers);
        self.post(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}), &all_headers)
    }

    /// Posts any message. Of two headers with the same name, the later one is sent.
    pub fn post(&self, body: &Value, headers: &[(&str, &str)]) -> Result<Exchange> {
        let mut all_headers =
            BTreeMap::from([("accept", "application/json, text/event-stream"), ("content-type", "application/json")]);
        for (name, value) in self.session_headers.iter().flatten() {
            all_headers.insert(name, value);
        }
        all_headers.extend(headers.iter().copied());
        let mut request = self.http.post(&self.url);
        for (name, value) in all_headers {
            request = request.header(name, value);
        }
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
    /// Waits for the next message of any kind.
    pub fn message(&mut self) -> Result<Received> {
        for line in (&mut self.body).lines().map_while(Result::ok) {
            let data = if self.is_stream { line.strip_prefix("data:").unwrap_or_default() } else { &line };
            if !data.trim().is_empty() {
                return Ok(Received::new(data.to_owned()));
            }
        }
        bail!("HTTP {} with no further message", self.status)
    }

    /// Waits for the response, and skips any requests and notifications before it.
    pub fn response(&mut self) -> Result<Received> {
        loop {
            let message = self.message()?;
            if message.method.is_none() {
                return Ok(message);
            }
        }
    }
}
