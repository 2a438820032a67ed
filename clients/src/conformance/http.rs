//! The router as a Streamable HTTP server, with several clients.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::relay::form;
use super::rig::{Stage, holds, shows, until};
use super::{Adapter, Check, NotApplicable, Subject, practice, required};
use crate::web::{Served, WebClient};

const SOURCE: &str = "MCP: transports";

pub(super) const CHECKS: &[Check] = &[
    practice("session", SOURCE, "a working call", |subject| {
        let web = probe(subject)?;
        web.echo(&mut web.served.session(&json!({}))?)
    }),
    practice("new-client", "MCP 2026-07-28", "a working call with no handshake", |subject| {
        let web = probe(subject)?;
        web.echo(&mut web.served.stateless(&json!({})))
    }),
    required("foreign-origin", SOURCE, "status 403", |subject| {
        status_with(subject, ("origin", "http://attacker.example"), &[403])
    }),
    practice("foreign-host", SOURCE, "a refusal", |subject| {
        status_with(subject, ("host", "attacker.example"), &[400, 403, 421])
    }),
    required("unknown-revision-header", SOURCE, "status 400", |subject| {
        status_with(subject, ("mcp-protocol-version", "1999-01-01"), &[400])
    }),
    practice("unknown-session", SOURCE, "status 404", |subject| {
        status_with(subject, ("mcp-session-id", "none"), &[404])
    }),
    practice("progress-stays-with-its-client", "fault 23", "each client's own steps, under one token", |subject| {
        let web = probe(subject)?;
        let begin = |steps: u64| {
            let mut params = web.caller()("sleep", json!({"ms": 600, "steps": steps}));
            params["_meta"] = json!({"progressToken": "same"});
            web.served.session(&json!({}))?.send("tools/call", params).map(|exchange| (steps, exchange))
        };
        for (steps, mut exchange) in [begin(2)?, begin(3)?] {
            for _ in 0..steps {
                let message = exchange.message()?;
                shows(&message, message.json()["params"]["total"].as_f64() == Some(steps as f64))?;
            }
        }
        Ok(())
    }),
    practice("elicitation", "fault 21", "the request on the call's stream, and its answer at the server", |subject| {
        let web = probe(subject)?;
        let mut client = web.served.session(&json!({"elicitation": {}}))?;
        let mut exchange = client.send("tools/call", web.asking())?;
        let request = exchange.message()?;
        shows(&request, request.method.is_some())?;
        client.post(&json!({"jsonrpc": "2.0", "id": request.id, "result": {"action": "accept", "content": {"name": "answered"}}}), &[])?;
        holds(&exchange.response()?, "answered")
    }),
    practice(
        "elicitation-of-unknown-client",
        "fault 21",
        "no question at the client that did not cause it",
        |subject| {
            let web = probe(subject)?;
            let mut params = web.caller()("sleep", json!({"ms": 1_500, "steps": 4}));
            params["_meta"] = json!({"progressToken": 1});
            let mut bystander = web.served.session(&json!({"elicitation": {}}))?.send("tools/call", params)?;
            until(subject.patience, "the server has no call", || !web.stage.journal("p", "tools/call").is_empty())?;
            let _asker = web.served.session(&json!({"elicitation": {}}))?.send("tools/call", web.asking())?;
            loop {
                let message = bystander.message()?;
                shows(&message, !message.line.contains("elicitation/create"))?;
                if message.method.is_none() {
                    return Ok(());
                }
            }
        },
    ),
];

/// A router that serves HTTP.
pub(crate) struct Web {
    pub(crate) served: Served,
    stage: Stage,
    adapter: Adapter,
    listed: Vec<Value>,
}

impl Subject {
    pub(crate) fn serve(&self, servers: &[(&str, Value)]) -> Result<Web> {
        let mut on_stdio = self.start(servers)?;
        let (adapter, listed) = (on_stdio.adapter.clone(), std::mem::take(&mut on_stdio.listed));
        drop(on_stdio);
        let flags = adapter.http.as_ref().ok_or(NotApplicable("its adapter names no flags for HTTP"))?;
        let (stage, mut command) = self.stage(servers)?;
        let served = Served::start(&mut command, flags, self.patience)
            .context(NotApplicable("it serves no HTTP with its adapter's flags"))?;
        Ok(Web { served, stage, adapter, listed })
    }
}

impl Web {
    /// Gives the parameters of `tools/call` for a tool of `p`.
    pub(crate) fn caller(&self) -> impl Fn(&str, Value) -> Value + Sync {
        let (adapter, listed) = (&self.adapter, &self.listed);
        |tool, args| {
            let (name, arguments) = adapter.call(listed, "p", tool, &args.to_string());
            json!({"name": name, "arguments": serde_json::from_str::<Value>(&arguments).unwrap_or_default()})
        }
    }

    fn asking(&self) -> Value {
        self.caller()("ask", json!({"method": "elicitation/create", "params": form()}))
    }

    fn echo(&self, client: &mut WebClient) -> Result<()> {
        holds(&client.request("tools/call", self.caller()("echo", json!({"mark": "here"})))?, "here")
    }
}

fn probe(subject: &Subject) -> Result<Web> {
    subject.serve(&[("p", json!({}))])
}

fn status_with(subject: &Subject, header: (&str, &str), expected: &[u16]) -> Result<()> {
    let web = probe(subject)?;
    let status = web.served.session(&json!({}))?.send_with("tools/list", json!({}), &[header])?.status;
    ensure!(expected.contains(&status), "status {status}");
    Ok(())
}
