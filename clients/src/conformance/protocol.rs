//! The handshake, JSON-RPC itself, and messages that are hard to read.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::rig::{REVISION, Rig, holds, shows};
use super::{Check, Subject, practice, required};

const REVISIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const LIFECYCLE: &str = "MCP: lifecycle";
const AGREES: &str = "that revision or another known one, then a working call";

pub(super) const CHECKS: &[Check] = &[
    required("handshake-2024-11-05", LIFECYCLE, AGREES, |subject| agree(subject, REVISIONS[0]).map(drop)),
    required("handshake-2025-03-26", LIFECYCLE, AGREES, |subject| agree(subject, REVISIONS[1]).map(drop)),
    required("handshake-2025-06-18", LIFECYCLE, AGREES, |subject| agree(subject, REVISIONS[2]).map(drop)),
    required("handshake-2025-11-25", LIFECYCLE, AGREES, |subject| agree(subject, REVISIONS[3]).map(drop)),
    required("handshake-unknown-revision", LIFECYCLE, "a revision that it speaks, or an error", |subject| {
        let greeting = unopened(subject)?.initialize("1999-01-01", &json!({}))?;
        shows(&greeting, greeting.is_error() || greeting.result()["protocolVersion"].as_str() >= Some(REVISIONS[0]))
    }),
    practice("speaks-2025-11-25", LIFECYCLE, "the revision that the client asked for", |subject| {
        let agreed = agree(subject, REVISIONS[3])?;
        ensure!(agreed == REVISIONS[3], "{agreed}");
        Ok(())
    }),
    required("declares-tools", "MCP: tools", "the tools capability, and serverInfo", |subject| {
        let greeting = unopened(subject)?.initialize(REVISION, &json!({}))?;
        let result = greeting.result();
        shows(&greeting, result["capabilities"]["tools"].is_object() && result["serverInfo"]["name"].is_string())
    }),
    required("tool-schemas", "MCP: tools", "a name and an object schema for each listed tool", |subject| {
        let rig = subject.probe()?;
        let wrong = rig.listed.iter().find(|tool| !tool["name"].is_string() || tool["inputSchema"]["type"] != "object");
        ensure!(wrong.is_none() && !rig.listed.is_empty(), "{:.200}", json!(wrong).to_string());
        Ok(())
    }),
    practice("survives-discover", "fault 6", "any answer to server/discover, then a handshake", |subject| {
        let mut rig = unopened(subject)?;
        rig.request("server/discover", "{}")?;
        rig.open(&json!({}))?.still_works()
    }),
    required("ping", "MCP: ping", "an empty result", |subject| {
        let pong = subject.probe()?.request("ping", "{}")?;
        shows(&pong, pong.result().is_object())
    }),
    required("unknown-method", "JSON-RPC 5.1", "error -32601", |subject| {
        let answer = subject.probe()?.request("no/such/method", "{}")?;
        shows(&answer, answer.json()["error"]["code"] == -32601)
    }),
    required("unknown-notification", "JSON-RPC 4.1", "no reply", |subject| {
        let mut rig = subject.probe()?;
        rig.notify("notifications/no_such_thing", "{}")?;
        rig.still_works()?;
        rig.unclaimed().try_for_each(|message| shows(message, message.method.is_some()))
    }),
    practice("unknown-tool", "MCP: tools", "an error, or a result with isError", |subject| {
        let answer = subject.probe()?.call("no_such_tool", "{}")?;
        shows(&answer, answer.is_error())
    }),
    required("string-ids", "JSON-RPC 5", "each id back as it was", |subject| {
        with_ids(subject, &[json!("a \"b\" ü"), json!("17")])
    }),
    required("number-ids", "JSON-RPC 5", "each id back as it was", |subject| {
        with_ids(subject, &[json!(0), json!(-5), json!(4_000_000_000u64)])
    }),
    required("alike-ids", "JSON-RPC 5", "a reply each to 77 and \"77\"", |subject| {
        with_ids(subject, &[json!(77), json!("77")])
    }),
    practice("malformed-is-answered", "JSON-RPC 5.1", "error -32700", |subject| {
        let mut rig = subject.probe()?;
        rig.send_line(r#"{"jsonrpc":"2.0","method":"#)?;
        let answer = rig.wait_for(|message| message.is_error())?;
        shows(&answer, answer.json()["error"]["code"] == -32700)
    }),
    practice("malformed-is-survived", "fault 15", "a working call after lines that are no messages", |subject| {
        let mut rig = subject.probe()?;
        [&b"not json"[..], b"", b"42", b"[]", b"{}", b"\xff\xfe"]
            .into_iter()
            .try_for_each(|line| rig.send_line(line))?;
        rig.still_works()
    }),
    practice("crlf", "fault 68", "a reply to a line that ends in CRLF", |subject| {
        let mut rig = subject.probe()?;
        rig.send_line("{\"jsonrpc\":\"2.0\",\"id\":\"crlf\",\"method\":\"tools/list\"}\r")?;
        holds(&rig.response("crlf")?, "inputSchema")
    }),
    practice("large-request", "fault 16", "5 MB of arguments at the server", |subject| {
        let mut rig = subject.probe()?;
        let answer = rig.run("sleep", json!({"padding": "x".repeat(5_000_000)}))?;
        shows(&answer, rig.stage.journal("p", "tools/call").iter().any(|line| line.len() > 5_000_000))
    }),
    practice("oversized-request", "fault 16", "a result or an error for 140 MB, then a working call", |subject| {
        let mut rig = subject.probe()?;
        rig.patience *= 6;
        rig.run("sleep", format_args!(r#"{{"padding":"{}"}}"#, "x".repeat(140_000_000)))?;
        rig.still_works()
    }),
    practice("deep-nesting", "fault 16", "a result or an error for 20,000 levels, then a working call", |subject| {
        let mut rig = subject.probe()?;
        let id = rig.begin("sleep", format_args!(r#"{{"deep":{}{}}}"#, "[".repeat(20_000), "]".repeat(20_000)))?;
        rig.wait_for(|message| message.method.is_none() && (message.id == id || message.is_error()))?;
        rig.still_works()
    }),
    required("only-messages-on-stdout", "MCP: transports", "nothing but JSON-RPC", |subject| {
        let mut rig = subject.probe()?;
        rig.still_works()?;
        rig.unclaimed().try_for_each(|message| shows(message, message.json()["jsonrpc"] == "2.0"))
    }),
];

fn unopened(subject: &Subject) -> Result<Rig> {
    subject.spawn(&[("p", json!({}))])
}

fn agree(subject: &Subject, asked: &str) -> Result<String> {
    let mut rig = unopened(subject)?;
    let greeting = rig.initialize(asked, &json!({}))?;
    let agreed = greeting.result()["protocolVersion"].as_str().unwrap_or_default().to_owned();
    shows(&greeting, REVISIONS.contains(&agreed.as_str()))?;
    rig.list()?;
    rig.still_works().map(|()| agreed)
}

fn with_ids(subject: &Subject, ids: &[Value]) -> Result<()> {
    let mut rig = subject.probe()?;
    for (number, id) in ids.iter().enumerate() {
        let params = rig.params("echo", json!({"mark": format!("call-{number}")}), "");
        rig.send_line(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#))?;
    }
    ids.iter().enumerate().try_for_each(|(number, id)| holds(&rig.response(id.clone())?, &format!("call-{number}")))
}
