//! Checks the handshake, JSON-RPC itself, and messages that are malformed or very large.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::expect::{expect, expect_result};
use super::router::REVISION;
use super::{Check, Subject, practice, required, sources};

const REVISIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const AGREES: &str = "that revision or another known one, then a working call";

pub(super) const CHECKS: &[Check] = &[
    required("handshake-2024-11-05", sources::LIFECYCLE, AGREES, |subject| handshake_works(subject, "2024-11-05")),
    required("handshake-2025-03-26", sources::LIFECYCLE, AGREES, |subject| handshake_works(subject, "2025-03-26")),
    required("handshake-2025-06-18", sources::LIFECYCLE, AGREES, |subject| handshake_works(subject, "2025-06-18")),
    required("handshake-2025-11-25", sources::LIFECYCLE, AGREES, |subject| handshake_works(subject, "2025-11-25")),
    required("handshake-unknown-revision", sources::LIFECYCLE, "a revision that it speaks, or an error", |subject| {
        let response = subject.spawn_default()?.initialize("1999-01-01", &json!({}))?;
        // Revisions are dates, so they can be compared as text.
        let is_plausible = response.result()["protocolVersion"].as_str().is_some_and(|offered| offered >= REVISIONS[0]);
        expect(&response, response.is_error() || is_plausible)
    }),
    practice("speaks-2025-11-25", sources::OLDER_REVISION_ONLY, "the revision that the client asked for", |subject| {
        let agreed = negotiate(subject, "2025-11-25")?;
        ensure!(agreed == "2025-11-25", "{agreed}");
        Ok(())
    }),
    required("declares-tools", sources::TOOLS, "the tools capability, and serverInfo", |subject| {
        let response = subject.spawn_default()?.initialize(REVISION, &json!({}))?;
        let result = response.result();
        expect(&response, result["capabilities"]["tools"].is_object() && result["serverInfo"]["name"].is_string())
    }),
    required("tool-schemas", sources::TOOLS, "a name and an object schema for each listed tool", |subject| {
        let router = subject.start_default()?;
        let wrong =
            router.tools.iter().find(|tool| !tool["name"].is_string() || tool["inputSchema"]["type"] != "object");
        ensure!(wrong.is_none() && !router.tools.is_empty(), "{:.200}", json!(wrong).to_string());
        Ok(())
    }),
    practice("survives-discover", sources::FATAL_PROBE, "any answer to server/discover, then a handshake", |subject| {
        let mut router = subject.spawn_default()?;
        router.request("server/discover", "{}")?;
        router.handshake(&json!({}))?.expect_working()
    }),
    required("ping", sources::PING, "an empty result", |subject| {
        let pong = subject.start_default()?.request("ping", "{}")?;
        expect(&pong, pong.result().is_object())
    }),
    required("unknown-method", sources::JSON_RPC, "error -32601", |subject| {
        let answer = subject.start_default()?.request("no/such/method", "{}")?;
        expect(&answer, answer.json()["error"]["code"] == -32601)
    }),
    required("unknown-notification", sources::JSON_RPC, "no reply", |subject| {
        let mut router = subject.start_default()?;
        router.notify("notifications/no_such_thing", "{}")?;
        router.expect_working()?;
        for message in router.unclaimed() {
            expect(message, message.method.is_some())?;
        }
        Ok(())
    }),
    practice("unknown-tool", sources::TOOLS, "an error, or a result with isError", |subject| {
        let answer = subject.start_default()?.call("no_such_tool", "{}")?;
        expect(&answer, answer.is_error())
    }),
    required("string-ids", sources::JSON_RPC, "each id back as it was", |subject| {
        keeps_ids(subject, &[json!("a \"b\" ü"), json!("17")])
    }),
    required("number-ids", sources::JSON_RPC, "each id back as it was", |subject| {
        keeps_ids(subject, &[json!(0), json!(-5), json!(4_000_000_000u64)])
    }),
    required("alike-ids", sources::JSON_RPC, "a reply each to 77 and \"77\"", |subject| {
        keeps_ids(subject, &[json!(77), json!("77")])
    }),
    practice("malformed-is-answered", sources::JSON_RPC, "error -32700", |subject| {
        let mut router = subject.start_default()?;
        router.send_line(r#"{"jsonrpc":"2.0","method":"#)?;
        let answer = router.wait_for(|message| message.is_error())?;
        expect(&answer, answer.json()["error"]["code"] == -32700)
    }),
    practice(
        "malformed-is-survived",
        sources::JSON_RPC,
        "a working call after lines that are no messages",
        |subject| {
            let mut router = subject.start_default()?;
            let lines: [&[u8]; 6] = [b"not json", b"", b"42", b"[]", b"{}", b"\xff\xfe"];
            for line in lines {
                router.send_line(line)?;
            }
            router.expect_working()
        },
    ),
    practice("crlf", sources::JSON_TEXT, "a reply to a line that ends in CRLF", |subject| {
        let mut router = subject.start_default()?;
        router.send_line("{\"jsonrpc\":\"2.0\",\"id\":\"crlf\",\"method\":\"tools/list\"}\r")?;
        expect_result(&router.response("crlf")?, "inputSchema")
    }),
    practice("large-request", sources::LINE_LENGTH_CAP, "5 MB of arguments at the server", |subject| {
        let mut router = subject.start_default()?;
        let answer = router.call_stub("sleep", json!({"padding": "x".repeat(5_000_000)}))?;
        expect(&answer, router.home.received("p", "tools/call").iter().any(|line| line.len() > 5_000_000))
    }),
    practice(
        "oversized-request",
        sources::UNBOUNDED_RESOURCES,
        "a result or an error for 140 MB, then a working call",
        |subject| {
            let mut router = subject.start_default()?;
            router.patience *= 6;
            router.call_stub("sleep", format_args!(r#"{{"padding":"{}"}}"#, "x".repeat(140_000_000)))?;
            router.expect_working()
        },
    ),
    practice(
        "deep-nesting",
        sources::UNBOUNDED_RECURSION,
        "a result or an error for 20,000 levels, then a working call",
        |subject| {
            let mut router = subject.start_default()?;
            let id = router
                .start_call("sleep", format_args!(r#"{{"deep":{}{}}}"#, "[".repeat(20_000), "]".repeat(20_000)))?;
            // A router that cannot parse the request cannot know its id, so any error counts as the reply.
            router.wait_for(|message| message.method.is_none() && (message.id == id || message.is_error()))?;
            router.expect_working()
        },
    ),
    required("only-messages-on-stdout", sources::TRANSPORTS, "nothing but JSON-RPC", |subject| {
        let mut router = subject.start_default()?;
        router.expect_working()?;
        for message in router.unclaimed() {
            expect(message, message.json()["jsonrpc"] == "2.0")?;
        }
        Ok(())
    }),
];

fn handshake_works(subject: &Subject, revision: &str) -> Result<()> {
    negotiate(subject, revision)?;
    Ok(())
}

/// Asks for a revision, checks that a call works afterwards, and returns the revision that the router chose.
fn negotiate(subject: &Subject, asked: &str) -> Result<String> {
    let mut router = subject.spawn_default()?;
    let response = router.initialize(asked, &json!({}))?;
    let agreed = response.result()["protocolVersion"].as_str().unwrap_or_default().to_owned();
    expect(&response, REVISIONS.contains(&agreed.as_str()))?;
    router.refresh_tools()?;
    router.expect_working()?;
    Ok(agreed)
}

fn keeps_ids(subject: &Subject, ids: &[Value]) -> Result<()> {
    let mut router = subject.start_default()?;
    for (number, id) in ids.iter().enumerate() {
        let params = router.call_params("echo", json!({"mark": format!("call-{number}")}), "");
        router.send_line(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#))?;
    }
    for (number, id) in ids.iter().enumerate() {
        expect_result(&router.response(id.clone())?, &format!("call-{number}"))?;
    }
    Ok(())
}
