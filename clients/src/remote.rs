//! A scripted MCP server behind a URL, with one tool, `echo`.

use serde_json::{Value, json};

use crate::loopback::{Reply, Request};

#[derive(Default)]
pub struct Remote {
    /// It speaks revision 2026-07-28 alone, and otherwise the older ones alone.
    pub is_stateless: bool,
    /// It answers with events, not with plain JSON.
    pub streams: bool,
    /// How many sessions it has opened. Only the last is valid.
    pub sessions: usize,
}

impl Remote {
    pub fn answer(&mut self, request: &Request) -> Reply {
        let (method, params) = (request.body["method"].as_str().unwrap_or_default(), &request.body["params"]);
        let refusal = |status, why: &str| {
            Reply::json(
                status,
                &json!({"jsonrpc": "2.0", "id": request.body["id"], "error": {"code": -32000, "message": why}}),
            )
        };
        let accepted = request.header("accept").unwrap_or_default();
        let (capabilities, session) = (json!({"tools": {}}), request.header("mcp-session-id"));
        let result = match method {
            _ if request.method != "POST" => return refusal(405, "Only POST."),
            _ if !(accepted.contains("application/json") && accepted.contains("text/event-stream")) => {
                return refusal(406, "Accept both.");
            }
            _ if self.is_stateless && request.header("mcp-method") != Some(method) => {
                return refusal(400, "No Mcp-Method.");
            }
            "server/discover" if self.is_stateless => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities})
            }
            "initialize" => {
                self.sessions += 1;
                json!({"protocolVersion": params["protocolVersion"], "capabilities": capabilities, "serverInfo": {"name": "remote", "version": "1"}})
            }
            _ if !self.is_stateless && session != Some(&self.sessions.to_string()) => {
                return refusal(if session.is_some() { 404 } else { 400 }, "No such session.");
            }
            _ if request.body["id"].is_null() => return Reply::new(202, "text/plain", String::new()),
            "tools/list" => {
                json!({"tools": [{"name": "echo", "description": "Return the arguments.", "inputSchema": {"type": "object"}}]})
            }
            "tools/call" => json!({"content": [{"type": "text", "text": params["arguments"].to_string()}]}),
            _ => json!({}),
        };
        let reply = self.reply(&json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}));
        if method == "initialize" { reply.with_header("mcp-session-id", &self.sessions.to_string()) } else { reply }
    }

    /// Over several lines, as some servers write it.
    fn reply(&self, message: &Value) -> Reply {
        let text = format!("{message:#}");
        if !self.streams {
            return Reply::new(200, "application/json", text);
        }
        let data: String = text.lines().map(|line| format!("data: {line}\r\n")).collect();
        Reply::new(200, "text/event-stream", format!(": a comment\r\nevent: message\r\n{data}\r\n"))
    }
}
