//! A scripted MCP server behind a URL, with one tool, `echo`.

use serde_json::{Value, json};

use crate::loopback::{Reply, Request};

/// The server's settings and state. To serve it, call [`Remote::answer`] from a [`crate::loopback::Server`].
#[derive(Default)]
pub struct Remote {
    /// If this is set, the server speaks only revision 2026-07-28. Otherwise it speaks only the older ones.
    pub is_stateless: bool,
    /// Whether the server answers with server-sent events instead of plain JSON.
    pub streams: bool,
    /// How many sessions the server has opened. This is also the id of the latest, which is the only valid one.
    pub sessions: usize,
}

impl Remote {
    pub fn answer(&mut self, request: &Request) -> Reply {
        let method = request.body["method"].as_str().unwrap_or_default();
        if let Some(refusal) = self.refusal(request, method) {
            return refusal;
        }
        let params = &request.body["params"];
        let capabilities = json!({"tools": {}});
        let result = match method {
            "server/discover" if self.is_stateless => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities})
            }
            "initialize" => {
                self.sessions += 1;
                json!({
                    "protocolVersion": params["protocolVersion"],
                    "capabilities": capabilities,
                    "serverInfo": {"name": "remote", "version": "1"},
                })
            }
            // A notification gets no result.
            _ if request.body["id"].is_null() => return Reply::new(202, "text/plain", String::new()),
            "tools/list" => {
                let echo =
                    json!({"name": "echo", "description": "Return the arguments.", "inputSchema": {"type": "object"}});
                json!({"tools": [echo]})
            }
            "tools/call" => json!({"content": [{"type": "text", "text": params["arguments"].to_string()}]}),
            _ => json!({}),
        };
        let reply = self.reply(&json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}));
        if method == "initialize" { reply.with_header("mcp-session-id", &self.sessions.to_string()) } else { reply }
    }

    /// Returns the error reply for a request that breaks a rule of the transport.
    fn refusal(&self, request: &Request, method: &str) -> Option<Reply> {
        let accepted = request.header("accept").unwrap_or_default();
        let session = request.header("mcp-session-id");
        let needs_session = !self.is_stateless && method != "initialize";
        let (status, message) = if request.method != "POST" {
            (405, "Only POST.")
        } else if !accepted.contains("application/json") || !accepted.contains("text/event-stream") {
            (406, "Accept both.")
        } else if self.is_stateless && request.header("mcp-method") != Some(method) {
            (400, "No Mcp-Method.")
        } else if needs_session && session.is_none() {
            (400, "No such session.")
        } else if needs_session && session != Some(&self.sessions.to_string()) {
            (404, "No such session.")
        } else {
            return None;
        };
        let error = json!({"code": -32000, "message": message});
        Some(Reply::json(status, &json!({"jsonrpc": "2.0", "id": request.body["id"], "error": error})))
    }

    /// The message is spread over several lines, because some real servers write it that way.
    fn reply(&self, message: &Value) -> Reply {
        let text = format!("{message:#}");
        if !self.streams {
            return Reply::new(200, "application/json", text);
        }
        let data: String = text.lines().map(|line| format!("data: {line}\r\n")).collect();
        Reply::new(200, "text/event-stream", format!(": a comment\r\nevent: message\r\n{data}\r\n"))
    }
}
