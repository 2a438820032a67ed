//! One round of each measurement, for one contender.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tool_guardian_clients::{Client, usage};
use tool_guardian_fixtures::SEVEN;
use tool_guardian_fixtures::generated::logs::{self, FAILURES, Style};

use crate::contenders::{self, Contender, Kind};
use crate::report::{median, milliseconds};

const SMALL_CALLS: usize = 3_000;
const EVERYTHING_TOOLS: usize = 13;
const SETTLE: Duration = Duration::from_millis(500);

fn the_seven() -> Vec<(&'static str, Value)> {
    SEVEN.map(|name| (name, json!(name))).into()
}

fn two_probes() -> [(&'static str, Value); 2] {
    ["probe", "other"].map(|name| (name, json!({"probes": true})))
}

/// Returns the milliseconds that a call takes. Fails on a reply that lacks `expected`, so that a quick refusal is never timed as a quick call.
fn timed(client: &mut Client, (tool, arguments): (String, Value), expected: &str) -> Result<f64> {
    let (arguments, started) = (arguments.to_string(), Instant::now());
    let answer = client.call(&tool, arguments)?;
    let elapsed = milliseconds(started.elapsed());
    ensure!(answer.line.contains(expected), "expected {expected}, and got {:.300}", answer.line);
    Ok(elapsed)
}

fn echo(contender: &Contender, client: &mut Client, number: usize) -> Result<f64> {
    timed(
        client,
        contender.call_for("everything", "echo", json!({"message": format!("hello {number}")})),
        "echo received",
    )
}

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}

/// Returns the CPU per call and the median time of a call, both in µs.
pub(super) fn small_calls(contender: &Contender, config: Value) -> Result<[f64; 2]> {
    let mut client = contender.start_with(&the_seven(), config)?;
    time_calls(&mut client, |client, number| echo(contender, client, number))
}

/// Returns the µs of CPU per call without the call log, and without every other step that can be switched off.
pub(super) fn without_features(ours: &Contender) -> Result<[f64; 2]> {
    let cpu_with = |settings: Value| small_calls(ours, json!({"toolGuardian": settings})).map(|[cpu, _]| cpu);
    let all_off =
        json!({"callLog": false, "validateArgs": false, "loopGuard": false, "hints": false, "emptyNudge": false});
    Ok([cpu_with(json!({"callLog": false}))?, cpu_with(all_off)?])
}

fn time_calls(client: &mut Client, call: impl Fn(&mut Client, usize) -> Result<f64>) -> Result<[f64; 2]> {
    let pid = client.pid();
    let mut calls = |count: usize| (0..count).map(|number| call(client, number)).collect::<Result<Vec<_>>>();
    calls(200)?;
    std::thread::sleep(SETTLE);
    let before = usage::cpu_time(pid)?;
    let times = calls(SMALL_CALLS)?;
    let cpu = milliseconds(usage::cpu_time(pid)?.saturating_sub(before));
    Ok([cpu * 1e3 / SMALL_CALLS as f64, median(&times) * 1e3])
}

/// Returns the milliseconds that a sandbox adds to a server's start, and the time of a call in it, in times that without.
pub(super) fn cost_of_sandbox(ours: &Contender) -> Result<[f64; 2]> {
    let folder = ours.sandbox.write("project/file", "")?.with_file_name("");
    let measure = |sandbox: Value| {
        let mut entry = ours.stub_entry(&json!("everything"));
        entry["sandbox"] = sandbox;
        let config = json!({"mcpServers": {"everything": entry}, "toolGuardian": {"lazy": true}});
        let mut command = ours.command();
        command.arg("--config").arg(ours.sandbox.write("confined.json", config.to_string())?);
        let mut connect = || {
            let mut client = Client::spawn(&mut command)?;
            client.initialize("2025-06-18", &json!({}))?;
            client.list_tools()?;
            anyhow::Ok(client)
        };
        // This fills the cache, so that each later first call includes the server's start.
        let [_, call] = time_calls(&mut connect()?, |client, number| echo(ours, client, number))?;
        let first_call = |_| {
            let mut client = connect()?;
            std::thread::sleep(Duration::from_millis(50));
            echo(ours, &mut client, 0)
        };
        anyhow::Ok([median(&(0..11).map(first_call).collect::<Result<Vec<_>>>()?), call])
    };
    let [plain, confined] = [measure(json!(false))?, measure(json!({"write": [folder], "network": [443]}))?];
    Ok([confined[0] - plain[0], confined[1] / plain[1]])
}

