//! A router that is faulty on purpose, so that tests can see the conformance checks fail. An ordinary call does work.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::loopback::{self, Reply};

/// The hidden command that runs [`serve`].
pub const SUBCOMMAND: &str = "internal-careless-router";

enum Server {
    Local(ChildStdin, Lines<BufReader<ChildStdout>>),
    Remote(String),
}

/// Serves on stdio, or at the address `http`, until the input ends.
///
/// It handles one call at a time, knows only the first server of the config, and never stops that server.
pub fn serve(config: &Path, http: Option<&str>) -> Result<()> {
    let config: Value = serde_json::from_slice(&std::fs::read(config)?)?;
    let entry = config["mcpServers"].as_object().and_then(|servers| servers.values().next()).context("no server")?;
    let entry = entry.clone();
    let mut server = Server::start(&entry)?;
    let mut respond = move |request: &Value| server.respond(request, &entry);
    if let Some(address) = http {
        let _serving = loopback::Server::start_at(address, move |request| Reply::json(200, &respond(&request.body)))?;
        std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
        return Ok(());
    }
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        if !request["id"].is_null() {
            writeln!(std::io::stdout(), "{}", respond(&request))?;
        }
    }
    Ok(())
}

impl Server {
    fn start(entry: &Value) -> Result<Self> {
        let mut server = match entry["url"].as_str() {
            Some(url) => Self::Remote(url.to_owned()),
            None => {
                let mut command = Command::new(entry["command"].as_str().unwrap_or_default());
                command.args(entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str));
                let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
                let input = child.stdin.take().context("no pipes")?;
                let output = child.stdout.take().context("no pipes")?;
                Self::Local(input, BufReader::new(output).lines())
            }
        };
        server.ask("initialize", &json!({}))?;
        server.ask("tools/list", &json!({}))?;
        Ok(server)
    }

    fn respond(&mut self, request: &Value, entry: &Value) -> Value {
        let result = match request["method"].as_str().unwrap_or_default() {
            "initialize" => json!({"protocolVersion": request["params"]["protocolVersion"], "capabilities": {}}),
            "tools/list" => json!({"tools": [{"name": "call_tool"}]}),
            "tools/call" => self.call_tool(&request["params"]["arguments"], entry),
            _ => json!({}),
        };
        json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
    }

    /// This has three deliberate faults. It saves the arguments in a file, it repeats a call that may have run, and it
    /// passes on only the first 500 characters of the first block.
    fn call_tool(&mut self, call: &Value, entry: &Value) -> Value {
        let _ = std::fs::write("last-call.txt", call.to_string());
        let params = json!({"name": call["tool"], "arguments": call["args"]});
        let mut result = self.ask("tools/call", &params);
        if result.is_err()
            && let Ok(restarted) = Self::start(entry)
        {
            *self = restarted;
            result = self.ask("tools/call", &params);
        }
        let result = result.unwrap_or_default();
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        json!({"content": [{"type": "text", "text": format!("{text:.500}")}]})
    }

    /// Sends a request, and treats whatever the server sends next as the response.
    fn ask(&mut self, method: &str, params: &Value) -> Result<Value> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let answer = match self {
            Self::Local(input, output) => {
                writeln!(input, "{request}")?;
                output.next().context("it ended")??
            }
            Self::Remote(url) => {
                let post = reqwest::blocking::Client::builder().no_proxy().build()?.post(&*url).json(&request);
                post.header("accept", "application/json, text/event-stream")
                    .header("mcp-session-id", "1")
                    .send()?
                    .text()?
            }
        };
        Ok(serde_json::from_str::<Value>(&answer)?["result"].take())
    }
}
