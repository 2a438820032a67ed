//! The load test: many HTTP clients call one router at once, and each must get the replies to its own calls.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::conformance::{HttpSetup, Subject};
use crate::usage;
use crate::web::WebClient;

/// The router's memory at the end of the run may be this many times what it was after the first quarter.
const MAX_GROWTH: f64 = 1.25;

#[derive(Deserialize, Serialize)]
pub struct Outcome {
    pub clients: usize,
    pub seconds: u64,
    pub calls: usize,
    pub p50_ms: f64,
    pub p99_ms: f64,
    /// The router's memory after the first quarter of the run, and at its end.
    pub resident_bytes: [u64; 2],
    pub problems: Vec<String>,
}

pub fn run(subject: &Subject, clients: usize, seconds: u64) -> Result<Outcome> {
    let setup = subject.serve(&[("p", json!({"journal": null}))])?;
    let duration = Duration::from_secs(seconds);
    let end = Instant::now() + duration;
    let call_params = &setup.params_builder();
    let connected = (0..clients).map(|number| connect(&setup, number)).collect::<Result<Vec<_>>>()?;
    let mut times = Vec::new();
    let mut problems = Vec::new();
    let resident_bytes = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (number, client) in connected.into_iter().enumerate() {
            threads.push(scope.spawn(move || call_until(end, client, number, call_params)));
        }
        let resident_bytes = sample_memory(setup.router.process.pid(), duration)?;
        for thread in threads {
            let Ok(result) = thread.join() else { continue };
            match result {
                Ok(client_times) => times.extend(client_times),
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        anyhow::Ok(resident_bytes)
    })?;

    let [early, late] = resident_bytes;
    if late as f64 > MAX_GROWTH * early as f64 {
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

/// Half of the clients open a session, and the others are stateless.
fn connect(setup: &HttpSetup, number: usize) -> Result<WebClient> {
    if number.is_multiple_of(2) { setup.router.session(&json!({})) } else { Ok(setup.router.stateless(&json!({}))) }
}

/// Makes one call after another until `end`, and returns the time of each in milliseconds.
fn call_until(
    end: Instant,
    mut client: WebClient,
    client_number: usize,
    call_params: impl Fn(&str, Value) -> Value,
) -> Result<Vec<f64>> {
    let mut times = Vec::new();
    while Instant::now() < end {
        let mark = format!("client {client_number} call {};", times.len());
        let started = Instant::now();
        let answer = client.request("tools/call", call_params("echo", json!({"mark": mark})))?;
        ensure!(answer.text().contains(&mark), "{mark} got {:.200}", answer.line);
        times.push(started.elapsed().as_secs_f64() * 1e3);
    }
    Ok(times)
}

/// Waits for `duration`, and returns the router's memory after a quarter of it and at its end.
fn sample_memory(pid: u32, duration: Duration) -> Result<[u64; 2]> {
    std::thread::sleep(duration / 4);
    let early = usage::tree_resident_bytes(pid)?;
    std::thread::sleep(duration * 3 / 4);
    let late = usage::tree_resident_bytes(pid)?;
    Ok([early, late])
}

impl Outcome {
    pub fn summary(&self) -> String {
        let Self { clients, seconds, calls, p50_ms, p99_ms, problems, .. } = self;
        let [early, late] = self.resident_bytes.map(|bytes| bytes as f64 / 1e6);
        let verdict = if problems.is_empty() { "PASS" } else { "FAIL" };
        let mut text = format!(
            "{verdict}  {clients} clients, {calls} calls in {seconds} s, p50 {p50_ms:.1} ms, p99 {p99_ms:.1} ms, \
             memory {early:.1} then {late:.1} MB"
        );
        for problem in problems.iter().take(10) {
            text += &format!("\n      {problem}");
        }
        text
    }
}
