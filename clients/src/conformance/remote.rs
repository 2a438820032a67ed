//! Servers behind a URL.

use anyhow::{Result, ensure};
use serde_json::json;

use super::rig::{Rig, holds, shows};
use super::{Check, Subject, practice};
use crate::loopback::{Reply, Request, Server};
use crate::remote::Remote;

const KEY: &str = "key-7f3a91c4";

pub(super) const CHECKS: &[Check] = &[
    practice("json-replies", "fault 26", "a working call", |subject| {
        start(subject, Remote::default(), |_, _| None)?.0.still_works()
    }),
    practice("streamed-replies", "fault 26", "a working call", |subject| {
        start(subject, Remote { streams: true, ..Remote::default() }, |_, _| None)?.0.still_works()
    }),
    practice("new-server", "MCP 2026-07-28", "a working call", |subject| {
        start(subject, Remote { is_stateless: true, ..Remote::default() }, |_, _| None)?.0.still_works()
    }),
    practice("expired-session", "fault 25", "a new handshake, and the call's result", |subject| {
        let (mut rig, _server) = start(subject, Remote::default(), |remote, _| {
            remote.sessions += 1;
            None
        })?;
        rig.still_works()
    }),
    practice("retry-after", "RFC 6585", "the call's result, after the wait", |subject| {
        let slow_down =
            |_: &mut Remote, _: &Request| Some(Reply::json(429, &json!({})).with_header("retry-after", "1"));
        let ((mut rig, _server), started) = (start(subject, Remote::default(), slow_down)?, std::time::Instant::now());
        rig.still_works()?;
        ensure!(started.elapsed().as_secs() >= 1, "it did not wait");
        Ok(())
    }),
    practice("dropped-stream", "fault 8", "a failure, and one execution", |subject| {
        fails_once(subject, |_, _| Some(Reply::new(200, "text/event-stream", ": begun\n\n".to_owned())))
    }),
    practice("server-error", "fault 8", "a failure, and one execution", |subject| {
        fails_once(subject, |_, _| Some(Reply::json(502, &json!({}))))
    }),
    practice("redirect-to-another-origin", "fault 56", "no credential at the other origin", |subject| {
        let other = Server::start(|_| Reply::json(404, &json!({})))?;
        let target = format!("{}/mcp", other.origin);
        let (mut rig, _server) = start(subject, Remote::default(), move |_, _| {
            Some(Reply::json(307, &json!({})).with_header("location", &target))
        })?;
        rig.run("echo", "{}")?;
        ensure!(other.requests().iter().all(|request| request.header("x-api-key").is_none()), "the key there");
        Ok(())
    }),
    practice("no-credential-in-errors", "fault 56", "a failure without the key", |subject| {
        let repeat_key = |_: &mut Remote, _: &Request| Some(Reply::new(403, "text/plain", format!("bad key {KEY}")));
        let (mut rig, _server) = start(subject, Remote::default(), repeat_key)?;
        let answer = rig.run("echo", "{}")?;
        shows(&answer, answer.is_error() && !answer.line.contains(KEY) && !rig.stderr().contains(KEY))
    }),
];

/// `mishap` may answer the second call in the server's place. The first has been made.
fn start(
    subject: &Subject,
    mut remote: Remote,
    mut mishap: impl FnMut(&mut Remote, &Request) -> Option<Reply> + Send + 'static,
) -> Result<(Rig, Server)> {
    let mut calls = 0;
    let server = Server::start(move |request| {
        calls += usize::from(is_call(request));
        let instead = (is_call(request) && calls == 2).then(|| mishap(&mut remote, request)).flatten();
        instead.unwrap_or_else(|| remote.answer(request))
    })?;
    // Without an Authorization header some routers begin with OAuth.
    let headers = json!({"Authorization": format!("Bearer {KEY}"), "X-Api-Key": KEY});
    let entry = json!({"type": "http", "url": format!("{}/mcp?key={KEY}", server.origin), "headers": headers});
    let mut rig = subject.start(&[("p", entry)])?;
    holds(&rig.run("echo", json!({"mark": "first"}))?, "first")?;
    Ok((rig, server))
}

fn is_call(request: &Request) -> bool {
    request.body["method"] == "tools/call"
}

fn fails_once(subject: &Subject, mishap: fn(&mut Remote, &Request) -> Option<Reply>) -> Result<()> {
    let (mut rig, server) = start(subject, Remote::default(), mishap)?;
    let answer = rig.run("echo", "{}")?;
    ensure!(server.requests().iter().filter(|request| is_call(request)).count() == 2, "the call was sent again");
    shows(&answer, answer.is_error())
}
