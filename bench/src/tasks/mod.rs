//! Measures what a finished task costs through each interface, with a scripted agent in the model's place.

mod agent;
pub mod chart;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tool_guardian_core::text::thousands;
use tool_guardian_fixtures::stub::fits;
use tool_guardian_fixtures::tasks::{Call, FULL};
use tool_guardian_prove::arm::{Arm, Tools};
use tool_guardian_prove::task_set::{TaskSet, TaskSetup};

use crate::catalogues::{recorded, setups};
use crate::contenders::{COMPRESSOR, PYTHON};
use crate::report::{Report, Table, percent, rounded};
use crate::row;
use agent::{Agent, Cost};

pub const MODES: [&str; 5] = ["router", "compact", "extreme", "native", "auto"];
/// This is the position in the report of the table for the seven servers.
pub const SEVEN_TABLE: usize = 2;
const SEED: u64 = 1;
const SMALL_SETUPS: [&[&str]; 8] = [
    &["filesystem"],
    &["github"],
    &["memory"],
    &["n8n-mcp"],
    &["playwright"],
    &["fetch", "time"],
    &["memory", "time"],
    &["git", "memory"],
];

const FINISHED_COLUMN: usize = 1;
const REQUESTS_COLUMN: usize = 2;
const TOKENS_COLUMN: usize = 3;

const METHOD: &str = "\
Written by `cargo bench`; the peers' rows by `cargo bench --bench peers`, which installs them. **This measures the
interface, not a model.** A scripted agent (`bench/src/tasks/agent.rs`) replays the 24 tasks of `--prove` against real
router processes with default settings and an empty call log. Each table has the tasks that its servers can do. Tokens are
cl100k over all that each request sends: system prompt, tool definitions, the task, and the calls and results so far.

The agent knows only what is in its context, and the same rules hold for every router:

1. Once it has seen the right tool's name, it calls that tool. Until then it searches with the task's words; if that
   misses it lists the servers, and then searches with each clause of the task. If all miss, the task is not finished.
2. It uses the right argument names if it has been shown them with that tool, or if the task has those very words.
   Otherwise it names them as the task words them, and corrects itself from the error. If the error lacks the names, it
   asks for the tool's schema first.
3. If the answer is not in a shortened result, it retrieves with a pattern for what the task asks.

An unfinished task counts with what it had cost by then.";

/// Without `peers`, their published rows are kept. Their versions are pinned, so those rows do not change.
pub fn report(router: &Path, peers: Option<&[PathBuf; 2]>) -> Result<Report> {
    let mut report = Report::new("tasks", "Cost per task", METHOD);
    let published = Report::read("tasks").map(|published| published.tables).unwrap_or_default();
    for (label, servers) in setups() {
        let mut rows = Vec::new();
        for (name, arm) in arms(router, peers) {
            rows.push(replay(name, &arm, &servers, router)?);
        }
        if let Some(table) = published.iter().find(|table| table.title == label) {
            let measured = rows.len();
            rows.extend(table.rows.iter().skip(measured).cloned());
        }
        report.table(label, &["Interface", "Finished", "Requests per task", "Tokens per task"], rows);
    }

    let rows = SMALL_SETUPS.iter().map(|servers| auto_against_direct(router, servers)).collect::<Result<_>>()?;
    let columns = ["Servers", "Finished", "Direct, tokens per task", "auto, tokens per task", "Difference per request"];
    report.table("Mode auto in front of small setups", &columns, rows);
    add_headline(&mut report)?;
    Ok(report)
}

fn arms(router: &Path, peers: Option<&[PathBuf; 2]>) -> Vec<(&'static str, Arm)> {
    let mut arms = vec![("direct", Arm::Direct)];
    arms.extend(MODES.map(|name| (name, mode(router, name))));
    if let Some(programs) = peers {
        for (name, program) in [PYTHON, COMPRESSOR].into_iter().zip(programs) {
            arms.push((name, Arm::Other(vec![program.to_string_lossy().into_owned()])));
        }
    }
    arms
}

pub fn mode(router: &Path, mode: &str) -> Arm {
    Arm::Mode { program: router.to_owned(), mode: mode.to_owned() }
}

