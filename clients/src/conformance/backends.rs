//! Checks that a server which misbehaves harms neither the router nor the other servers.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::expect::{expect, expect_result};
use super::{Check, Subject, practice, sources};

const OTHER_WORKS: &str = "a handshake, and a working call to the other server";

pub(super) const CHECKS: &[Check] = &[
    practice("missing", sources::ONE_BLOCKS_ALL, OTHER_WORKS, |subject| {
        works_beside(subject, json!({"command": "no-such-program-anywhere"}))
    }),
    practice("slow", sources::ONE_BLOCKS_ALL, OTHER_WORKS, |subject| {
        works_beside(subject, json!({"start_delay_ms": 30_000}))
    }),
    practice("silent", sources::ONE_BLOCKS_ALL, OTHER_WORKS, |subject| works_beside(subject, json!({"held_by": true}))),
    practice(
        "slow-start-is-awaited",
        sources::ONE_BLOCKS_ALL,
        "a working call to a server that takes 3 s",
        |subject| subject.start(&[("p", json!({"start_delay_ms": 3_000}))])?.expect_working(),
    ),
    practice(
        "start-failure-has-its-cause",
        sources::HIDDEN_START_FAILURE,
        "a failure with the server's last words",
        |subject| {
            let failing = json!({"stderr_banner": "the licence has run out", "exit_code_at_start": 3});
            let answer = subject.start(&[("p", json!({})), ("q", failing)])?.call_stub("q.only_here", "{}")?;
            expect(&answer, answer.is_error() && answer.line.contains("licence has run out"))
        },
    ),
    practice("noise-on-stdout", sources::BANNER_ON_STDOUT, "a working call", |subject| {
        subject.start(&[("p", json!({"stdout_banner": "Server listening {not json"}))])?.expect_working()
    }),
    practice("noise-on-stderr", sources::UNREAD_STDERR, "a reply after 1 MB without a line end", |subject| {
        expect_result(&subject.start_default()?.call_stub("shout", json!({"bytes": 1_000_000}))?, "done")
    }),
    practice("death-in-a-call", sources::DEATH_UNNOTICED, "a failure, at once", |subject| {
        let answer = subject.start_default()?.call_stub("die", json!({"code": 1}))?;
        expect(&answer, answer.is_error())
    }),
    practice(
        "error-without-id",
        sources::JSON_RPC,
        "that error at once, for its own call and not a slow one",
        |subject| {
            let mut router = subject.start_default()?;
            let error = json!({"error": json!({"code": -32700, "message": "nested too deeply"}).to_string(), "without_id": true});
            let alone = router.call_stub("raw", &error)?;
            expect(&alone, alone.is_error() && alone.line.contains("nested too deeply"))?;
            let slow = router.start_call("sleep", json!({"ms": 500}))?;
            let beside = router.call_stub("raw", &error)?;
            expect(&beside, beside.line.contains("nested too deeply"))?;
            expect_result(&router.response(slow)?, "slept")
        },
    ),
    practice("at-most-once", sources::WRITE_RUNS_TWICE, "one execution of a call whose server died in it", |subject| {
        let mut router = subject.start_default()?;
        router.call_stub("die", json!({"code": 1}))?;
        // A router that repeats the call needs time to start the server again.
        std::thread::sleep(Duration::from_millis(1_500));
        let executions = router.home.received("p", "die").len();
        ensure!(executions == 1, "{executions}");
        Ok(())
    }),
    practice("restart", sources::NO_RESTART, "a working call after the server has died", |subject| {
        let mut router = subject.start_default()?;
        router.call_stub("die", json!({"code": 1}))?;
        if router.expect_working().is_ok() {
            return Ok(());
        }
        // A router may pause before it starts a server again.
        std::thread::sleep(Duration::from_secs(2));
        router.expect_working()
    }),
    practice(
        "stops-reading",
        sources::ONE_BLOCKS_ALL,
        "a working call to the other server while 1 MB waits for this one",
        works_beside_frozen_server,
    ),
];

fn works_beside(subject: &Subject, faulty_server: Value) -> Result<()> {
    subject.start(&[("p", json!({})), ("q", faulty_server)])?.expect_working()
}

fn works_beside_frozen_server(subject: &Subject) -> Result<()> {
    let mut router = subject.start(&[("p", json!({})), ("q", json!({}))])?;
    router.start_call("q.freeze", json!({"ms": 30_000}))?;
    router.wait_until("the server has no call", || !router.home.received("q", "freeze").is_empty())?;
    // This is more than a pipe holds, so a router that waits for its write to finish is now stuck.
    for number in 0..20 {
        router.start_call("q.sleep", json!({"number": number, "padding": "x".repeat(50_000)}))?;
    }
    router.expect_working()
}
