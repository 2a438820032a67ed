//! Many mixed calls at once, while servers are killed at random.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::conformance::Subject;
use crate::conformance::rig::Rig;
use crate::usage;

const SERVERS: usize = 12;
const IN_FLIGHT: usize = 64;
const KILLS: usize = 10;
/// Growth past the first quarter of the run that still counts as flat.
const MEMORY_SLACK: u64 = 6_000_000;
const FILE_SLACK: usize = 8;

#[derive(Default, Deserialize, Serialize)]
pub struct Outcome {
    pub seed: u64,
    pub requests: usize,
    pub succeeded: usize,
    /// Aimed at a tool that does not exist, or at a server that was killed.
    pub refused: usize,
    pub kills: usize,
    pub seconds: f64,
    /// After a quarter of the requests, and after all.
    pub resident_bytes: [u64; 2],
    pub open_files: [usize; 2],
    pub problems: Vec<String>,
}

/// What a request's reply must hold if it succeeds, and the server that it went to.
type Expected = (String, Option<usize>);

pub fn run(subject: &Subject, requests: usize, seed: u64) -> Result<Outcome> {
    let names: Vec<_> = (0..SERVERS).map(|number| format!("s{number}")).collect();
    let mut rig = subject.start(&names.iter().map(|name| (name.as_str(), json!({}))).collect::<Vec<_>>())?;
    rig.patience = Duration::from_secs(60);
    let (mut rng, started) = (fastrand::Rng::with_seed(seed), Instant::now());
    let kill_at: HashSet<_> = (0..KILLS).map(|_| rng.usize(..requests.max(1))).collect();
    let mut outcome = Outcome { seed, requests, ..Outcome::default() };
    let (mut open, mut killed) = (HashMap::<u64, Expected>::new(), HashSet::new());

    for number in 0..=requests {
        let is_checkpoint = number == requests / 4 || number == requests;
        while open.len() >= if is_checkpoint { 1 } else { IN_FLIGHT } {
            let reply = rig.wait_for(|_| true).with_context(|| format!("{} requests got no reply", open.len()))?;
            match reply.id.as_u64().and_then(|id| open.remove(&id)) {
                _ if reply.method.is_some() => {}
                None => outcome.problems.push(format!("a second or stray reply: {:.200}", reply.line)),
                Some((part, _)) if !reply.is_error() && reply.line.contains(&part) => outcome.succeeded += 1,
                Some((_, server)) if reply.is_error() && server.is_none_or(|server| killed.contains(&server)) => {
                    outcome.refused += 1
                }
                Some((part, _)) => outcome.problems.push(format!("expected {part}, and got {:.200}", reply.line)),
            }
        }
        if is_checkpoint {
            let point = usize::from(number == requests);
            (outcome.resident_bytes[point], outcome.open_files[point]) =
                (usage::resident_bytes(rig.pid())?, usage::open_files(rig.pid())?);
        }
        let server = rng.usize(..SERVERS);
        if kill_at.contains(&number)
            && let Some(pid) =
                rig.stage.server_pid(&names[server]).filter(|pid| usage::runs_in(*pid, rig.stage.sandbox.home()))
        {
            usage::kill(pid);
            killed.insert(server);
            outcome.kills += 1;
        }
        if number < requests {
            let (id, expected) = send(&mut rig, server, number, rng.u8(..100))?;
            open.insert(id, expected);
        }
    }
    outcome.seconds = started.elapsed().as_secs_f64();
    rig.request("ping", "{}")?;
    outcome.problems.extend(
        rig.unclaimed().filter(|late| late.method.is_none()).map(|late| format!("a second reply: {:.200}", late.line)),
    );
    outcome.problems.extend(repeated_executions(&rig));
    outcome.judge_growth();
    Ok(outcome)
}

fn send(rig: &mut Rig, server: usize, number: usize, kind: u8) -> Result<(u64, Expected)> {
    let mark = format!("mark-{number}-");
    let mut call = |tool: &str, args, more: &str| {
        let params = rig.params(&format!("s{server}.{tool}"), args, more);
        rig.send_request("tools/call", params)
    };
    Ok(match kind {
        0 => {
            (call("fill", json!({"mark": mark, "bytes": 20_000 + number % 7}), "")?, ("xxxx".to_owned(), Some(server)))
        }
        1 => (call("picture", json!({"mark": mark, "bytes": 50_000}), "")?, ("image/png".to_owned(), Some(server))),
        2..12 => {
            let token = format!(r#","_meta":{{"progressToken":{number}}}"#);
            (call("sleep", json!({"mark": mark, "ms": 2, "steps": 1}), &token)?, ("slept 2".to_owned(), Some(server)))
        }
        12 => (call("no_such_tool", json!({"mark": mark}), "")?, (mark, None)),
        13 => (rig.send_request("tools/list", "{}")?, ("inputSchema".to_owned(), Some(SERVERS))),
        _ => (call("echo", json!({"mark": mark}), "")?, (mark, Some(server))),
    })
}

fn repeated_executions(rig: &Rig) -> Vec<String> {
    let calls = rig.stage.servers.iter().flat_map(|server| rig.stage.journal(server, "tools/call"));
    let marks = calls.filter_map(|line| Some(line.split_once("mark-")?.1.split_once('-')?.0.to_owned()));
    let mut seen = HashSet::new();
    marks.filter(|mark| !seen.insert(mark.clone())).map(|mark| format!("request {mark} was executed twice")).collect()
}

impl Outcome {
    fn judge_growth(&mut self) {
        let ([early, late], [few, many]) = (self.resident_bytes, self.open_files);
        self.problems
            .extend((late > early + MEMORY_SLACK).then(|| format!("memory grew from {early} to {late} bytes")));
        self.problems.extend((many > few + FILE_SLACK).then(|| format!("open files grew from {few} to {many}")));
    }

    pub fn summary(&self) -> String {
        let Self { seed, requests, succeeded, refused, kills, seconds, open_files: [few, many], .. } = self;
        let [early, late] = self.resident_bytes.map(|bytes| bytes as f64 / 1e6);
        let problems: String = self.problems.iter().take(20).map(|problem| format!("\n  {problem}")).collect();
        format!(
            "{} {requests} requests in {seconds:.1} s, seed {seed}: {succeeded} succeeded, {refused} were refused, {kills} \
             kills. Memory {early:.1} then {late:.1} MB; open files {few} then {many}.{problems}",
            if self.problems.is_empty() { "PASS" } else { "FAIL" }
        )
    }
}