/// Returns a policy with every rule on, which refuses none of the measured calls.
fn full_policy() -> Value {
    json!({
        "tools": {
            "allow": ["*"],
            "deny": ["*_delete_*"],
            "param_restrictions": {"everything.echo": {"message": {"max_length": 99}}},
        },
        "ssrf": {"mode": "block"},
        "rate_limit": {"default": "1000000/min"},
        "injection_detection": {"sensitivity": "medium"},
        "audit": {"output": "file"},
    })
}

/// Returns the CPU of a call under the full policy, in times that of a call without one.
pub(super) fn cost_of_policy(ours: &Contender) -> Result<[f64; 1]> {
    Ok([small_calls(ours, full_policy())?[0] / small_calls(ours, json!({}))?[0]])
}

/// Returns the µs of CPU per call without a policy and with the full one. The call names no server, so the router
/// has to find the tool among all `tools`.
pub(super) fn call_by_bare_name(ours: &Contender, tools: usize) -> Result<[f64; 2]> {
    let servers = [("everything", json!("everything")), ("many", json!({"generated_tools": tools - EVERYTHING_TOOLS}))];
    let cpu_under = |config: Value| {
        let mut client = ours.start_with(&servers, config)?;
        // The index for search is built in the background. A search waits for it, so that it is not counted below.
        timed(&mut client, ("search_capabilities".to_owned(), json!({"query": "list the files"})), "many.")?;
        let [cpu, _] = time_calls(&mut client, |client, number| {
            let call = json!({"tool": "echo", "args": {"message": format!("hello {number}")}});
            timed(client, ("call_tool".to_owned(), call), "echo received")
        })?;
        anyhow::Ok(cpu)
    };
    Ok([cpu_under(json!({}))?, cpu_under(full_policy())?])
}

#[cfg(target_os = "linux")]
pub(super) fn on_one_core<T>(measure: impl FnOnce() -> Result<T>) -> Result<T> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

    let (all, mut one) = (sched_getaffinity(None)?, CpuSet::new());
    one.set(sched_getcpu());
    sched_setaffinity(None, &one)?;
    let measured = measure();
    sched_setaffinity(None, &all)?;
    measured
}

#[cfg(not(target_os = "linux"))]
pub(super) fn on_one_core<T>(_: impl FnOnce() -> Result<T>) -> Result<T> {
    anyhow::bail!("CPU time is measured on Linux only")
}

/// Returns the milliseconds to `tools/list`, and the private megabytes once the servers run and one has been called.
pub(super) fn start_and_idle(contender: &Contender) -> Result<[f64; 2]> {
    let started = Instant::now();
    let mut client = contender.start(&the_seven())?;
    let elapsed = milliseconds(started.elapsed());
    echo(contender, &mut client, 0)?;
    std::thread::sleep(SETTLE);
    Ok([elapsed, megabytes(usage::private_bytes(client.pid())?)])
}

/// Returns the milliseconds that the hook takes to deny a command. The routed tools are known from an earlier start.
pub(super) fn hook(contender: &Contender) -> Result<[f64; 1]> {
    timed(&mut contender.start(&the_seven())?, ("list_capabilities".to_owned(), json!({})), "playwright")?;
    let event =
        json!({"session_id": "s", "tool_name": "Bash", "tool_input": {"command": "create_pull_request --title x"}});
    let once = |_| {
        let (mut command, started) = (contender.command(), Instant::now());
        command.arg("--hook-pretooluse").env("TOOL_GUARDIAN_HOOK_MODE", "deny");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        child.stdin.take().context("no pipe")?.write_all(event.to_string().as_bytes())?;
        ensure!(
            String::from_utf8_lossy(&child.wait_with_output()?.stdout).contains("deny"),
            "the hook let the command pass"
        );
        Ok(milliseconds(started.elapsed()))
    };
    Ok([median(&(0..11).map(once).collect::<Result<Vec<_>>>()?)])
}

