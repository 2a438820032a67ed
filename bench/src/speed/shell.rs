//! Measures what `run` and `shorten` cost.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tool_guardian_clients::usage;
use tool_guardian_fixtures::generated::logs;
use tool_guardian_fixtures::harness::Sandbox;

use crate::contenders::Contender;
use crate::report::median;

const LOG_BYTES: usize = 98_000;

fn log() -> String {
    let mut log = logs::log(logs::Style::Build, 4_000, Some(logs::FAILURES[0]), 21).text;
    log.truncate(log.floor_char_boundary(LOG_BYTES));
    log
}

/// Returns the milliseconds added to a small output and to a long one.
pub(super) fn added_time(ours: &Contender) -> Result<[f64; 2]> {
    let folder = Sandbox::new()?;
    let added = |text: &str| {
        let file = folder.write("output", text)?;
        let once = |_| {
            let (direct, _) = timed(Command::new("cat").arg(&file))?;
            let (through, printed) = timed(ours.command().args(["run", "--", "cat"]).arg(&file))?;
            ensure!((printed < text.len()) == (text.len() > 1_000), "run printed {printed} bytes");
            Ok(through - direct)
        };
        anyhow::Ok(median(&(0..21).map(once).collect::<Result<Vec<_>>>()?))
    };
    Ok([added("one line\n")?, added(&log())?])
}

/// Returns the milliseconds, and the bytes printed.
fn timed(command: &mut Command) -> Result<(f64, usize)> {
    let started = Instant::now();
    let printed = command.output()?.stdout.len();
    Ok((started.elapsed().as_secs_f64() * 1e3, printed))
}

/// Returns the megabytes after 50 MB of input and after 500.
pub(super) fn peak_memory(ours: &Contender) -> Result<[f64; 2]> {
    let mut child = ours.command().arg("shorten").stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    let (mut input, log) = (child.stdin.take().context("no pipe")?, log());
    let mut peak_after = |megabytes: usize| {
        (0..megabytes * 1_000_000 / log.len()).try_for_each(|_| input.write_all(log.as_bytes()))?;
        anyhow::Ok(usage::peak_resident_bytes(child.id())? as f64 / 1e6)
    };
    let peaks = [peak_after(50)?, peak_after(450)?];
    drop(input);
    child.wait()?;
    Ok(peaks)
}
