//! Talks to one MCP server process on stdio, a line at a time.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use crate::Received;

pub struct Client {
    /// How long to wait for a message, or for the exit.
    pub patience: Duration,
    child: Child,
    input: Option<ChildStdin>,
    /// Holds one line, so the server's output is read only while the script waits for something.
    output: Receiver<String>,
    unclaimed: VecDeque<Received>,
    stderr: Arc<Mutex<Vec<u8>>>,
    last_id: u64,
}

impl Client {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let (stdout, mut errors) = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;

        let (sender, output) = sync_channel(1);
        std::thread::spawn(move || {
            let lines = BufReader::with_capacity(1 << 16, stdout).split(b'\n').map_while(Result::ok);
            lines.map(|line| String::from_utf8_lossy(&line).into_owned()).try_for_each(|line| sender.send(line))
        });
        let stderr = Arc::<Mutex<Vec<u8>>>::default();
        let collected = stderr.clone();
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = errors.read(&mut chunk) {
                collected.lock().unwrap_or_else(PoisonError::into_inner).extend(&chunk[..length]);
            }
        });
        let (input, patience) = (child.stdin.take(), Duration::from_secs(60));
        Ok(Self { patience, child, input, output, unclaimed: VecDeque::new(), stderr, last_id: 0 })
    }

    /// The whole handshake. Returns the answer to `initialize`.
    pub fn initialize(&mut self, revision: &str, capabilities: &Value) -> Result<Received> {
        let client = json!({"name": "scripted-client", "version": "1"});
        let params = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": client});
        let answer = self.request("initialize", params)?;
        self.notify("notifications/initialized", "{}")?;
        Ok(answer)
    }

    /// Here and below, `params` and `arguments` are JSON text or a `Value`.
    pub fn request(&mut self, method: &str, params: impl Display) -> Result<Received> {
        let id = self.send_request(method, params)?;
        self.response(id)
    }

    pub fn call(&mut self, tool: &str, arguments: impl Display) -> Result<Received> {
        let id = self.send_call(tool, arguments)?;
        self.response(id)
    }

    pub fn send_call(&mut self, tool: &str, arguments: impl Display) -> Result<u64> {
        self.send_request("tools/call", format_args!(r#"{{"name":{},"arguments":{arguments}}}"#, json!(tool)))
    }

    pub fn send_request(&mut self, method: &str, params: impl Display) -> Result<u64> {
        self.last_id += 1;
        let (id, method) = (self.last_id, json!(method));
        self.send_line(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{method},"params":{params}}}"#))?;
        Ok(id)
    }

    pub fn notify(&mut self, method: &str, params: impl Display) -> Result<()> {
        self.send_line(format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, json!(method)))
    }

    pub fn answer(&mut self, request: &Received, result: impl Display) -> Result<()> {
        self.send_line(format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request.id))
    }

    pub fn send_line(&mut self, line: impl Into<Vec<u8>>) -> Result<()> {
        let mut line = line.into();
        line.push(b'\n');
        self.input.as_mut().context("the input is closed")?.write_all(&line).context("the server takes no input")
    }

    pub fn response(&mut self, id: impl Into<Value>) -> Result<Received> {
        let id = id.into();
        self.wait_for(|message| message.method.is_none() && message.id == id)
    }

    /// The server's next request or notification with this method.
    pub fn incoming(&mut self, method: &str) -> Result<Received> {
        self.wait_for(|message| message.method.as_deref() == Some(method))
    }

    /// Messages that arrive before the wanted one are kept for later.
    pub fn wait_for(&mut self, is_wanted: impl Fn(&Received) -> bool) -> Result<Received> {
        if let Some(message) = self.unclaimed.iter().position(&is_wanted).and_then(|at| self.unclaimed.remove(at)) {
            return Ok(message);
        }
        let deadline = Instant::now() + self.patience;
        loop {
            let line = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            let message = Received::new(line.map_err(|error| match error {
                RecvTimeoutError::Timeout => anyhow!("no answer within {:?}", self.patience),
                RecvTimeoutError::Disconnected => anyhow!("the server closed its output: {}", self.stderr().trim()),
            })?);
            if is_wanted(&message) {
                return Ok(message);
            }
            self.unclaimed.push_back(message);
        }
    }

    /// What has arrived that nothing waited for.
    pub fn unclaimed(&self) -> impl Iterator<Item = &Received> {
        self.unclaimed.iter()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.stderr.lock().unwrap_or_else(PoisonError::into_inner)).into_owned()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    pub fn wait_for_exit(&mut self) -> Result<ExitStatus> {
        let deadline = Instant::now() + self.patience;
        while Instant::now() < deadline {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            self.unclaimed.extend(self.output.try_iter().map(Received::new));
            std::thread::sleep(Duration::from_millis(2));
        }
        bail!("still running after {:?}", self.patience)
    }
}

impl Drop for Client {
    /// Ends the input first, so that a router can stop its own servers.
    fn drop(&mut self) {
        self.close_input();
        self.patience = Duration::from_secs(10);
        if self.wait_for_exit().is_err() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
