//! Measures what a finished task costs through each interface, with a scripted agent in the model's place.

mod agent;
pub mod chart;
mod deferred;
mod rows;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tool_guardian_core::text::thousands;
use tool_guardian_fixtures::SEVEN;
use tool_guardian_fixtures::tasks::FULL;
use tool_guardian_prove::arm::Arm;
use tool_guardian_prove::task_set::{TaskSet, TaskSetup};

use crate::catalogues::setups;
use crate::contenders::{self, COMPRESSOR, COMPRESSOR_WHOLE, PYTHON};
use crate::report::{Report, Table};
use crate::row;
use agent::{Discovery, TaskOutcome};
use rows::{COLUMNS, FINISHED_COLUMN, PRICED_COLUMNS, REQUESTS_COLUMN, TOKENS_COLUMN};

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

const CLIENT_PROMPTS: [u64; 2] = [0, 10_000];
const DEFERRED: &str = "the client's own deferred search";
const PEER_SETTINGS_TABLE: &str = "The peers' settings, in front of the seven";
/// The settings that are tried: variables for the Python router, and flags for mcp-compressor.
const PYTHON_SETTINGS: [&[&str]; 2] = [&[], &["TOOL_GUARDIAN_PRESET=small"]];
const COMPRESSOR_SETTINGS: [&[&str]; 9] = [
    &[],
    &["--shrinkfit"],
    &["-c", "high"],
    &["-c", "high", "--shrinkfit"],
    &["-c", "high", "--shrinkfit=2000"],
    &["-c", "high", "--shrinkfit=8000"],
    &["-c", "high", "--toonify"],
    &["-c", "high", "--toonify", "--shrinkfit"],
    &["-c", "max", "--shrinkfit"],
];

const METHOD: &str = "\
Written by `cargo bench`; the peers' rows by `cargo bench --bench peers`, which installs them. **This measures the
interface, not a model**, on tasks that we wrote. The [replay](replay.md) and the [real models](prove.md) say more about
real use. A scripted agent (`bench/src/tasks/agent.rs`) does the 24 tasks of `--prove` against real router processes with
an empty call log. Ours has its default settings, and each peer those that do best in the last table. Each table has the
tasks that its servers can do. Tokens are cl100k over all that each request sends: system prompt, tool definitions, the
task, and the calls and results so far.

The agent knows only what is in its context, and the same rules hold for every router:

1. Once it has seen the right tool's name, it calls that tool. Until then it searches with the task's words; if that
   misses it lists the servers, and then searches with each clause of the task. If all miss, the task is not finished.
2. It uses the right argument names if it has been shown them with that tool, or if the task has those very words.
   Otherwise it names them as the task words them, and corrects itself from the error. If the error lacks the names, it
   asks for the tool's schema first.
3. If the answer is not in a shortened result, it retrieves with a pattern for what the task asks.

An unfinished task counts with what it had cost by then. mcp-compressor runs with `-c high --shrinkfit`. It then hides
two of the answers, and cannot search a result; the agent is not charged for fetching those results whole. A smaller size
for `--shrinkfit` costs less, and hides the third answer too. The peer has a second row, with `-c high --toonify`, its
cheapest settings that finish every task. The Python router has `TOOL_GUARDIAN_PRESET=small`.

In `router` mode the definitions name every tool of the seven, so by rule 1 the agent never searches. A real model often
does, so one row has an agent that always searches first.

The row for **the client's own deferred search** is a calculation, modelled on Claude Code. Every request has the tools'
names, the servers' instructions and a search tool of 150 tokens. One search loads the definitions that the task needs,
and results arrive whole.

**The tables with a client prompt** price the same runs as users pay. A real client sends its own prompt and tools with
every request. The peak context is the largest request of any task, with its reply. The cache is warm: the start of every
request, up to the end of the definitions, is read once and then costs 0.1 a token. What is read anew costs 1.25, and
output 5, with 30 tokens for the answer. The last column leaves out the three tasks with big results.";

/// Without `peers`, their published rows are kept. Their versions are pinned, so those rows do not change.
pub fn report(router: &Path, peers: Option<&[PathBuf; 2]>) -> Result<Report> {
    let mut report = Report::new("tasks", "Cost per task", METHOD);
    let mut of_the_seven = Vec::new();
    for (label, servers) in setups() {
        let mut runs = Vec::new();
        for (name, arm, discovery) in interfaces(router, peers) {
            runs.push((name, run_tasks(&arm, discovery, &servers, router)?));
        }
        report.table(label, &COLUMNS, runs.iter().map(|(name, outcomes)| rows::plain(name, outcomes)).collect());
        if servers == SEVEN {
            of_the_seven = runs;
        }
    }
    for tokens in CLIENT_PROMPTS {
        let (_, direct) = &of_the_seven[0];
        let rows = of_the_seven.iter().map(|(name, outcomes)| rows::priced(name, outcomes, direct, tokens));
        report.table(&priced_title(tokens), &PRICED_COLUMNS, rows.collect());
    }
    let rows = SMALL_SETUPS.iter().map(|servers| auto_against_direct(router, servers)).collect::<Result<_>>()?;
    let columns = ["Servers", "Finished", "Direct, tokens per task", "auto, tokens per task", "Difference per request"];
    report.table("Mode auto in front of small setups", &columns, rows);
    let rows = peers.map(|peers| peer_settings(peers, router, &report.tables[SEVEN_TABLE])).transpose()?;
    report.table(PEER_SETTINGS_TABLE, &COLUMNS, rows.unwrap_or_default());

    if peers.is_none() {
        for (table, published) in report.tables.iter_mut().zip(Report::read("tasks")?.tables) {
            let measured = table.rows.len();
            table.rows.extend(published.rows.into_iter().skip(measured));
        }
    }
    add_headlines(&mut report)?;
    Ok(report)
}

