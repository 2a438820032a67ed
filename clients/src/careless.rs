//! A router with the usual faults, so that tests can see checks fail. A plain call does work.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::loopback::{self, Reply};

pub const SUBCOMMAND: &str = "internal-careless-router";

enum Server {
    Local(ChildStdin, Lines<BufReader<ChildStdout>>),
    Remote(String),
}

/// One call at a time, for the first server alone, which it never stops.
pub fn serve(config: &Path, http: Option<&str>) -> Result<()> {
    let config: Value = serde_json::from_slice(&std::fs::read(config)?)?;
    let entry = config["mcpServers"].as_object().and_then(|servers| servers.values().next()).context("no server")?;
    let (mut server, entry) = (Server::start(entry)?, entry.clone());
    let mut respond = move |request: &Value| server.respond(request, &entry);
    if let Some(address) = http {
        let _serving = loopback::Server::start_at(address, move |request| Reply::json(200, &respond(&request.body)))?;
        return Ok(std::io::stdin().lines().try_for_each(|line| line.map(drop))?);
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
                let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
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
            "tools/call" => {
                let call = &request["params"]["arguments"];
                let _ = std::fs::write("last-call.txt", call.to_string());
                let params = json!({"name": call["tool"], "arguments": call["args"]});
                let result = self.ask("tools/call", &params).or_else(|_| {
                    *self = Self::start(entry)?;
                    self.ask("tools/call", &params)
                });
                let text = result.unwrap_or_default()["content"][0]["text"].as_str().unwrap_or_default().to_owned();
                json!({"content": [{"type": "text", "text": format!("{text:.500}")}]})
            }
            _ => json!({}),
        };
        json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
    }

    /// Takes whatever comes next for the answer.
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
