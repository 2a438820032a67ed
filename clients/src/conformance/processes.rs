//! What is left when the client goes, and what a client that stalls can cost.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::rig::Rig;
use super::{Check, NotApplicable, Subject, practice};
use crate::usage;

const NONE_LEFT: &str = "no process left, although the server ignores the end of its input";

pub(super) const CHECKS: &[Check] = &[
    practice("exits-at-end-of-input", "MCP: lifecycle", "an exit", |subject| {
        let mut rig = subject.probe()?;
        rig.still_works()?;
        rig.close_input();
        rig.wait_for_exit().map(drop)
    }),
    practice("end-of-input-stops-servers", "fault 1", NONE_LEFT, |subject| {
        none_left(subject, false, |rig| rig.close_input())
    }),
    practice("term-stops-servers", "fault 1", NONE_LEFT, |subject| {
        none_left(subject, false, |rig| usage::terminate(rig.pid()))
    }),
    practice("grandchildren-are-stopped", "fault 1", NONE_LEFT, |subject| {
        none_left(subject, true, |rig| rig.close_input())
    }),
    practice(
        "client-stops-reading",
        "fault 16",
        "under 150 MB more while 400 MB of replies are asked for and not read",
        |subject| {
            on_linux()?;
            let mut rig = subject.probe()?;
            rig.still_works()?;
            let before = usage::tree_resident_bytes(rig.pid())?;
            let calls: Vec<_> = (0..400)
                .map(|number| rig.params("picture", json!({"bytes": 1_000_000, "number": number}), ""))
                .collect();
            let mut input = rig.take_input().context("no input")?;
            // A router may rightly stop reading, so the calls go out from a thread that can be left waiting.
            std::thread::spawn(move || {
                for (id, params) in (1_000..).zip(calls) {
                    let line =
                        format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"tools/call\",\"params\":{params}}}\n");
                    let _ = std::io::Write::write_all(&mut input, line.as_bytes());
                }
                std::thread::sleep(Duration::from_secs(7));
            });
            for _ in 0..60 {
                std::thread::sleep(Duration::from_millis(100));
                let growth = usage::tree_resident_bytes(rig.pid())?.saturating_sub(before) / 1_000_000;
                ensure!(growth < 150, "{growth} MB more");
            }
            usage::terminate(rig.pid());
            Ok(())
        },
    ),
];

fn on_linux() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), NotApplicable("processes are watched on Linux only"));
    Ok(())
}

fn none_left(subject: &Subject, through_shell: bool, end: fn(&mut Rig)) -> Result<()> {
    on_linux()?;
    let mut rig = subject.start(&[("p", json!({"outlives_input": true, "through_shell": through_shell}))])?;
    rig.still_works()?;
    let server = rig.stage.server_pid("p").context("the server did not start")?;
    end(&mut rig);
    rig.wait_for_exit()?;
    rig.until("the server still runs", || !usage::is_running(server))
}
