//! Checks concurrent calls, and the messages that pass between client and server while a call runs.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::expect::{expect, expect_result};
use super::{Check, RunningRouter, practice, sources};

/// No check waits this many milliseconds, so a call that sleeps for them never ends.
const FOREVER: u64 = 600_000;

pub(super) const CHECKS: &[Check] = &[
    practice("concurrent-calls", sources::ONE_BLOCKS_ALL, "16 calls of 1 s in under 5 s", |subject| {
        let mut router = subject.start_default()?;
        let started = Instant::now();
        let mut ids = Vec::new();
        for number in 0..16 {
            ids.push(router.start_call("sleep", json!({"ms": 1_000, "number": number}))?);
        }
        for id in ids {
            expect_result(&router.response(id)?, "slept")?;
            ensure!(started.elapsed().as_secs() < 5, "not all had ended after 5 s");
        }
        Ok(())
    }),
    practice(
        "out-of-order-replies",
        sources::JSON_RPC,
        "a quick call answered before an earlier slow one",
        |subject| {
            let mut router = subject.start_default()?;
            router.start_call("sleep", json!({"ms": FOREVER}))?;
            router.expect_working()
        },
    ),
    practice("replies-keep-their-calls", sources::JSON_RPC, "each of 100 calls with its own result", |subject| {
        let mut router = subject.start_default()?;
        let mut calls = Vec::new();
        for number in 0..100 {
            // The durations jump about, so that the replies come in another order than the calls.
            let milliseconds = number * 37 % 23;
            let id = router.start_call("sleep", json!({"ms": milliseconds, "number": number}))?;
            calls.push((id, milliseconds));
        }
        for (id, milliseconds) in calls {
            let answer = router.response(id)?;
            // The stub answers "slept N".
            expect(&answer, answer.text().split_whitespace().nth(1) == Some(&milliseconds.to_string()))?;
        }
        Ok(())
    }),
    practice("progress", sources::PROGRESS, "progress under the client's token", |subject| {
        let mut router = subject.start_default()?;
        let params =
            router.call_params("sleep", json!({"ms": 300, "steps": 2}), r#","_meta":{"progressToken":"mine"}"#);
        router.request("tools/call", params)?;
        let steps = router.unclaimed().filter(|message| message.json()["params"]["progressToken"] == "mine").count();
        ensure!(steps == 2, "not both steps");
        Ok(())
    }),
    practice("no-unasked-progress", sources::PROGRESS, "no progress without a token", |subject| {
        let mut router = subject.start_default()?;
        expect_result(&router.call_stub("sleep", json!({"ms": 100, "steps": 2}))?, "slept")?;
        for message in router.unclaimed() {
            expect(message, !message.line.contains("notifications/progress"))?;
        }
        Ok(())
    }),
    practice(
        "cancellation",
        sources::CANCELLATION,
        "the cancellation at the server, with the server's id",
        |subject| {
            let mut router = subject.start_default()?;
            cancel_running(&mut router, FOREVER)?;
            router.wait_until("the server has no cancellation", || {
                !router.home.received("p", "notifications/cancelled").is_empty()
            })?;
            let call = first_received(&router, "tools/call");
            let notice = first_received(&router, "notifications/cancelled");
            ensure!(notice["params"]["requestId"] == call["id"], "{notice}");
            Ok(())
        },
    ),
    practice("no-reply-after-cancellation", sources::CANCELLATION, "no reply to the cancelled call", |subject| {
        let mut router = subject.start_default()?;
        let id = cancel_running(&mut router, 1_000)?;
        expect_result(&router.call_stub("sleep", json!({"ms": 1_500}))?, "slept")?;
        for message in router.unclaimed() {
            expect(message, message.id != id)?;
        }
        Ok(())
    }),
    practice(
        "late-cancellation",
        sources::CANCELLATION,
        "a working call after cancelling one that has ended",
        |subject| {
            let mut router = subject.start_default()?;
            let id = router.call_stub("echo", "{}")?.id;
            router.notify("notifications/cancelled", json!({"requestId": id}))?;
            router.expect_working()
        },
    ),
    practice("roots", sources::ROOTS, "the request at the client, and its answer at the server", |subject| {
        let mut router = subject.spawn_default()?.handshake(&json!({"roots": {}}))?;
        expect_relayed(&mut router, &Question::roots())
    }),
    practice(
        "elicitation",
        sources::ELICITATION,
        "the request at the client, and its answer at the server",
        |subject| {
            let mut router = subject.spawn_default()?.handshake(&json!({"elicitation": {}}))?;
            expect_relayed(&mut router, &Question::elicitation())
        },
    ),
    practice(
        "unserved-request",
        sources::UNANSWERED_REQUESTS,
        "a refusal, not silence, when the client cannot be asked",
        |subject| {
            let answer = subject.start_default()?.call_stub("ask", Question::elicitation().as_ask_arguments())?;
            expect(&answer, ["\"error\"", "decline", "cancel"].iter().any(|word| answer.text().contains(word)))
        },
    ),
    practice("server-ping", sources::PING, "an answer to the server's ping", |subject| {
        let answer = subject.start_default()?.call_stub("ask", json!({"method": "ping", "params": {}}))?;
        expect(&answer, answer.text().contains("\"result\""))
    }),
];

/// A request that a server sends to the client, and the client's answer. Each answer contains the word "answered".
pub(super) struct Question {
    pub(super) method: &'static str,
    params: Value,
    pub(super) answer: Value,
}

impl Question {
    pub(super) fn elicitation() -> Self {
        let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
        Self {
            method: "elicitation/create",
            params: json!({"message": "Name?", "requestedSchema": schema}),
            answer: json!({"action": "accept", "content": {"name": "answered"}}),
        }
    }

    pub(super) fn roots() -> Self {
        Self { method: "roots/list", params: json!({}), answer: json!({"roots": [{"uri": "file:///answered"}]}) }
    }

    pub(super) fn sampling() -> Self {
        Self {
            method: "sampling/createMessage",
            params: json!({"messages": [], "maxTokens": 9}),
            answer: json!({"role": "assistant", "model": "none", "content": {"type": "text", "text": "answered"}}),
        }
    }

    /// Returns the arguments with which the stub's `ask` tool sends this question.
    pub(super) fn as_ask_arguments(&self) -> Value {
        json!({"method": self.method, "params": self.params})
    }
}

/// Fails unless the stub's question reaches the client, and the client's answer reaches the stub.
pub(super) fn expect_relayed(router: &mut RunningRouter, question: &Question) -> Result<()> {
    let id = router.start_call("ask", question.as_ask_arguments())?;
    // If the call's result comes first, the question was not passed on, and waiting longer would not help.
    let request = router.wait_for(|message| match &message.method {
        Some(method) => method == question.method,
        None => message.id == id,
    })?;
    expect(&request, request.method.is_some())?;
    router.answer(&request, &question.answer)?;
    expect_result(&router.response(id)?, "answered")
}

/// Starts a call that sleeps, cancels it once it has reached the server, and returns its id.
fn cancel_running(router: &mut RunningRouter, milliseconds: u64) -> Result<u64> {
    let id = router.start_call("sleep", json!({"ms": milliseconds}))?;
    router.wait_until("the server has no call", || !router.home.received("p", "tools/call").is_empty())?;
    router.notify("notifications/cancelled", json!({"requestId": id}))?;
    Ok(id)
}

/// Returns the first message with this method at the server `p`. The caller has waited for it to arrive.
fn first_received(router: &RunningRouter, method: &str) -> Value {
    serde_json::from_str(&router.home.received("p", method)[0]).unwrap_or_default()
}