/// Returns the milliseconds for a search, the megabytes after it, and the milliseconds from the spawn to the first answer.
pub(super) fn search(contender: &Contender, tools: usize, semantic: Option<&Value>) -> Result<[f64; 3]> {
    let started = Instant::now();
    let mut client =
        contender.start_with(&[("many", json!({"generated_tools": tools}))], semantic.cloned().unwrap_or(json!({})))?;
    if semantic.is_some() {
        contenders::wait_for_vectors(&client)?;
    }
    let mut search =
        |query: &str| timed(&mut client, ("search_capabilities".to_owned(), json!({"query": query})), "many.");
    search("list the files")?;
    let first = milliseconds(started.elapsed());
    std::thread::sleep(SETTLE);
    let queries = ["create a pull request", "read a text file", "take a screenshot", "post a message", "current time"];
    let times = queries.into_iter().map(search).collect::<Result<Vec<_>>>()?;
    Ok([median(&times), megabytes(usage::resident_bytes(client.pid())?), first])
}

/// Returns the seconds for `count` calls at once, each of which takes 100 ms.
fn at_once(contender: &Contender, client: &mut Client, count: usize) -> Result<f64> {
    let started = Instant::now();
    let mut send = |number| {
        let (tool, arguments) = contender.call_for("probe", "sleep", json!({"ms": 100, "of": [number, count]}));
        client.send_call(&tool, arguments)
    };
    for id in (0..count).map(&mut send).collect::<Result<Vec<_>>>()? {
        ensure!(client.response(id)?.line.contains("slept"), "a concurrent call failed");
    }
    Ok(started.elapsed().as_secs_f64())
}

pub(super) fn concurrency(contender: &Contender) -> Result<[f64; 1]> {
    let mut client = contender.start(&two_probes())?;
    at_once(contender, &mut client, 2)?;
    Ok([at_once(contender, &mut client, 32)? / at_once(contender, &mut client, 1)?])
}

pub(super) fn tenfold_concurrency(ours: &Contender) -> Result<[f64; 1]> {
    let mut client = ours.start(&two_probes())?;
    let mut cpu_for = |count: usize| {
        let before = usage::cpu_time(client.pid())?;
        for _ in 0..5 {
            at_once(ours, &mut client, count)?;
        }
        anyhow::Ok(milliseconds(usage::cpu_time(client.pid())?.saturating_sub(before)))
    };
    cpu_for(10)?;
    Ok([cpu_for(1_000)? / cpu_for(100)?])
}

/// Returns a router with two servers, and the call for which the first returns a log of `size` megabytes.
fn before_big_log(contender: &Contender, size: usize) -> Result<(Client, (String, Value))> {
    let name = format!("{size}.log");
    if !contender.sandbox.path(&name).exists() {
        let log = logs::log(Style::Service, size * 12_500, Some(FAILURES[0]), 1).text;
        contender.sandbox.write(&name, &log[..log.floor_char_boundary(size * 1_000_000)])?;
    }
    // An original that is in the archive already need not be written.
    let _ = std::fs::remove_dir_all(contender.sandbox.path(".tool-guardian/spill"));
    let mut client = contender.start(&two_probes())?;
    timed(&mut client, ("list_capabilities".to_owned(), json!({})), "other")?;
    Ok((client, contender.call_for("probe", "file", json!({"path": contender.sandbox.path(&name)}))))
}

/// Returns the seconds, the peak in times the log's size, and the megabytes that are still held after it.
pub(super) fn big_log(contender: &Contender, size: usize) -> Result<[f64; 3]> {
    let (mut client, read_log) = before_big_log(contender, size)?;
    let before = megabytes(usage::resident_bytes(client.pid())?);
    let seconds = timed(&mut client, read_log, "sp_")? / 1e3;
    std::thread::sleep(SETTLE);
    let peak = megabytes(usage::peak_resident_bytes(client.pid())?);
    Ok([seconds, peak / size as f64, megabytes(usage::resident_bytes(client.pid())?) - before])
}

pub(super) fn beside_big_log(ours: &Contender) -> Result<[f64; 1]> {
    ensure!(ours.kind == Kind::Ours, "the Python router takes one call at a time");
    let (mut client, (tool, arguments)) = before_big_log(ours, 50)?;
    let (big, mut slowest) = (client.send_call(&tool, arguments)?, 0f64);
    for number in 0.. {
        if client.unclaimed().any(|message| message.id == big) {
            break;
        }
        slowest = slowest.max(timed(&mut client, ours.call_for("other", "echo", json!({"ping": number})), "ping")?);
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok([slowest])
}
