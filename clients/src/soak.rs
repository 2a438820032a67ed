//! The soak test: many calls of mixed kinds run at once, while servers are killed at random.
//!
//! Each request must get exactly one reply, no call may run twice, each killed server must come back, and memory and
//! open files must not keep growing.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::conformance::{RunningRouter, Subject};
use crate::wait::wait_until;
use crate::{Received, usage};

const SERVERS: usize = 12;
const IN_FLIGHT: usize = 64;
const KILLS: usize = 10;
/// A router may wait a minute before it restarts a server that has died twice, as ours does. So it gets this many
/// times as long as for a reply, which is 72 s by default.
const RESTART_TIMEOUT_FACTOR: u32 = 6;
/// After the first quarter of the run, the router's memory may grow by this many bytes.
const ALLOWED_MEMORY_GROWTH: u64 = 6_000_000;
const ALLOWED_OPEN_FILE_GROWTH: usize = 8;

#[derive(Default, Deserialize, Serialize)]
pub struct Outcome {
    pub seed: u64,
    pub requests: usize,
    pub succeeded: usize,
    /// How many calls failed with good reason, because the tool does not exist or its server was killed.
    pub refused: usize,
    pub kills: usize,
    pub seconds: f64,
    /// The router's memory after a quarter of the requests, and after all of them.
    pub resident_bytes: [u64; 2],
    /// The number of the router's open files at the same two moments.
    pub open_files: [usize; 2],
    pub problems: Vec<String>,
}

/// What counts as a right reply to one request.
struct Expected {
    /// A successful reply must contain this text.
    text: String,
    may_fail: MayFail,
}

enum MayFail {
    Never,
    Always,
    /// The call may fail if the server with this index has been killed.
    IfKilled(usize),
}

/// The state of a run that is under way.
struct Soak {
    router: RunningRouter,
    /// The requests that have no reply yet, by id.
    pending: HashMap<u64, Expected>,
    killed_servers: HashSet<usize>,
    outcome: Outcome,
}

pub fn run(subject: &Subject, requests: usize, seed: u64) -> Result<Outcome> {
    let names: Vec<_> = (0..SERVERS).map(server_name).collect();
    let servers: Vec<_> = names.iter().map(|name| (name.as_str(), json!({}))).collect();
    let mut router = subject.start(&servers)?;
    router.patience = Duration::from_secs(60);
    let outcome = Outcome { seed, requests, ..Outcome::default() };
    let mut soak = Soak { router, pending: HashMap::new(), killed_servers: HashSet::new(), outcome };

    let started = Instant::now();
    let mut rng = fastrand::Rng::with_seed(seed);
    let kill_at: HashSet<_> = (0..KILLS).map(|_| rng.usize(..requests.max(1))).collect();
    for number in 0..requests {
        if number == requests / 4 {
            soak.measure_when_idle(0)?;
        }
        soak.read_replies_until(IN_FLIGHT - 1)?;
        let server = rng.usize(..SERVERS);
        if kill_at.contains(&number) {
            soak.kill(server);
        }
        soak.send(server, number, rng.u8(..100))?;
    }
    soak.measure_when_idle(1)?;
    soak.outcome.seconds = started.elapsed().as_secs_f64();

    soak.check_for_late_replies()?;
    soak.check_for_repeated_calls();
    soak.check_for_restarts(RESTART_TIMEOUT_FACTOR * subject.patience);
    soak.outcome.check_growth();
    Ok(soak.outcome)
}

fn server_name(index: usize) -> String {
    format!("s{index}")
}

