//! Calls side by side, and what passes between client and server while one runs.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::rig::{Rig, holds, shows};
use super::{Check, Subject, practice};

/// Longer than any check waits.
const FOREVER: u64 = 600_000;

pub(super) const CHECKS: &[Check] = &[
    practice("concurrent-calls", "fault 4", "16 calls of 1 s in under 5 s", |subject| {
        let (mut rig, started) = (subject.probe()?, Instant::now());
        let ids = (0..16)
            .map(|number| rig.begin("sleep", json!({"ms": 1_000, "number": number})))
            .collect::<Result<Vec<_>>>()?;
        ids.into_iter().try_for_each(|id| {
            holds(&rig.response(id)?, "slept")?;
            ensure!(started.elapsed().as_secs() < 5, "not all had ended after 5 s");
            Ok(())
        })
    }),
    practice("out-of-order-replies", "JSON-RPC 6", "a quick call answered before an earlier slow one", |subject| {
        let mut rig = subject.probe()?;
        rig.begin("sleep", json!({"ms": FOREVER}))?;
        rig.still_works()
    }),
    practice("replies-keep-their-calls", "JSON-RPC 5", "each of 100 calls with its own result", |subject| {
        let mut rig = subject.probe()?;
        let ids = (0..100)
            .map(|number| rig.begin("sleep", json!({"ms": number * 37 % 23, "number": number})).map(|id| (id, number)));
        let ids = ids.collect::<Result<Vec<_>>>()?;
        ids.into_iter().try_for_each(|(id, number)| {
            let answer = rig.response(id)?;
            shows(&answer, answer.text().split_whitespace().nth(1) == Some(&(number * 37 % 23).to_string()))
        })
    }),
    practice("progress", "MCP: progress", "progress under the client's token", |subject| {
        let mut rig = subject.probe()?;
        let params = rig.params("sleep", json!({"ms": 300, "steps": 2}), r#","_meta":{"progressToken":"mine"}"#);
        rig.request("tools/call", params)?;
        let is_progress = |message: &&crate::Received| message.json()["params"]["progressToken"] == "mine";
        ensure!(rig.unclaimed().filter(is_progress).count() == 2, "not both steps");
        Ok(())
    }),
    practice("no-unasked-progress", "MCP: progress", "no progress without a token", |subject| {
        let mut rig = subject.probe()?;
        holds(&rig.run("sleep", json!({"ms": 100, "steps": 2}))?, "slept")?;
        rig.unclaimed().try_for_each(|message| shows(message, !message.line.contains("notifications/progress")))
    }),
    practice("cancellation", "fault 23", "the cancellation at the server, with the server's id", |subject| {
        let mut rig = subject.probe()?;
        cancel_running(&mut rig, FOREVER)?;
        rig.until("the server has no cancellation", || !rig.stage.journal("p", "notifications/cancelled").is_empty())?;
        let [call, notice] = ["tools/call", "notifications/cancelled"]
            .map(|method| serde_json::from_str::<Value>(&rig.stage.journal("p", method)[0]).unwrap_or_default());
        ensure!(notice["params"]["requestId"] == call["id"], "{notice}");
        Ok(())
    }),
    practice("no-reply-after-cancellation", "MCP: cancellation", "no reply to the cancelled call", |subject| {
        let mut rig = subject.probe()?;
        let id = cancel_running(&mut rig, 1_000)?;
        holds(&rig.run("sleep", json!({"ms": 1_500}))?, "slept")?;
        rig.unclaimed().try_for_each(|message| shows(message, message.id != id))
    }),
    practice(
        "late-cancellation",
        "MCP: cancellation",
        "a working call after cancelling one that has ended",
        |subject| {
            let mut rig = subject.probe()?;
            let id = rig.run("echo", "{}")?.id;
            rig.notify("notifications/cancelled", json!({"requestId": id}))?;
            rig.still_works()
        },
    ),
    practice("roots", "fault 21", "the request at the client, and its answer at the server", |subject| {
        question(subject, "roots", "roots/list", &json!({}), &json!({"roots": [{"uri": "file:///answered"}]}))
    }),
    practice("elicitation", "fault 21", "the request at the client, and its answer at the server", |subject| {
        question(
            subject,
            "elicitation",
            "elicitation/create",
            &form(),
            &json!({"action": "accept", "content": {"name": "answered"}}),
        )
    }),
    practice("unserved-request", "fault 21", "a refusal, not silence, when the client cannot be asked", |subject| {
        let answer = subject.probe()?.run("ask", json!({"method": "elicitation/create", "params": form()}))?;
        shows(&answer, ["\"error\"", "decline", "cancel"].iter().any(|word| answer.text().contains(word)))
    }),
    practice("server-ping", "MCP: ping", "an answer to the server's ping", |subject| {
        let answer = subject.probe()?.run("ask", json!({"method": "ping", "params": {}}))?;
        shows(&answer, answer.text().contains("\"result\""))
    }),
];

pub(super) fn form() -> Value {
    json!({"message": "Name?", "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}}})
}

fn cancel_running(rig: &mut Rig, milliseconds: u64) -> Result<u64> {
    let id = rig.begin("sleep", json!({"ms": milliseconds}))?;
    rig.until("the server has no call", || !rig.stage.journal("p", "tools/call").is_empty())?;
    rig.notify("notifications/cancelled", json!({"requestId": id})).map(|()| id)
}

fn question(subject: &Subject, capability: &str, method: &str, params: &Value, answer: &Value) -> Result<()> {
    ask(&mut subject.spawn(&[("p", json!({}))])?.open(&json!({capability: {}}))?, method, params, answer)
}

pub(super) fn ask(rig: &mut Rig, method: &str, params: &Value, answer: &Value) -> Result<()> {
    let id = rig.begin("ask", json!({"method": method, "params": params}))?;
    let request = rig.wait_for(|message| message.method.as_deref().map_or(message.id == id, |name| name == method))?;
    shows(&request, request.method.is_some())?;
    rig.answer(&request, answer)?;
    holds(&rig.response(id)?, "answered")
}
