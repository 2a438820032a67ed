//! A router with the usual faults, so that tests can see checks fail. A plain call does work.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub const SUBCOMMAND: &str = "internal-careless-router";

struct Server(ChildStdin, Lines<BufReader<ChildStdout>>);

/// One call at a time, for the first server alone, which it never stops.
pub fn serve(config: &Path) -> Result<()> {
    let config: Value = serde_json::from_slice(&std::fs::read(config)?)?;
    let entry = config["mcpServers"].as_object().and_then(|servers| servers.values().next()).context("no server")?;
    let mut server = Server::start(entry)?;
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let result = match request["method"].as_str().unwrap_or_default() {
            _ if request["id"].is_null() => continue,
            "initialize" => json!({"protocolVersion": request["params"]["protocolVersion"], "capabilities": {}}),
            "tools/list" => json!({"tools": [{"name": "call_tool"}]}),
            "tools/call" => {
                let call = &request["params"]["arguments"];
                std::fs::write("last-call.txt", call.to_string())?;
                let params = json!({"name": call["tool"], "arguments": call["args"]});
                let result = server.ask("tools/call", &params).or_else(|_| {
                    server = Server::start(entry)?;
                    server.ask("tools/call", &params)
                });
                let text = result.unwrap_or_default()["content"][0]["text"].as_str().unwrap_or_default().to_owned();
                json!({"content": [{"type": "text", "text": format!("{text:.500}")}]})
            }
            _ => json!({}),
        };
        writeln!(std::io::stdout(), "{}", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))?;
    }
    Ok(())
}

impl Server {
    fn start(entry: &Value) -> Result<Self> {
        let mut command = Command::new(entry["command"].as_str().unwrap_or_default());
        command.args(entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let mut server = Self(input, BufReader::new(output).lines());
        server.ask("initialize", &json!({}))?;
        server.ask("tools/list", &json!({}))?;
        Ok(server)
    }

    /// Takes the next line for the answer, whatever it is.
    fn ask(&mut self, method: &str, params: &Value) -> Result<Value> {
        writeln!(self.0, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))?;
        Ok(serde_json::from_str::<Value>(&self.1.next().context("it ended")??)?["result"].take())
    }
}
