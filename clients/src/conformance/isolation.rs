//! Checks that one request, or one server, costs only itself.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::expect::expect_result;
use super::router::RunningRouter;
use super::{Check, NotApplicable, Subject, practice, sources};
use crate::usage;

const UNHARMED: &str = "calls to the other server within 2 s each, and at most 100 MB of growth";
/// A healthy router needs milliseconds. This leaves room for a busy machine and an unoptimised build.
const SLOWEST_CALL: Duration = Duration::from_secs(2);
const MOST_GROWTH: u64 = 100 << 20;
const FLOOD: Duration = Duration::from_millis(1_500);

pub(super) const CHECKS: &[Check] = &[
    practice("recursive-union", sources::COSTLY_SCHEMAS, "a reply, and a working call beside it", recursive_union),
    practice("flood-of-text", sources::UNBOUNDED_RESOURCES, UNHARMED, |subject| {
        beside_flood(subject, "retrying the connection".to_owned())
    }),
    practice("flood-of-log-messages", sources::UNBOUNDED_RESOURCES, UNHARMED, |subject| {
        let params = json!({"level": "error", "data": "x".repeat(10_000)});
        beside_flood(
            subject,
            json!({"jsonrpc": "2.0", "method": "notifications/message", "params": params}).to_string(),
        )
    }),
    practice("flood-of-pings-never-read", sources::UNBOUNDED_RESOURCES, UNHARMED, |subject| {
        beside_flood(subject, json!({"jsonrpc": "2.0", "id": "x".repeat(20_000), "method": "ping"}).to_string())
    }),
    practice("flood-of-questions", sources::UNBOUNDED_RESOURCES, UNHARMED, |subject| {
        let params = json!({"message": "x".repeat(20_000), "requestedSchema": {"type": "object", "properties": {}}});
        beside_flood(
            subject,
            json!({"jsonrpc": "2.0", "id": 1, "method": "elicitation/create", "params": params}).to_string(),
        )
    }),
    practice("flood-of-list-changes", sources::UNBOUNDED_RESOURCES, UNHARMED, |subject| {
        beside_flood(subject, json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}).to_string())
    }),
    practice(
        "many-calls-to-a-hung-server",
        sources::ONE_BLOCKS_ALL,
        "a working call to the other server beside 1,100",
        |subject| {
            let mut router = subject.start(&[("p", json!({})), ("q", json!({}))])?;
            router.start_call("q.freeze", json!({"ms": 30_000}))?;
            for number in 0..1_100 {
                router.start_call("q.sleep", json!({"number": number}))?;
            }
            router.expect_working()
        },
    ),
    practice(
        "terminal",
        sources::STOPPED_BY_TERMINAL,
        "a server in no background group of the router's terminal",
        terminal,
    ),
];

/// Each level of the document could be any of ten forms, so a naive validator tries ten to the power of its depth.
fn recursive_union(subject: &Subject) -> Result<()> {
    let node = json!({"$ref": "#/$defs/node"});
    let form =
        |kind: u8| json!({"properties": {"content": {"items": node}, "kind": {"const": kind}}, "required": ["kind"]});
    let mut forms: Vec<_> = (0..10).map(form).collect();
    forms.push(json!({"properties": {"text": {"type": "string"}}, "required": ["text"]}));
    let schema = json!({"type": "object", "properties": {"body": node}, "$defs": {"node": {"anyOf": forms}}});
    let body = (0..7).fold(json!({"text": 42}), |inner, _| json!({"content": [inner], "kind": 9}));
    let mut router = subject
        .start(&[("p", json!({"tools": [{"name": "write", "description": "Write.", "inputSchema": schema}]}))])?;
    let id = router.start_call("write", json!({"body": body}))?;
    expect_quick_call(&mut router, 0)?;
    router.response(id).map(drop)
}

/// The server `q` writes `line` without a pause, and reads nothing meanwhile.
fn beside_flood(subject: &Subject, line: String) -> Result<()> {
    let flood = json!({"tools": [{"name": "flood", "description": "Flood.", "inputSchema": {"type": "object"}}]});
    let mut router = subject.spawn(&[("p", json!({})), ("q", flood)])?.handshake(&json!({"elicitation": {}}))?;
    router.expect_working()?;
    let memory = |router: &RunningRouter| usage::tree_resident_bytes(router.pid()).unwrap_or(0);
    let memory_before = memory(&router);
    router.start_call("q.flood", json!({"line": line, "ms": FLOOD.as_millis()}))?;
    router.wait_until("the server has no call", || !router.home.received("q", "flood").is_empty())?;
    let started = Instant::now();
    for number in (0..).take_while(|_| started.elapsed() < FLOOD) {
        expect_quick_call(&mut router, number)?;
        router.forget_unclaimed();
        let growth = memory(&router).saturating_sub(memory_before);
        ensure!(growth <= MOST_GROWTH, "it grew by {} MB", growth >> 20);
    }
    Ok(())
}

fn expect_quick_call(router: &mut RunningRouter, number: usize) -> Result<()> {
    let started = Instant::now();
    expect_result(&router.call_stub("p.echo", json!({"mark": number}))?, "mark")?;
    ensure!(started.elapsed() < SLOWEST_CALL, "a call took {:.1?}", started.elapsed());
    Ok(())
}

/// The system stops a background group as soon as one of its processes, such as `ssh`, touches the terminal.
fn terminal(subject: &Subject) -> Result<()> {
    let mut router = subject.start_default()?;
    router.expect_working()?;
    let of_server = router.home.server_pid("p").and_then(usage::group_and_session);
    let (Some([group, session]), Some(of_router)) = (of_server, usage::group_and_session(router.pid())) else {
        return Err(NotApplicable("process groups are read on Linux only").into());
    };
    ensure!(session != of_router[1] || group == of_router[0], "a group of its own in the router's session");
    Ok(())
}