fn interfaces(router: &Path, peers: Option<&[PathBuf; 2]>) -> Vec<(&'static str, Arm, Discovery)> {
    let mut all = vec![("direct", Arm::Direct, Discovery::ByName), (DEFERRED, Arm::Direct, Discovery::Deferred)];
    all.extend(MODES.map(|name| (name, mode(router, name), Discovery::ByName)));
    all.push(("router, searching first", mode(router, "router"), Discovery::BySearch));
    let peer_arms = peers.into_iter().flat_map(contenders::best_peer_arms);
    all.extend(peer_arms.map(|(name, arm)| (name, arm, Discovery::ByName)));
    all
}

/// Returns a row for each setting. Fails if one finishes as many tasks as a setting that the peer has in the other
/// tables, for fewer tokens.
fn peer_settings([python, compressor]: &[PathBuf; 2], stub: &Path, seven: &Table) -> Result<Vec<Vec<Value>>> {
    let python_arms =
        PYTHON_SETTINGS.map(|variables| (PYTHON, variables, contenders::peer_arm(variables, python, &[])));
    let compressor_arms =
        COMPRESSOR_SETTINGS.map(|flags| (COMPRESSOR, flags, contenders::peer_arm(&[], compressor, flags)));
    let mut rows = Vec::new();
    for (peer, settings, arm) in python_arms.into_iter().chain(compressor_arms) {
        let settings = if settings.is_empty() { "default".to_owned() } else { format!("`{}`", settings.join(" ")) };
        let row = replay(&format!("{peer}, {settings}"), &arm, &SEVEN, stub)?;
        let mut chosen = seven.rows.iter().filter(|own| own[0].as_str().is_some_and(|name| name.starts_with(peer)));
        ensure!(!chosen.any(|own| rows::is_better(&row, own)), "{peer} is not run with its best settings: {row:?}");
        rows.push(row);
    }
    Ok(rows)
}

fn priced_title(client_prompt: u64) -> String {
    format!("The seven, with a client prompt of {} tokens", thousands(client_prompt as usize))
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

fn add_headlines(report: &mut Report) -> Result<()> {
    let title = priced_title(CLIENT_PROMPTS[1]);
    let table = report.tables.iter().find(|table| table.title == title).context("no such table")?;
    let price = |name: &str| {
        let row = table.rows.iter().find(|row| row[0] == name).context("run `cargo bench --bench peers` once")?;
        anyhow::Ok([rows::PRICE_SHARE_COLUMN, rows::PRICE_SHARE_COLUMN + 1].map(|column| row[column].clone()))
    };
    let ([router, small], [deferred, deferred_small]) = (price("router")?, price(DEFERRED)?);
    let [python, python_small] = price(PYTHON)?;
    let ([compressor, shortening_small], [compressor_whole, whole_small]) =
        (price(COMPRESSOR)?, price(COMPRESSOR_WHOLE)?);
    let compressor_small = std::cmp::min_by_key(shortening_small, whole_small, Value::as_u64);
    report.headline(
        "Price of our own 24 tasks against no router: scripted agent, seven servers, a client prompt of 10,000 tokens",
        format!(
            "{router}% through the router, {python}% with the Python tool-guardian, {compressor}% with mcp-compressor \
             ({compressor_whole}% if it is to finish them all), {deferred}% with a client's own tool search"
        ),
    );
    report.headline(
        "The same without the three tasks that have big results",
        format!("{small}%, {python_small}%, {compressor_small}% and {deferred_small}%, in that order"),
    );
    Ok(())
}

fn tokens_per_task(table: &Table, interface: &str) -> Option<usize> {
    let row = table.rows.iter().find(|row| row[0] == interface)?;
    Some(row[TOKENS_COLUMN].as_u64()? as usize)
}

/// Runs each task that the servers can do, and returns the interface's row as the first tables have it.
pub fn replay(name: &str, arm: &Arm, servers: &[&str], stub: &Path) -> Result<Vec<Value>> {
    Ok(rows::plain(name, &run_tasks(arm, Discovery::ByName, servers, stub)?))
}

fn run_tasks(arm: &Arm, discovery: Discovery, servers: &[&str], stub: &Path) -> Result<Vec<TaskOutcome>> {
    let (task_set, count) = tasks_for(servers, stub)?;
    let run_task = |number: usize| {
        let setup = TaskSetup::new(&task_set, number, SEED + number as u64, &std::env::temp_dir())?;
        Ok(agent::run_task(&mut arm.open(&setup)?, &setup, discovery))
    };
    (0..count).map(run_task).collect()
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

pub fn publish(report: &Report) -> Result<()> {
    std::fs::write(crate::workspace(chart::FILE), chart::svg(report))?;
    report.publish()
}
