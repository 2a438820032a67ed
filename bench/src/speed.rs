//! Time, CPU and memory beside the Python tool-guardian, in one run.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tool_guardian_clients::{Client, usage};
use tool_guardian_fixtures::SEVEN;
use tool_guardian_fixtures::generated::logs::{self, FAILURES, Style};

use crate::contenders::Contender;
use crate::report::{Report, rounded};
use crate::row;

const ROUNDS: usize = 5;
const SMALL_CALLS: usize = 3_000;

const METHOD: &str = "\
Written by `cargo bench --bench peers` (Linux), which installs the Python tool-guardian 0.8.1 from PyPI. Both routers run
as processes in front of the stub server, with argument validation and the call log on. They take turns for five rounds
after one to warm up, and each figure is the median. CPU and memory are the router's own, without its servers'. Times
move from run to run and from machine to machine: read the ratios.

A call wakes another process twice. Waking one on another core is charged to the router, and in a virtual machine it can
cost more than all the router's own work, so CPU is also measured with client, router and servers held to one core.";

struct Measure {
    label: &'static str,
    /// Ours is meant to be at most this fraction of the peer's.
    target: Option<(u32, u32)>,
    take: fn(&Contender) -> Result<f64>,
}

const MEASURES: [Measure; 10] = [
    Measure {
        label: "CPU per small call, all on one core, µs",
        target: Some((1, 6)),
        take: |router| on_one_core(|| cpu_per_small_call(router)),
    },
    Measure { label: "CPU per small call, on any core, µs", target: Some((1, 6)), take: cpu_per_small_call },
    Measure { label: "Spawn to tools/list, the seven, warm cache, ms", target: Some((1, 10)), take: start_up },
    Measure { label: "Idle RSS, the seven, MB", target: Some((2, 5)), take: idle_memory },
    Measure { label: "A search in 30,000 tools, ms", target: Some((1, 100)), take: search_in_many },
    Measure { label: "32 concurrent calls of 100 ms, in times one call", target: None, take: concurrency },
    Measure {
        label: "A 50 MB log, shortened and archived, s",
        target: Some((1, 3)),
        take: |router| Ok(big_log(router, 50)?.seconds),
    },
    Measure {
        label: "The same, peak RSS in times its size",
        target: None,
        take: |router| Ok(big_log(router, 50)?.peak_bytes / 50e6),
    },
    Measure {
        label: "The same, the slowest small call meanwhile, ms",
        target: None,
        take: slowest_call_beside_big_log,
    },
    Measure {
        label: "The same, in times a 5 MB log",
        target: None,
        take: |router| Ok(big_log(router, 50)?.seconds / big_log(router, 5)?.seconds),
    },
];

pub fn report([ours, python]: &[Contender; 2]) -> Result<Report> {
    let cores = std::thread::available_parallelism()?;
    let method = format!("{METHOD}\n\nThis run: {}, {cores} cores.", std::env::consts::ARCH);
    let mut report = Report::new("speed", "Speed beside the Python tool-guardian", &method);
    let mut rows = Vec::new();
    for Measure { label, target, take } in MEASURES {
        eprintln!("measuring: {label}");
        let rounds = (0..=ROUNDS).map(|_| Ok((take(ours)?, take(python)?))).collect::<Result<Vec<_>>>()?;
        let (own, peers): (Vec<_>, Vec<_>) = rounds.into_iter().skip(1).unzip();
        let (own, peers) = (median(own), median(peers));
        let ratio = format!("1/{:.1}", peers / own);
        let verdict = target.map(|(part, whole)| {
            let is_met = own * f64::from(whole) <= peers * f64::from(part);
            format!("{part}/{whole}, {}", if is_met { "met" } else { "missed" })
        });
        if let Some((what, _unit)) = label.rsplit_once(", ").filter(|_| target.is_some()) {
            report.headline(what, format!("{ratio} of the Python tool-guardian's"));
        }
        rows.push(row![label, rounded(own, 2), rounded(peers, 2), ratio, verdict]);
    }
    report.table("Medians", &["Measure", "Ours", "Python 0.8.1", "Ratio", "Target"], rows);
    let ratios = (0..ROUNDS).map(|_| on_one_core(|| cpu_with_policy(ours))).collect::<Result<_>>()?;
    let row = row!["CPU per small call, all on one core, in times no policy", rounded(median(ratios), 2), 1.5];
    report.table("Ours with every policy rule on", &["Measure", "Median", "Target, at most"], vec![row]);
    Ok(report)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn the_seven() -> Vec<(&'static str, Value)> {
    SEVEN.map(|name| (name, json!(name))).into()
}

/// Fails on a reply that lacks `expected`, so that a quick refusal is never timed as a quick call.
fn call(client: &mut Client, tool: &str, arguments: Value, expected: &str) -> Result<()> {
    let answer = client.call(tool, arguments)?;
    ensure!(answer.line.contains(expected), "expected {expected}, and got {}", answer.line);
    Ok(())
}

fn cpu_per_small_call(router: &Contender) -> Result<f64> {
    cpu_per_call(router.start(&the_seven())?)
}

/// With every rule on and nothing to refuse, in times the same without a policy.
fn cpu_with_policy(router: &Contender) -> Result<f64> {
    let policy = json!({
        "tools": {"allow": ["*"], "deny": ["*_delete_*"], "param_restrictions": {"everything.echo": {"message": {"max_length": 99}}}},
        "ssrf": {"mode": "block"},
        "rate_limit": {"default": "1000000/min"},
        "injection_detection": {"sensitivity": "medium"},
        "audit": {"output": "file"},
    });
    Ok(cpu_per_call(router.start_with(&the_seven(), policy)?)? / cpu_per_small_call(router)?)
}

fn cpu_per_call(mut client: Client) -> Result<f64> {
    let pid = client.pid();
    let mut calls = |count: usize| {
        (0..count).try_for_each(|number| {
            let echo = json!({"server": "everything", "tool": "echo", "args": {"message": format!("hello {number}")}});
            call(&mut client, "call_tool", echo, "echo received")
        })
    };
    calls(200)?;
    std::thread::sleep(Duration::from_millis(300));
    let before = usage::cpu_time(pid)?;
    calls(SMALL_CALLS)?;
    Ok(milliseconds(usage::cpu_time(pid)?.saturating_sub(before)) * 1e3 / SMALL_CALLS as f64)
}

#[cfg(target_os = "linux")]
fn on_one_core(measure: impl FnOnce() -> Result<f64>) -> Result<f64> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

    let (all, mut one) = (sched_getaffinity(None)?, CpuSet::new());
    one.set(sched_getcpu());
    sched_setaffinity(None, &one)?;
    let measured = measure();
    sched_setaffinity(None, &all)?;
    measured
}

