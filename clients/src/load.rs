//! Many HTTP clients at once, half with sessions and half stateless. Each reply must be the one to its own call.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::conformance::{Subject, Web};
use crate::usage;

/// From the end of the first quarter to the end of the run.
const MOST_GROWTH: f64 = 1.25;

#[derive(Deserialize, Serialize)]
pub struct Outcome {
    pub clients: usize,
    pub seconds: u64,
    pub calls: usize,
    pub p50_ms: f64,
    pub p99_ms: f64,
    /// After the first quarter, and at the end.
    pub resident_bytes: [u64; 2],
    pub problems: Vec<String>,
}

pub fn run(subject: &Subject, clients: usize, seconds: u64) -> Result<Outcome> {
    let web = subject.serve(&[("p", json!({"journal": null}))])?;
    let (length, pid) = (Duration::from_secs(seconds), web.served.process.pid());
    let end = Instant::now() + length;
    let (mut times, mut problems, mut resident_bytes) = (Vec::new(), Vec::new(), [0; 2]);
    let caller = web.caller();
    let connected: Result<Vec<_>> = (0..clients).map(|number| connect(&web, number)).collect();
    std::thread::scope(|scope| {
        let work = |(number, mut client): (usize, crate::web::WebClient)| {
            let caller = &caller;
            scope.spawn(move || {
                let mut times = Vec::new();
                while Instant::now() < end {
                    let (mark, started) = (format!("client {number} call {};", times.len()), Instant::now());
                    let answer = client.request("tools/call", caller("echo", json!({"mark": mark})))?;
                    ensure!(answer.text().contains(&mark), "{mark} got {:.200}", answer.line);
                    times.push(started.elapsed().as_secs_f64() * 1e3);
                }
                Ok(times)
            })
        };
        let threads: Vec<_> = connected?.into_iter().enumerate().map(work).collect();
        for (sample, wait) in resident_bytes.iter_mut().zip([length / 4, length * 3 / 4]) {
            std::thread::sleep(wait);
            *sample = usage::tree_resident_bytes(pid)?;
        }
        for result in threads.into_iter().flat_map(|thread| thread.join()) {
            result.map(|own| times.extend(own)).unwrap_or_else(|error| problems.push(format!("{error:#}")));
        }
        anyhow::Ok(())
    })?;
    if resident_bytes[1] as f64 > MOST_GROWTH * resident_bytes[0] as f64 {
        problems.push("memory grew by more than a quarter".to_owned());
    }
    times.sort_by(f64::total_cmp);
    let percentile = |share: usize| times.get(times.len() * share / 100).copied().unwrap_or_default();
    Ok(Outcome {
        clients,
        seconds,
        calls: times.len(),
        p50_ms: percentile(50),
        p99_ms: percentile(99),
        resident_bytes,
        problems,
    })
}

fn connect(web: &Web, number: usize) -> Result<crate::web::WebClient> {
    if number.is_multiple_of(2) { web.served.session(&json!({})) } else { Ok(web.served.stateless(&json!({}))) }
}

impl Outcome {
    pub fn summary(&self) -> String {
        let Self { clients, seconds, calls, p50_ms, p99_ms, problems, .. } = self;
        let ([early, late], verdict) =
            (self.resident_bytes.map(|bytes| bytes as f64 / 1e6), if problems.is_empty() { "PASS" } else { "FAIL" });
        let figures = format!(
            "{verdict}  {clients} clients, {calls} calls in {seconds} s, p50 {p50_ms:.1} ms, p99 {p99_ms:.1} ms, memory {early:.1} then {late:.1} MB"
        );
        [figures].iter().chain(problems.iter().take(10)).cloned().collect::<Vec<_>>().join("\n      ")
    }
}