fn auto_against_direct(router: &Path, servers: &[&str]) -> Result<Vec<Value>> {
    let direct = replay("", &Arm::Direct, servers, router)?;
    let auto = replay("", &mode(router, "auto"), servers, router)?;
    let number = |cell: &Value| cell.as_f64().unwrap_or_default();
    let extra_per_task = number(&auto[TOKENS_COLUMN]) - number(&direct[TOKENS_COLUMN]);
    let extra_per_request = (extra_per_task / number(&auto[REQUESTS_COLUMN])).round() as i64;
    Ok(row![servers.join(", "), auto[FINISHED_COLUMN], direct[TOKENS_COLUMN], auto[TOKENS_COLUMN], extra_per_request])
}

fn add_headline(report: &mut Report) -> Result<()> {
    let seven = &report.tables[SEVEN_TABLE];
    let tokens = |name: &str| tokens_per_task(seven, name).context("run `cargo bench --bench peers` once");
    let direct = tokens("direct")?;
    let routed = tokens("router")?;
    let python = thousands(tokens(PYTHON)?);
    let compressor = thousands(tokens(COMPRESSOR)?);
    let figure = format!(
        "{} direct, **{}** through the router ({}%); {python} with the Python tool-guardian, {compressor} with mcp-compressor",
        thousands(direct),
        thousands(routed),
        percent(routed, direct)
    );
    report.headline("Tokens for a finished task, seven servers, scripted agent", figure);
    Ok(())
}

fn tokens_per_task(table: &Table, interface: &str) -> Option<usize> {
    let row = table.rows.iter().find(|row| row[0] == interface)?;
    Some(row[TOKENS_COLUMN].as_u64()? as usize)
}

/// Runs each task that the servers can do. Returns a row with the name, the tasks finished, and the requests and tokens
/// per task.
pub fn replay(name: &str, arm: &Arm, servers: &[&str], stub: &Path) -> Result<Vec<Value>> {
    let (task_set, count) = tasks_for(servers, stub)?;
    let expected_descriptions = match arm {
        Arm::Mode { mode, .. } => Some(recorded(servers).shown(&[("TOOL_GUARDIAN_MODE", mode)]).descriptions),
        _ => None,
    };

    let mut total = Cost::default();
    let mut finished = 0;
    for number in 0..count {
        let setup = TaskSetup::new(&task_set, number, SEED + number as u64, &std::env::temp_dir())?;
        let (cost, is_answered) =
            Agent::new(&mut open(arm, &setup, expected_descriptions.as_deref())?, &setup.task).run_task();
        if is_answered && were_all_calls_received(&setup) {
            finished += 1;
        }
        total.requests += cost.requests;
        total.tokens += cost.tokens;
    }
    let requests_per_task = rounded(total.requests as f64 / count as f64, 2);
    Ok(row![name, format!("{finished} of {count}"), requests_per_task, total.tokens / count])
}

/// Returns the tasks that call only these servers, and how many there are.
fn tasks_for(servers: &[&str], stub: &Path) -> Result<(TaskSet, usize)> {
    let mut suite: Value = serde_json::from_str(FULL)?;
    let is_served = |call: &Value| {
        servers.iter().any(|server| call["tool"].as_str().is_some_and(|tool| tool.starts_with(&format!("{server}."))))
    };
    let tasks = suite["tasks"].as_array_mut().context("no tasks")?;
    tasks.retain(|task| task["calls"].as_array().into_iter().flatten().all(is_served));
    let count = tasks.len();
    suite["servers"] = json!(servers);
    Ok((TaskSet::new(&suite.to_string(), BTreeMap::new(), stub.to_owned())?, count))
}

/// Tries several times, because under load the first tool list may come before every server has been heard from.
fn open(arm: &Arm, setup: &TaskSetup, expected_descriptions: Option<&str>) -> Result<Tools> {
    for _ in 0..5 {
        let tools = arm.open(setup)?;
        let shown: Vec<_> = tools.definitions.iter().filter_map(|tool| tool["description"].as_str()).collect();
        if expected_descriptions.is_none_or(|expected| shown.join("\n") == expected) {
            return Ok(tools);
        }
    }
    bail!("{} never listed its whole surface", arm.name())
}

fn were_all_calls_received(setup: &TaskSetup) -> bool {
    let received = setup.received();
    let was_received = |call: &Call| {
        received.iter().any(|got| call.tools().any(|tool| *tool == got.tool) && fits(&call.args, &got.args))
    };
    setup.task.calls.iter().all(was_received)
}

pub fn publish(report: &Report) -> Result<()> {
    std::fs::write(crate::workspace(chart::FILE), chart::svg(report))?;
    report.publish()
}
