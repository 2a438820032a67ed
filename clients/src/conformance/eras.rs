//! Checks each pairing of an old or new client with an old or new server.
//!
//! "New" means revision 2026-07-28, which has no handshake. "Old" means any revision before it.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::expect::{expect, expect_result};
use super::relay::{Question, expect_relayed};
use super::{Check, NotApplicable, RunningRouter, Subject, practice, sources};
use crate::Received;
use crate::web::{STATELESS_REVISION, with_envelope};

const BRIDGED: &str = "elicitation, roots and sampling at the client, and each answer at the server";

#[derive(Clone, Copy, PartialEq)]
enum Server {
    Old,
    New,
}

pub(super) const CHECKS: &[Check] = &[
    practice("discover", sources::VERSIONING, "its revisions, or an error, and then a working handshake", |subject| {
        let mut router = subject.spawn_default()?;
        router.request("server/discover", with_envelope(json!({}), &json!({})))?;
        router.handshake(&json!({}))?.expect_working()
    }),
    practice("new-client-is-served", sources::VERSIONING, "a list with resultType, ttlMs and cacheScope", |subject| {
        let mut router = subject.spawn_default()?;
        let list = router.request("tools/list", with_envelope(json!({}), &json!({})))?;
        expect(&list, ["tools", "resultType", "ttlMs", "cacheScope"].iter().all(|key| list.result().get(key).is_some()))
    }),
    practice("unknown-revision", sources::VERSIONING, "error -32022 with the supported revisions", |subject| {
        let mut params = with_envelope(json!({}), &json!({}));
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2099-01-01");
        let answer = connect_new_client(subject, Server::Old)?.request("tools/list", params)?;
        expect(&answer, answer.json()["error"]["code"] == -32022 && answer.line.contains(STATELESS_REVISION))
    }),
    practice("old-client-new-server", sources::VERSIONING, "a working call", |subject| {
        subject.start(&[("p", json!({"stateless": true}))])?.expect_working()
    }),
    practice("new-client-old-server", sources::VERSIONING, "a complete result", |subject| echo(subject, Server::Old)),
    practice("new-client-new-server", sources::VERSIONING, "a complete result", |subject| echo(subject, Server::New)),
    practice("input-old-client-new-server", sources::INPUT_REQUESTS, BRIDGED, |subject| {
        let mut router = subject.spawn(&[("p", json!({"stateless": true}))])?.handshake(&capabilities())?;
        for question in questions() {
            expect_relayed(&mut router, &question)?;
        }
        Ok(())
    }),
    practice("input-new-client-old-server", sources::INPUT_REQUESTS, BRIDGED, |subject| {
        input_required(subject, Server::Old)
    }),
    practice("input-new-client-new-server", sources::INPUT_REQUESTS, BRIDGED, |subject| {
        input_required(subject, Server::New)
    }),
    practice("probe-is-ignored", sources::FATAL_PROBE, "a working call", |subject| {
        works_after_probe(subject, "ignore")
    }),
    practice("probe-hangs-the-server", sources::FATAL_PROBE, "a working call", |subject| {
        works_after_probe(subject, "hang")
    }),
    practice("probe-ends-the-server", sources::FATAL_PROBE, "a working call", |subject| {
        works_after_probe(subject, "exit")
    }),
];

fn capabilities() -> Value {
    json!({"elicitation": {}, "roots": {}, "sampling": {}})
}

fn questions() -> [Question; 3] {
    [Question::elicitation(), Question::roots(), Question::sampling()]
}

/// A router may send `server/discover` to learn a server's revision. `reaction` is what the old server then does.
fn works_after_probe(subject: &Subject, reaction: &str) -> Result<()> {
    subject.start(&[("p", json!({"on_probe": reaction}))])?.expect_working()
}

/// Starts the router and lists its tools as a new client does, with no handshake.
fn connect_new_client(subject: &Subject, server: Server) -> Result<RunningRouter> {
    let mut router = subject.spawn(&[("p", json!({"stateless": server == Server::New}))])?;
    let discovered = router.request("server/discover", with_envelope(json!({}), &capabilities()))?;
    ensure!(
        !discovered.is_error() && discovered.line.contains(STATELESS_REVISION),
        NotApplicable("it does not claim that revision")
    );
    let list = router.request("tools/list", with_envelope(json!({}), &capabilities()))?;
    router.set_tools(list.result()["tools"].as_array().cloned().unwrap_or_default());
    Ok(router)
}

fn call_as_new_client(router: &mut RunningRouter, tool: &str, args: &Value, more_members: &str) -> Result<Received> {
    let params = serde_json::from_str(&router.call_params(tool, args, more_members))?;
    router.request("tools/call", with_envelope(params, &capabilities()))
}

fn echo(subject: &Subject, server: Server) -> Result<()> {
    let mut router = connect_new_client(subject, server)?;
    let answer = call_as_new_client(&mut router, "echo", &json!({"mark": "here"}), "")?;
    expect_result(&answer, "here")?;
    expect(&answer, answer.result()["resultType"] == "complete")
}

/// A new client gets a server's question as an interim result, and repeats the call with its answer.
fn input_required(subject: &Subject, server: Server) -> Result<()> {
    let mut router = connect_new_client(subject, server)?;
    for question in questions() {
        let args = question.as_ask_arguments();
        let interim = call_as_new_client(&mut router, "ask", &args, "")?;
        let mut requests = interim.result()["inputRequests"].as_object().into_iter().flatten();
        let (key, _) = requests
            .find(|(_, request)| request["method"] == question.method)
            .with_context(|| format!("{:.240}", interim.line))?;
        let responses = json!({key: question.answer});
        let state = &interim.result()["requestState"];
        let more_members = format!(r#","inputResponses":{responses},"requestState":{state}"#);
        expect_result(&call_as_new_client(&mut router, "ask", &args, &more_members)?, "answered")?;
    }
    // An old server is still in the first call when the client repeats it, so the repeat must not reach that server.
    if server == Server::Old {
        ensure!(router.home.received("p", "tools/call").len() == questions().len(), "a call ran twice");
    }
    Ok(())
}
