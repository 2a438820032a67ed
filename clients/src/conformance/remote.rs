//! Checks the router as the client of a server behind a URL.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use super::expect::{expect, expect_result};
use super::{Check, RunningRouter, Subject, practice, sources};
use crate::loopback::{Reply, Request, Server};
use crate::remote::Remote;

const KEY: &str = "key-7f3a91c4";

pub(super) const CHECKS: &[Check] = &[
    practice("json-replies", sources::TRANSPORTS, "a working call", |subject| works_with(subject, Remote::default())),
    practice("streamed-replies", sources::TRANSPORTS, "a working call", |subject| {
        works_with(subject, Remote { streams: true, ..Remote::default() })
    }),
    practice("new-server", sources::VERSIONING, "a working call", |subject| {
        works_with(subject, Remote { is_stateless: true, ..Remote::default() })
    }),
    practice("expired-session", sources::TRANSPORTS, "a new handshake, and the call's result", |subject| {
        let (mut router, _server) = start(subject, Remote::default(), |remote, _| {
            // Only the latest session is valid, so this ends the router's.
            remote.sessions += 1;
            None
        })?;
        router.expect_working()
    }),
    practice("retry-after", sources::TOO_MANY_REQUESTS, "the call's result, after the wait", |subject| {
        let slow_down =
            |_: &mut Remote, _: &Request| Some(Reply::json(429, &json!({})).with_header("retry-after", "1"));
        let (mut router, _server) = start(subject, Remote::default(), slow_down)?;
        let started = Instant::now();
        router.expect_working()?;
        ensure!(started.elapsed().as_secs() >= 1, "it did not wait");
        Ok(())
    }),
    practice("dropped-stream", sources::WRITE_RUNS_TWICE, "a failure, and one execution", |subject| {
        fails_once(subject, |_, _| Some(Reply::new(200, "text/event-stream", ": begun\n\n".to_owned())))
    }),
    practice("server-error", sources::WRITE_RUNS_TWICE, "a failure, and one execution", |subject| {
        fails_once(subject, |_, _| Some(Reply::json(502, &json!({}))))
    }),
    practice("redirect-to-another-origin", sources::HTTP_REDIRECTS, "no credential at the other origin", |subject| {
        let other = Server::start(|_| Reply::json(404, &json!({})))?;
        let target = format!("{}/mcp", other.origin);
        let (mut router, _server) = start(subject, Remote::default(), move |_, _| {
            Some(Reply::json(307, &json!({})).with_header("location", &target))
        })?;
        router.call_stub("echo", "{}")?;
        ensure!(other.requests().iter().all(|request| request.header("x-api-key").is_none()), "the key there");
        Ok(())
    }),
    practice("no-credential-in-errors", sources::SECRETS_IN_LOGS, "a failure without the key", |subject| {
        let repeat_key = |_: &mut Remote, _: &Request| Some(Reply::new(403, "text/plain", format!("bad key {KEY}")));
        let (mut router, _server) = start(subject, Remote::default(), repeat_key)?;
        let answer = router.call_stub("echo", "{}")?;
        expect(&answer, answer.is_error() && !answer.line.contains(KEY) && !router.stderr().contains(KEY))
    }),
];

fn works_with(subject: &Subject, remote: Remote) -> Result<()> {
    let (mut router, _server) = start(subject, remote, |_, _| None)?;
    router.expect_working()
}

/// Starts the router in front of `remote`, and makes one call that works.
///
/// `on_second_call` runs when the next call arrives. If it returns a reply, that is sent instead of the server's own.
fn start(
    subject: &Subject,
    mut remote: Remote,
    mut on_second_call: impl FnMut(&mut Remote, &Request) -> Option<Reply> + Send + 'static,
) -> Result<(RunningRouter, Server)> {
    let mut calls = 0;
    let server = Server::start(move |request| {
        if is_call(request) {
            calls += 1;
            if calls == 2
                && let Some(reply) = on_second_call(&mut remote, request)
            {
                return reply;
            }
        }
        remote.answer(request)
    })?;
    // Without an Authorization header some routers begin with OAuth.
    let headers = json!({"Authorization": format!("Bearer {KEY}"), "X-Api-Key": KEY});
    let entry = json!({"type": "http", "url": format!("{}/mcp?key={KEY}", server.origin), "headers": headers});
    let mut router = subject.start(&[("p", entry)])?;
    expect_result(&router.call_stub("echo", json!({"mark": "first"}))?, "first")?;
    Ok((router, server))
}

fn is_call(request: &Request) -> bool {
    request.body["method"] == "tools/call"
}

/// The server may have run a call that failed in this way, so the router must report the failure and not repeat the
/// call.
fn fails_once(subject: &Subject, failure: fn(&mut Remote, &Request) -> Option<Reply>) -> Result<()> {
    let (mut router, server) = start(subject, Remote::default(), failure)?;
    let answer = router.call_stub("echo", "{}")?;
    ensure!(server.requests().iter().filter(|request| is_call(request)).count() == 2, "the call was sent again");
    expect(&answer, answer.is_error())
}