impl Soak {
    /// Sends one request. `kind` is below 100, so the width of each range below is that request's share in percent.
    fn send(&mut self, server: usize, number: usize, kind: u8) -> Result<()> {
        // The mark identifies the request in the reply and in the stub's journal.
        let mark = format!("mark-{number}-");
        let mut call = |tool: &str, args, more_members: &str| {
            let params = self.router.call_params(&format!("{}.{tool}", server_name(server)), args, more_members);
            self.router.send_request("tools/call", params)
        };
        let from_server = |text: &str| Expected { text: text.to_owned(), may_fail: MayFail::IfKilled(server) };
        let (id, expected) = match kind {
            0 => (call("fill", json!({"mark": mark, "bytes": 20_000 + number % 7}), "")?, from_server("xxxx")),
            1 => (call("picture", json!({"mark": mark, "bytes": 50_000}), "")?, from_server("image/png")),
            2..12 => {
                let progress_token = format!(r#","_meta":{{"progressToken":{number}}}"#);
                (call("sleep", json!({"mark": mark, "ms": 2, "steps": 1}), &progress_token)?, from_server("slept 2"))
            }
            12 => {
                let id = call("no_such_tool", json!({"mark": mark}), "")?;
                (id, Expected { text: mark, may_fail: MayFail::Always })
            }
            13 => {
                let id = self.router.send_request("tools/list", "{}")?;
                (id, Expected { text: "inputSchema".to_owned(), may_fail: MayFail::Never })
            }
            _ => (call("echo", json!({"mark": mark}), "")?, from_server(&mark)),
        };
        self.pending.insert(id, expected);
        Ok(())
    }

    /// Reads replies until at most `max_pending` requests are still without one.
    fn read_replies_until(&mut self, max_pending: usize) -> Result<()> {
        while self.pending.len() > max_pending {
            let message = self.router.wait_for(|_| true);
            let message = message.with_context(|| format!("{} requests got no reply", self.pending.len()))?;
            if message.method.is_none() {
                self.check_reply(&message);
            }
        }
        Ok(())
    }

    fn check_reply(&mut self, reply: &Received) {
        let Some(expected) = reply.id.as_u64().and_then(|id| self.pending.remove(&id)) else {
            self.outcome.problems.push(format!("a second or stray reply: {:.200}", reply.line));
            return;
        };
        let may_fail = match expected.may_fail {
            MayFail::Never => false,
            MayFail::Always => true,
            MayFail::IfKilled(server) => self.killed_servers.contains(&server),
        };
        if !reply.is_error() && reply.line.contains(&expected.text) {
            self.outcome.succeeded += 1;
        } else if reply.is_error() && may_fail {
            self.outcome.refused += 1;
        } else {
            self.outcome.problems.push(format!("expected {}, and got {:.200}", expected.text, reply.line));
        }
    }

    /// Takes the first (0) or second (1) measurement. It waits for all replies, so that open calls do not count as
    /// growth.
    fn measure_when_idle(&mut self, index: usize) -> Result<()> {
        self.read_replies_until(0)?;
        self.outcome.resident_bytes[index] = usage::resident_bytes(self.router.pid())?;
        self.outcome.open_files[index] = usage::open_files(self.router.pid())?;
        Ok(())
    }

    fn kill(&mut self, server: usize) {
        if self.router.home.kill_server(&server_name(server)) {
            self.killed_servers.insert(server);
            self.outcome.kills += 1;
        }
    }

    fn check_for_late_replies(&mut self) -> Result<()> {
        // Waiting for the ping's reply reads whatever the router sent before it.
        self.router.request("ping", "{}")?;
        for reply in self.router.unclaimed().filter(|message| message.method.is_none()) {
            self.outcome.problems.push(format!("a second reply: {:.200}", reply.line));
        }
        Ok(())
    }

    /// Calls to a killed server may fail during the run, so only this shows that the router starts it again.
    fn check_for_restarts(&mut self, timeout: Duration) {
        if self.killed_servers.is_empty() {
            self.outcome.problems.push("no server was running to be killed, so no restart was seen".to_owned());
        }
        let mut down: Vec<_> = self.killed_servers.iter().map(|index| server_name(*index)).collect();
        down.sort();
        let mut attempt = 0;
        let have_all_restarted = || {
            // The arguments change, because a router may refuse a call that keeps failing.
            attempt += 1;
            down.retain(|server| {
                let reply = self.router.call_stub(&format!("{server}.echo"), json!({"restarted": attempt}));
                !reply.is_ok_and(|reply| !reply.is_error() && reply.line.contains("restarted"))
            });
            down.is_empty()
        };
        if let Err(error) = wait_until(timeout, "these killed servers had not been restarted", have_all_restarted) {
            self.outcome.problems.push(format!("{error}: {}", down.join(", ")));
        }
    }

    fn check_for_repeated_calls(&mut self) {
        let home = &self.router.home;
        let mut seen = HashSet::new();
        for call in home.servers.iter().flat_map(|server| home.received(server, "tools/call")) {
            if let Some(number) = number_in_mark(&call)
                && !seen.insert(number.to_owned())
            {
                self.outcome.problems.push(format!("request {number} was executed twice"));
            }
        }
    }
}

fn number_in_mark(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("mark-")?;
    let (number, _) = rest.split_once('-')?;
    Some(number)
}

impl Outcome {
    fn check_growth(&mut self) {
        let [early, late] = self.resident_bytes;
        if late > early + ALLOWED_MEMORY_GROWTH {
            self.problems.push(format!("memory grew from {early} to {late} bytes"));
        }
        let [early, late] = self.open_files;
        if late > early + ALLOWED_OPEN_FILE_GROWTH {
            self.problems.push(format!("open files grew from {early} to {late}"));
        }
    }

    pub fn summary(&self) -> String {
        let Self { seed, requests, succeeded, refused, kills, seconds, .. } = self;
        let verdict = if self.problems.is_empty() { "PASS" } else { "FAIL" };
        let [early_mb, late_mb] = self.resident_bytes.map(|bytes| bytes as f64 / 1e6);
        let [early_files, late_files] = self.open_files;
        let problems: String = self.problems.iter().take(20).map(|problem| format!("\n  {problem}")).collect();
        format!(
            "{verdict} {requests} requests in {seconds:.1} s, seed {seed}: {succeeded} succeeded, {refused} were \
             refused, {kills} kills. Memory {early_mb:.1} then {late_mb:.1} MB; open files {early_files} then \
             {late_files}.{problems}"
        )
    }
}
