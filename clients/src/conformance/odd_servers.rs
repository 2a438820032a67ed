//! Checks remote servers as they are in the field, which the official SDKs or a browser's HTTP client cope with.

use std::io::Write;

use anyhow::Result;
use flate2::write::GzEncoder;
use serde_json::json;

use super::{Check, Subject, practice, sources};
use crate::loopback::{Reply, Request, Server};
use crate::remote::Remote;

const WORKS: &str = "a working call";

pub(super) const CHECKS: &[Check] = &[
    practice("sticky-cookie", sources::STICKY_COOKIES, WORKS, |subject| {
        works(subject, |remote, request| match request.header("cookie") {
            None if request.header("mcp-session-id").is_some() => Reply::json(404, &json!({})),
            _ => remote.answer(request).with_header("set-cookie", "NODE=a; Path=/"),
        })
    }),
    practice("compressed-reply", sources::COMPRESSED_REPLIES, WORKS, |subject| {
        works(subject, |remote, request| match request.header("accept-encoding") {
            Some("identity") => remote.answer(request),
            _ => remote.answer(request).with_header("content-encoding", "gzip").map_body(gzip),
        })
    }),
    practice("older-revision-only", sources::OLDER_REVISION_ONLY, WORKS, |subject| {
        works(subject, |remote, request| match request.body["params"]["protocolVersion"].as_str() {
            Some(asked) if asked > "2025-03-26" => {
                let error = json!({"code": -32602, "message": "Unsupported.", "data": {"supported": ["2025-03-26"]}});
                Reply::json(400, &json!({"jsonrpc": "2.0", "id": request.body["id"], "error": error}))
            }
            _ => remote.answer(request),
        })
    }),
    practice("redirect-adds-a-slash", sources::REDIRECTED_POST, WORKS, |subject| {
        works(subject, |remote, request| match request.path.as_str() {
            "/mcp/" => remote.answer(request),
            _ => Reply::json(301, &json!({})).with_header("location", "/mcp/"),
        })
    }),
    practice("odd-lines-in-a-stream", sources::EVENT_STREAMS, WORKS, |subject| {
        works(subject, |remote, request| {
            remote.streams = true;
            let odd_lines = "\u{feff}x-trace: 1\rping\n\nretry: soon\nevent: ping\ndata: 1\n\nevent:\n";
            remote
                .answer(request)
                .map_body(|body| if body.starts_with(b":") { [odd_lines.as_bytes(), &body].concat() } else { body })
        })
    }),
    practice("stream-under-202", sources::STREAM_UNDER_202, WORKS, |subject| {
        works(subject, |remote, request| {
            remote.streams = true;
            let reply = remote.answer(request);
            if request.body["method"] == "tools/call" { reply.with_status(202) } else { reply }
        })
    }),
    practice("notification-never-answered", sources::UNANSWERED_NOTIFICATION, WORKS, |subject| {
        works(subject, |remote, request| match request.body["method"].as_str() {
            Some("notifications/initialized") => Reply::never(),
            _ => remote.answer(request),
        })
    }),
    practice(
        "loopback-beside-a-proxy",
        sources::LOOPBACK_THROUGH_PROXY,
        "a working call, with HTTP_PROXY set and no NO_PROXY",
        |subject| {
            let mut remote = Remote::default();
            let server = Server::start(move |request| remote.answer(request))?;
            let proxy = Server::start(|_| Reply::json(502, &json!({})))?;
            let entry = json!({"type": "http", "url": format!("{}/mcp", server.origin), "headers": {"Authorization": "Bearer x"}});
            let environment = [("HTTP_PROXY", proxy.origin.as_str()), ("NO_PROXY", "")];
            subject.spawn_with(&[("p", entry)], &environment)?.handshake(&json!({}))?.expect_working()
        },
    ),
];

fn works(subject: &Subject, answer: fn(&mut Remote, &Request) -> Reply) -> Result<()> {
    let mut remote = Remote::default();
    let server = Server::start(move |request| answer(&mut remote, request))?;
    // Without an Authorization header some routers begin with OAuth.
    let entry =
        json!({"type": "http", "url": format!("{}/mcp", server.origin), "headers": {"Authorization": "Bearer x"}});
    subject.start(&[("p", entry)])?.expect_working()
}

fn gzip(body: Vec<u8>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&body).and_then(|()| encoder.finish()).expect("writing to memory does not fail")
}
