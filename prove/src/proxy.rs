//! Runs `tool-guardian proxy` for the arm `proxy`, and plays both its client and its model server.
//!
//! The proxy may ask the model several times for one reply, and with other tools than the client's. Standing behind it
//! is the only way to count what the model really reads.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::blocking::Client;
use serde_json::Value;
use tool_guardian_fixtures::harness::Sandbox;

use crate::endpoint::RequestError;

const WAIT_FOR_START: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(2);
const LISTENING: &str = "listening on ";

pub(crate) struct Proxy {
    process: Child,
    log: PathBuf,
    url: String,
    client: Client,
    /// The proxy takes this for its model server.
    listener: TcpListener,
}

impl Proxy {
    pub(crate) fn start(program: &Path, sandbox: &Sandbox) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let client = Client::builder().no_proxy().timeout(None).build()?;
        let log = sandbox.path("proxy.log");
        let mut command = sandbox.command(program);
        command.args(["proxy", "--listen", "0", "--upstream", &listener.local_addr()?.to_string()]);
        // Naming an empty `.env` keeps the proxy from looking for one above the throw-away home.
        command.arg("--env-file").arg(sandbox.write(".env", "")?);
        let process = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?).spawn()?;
        let mut proxy = Self { process, log, url: String::new(), client, listener };
        let started = Instant::now();
        while proxy.url.is_empty() {
            let said = std::fs::read_to_string(&proxy.log)?;
            if let Some((origin, _)) = said.split_once(LISTENING).and_then(|(_, rest)| rest.split_once(',')) {
                proxy.url = format!("{origin}/v1/chat/completions");
            }
            let is_running = proxy.process.try_wait()?.is_none();
            ensure!(is_running && started.elapsed() < WAIT_FOR_START, "the proxy did not start: {said}");
            std::thread::sleep(POLL);
        }
        Ok(proxy)
    }

    /// Sends a request to the proxy, and returns its reply. `ask_model` answers each request that the proxy makes.
    pub(crate) fn complete(
        &self,
        request: &Value,
        mut ask_model: impl FnMut(&Value) -> Result<Value, RequestError>,
    ) -> Result<Value, RequestError> {
        let unusable = |error: anyhow::Error| RequestError::EndpointUnusable(error.context("the proxy failed"));
        let request = self.client.post(&self.url).json(request);
        let asking = std::thread::spawn(move || request.send()?.error_for_status()?.json::<Value>());
        while !asking.is_finished() {
            let Ok((stream, _)) = self.listener.accept() else {
                std::thread::sleep(POLL);
                continue;
            };
            let reply = ask_model(&read_request(&stream).map_err(unusable)?)?;
            write_reply(&stream, &reply).map_err(|error| unusable(error.into()))?;
        }
        asking.join().ok().context("no reply").and_then(|reply| Ok(reply?)).map_err(unusable)
    }

    /// Returns what the proxy has said of each request: the tools that it chose, and what it did besides.
    pub(crate) fn log(&self) -> Vec<String> {
        let said = std::fs::read_to_string(&self.log).unwrap_or_default();
        let lines = said.lines().skip_while(|line| !line.contains(LISTENING)).skip(1);
        lines.map(|line| line.trim_start_matches("tool-guardian: ").to_owned()).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The proxy always says how long a chat request is, and opens a connection for each.
fn read_request(stream: &TcpStream) -> Result<Value> {
    stream.set_nonblocking(false)?;
    let mut reader = BufReader::new(stream);
    let mut length = 0;
    for line in reader.by_ref().lines() {
        match line?.to_ascii_lowercase().split_once(':') {
            Some(("content-length", value)) => length = value.trim().parse()?,
            None if length > 0 => break,
            _ => {}
        }
    }
    Ok(serde_json::from_reader(reader.take(length))?)
}

fn write_reply(mut stream: &TcpStream, reply: &Value) -> io::Result<()> {
    let body = reply.to_string();
    let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close";
    stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}