#[cfg(not(target_os = "linux"))]
fn on_one_core(_: impl FnOnce() -> Result<f64>) -> Result<f64> {
    anyhow::bail!("CPU time is measured on Linux only")
}

fn start_up(router: &Contender) -> Result<f64> {
    let started = Instant::now();
    let mut client = router.start(&the_seven())?;
    let elapsed = started.elapsed();
    call(&mut client, "list_capabilities", json!({}), "playwright")?;
    Ok(milliseconds(elapsed))
}

fn idle_memory(router: &Contender) -> Result<f64> {
    let mut client = router.start(&the_seven())?;
    call(&mut client, "list_capabilities", json!({}), "playwright")?;
    std::thread::sleep(Duration::from_millis(500));
    Ok(usage::resident_bytes(client.pid())? as f64 / 1e6)
}

fn search_in_many(router: &Contender) -> Result<f64> {
    let mut client = router.start(&[("many", json!({"generated_tools": 30_000}))])?;
    let mut search = |query: &str| {
        let started = Instant::now();
        call(&mut client, "search_capabilities", json!({"query": query}), "many.")?;
        Ok(milliseconds(started.elapsed()))
    };
    search("the first search may build an index")?;
    let queries = ["create a pull request", "read a text file", "take a screenshot", "post a message", "current time"];
    Ok(median(queries.into_iter().map(search).collect::<Result<_>>()?))
}

fn concurrency(router: &Contender) -> Result<f64> {
    let mut client = router.start(&[("probe", json!({"probes": true}))])?;
    let mut time_for = |count: usize| {
        let started = Instant::now();
        let sleep = |number| json!({"server": "probe", "tool": "sleep", "args": {"ms": 100, "of": [number, count]}});
        let ids = (0..count).map(|number| client.send_call("call_tool", sleep(number))).collect::<Result<Vec<_>>>()?;
        for id in ids {
            ensure!(client.response(id)?.line.contains("slept"), "a concurrent call failed");
        }
        Ok(started.elapsed().as_secs_f64())
    };
    time_for(2)?;
    Ok(time_for(32)? / time_for(1)?)
}

struct BigLog {
    seconds: f64,
    peak_bytes: f64,
}

/// A router with two servers, and the call for which the first returns a log of so many megabytes.
fn before_big_log(router: &Contender, megabytes: usize) -> Result<(Client, Value)> {
    let name = format!("{megabytes}.log");
    if !router.sandbox.path(&name).exists() {
        let log = logs::log(Style::Service, megabytes * 12_500, Some(FAILURES[0]), 1).text;
        router.sandbox.write(&name, &log[..log.floor_char_boundary(megabytes * 1_000_000)])?;
    }
    // An original that is in the archive already need not be written.
    let _ = std::fs::remove_dir_all(router.sandbox.path(".tool-guardian/spill"));
    let mut client = router.start(&[("probe", json!({"probes": true})), ("other", json!({"probes": true}))])?;
    call(&mut client, "list_capabilities", json!({}), "other")?;
    Ok((client, json!({"server": "probe", "tool": "file", "args": {"path": router.sandbox.path(&name)}})))
}

fn big_log(router: &Contender, megabytes: usize) -> Result<BigLog> {
    let (mut client, read_log) = before_big_log(router, megabytes)?;
    let started = Instant::now();
    call(&mut client, "call_tool", read_log, "sp_")?;
    Ok(BigLog {
        seconds: started.elapsed().as_secs_f64(),
        peak_bytes: usage::peak_resident_bytes(client.pid())? as f64,
    })
}

fn slowest_call_beside_big_log(router: &Contender) -> Result<f64> {
    let (mut client, read_log) = before_big_log(router, 50)?;
    let (big, mut slowest) = (client.send_call("call_tool", read_log)?, Duration::ZERO);
    for number in 0.. {
        if client.unclaimed().any(|message| message.id == big) {
            break;
        }
        let started = Instant::now();
        call(&mut client, "call_tool", json!({"server": "other", "tool": "echo", "args": {"ping": number}}), "ping")?;
        slowest = slowest.max(started.elapsed());
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(milliseconds(slowest))
}
