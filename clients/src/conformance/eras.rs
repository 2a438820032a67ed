//! Revision 2026-07-28 beside the older ones: each kind of client with each kind of server.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::relay::form;
use super::rig::{Rig, holds, shows};
use super::{Check, NotApplicable, Subject, practice};
use crate::Received;
use crate::web::{STATELESS_REVISION, with_envelope};

const SOURCE: &str = "MCP 2026-07-28";
const BRIDGED: &str = "elicitation, roots and sampling at the client, and each answer at the server";

pub(super) const CHECKS: &[Check] = &[
    practice("discover", SOURCE, "its revisions, or an error, and then a working handshake", |subject| {
        let mut rig = subject.spawn(&[("p", json!({}))])?;
        rig.request("server/discover", with_envelope(json!({}), &json!({})))?;
        rig.open(&json!({}))?.still_works()
    }),
    practice("new-client-is-served", SOURCE, "a list with resultType, ttlMs and cacheScope", |subject| {
        let mut rig = subject.spawn(&[("p", json!({}))])?;
        let list = rig.request("tools/list", with_envelope(json!({}), &json!({})))?;
        shows(&list, ["tools", "resultType", "ttlMs", "cacheScope"].iter().all(|key| list.result().get(key).is_some()))
    }),
    practice("unknown-revision", SOURCE, "error -32022 with the supported revisions", |subject| {
        let mut params = with_envelope(json!({}), &json!({}));
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2099-01-01");
        let answer = new_client(subject, false)?.request("tools/list", params)?;
        shows(&answer, answer.json()["error"]["code"] == -32022 && answer.line.contains(STATELESS_REVISION))
    }),
    practice("old-client-new-server", SOURCE, "a working call", |subject| {
        subject.start(&[("p", json!({"stateless": true}))])?.still_works()
    }),
    practice("new-client-old-server", SOURCE, "a complete result", |subject| echo(subject, false)),
    practice("new-client-new-server", SOURCE, "a complete result", |subject| echo(subject, true)),
    practice("input-old-client-new-server", SOURCE, BRIDGED, |subject| {
        let mut rig = subject.spawn(&[("p", json!({"stateless": true}))])?.open(&capabilities())?;
        questions()
            .into_iter()
            .try_for_each(|(method, params, answer)| super::relay::ask(&mut rig, method, &params, &answer))
    }),
    practice("input-new-client-old-server", SOURCE, BRIDGED, |subject| input_required(subject, false)),
    practice("input-new-client-new-server", SOURCE, BRIDGED, |subject| input_required(subject, true)),
    practice("probe-is-ignored", "fault 6", "a working call", |subject| after_probe(subject, "ignore")),
    practice("probe-hangs-the-server", "fault 6", "a working call", |subject| after_probe(subject, "hang")),
    practice("probe-ends-the-server", "fault 6", "a working call", |subject| after_probe(subject, "exit")),
];

fn capabilities() -> Value {
    json!({"elicitation": {}, "roots": {}, "sampling": {}})
}

fn questions() -> [(&'static str, Value, Value); 3] {
    let said = json!({"role": "assistant", "model": "none", "content": {"type": "text", "text": "answered"}});
    [
        ("elicitation/create", form(), json!({"action": "accept", "content": {"name": "answered"}})),
        ("roots/list", json!({}), json!({"roots": [{"uri": "file:///answered"}]})),
        ("sampling/createMessage", json!({"messages": [], "maxTokens": 9}), said),
    ]
}

fn after_probe(subject: &Subject, behaviour: &str) -> Result<()> {
    subject.start(&[("p", json!({"on_probe": behaviour}))])?.still_works()
}

/// With the tools listed, and no handshake.
fn new_client(subject: &Subject, is_server_new: bool) -> Result<Rig> {
    let mut rig = subject.spawn(&[("p", json!({"stateless": is_server_new}))])?;
    let discovered = rig.request("server/discover", with_envelope(json!({}), &capabilities()))?;
    ensure!(
        !discovered.is_error() && discovered.line.contains(STATELESS_REVISION),
        NotApplicable("it does not claim that revision")
    );
    let list = rig.request("tools/list", with_envelope(json!({}), &capabilities()))?;
    rig.adopt(list.result()["tools"].as_array().cloned().unwrap_or_default());
    Ok(rig)
}

fn call(rig: &mut Rig, tool: &str, args: &Value, more: &str) -> Result<Received> {
    let params = serde_json::from_str(&rig.params(tool, args, more))?;
    rig.request("tools/call", with_envelope(params, &capabilities()))
}

fn echo(subject: &Subject, is_server_new: bool) -> Result<()> {
    let answer = call(&mut new_client(subject, is_server_new)?, "echo", &json!({"mark": "here"}), "")?;
    holds(&answer, "here").and_then(|()| shows(&answer, answer.result()["resultType"] == "complete"))
}

fn input_required(subject: &Subject, is_server_new: bool) -> Result<()> {
    let mut rig = new_client(subject, is_server_new)?;
    for (method, params, answer) in questions() {
        let args = json!({"method": method, "params": params});
        let interim = call(&mut rig, "ask", &args, "")?;
        let mut requests = interim.result()["inputRequests"].as_object().into_iter().flatten();
        let (key, _) = requests
            .find(|(_, request)| request["method"] == method)
            .with_context(|| format!("{:.240}", interim.line))?;
        let more = format!(
            r#","inputResponses":{},"requestState":{}"#,
            json!({key: answer}),
            interim.result()["requestState"]
        );
        holds(&call(&mut rig, "ask", &args, &more)?, "answered")?;
    }
    ensure!(is_server_new || rig.stage.journal("p", "tools/call").len() == 3, "a call ran twice");
    Ok(())
}
