//! Checks the router as a Streamable HTTP server with several clients.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::expect::{expect, expect_result};
use super::relay::Question;
use super::subject::Home;
use super::{Adapter, Check, NotApplicable, Subject, practice, required, sources};
use crate::wait::wait_until;
use crate::web::{HttpRouter, WebClient};

pub(super) const CHECKS: &[Check] = &[
    practice("session", sources::TRANSPORTS, "a working call", |subject| {
        let setup = serve_default(subject)?;
        setup.expect_working(&mut setup.router.session(&json!({}))?)
    }),
    practice("new-client", sources::VERSIONING, "a working call with no handshake", |subject| {
        let setup = serve_default(subject)?;
        setup.expect_working(&mut setup.router.stateless(&json!({})))
    }),
    required("foreign-origin", sources::TRANSPORTS, "status 403", |subject| {
        expect_status(subject, ("origin", "http://attacker.example"), &[403])
    }),
    practice("foreign-host", sources::TRANSPORTS, "a refusal", |subject| {
        expect_status(subject, ("host", "attacker.example"), &[400, 403, 421])
    }),
    required("unknown-revision-header", sources::TRANSPORTS, "status 400", |subject| {
        expect_status(subject, ("mcp-protocol-version", "1999-01-01"), &[400])
    }),
    practice("unknown-session", sources::TRANSPORTS, "status 404", |subject| {
        expect_status(subject, ("mcp-session-id", "none"), &[404])
    }),
    practice(
        "progress-stays-with-its-client",
        sources::PROGRESS,
        "each client's own steps, under one token",
        own_progress,
    ),
    practice(
        "elicitation",
        sources::ELICITATION,
        "the request on the call's stream, and its answer at the server",
        elicitation,
    ),
    practice(
        "elicitation-of-unknown-client",
        sources::UNANSWERED_REQUESTS,
        "no question at the client that did not cause it",
        bystander_is_not_asked,
    ),
    practice(
        "unanswered-question",
        sources::INPUT_REQUESTS,
        "a question for the next client all the same",
        |subject| {
            let setup = serve_default(subject)?;
            let call = setup.call_params("ask", Question::elicitation().as_ask_arguments());
            for _ in 0..2 {
                let interim =
                    setup.router.stateless(&json!({"elicitation": {}})).request("tools/call", call.clone())?;
                expect(&interim, interim.result()["resultType"] == "input_required")?;
            }
            Ok(())
        },
    ),
    practice(
        "huge-batch",
        sources::UNBOUNDED_RESOURCES,
        "a short refusal of 200,000 messages in one POST",
        |subject| {
            let setup = serve_default(subject)?;
            let mut client = setup.router.session(&json!({}))?;
            let answer = client.post(&json!(vec![1; 200_000]), &[])?.message()?;
            expect(&answer, answer.line.len() < 10_000)?;
            setup.expect_working(&mut client)
        },
    ),
];

/// A router that serves HTTP in front of stub servers, and what is needed to call their tools through it.
pub(crate) struct HttpSetup {
    pub(crate) router: HttpRouter,
    home: Home,
    adapter: Adapter,
    router_tools: Vec<Value>,
}

impl Subject {
    /// Starts the router as an HTTP server. [`Self::prepare`] explains `servers`.
    pub(crate) fn serve(&self, servers: &[(&str, Value)]) -> Result<HttpSetup> {
        // The adapter has the flags for HTTP, and is chosen by the tool list. So the router first runs once on stdio.
        let (adapter, router_tools) = {
            let on_stdio = self.start(servers)?;
            (on_stdio.adapter.clone(), on_stdio.tools.clone())
        };
        let flags = adapter.http.as_ref().ok_or(NotApplicable("its adapter names no flags for HTTP"))?;
        let (home, mut command) = self.prepare(servers)?;
        let router = HttpRouter::start(&mut command, flags, self.patience)
            .context(NotApplicable("it serves no HTTP with its adapter's flags"))?;
        Ok(HttpSetup { router, home, adapter, router_tools })
    }
}

impl HttpSetup {
    /// Returns the `tools/call` parameters that reach a tool of the server `p`.
    fn call_params(&self, tool: &str, args: Value) -> Value {
        self.params_builder()(tool, args)
    }

    /// Returns [`Self::call_params`] as a function that threads can share, which the whole setup cannot be.
    pub(crate) fn params_builder(&self) -> impl Fn(&str, Value) -> Value + Sync {
        let Self { adapter, router_tools, .. } = self;
        |tool, args| {
            let (name, arguments) = adapter.call(router_tools, "p", tool, &args.to_string());
            json!({"name": name, "arguments": serde_json::from_str::<Value>(&arguments).unwrap_or_default()})
        }
    }

    fn expect_working(&self, client: &mut WebClient) -> Result<()> {
        expect_result(&client.request("tools/call", self.call_params("echo", json!({"mark": "here"})))?, "here")
    }
}

fn serve_default(subject: &Subject) -> Result<HttpSetup> {
    subject.serve(&[("p", json!({}))])
}

fn expect_status(subject: &Subject, header: (&str, &str), expected: &[u16]) -> Result<()> {
    let setup = serve_default(subject)?;
    let status = setup.router.session(&json!({}))?.send_with("tools/list", json!({}), &[header])?.status;
    ensure!(expected.contains(&status), "status {status}");
    Ok(())
}

/// Two clients use the same progress token. Their calls differ in the number of steps, which shows whose progress is
/// whose.
fn own_progress(subject: &Subject) -> Result<()> {
    let setup = serve_default(subject)?;
    let mut calls = Vec::new();
    for steps in [2_u32, 3] {
        let mut params = setup.call_params("sleep", json!({"ms": 600, "steps": steps}));
        params["_meta"] = json!({"progressToken": "same"});
        let exchange = setup.router.session(&json!({}))?.send("tools/call", params)?;
        calls.push((steps, exchange));
    }
    for (steps, mut exchange) in calls {
        for _ in 0..steps {
            let message = exchange.message()?;
            expect(&message, message.json()["params"]["total"].as_f64() == Some(f64::from(steps)))?;
        }
    }
    Ok(())
}

fn elicitation(subject: &Subject) -> Result<()> {
    let setup = serve_default(subject)?;
    let question = Question::elicitation();
    let mut client = setup.router.session(&json!({"elicitation": {}}))?;
    let mut exchange = client.send("tools/call", setup.call_params("ask", question.as_ask_arguments()))?;
    let request = exchange.message()?;
    expect(&request, request.method.is_some())?;
    client.post(&json!({"jsonrpc": "2.0", "id": request.id, "result": question.answer}), &[])?;
    expect_result(&exchange.response()?, "answered")
}

/// A server's request does not say which call caused it. With calls of two clients open, a router must not guess.
fn bystander_is_not_asked(subject: &Subject) -> Result<()> {
    let setup = serve_default(subject)?;
    let capabilities = json!({"elicitation": {}});
    let mut slow_call = setup.call_params("sleep", json!({"ms": 1_500, "steps": 4}));
    slow_call["_meta"] = json!({"progressToken": 1});
    let mut bystander = setup.router.session(&capabilities)?.send("tools/call", slow_call)?;
    wait_until(subject.patience, "the server has no call", || !setup.home.received("p", "tools/call").is_empty())?;

    let asking_call = setup.call_params("ask", Question::elicitation().as_ask_arguments());
    let _open_stream = setup.router.session(&capabilities)?.send("tools/call", asking_call)?;
    loop {
        let message = bystander.message()?;
        expect(&message, !message.line.contains("elicitation/create"))?;
        if message.method.is_none() {
            return Ok(());
        }
    }
}
