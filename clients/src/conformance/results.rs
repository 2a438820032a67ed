//! Whether arguments and results come through as they were.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::rig::{holds, shows};
use super::{Check, Subject, practice};

const SAME: &str = "the block as the server sent it";
const NUMBERS: [&str; 2] = ["9007199254740993", "18446744073709551617"];

pub(super) const CHECKS: &[Check] = &[
    practice("text", "MCP: tools", "the server's text, in any script", |subject| {
        let text = "one\n\ttwo \"quoted\" \\ Grüße 日本語 🦀";
        let answer = subject.probe()?.relay(json!({"content": [{"type": "text", "text": text}]}))?;
        shows(&answer, answer.text().contains(text))
    }),
    practice("image", "fault 38", SAME, |subject| blocks(subject, &[image()])),
    practice("audio", "fault 38", SAME, |subject| {
        blocks(subject, &[json!({"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"})])
    }),
    practice("resource-link", "fault 38", SAME, |subject| {
        blocks(subject, &[json!({"type": "resource_link", "uri": "file:///a.txt", "name": "a"})])
    }),
    practice("embedded-resource", "fault 38", SAME, |subject| {
        blocks(
            subject,
            &[json!({"type": "resource", "resource": {"uri": "file:///a.txt", "mimeType": "text/plain", "text": "a"}})],
        )
    }),
    practice("block-order", "fault 38", "text, image and text, in that order", |subject| {
        blocks(subject, &[json!({"type": "text", "text": "before"}), image(), json!({"type": "text", "text": "after"})])
    }),
    practice("annotations", "fault 18", SAME, |subject| {
        blocks(subject, &[json!({"type": "text", "text": "a", "annotations": {"audience": ["user"], "priority": 0.5}})])
    }),
    practice("unknown-block", "fault 18", SAME, |subject| blocks(subject, &[json!({"type": "hologram", "depth": 3})])),
    practice("is-error", "fault 50", "isError, with the server's words", |subject| {
        let answer =
            subject.probe()?.relay(json!({"content": [{"type": "text", "text": "disk full"}], "isError": true}))?;
        shows(&answer, answer.is_error() && answer.line.contains("disk full"))
    }),
    practice("protocol-error", "fault 50", "a failure, with the server's words", |subject| {
        let answer = subject.probe()?.run("raw", json!({"error": r#"{"code":-32000,"message":"quota used up"}"#}))?;
        shows(&answer, answer.is_error() && answer.line.contains("quota used up"))
    }),
    practice("structured-content", "fault 40", "structuredContent as it was", |subject| {
        member(subject, "structuredContent")
    }),
    practice("result-meta", "fault 28", "_meta as it was", |subject| member(subject, "_meta")),
    practice("unknown-field", "fault 18", "the field as it was", |subject| member(subject, "x-future")),
    practice("request-meta", "fault 28", "the call's _meta at the server, and not among the arguments", |subject| {
        let mut rig = subject.probe()?;
        let params = rig.params("echo", "{}", r#","_meta":{"example.com/trace":"t-1"}"#);
        rig.request("tools/call", params)?;
        let line = rig.stage.journal("p", "tools/call").concat();
        let params = serde_json::from_str::<Value>(&line).unwrap_or_default()["params"].take();
        ensure!(params["_meta"]["example.com/trace"] == "t-1" && params["arguments"].get("_meta").is_none(), "{line}");
        Ok(())
    }),
    practice("no-arguments", "fault 19", "{} at the server", |subject| {
        let answer = subject.probe()?.run("echo", "{}")?;
        shows(&answer, answer.first_text().starts_with("{}"))
    }),
    practice("big-numbers-in-arguments", "fault 42", "2^53+1 and 2^64+1, digit for digit", |subject| {
        let answer = subject.probe()?.run("echo", format_args!(r#"{{"ids":[{}]}}"#, NUMBERS.join(",")))?;
        NUMBERS.iter().try_for_each(|number| holds(&answer, number))
    }),
    practice("big-numbers-in-results", "fault 42", "2^53+1 and 2^64+1, digit for digit", |subject| {
        let result = format!(
            r#"{{"content":[{{"type":"text","text":"ids"}}],"structuredContent":{{"ids":[{}]}}}}"#,
            NUMBERS.join(",")
        );
        let answer = subject.probe()?.relay(result)?;
        NUMBERS.iter().try_for_each(|number| holds(&answer, number))
    }),
    practice("invalid-utf8", "fault 17", "the text around the bad byte", |subject| damaged(subject, "¤")),
    practice("lone-surrogate", "fault 17", "the text around the surrogate", |subject| damaged(subject, "\\ud83d")),
    practice("unparsable-reply", "fault 17", "a reply without waiting for a timeout", |subject| {
        let mut rig = subject.probe()?;
        rig.relay(r#"{"content":[],"structuredContent":{"ratio":NaN}}"#)?;
        rig.still_works()
    }),
    practice("large-result", "fault 16", "5 MB, whole or shortened", |subject| {
        holds(&subject.probe()?.run("fill", json!({"bytes": 5_000_000}))?, &"x".repeat(20))
    }),
];

fn image() -> Value {
    json!({"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"})
}

/// A router may add blocks of its own around them.
fn blocks(subject: &Subject, sent: &[Value]) -> Result<()> {
    let answer = subject.probe()?.relay(json!({"content": sent}))?;
    shows(
        &answer,
        answer.result()["content"].as_array().is_some_and(|seen| seen.windows(sent.len()).any(|run| run == sent)),
    )
}

fn member(subject: &Subject, key: &str) -> Result<()> {
    let answer = subject
        .probe()?
        .relay(json!({"content": [{"type": "text", "text": "{\"rows\":[1,2]}"}], key: {"rows": [1, 2]}}))?;
    shows(&answer, answer.result()[key]["rows"] == json!([1, 2]))
}

fn damaged(subject: &Subject, damage: &str) -> Result<()> {
    let answer =
        subject.probe()?.relay(format_args!(r#"{{"content":[{{"type":"text","text":"before {damage} after"}}]}}"#))?;
    holds(&answer, "before").and_then(|()| holds(&answer, "after"))
}
