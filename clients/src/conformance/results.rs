//! Checks that arguments and results pass through the router unchanged.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::expect::{expect, expect_result};
use super::{Check, Subject, practice, sources};
use crate::Received;

const SAME: &str = "the block as the server sent it";
/// A 64-bit float cannot hold the first of these, and a 64-bit integer cannot hold the second.
const NUMBERS: [&str; 2] = ["9007199254740993", "18446744073709551617"];

pub(super) const CHECKS: &[Check] = &[
    practice("text", sources::TOOLS, "the server's text, in any script", |subject| {
        let text = "one\n\ttwo \"quoted\" \\ Grüße 日本語 🦀";
        let answer = subject.start_default()?.pass_result(json!({"content": [{"type": "text", "text": text}]}))?;
        expect(&answer, answer.text().contains(text))
    }),
    practice("image", sources::TOOLS, SAME, |subject| keeps_blocks(subject, &[image()])),
    practice("audio", sources::TOOLS, SAME, |subject| {
        keeps_blocks(subject, &[json!({"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"})])
    }),
    practice("resource-link", sources::TOOLS, SAME, |subject| {
        keeps_blocks(subject, &[json!({"type": "resource_link", "uri": "file:///a.txt", "name": "a"})])
    }),
    practice("embedded-resource", sources::TOOLS, SAME, |subject| {
        keeps_blocks(
            subject,
            &[json!({"type": "resource", "resource": {"uri": "file:///a.txt", "mimeType": "text/plain", "text": "a"}})],
        )
    }),
    practice("block-order", sources::TOOLS, "text, image and text, in that order", |subject| {
        keeps_blocks(
            subject,
            &[json!({"type": "text", "text": "before"}), image(), json!({"type": "text", "text": "after"})],
        )
    }),
    practice("annotations", sources::STRICT_DECODING, SAME, |subject| {
        keeps_blocks(
            subject,
            &[json!({"type": "text", "text": "a", "annotations": {"audience": ["user"], "priority": 0.5}})],
        )
    }),
    practice("unknown-block", sources::STRICT_DECODING, SAME, |subject| {
        keeps_blocks(subject, &[json!({"type": "hologram", "depth": 3})])
    }),
    practice("is-error", sources::TOOLS, "isError, with the server's words", |subject| {
        let answer = subject
            .start_default()?
            .pass_result(json!({"content": [{"type": "text", "text": "disk full"}], "isError": true}))?;
        expect(&answer, answer.is_error() && answer.line.contains("disk full"))
    }),
    practice("protocol-error", sources::TOOLS, "a failure, with the server's words", |subject| {
        let answer = subject
            .start_default()?
            .call_stub("raw", json!({"error": r#"{"code":-32000,"message":"quota used up"}"#}))?;
        expect(&answer, answer.is_error() && answer.line.contains("quota used up"))
    }),
    practice("structured-content", sources::TOOLS, "structuredContent as it was", |subject| {
        keeps_member(subject, "structuredContent")
    }),
    practice("result-meta", sources::LOST_META, "_meta as it was", |subject| keeps_member(subject, "_meta")),
    practice("unknown-field", sources::STRICT_DECODING, "the field as it was", |subject| {
        keeps_member(subject, "x-future")
    }),
    practice(
        "request-meta",
        sources::LOST_META,
        "the call's _meta at the server, and not among the arguments",
        |subject| {
            let mut router = subject.start_default()?;
            let params = router.call_params("echo", "{}", r#","_meta":{"example.com/trace":"t-1"}"#);
            router.request("tools/call", params)?;
            let line = router.home.received("p", "tools/call").concat();
            let params = serde_json::from_str::<Value>(&line).unwrap_or_default()["params"].take();
            ensure!(
                params["_meta"]["example.com/trace"] == "t-1" && params["arguments"].get("_meta").is_none(),
                "{line}"
            );
            Ok(())
        },
    ),
    practice("no-arguments", sources::ABSENT_ARGUMENTS, "{} at the server", |subject| {
        let answer = subject.start_default()?.call_stub("echo", "{}")?;
        expect(&answer, answer.first_text().starts_with("{}"))
    }),
    practice("big-numbers-in-arguments", sources::ROUNDED_INTEGERS, "2^53+1 and 2^64+1, digit for digit", |subject| {
        let answer =
            subject.start_default()?.call_stub("echo", format_args!(r#"{{"ids":[{}]}}"#, NUMBERS.join(",")))?;
        expect_exact_numbers(&answer)
    }),
    practice("big-numbers-in-results", sources::ROUNDED_INTEGERS, "2^53+1 and 2^64+1, digit for digit", |subject| {
        let result = format!(
            r#"{{"content":[{{"type":"text","text":"ids"}}],"structuredContent":{{"ids":[{}]}}}}"#,
            NUMBERS.join(",")
        );
        let answer = subject.start_default()?.pass_result(result)?;
        expect_exact_numbers(&answer)
    }),
    // The stub sends an invalid byte in place of `¤`.
    practice("invalid-utf8", sources::INVALID_UTF8, "the text around the bad byte", |subject| {
        keeps_text_around(subject, "¤")
    }),
    practice("lone-surrogate", sources::JSON_TEXT, "the text around the surrogate", |subject| {
        keeps_text_around(subject, "\\ud83d")
    }),
    practice("unparsable-reply", sources::JSON_TEXT, "a reply without waiting for a timeout", |subject| {
        let mut router = subject.start_default()?;
        router.pass_result(r#"{"content":[],"structuredContent":{"ratio":NaN}}"#)?;
        router.expect_working()
    }),
    practice("large-result", sources::LINE_LENGTH_CAP, "5 MB, whole or shortened", |subject| {
        expect_result(&subject.start_default()?.call_stub("fill", json!({"bytes": 5_000_000}))?, &"x".repeat(20))
    }),
];

fn image() -> Value {
    json!({"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"})
}

/// The blocks must arrive together and in order, but a router may add blocks of its own around them.
fn keeps_blocks(subject: &Subject, sent: &[Value]) -> Result<()> {
    let answer = subject.start_default()?.pass_result(json!({"content": sent}))?;
    let seen = answer.result()["content"].as_array().map(Vec::as_slice).unwrap_or_default();
    expect(&answer, seen.windows(sent.len()).any(|window| window == sent))
}

fn keeps_member(subject: &Subject, key: &str) -> Result<()> {
    let result = json!({"content": [{"type": "text", "text": "{\"rows\":[1,2]}"}], key: {"rows": [1, 2]}});
    let answer = subject.start_default()?.pass_result(result)?;
    expect(&answer, answer.result()[key]["rows"] == json!([1, 2]))
}

fn keeps_text_around(subject: &Subject, damage: &str) -> Result<()> {
    let result = format!(r#"{{"content":[{{"type":"text","text":"before {damage} after"}}]}}"#);
    let answer = subject.start_default()?.pass_result(result)?;
    expect_result(&answer, "before")?;
    expect_result(&answer, "after")
}

fn expect_exact_numbers(answer: &Received) -> Result<()> {
    for number in NUMBERS {
        expect_result(answer, number)?;
    }
    Ok(())
}
