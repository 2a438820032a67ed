//! Servers that misbehave. Each should cost only itself.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::rig::{holds, shows};
use super::{Check, Subject, practice};

const OTHER_WORKS: &str = "a handshake, and a working call to the other server";

pub(super) const CHECKS: &[Check] = &[
    practice("missing", "fault 4", OTHER_WORKS, |subject| {
        beside(subject, json!({"command": "no-such-program-anywhere"}))
    }),
    practice("slow", "fault 4", OTHER_WORKS, |subject| beside(subject, json!({"start_delay_ms": 30_000}))),
    practice("silent", "fault 4", OTHER_WORKS, |subject| beside(subject, json!({"held_by": true}))),
    practice("slow-start-is-awaited", "fault 4", "a working call to a server that takes 3 s", |subject| {
        subject.start(&[("p", json!({"start_delay_ms": 3_000}))])?.still_works()
    }),
    practice("start-failure-has-its-cause", "fault 5", "a failure with the server's last words", |subject| {
        let failing = json!({"stderr_banner": "the licence has run out", "exit_code_at_start": 3});
        let answer = subject.start(&[("p", json!({})), ("q", failing)])?.run("q.only_here", "{}")?;
        shows(&answer, answer.is_error() && answer.line.contains("licence has run out"))
    }),
    practice("noise-on-stdout", "fault 15", "a working call", |subject| {
        subject.start(&[("p", json!({"stdout_banner": "Server listening {not json"}))])?.still_works()
    }),
    practice("noise-on-stderr", "fault 3", "a reply after 1 MB without a line end", |subject| {
        holds(&subject.probe()?.run("shout", json!({"bytes": 1_000_000}))?, "done")
    }),
    practice("death-in-a-call", "fault 2", "a failure, at once", |subject| {
        let answer = subject.probe()?.run("die", json!({"code": 1}))?;
        shows(&answer, answer.is_error())
    }),
    practice("at-most-once", "fault 8", "one execution of a call whose server died in it", |subject| {
        let mut rig = subject.probe()?;
        rig.run("die", json!({"code": 1}))?;
        std::thread::sleep(Duration::from_millis(1_500));
        let executions = rig.stage.journal("p", "die").len();
        ensure!(executions == 1, "{executions}");
        Ok(())
    }),
    practice("restart", "fault 7", "a working call after the server has died", |subject| {
        let mut rig = subject.probe()?;
        rig.run("die", json!({"code": 1}))?;
        rig.still_works().or_else(|_| {
            std::thread::sleep(Duration::from_secs(2));
            rig.still_works()
        })
    }),
    practice(
        "stops-reading",
        "fault 9",
        "a working call to the other server while 1 MB waits for this one",
        |subject| {
            let mut rig = subject.start(&[("p", json!({})), ("q", json!({}))])?;
            rig.begin("q.freeze", json!({"ms": 30_000}))?;
            rig.until("the server has no call", || !rig.stage.journal("q", "freeze").is_empty())?;
            (0..20).try_for_each(|number| {
                rig.begin("q.sleep", json!({"number": number, "padding": "x".repeat(50_000)})).map(drop)
            })?;
            rig.still_works()
        },
    ),
];

fn beside(subject: &Subject, troubled: Value) -> Result<()> {
    subject.start(&[("p", json!({})), ("q", troubled)])?.still_works()
}
