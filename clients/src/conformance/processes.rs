//! Checks that no process is left when the client goes, and that a client which stalls costs a bounded amount of
//! memory.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Check, NotApplicable, RunningRouter, Subject, practice, sources};
use crate::usage;

const NONE_LEFT: &str = "no process left, although the server ignores the end of its input";

pub(super) const CHECKS: &[Check] = &[
    practice("exits-at-end-of-input", sources::LIFECYCLE, "an exit", |subject| {
        let mut router = subject.start_default()?;
        router.expect_working()?;
        router.close_input();
        router.wait_for_exit()?;
        Ok(())
    }),
    practice("end-of-input-stops-servers", sources::ORPHANED_SERVERS, NONE_LEFT, |subject| {
        server_is_stopped(subject, json!({"outlives_input": true}), |router| router.close_input())
    }),
    practice("term-stops-servers", sources::ORPHANED_SERVERS, NONE_LEFT, |subject| {
        server_is_stopped(subject, json!({"outlives_input": true}), |router| usage::terminate(router.pid()))
    }),
    practice("grandchildren-are-stopped", sources::ORPHANED_SERVERS, NONE_LEFT, |subject| {
        server_is_stopped(subject, json!({"outlives_input": true, "through_shell": true}), |router| {
            router.close_input()
        })
    }),
    practice(
        "client-stops-reading",
        sources::UNBOUNDED_RESOURCES,
        "under 150 MB more while 400 MB of replies are asked for and not read",
        unread_replies_are_bounded,
    ),
];

fn require_linux() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), NotApplicable("processes are watched on Linux only"));
    Ok(())
}

fn server_is_stopped(subject: &Subject, server: Value, end_router: fn(&mut RunningRouter)) -> Result<()> {
    require_linux()?;
    let mut router = subject.start(&[("p", server)])?;
    router.expect_working()?;
    let server_pid = router.home.server_pid("p").context("the server did not start")?;
    end_router(&mut router);
    router.wait_for_exit()?;
    router.wait_until("the server still runs", || !usage::is_running(server_pid))
}

fn unread_replies_are_bounded(subject: &Subject) -> Result<()> {
    require_linux()?;
    let mut router = subject.start_default()?;
    router.expect_working()?;
    let before = usage::tree_resident_bytes(router.pid())?;
    let calls: Vec<_> = (0..400)
        .map(|number| router.call_params("picture", json!({"bytes": 1_000_000, "number": number}), ""))
        .collect();
    let mut input = router.take_input().context("no input")?;
    // A router may rightly stop reading, so the calls go out from a thread that can be left waiting.
    std::thread::spawn(move || {
        for (id, params) in (1_000..).zip(calls) {
            let line = format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"tools/call\",\"params\":{params}}}\n");
            let _ = input.write_all(line.as_bytes());
        }
        // The input has to stay open for the six seconds of watching below, or the router would exit.
        std::thread::sleep(Duration::from_secs(7));
    });
    for _ in 0..60 {
        std::thread::sleep(Duration::from_millis(100));
        let growth = usage::tree_resident_bytes(router.pid())?.saturating_sub(before) / 1_000_000;
        ensure!(growth < 150, "{growth} MB more");
    }
    usage::terminate(router.pid());
    Ok(())
}
