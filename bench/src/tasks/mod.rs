//! What a finished task costs through each interface, with a scripted agent in the model's place.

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
use tool_guardian_prove::world::{Scene, World};

use crate::catalogues::{recorded, setups};
use crate::contenders::{COMPRESSOR, PYTHON};
use crate::report::{Report, percent, rounded};
use crate::row;
use agent::{Agent, Cost};

pub const MODES: [&str; 5] = ["router", "compact", "extreme", "native", "auto"];
pub const SEVEN_TABLE: usize = 2;
const SEED: u64 = 1;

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

/// One row: finished tasks, requests per task and tokens per task.
pub fn replay(name: &str, arm: &Arm, servers: &[&str], stub: &Path) -> Result<Vec<Value>> {
    let mut suite: Value = serde_json::from_str(FULL)?;
    let is_served = |call: &Value| {
        servers.iter().any(|server| call["tool"].as_str().is_some_and(|tool| tool.starts_with(&format!("{server}."))))
    };
    let tasks = suite["tasks"].as_array_mut().context("no tasks")?;
    tasks.retain(|task| task["calls"].as_array().into_iter().flatten().all(is_served));
    let count = tasks.len();
    suite["servers"] = json!(servers);
    let world = World::new(&suite.to_string(), BTreeMap::new(), stub.to_owned())?;
    let surface = match arm {
        Arm::Mode { mode, .. } => Some(recorded(servers).shown(&[("TOOL_GUARDIAN_MODE", mode)]).descriptions),
        _ => None,
    };

    let (mut total, mut finished) = (Cost::default(), 0);
    for number in 0..count {
        let scene = Scene::set(&world, number, SEED + number as u64, &std::env::temp_dir())?;
        let (cost, is_answered) = Agent::new(&mut open(arm, &scene, surface.as_deref())?, &scene.task).work();
        let received = scene.received();
        let was_made = |call: &Call| {
            received.iter().any(|got| call.tools().any(|tool| *tool == got.tool) && fits(&call.args, &got.args))
        };
        finished += usize::from(is_answered && scene.task.calls.iter().all(was_made));
        total = Cost { requests: total.requests + cost.requests, tokens: total.tokens + cost.tokens };
    }
    Ok(row![
        name,
        format!("{finished} of {count}"),
        rounded(total.requests as f64 / count as f64, 2),
        total.tokens / count
    ])
}

/// On a busy machine the first tool list may come before every server has been heard from.
fn open(arm: &Arm, scene: &Scene, descriptions: Option<&str>) -> Result<Tools> {
    for _ in 0..5 {
        let tools = arm.open(scene)?;
        let shown: Vec<_> = tools.definitions.iter().filter_map(|tool| tool["description"].as_str()).collect();
        if descriptions.is_none_or(|whole| shown.join("\n") == whole) {
            return Ok(tools);
        }
    }
    bail!("{} never listed its whole surface", arm.name())
}

pub fn mode(router: &Path, mode: &str) -> Arm {
    Arm::Mode { program: router.to_owned(), mode: mode.to_owned() }
}

/// Without `peers`, their published rows stay: they are pinned, so those do not change.
pub fn report(router: &Path, peers: Option<&[PathBuf; 2]>) -> Result<Report> {
    let mut report = Report::new("tasks", "Cost per task", METHOD);
    let published = Report::read("tasks").map(|published| published.tables).unwrap_or_default();
    for (label, servers) in setups() {
        let mut arms = vec![("direct", Arm::Direct)];
        arms.extend(MODES.map(|name| (name, mode(router, name))));
        let programs = [PYTHON, COMPRESSOR].into_iter().zip(peers.into_iter().flatten());
        arms.extend(programs.map(|(name, program)| (name, Arm::Other(vec![program.to_string_lossy().into_owned()]))));
        let mut rows =
            arms.iter().map(|(name, arm)| replay(name, arm, &servers, router)).collect::<Result<Vec<_>>>()?;
        let kept =
            published.iter().filter(|table| table.title == label).flat_map(|table| table.rows.iter().skip(rows.len()));
        rows.extend(kept.cloned().collect::<Vec<_>>());
        report.table(label, &["Interface", "Finished", "Requests per task", "Tokens per task"], rows);
    }

    let small = [
        &["filesystem"][..],
        &["github"],
        &["memory"],
        &["n8n-mcp"],
        &["playwright"],
        &["fetch", "time"],
        &["memory", "time"],
        &["git", "memory"],
    ];
    let compare = |servers: &[&str]| {
        let (direct, auto) =
            (replay("", &Arm::Direct, servers, router)?, replay("", &mode(router, "auto"), servers, router)?);
        let number = |cell: &Value| cell.as_f64().unwrap_or_default();
        let extra = (number(&auto[3]) - number(&direct[3])) / number(&auto[2]);
        Ok(row![servers.join(", "), auto[1], direct[3], auto[3], extra.round() as i64])
    };
    let columns = ["Servers", "Finished", "Direct, tokens per task", "auto, tokens per task", "Difference per request"];
    report.table(
        "Mode auto in front of small setups",
        &columns,
        small.into_iter().map(compare).collect::<Result<_>>()?,
    );

    let tokens = |name: &str| {
        let row = report.tables[SEVEN_TABLE].rows.iter().find(|row| row[0] == name);
        row.and_then(|row| row[3].as_u64())
            .map(|tokens| tokens as usize)
            .context("run `cargo bench --bench peers` once")
    };
    let (direct, routed) = (tokens("direct")?, tokens("router")?);
    let [python, compressor] = [tokens(PYTHON)?, tokens(COMPRESSOR)?].map(thousands);
    let figure = format!(
        "{} direct, **{}** through the router ({}%); {python} with the Python tool-guardian, {compressor} with mcp-compressor",
        thousands(direct),
        thousands(routed),
        percent(routed, direct)
    );
    report.headline("Tokens for a finished task, seven servers, scripted agent", figure);
    Ok(report)
}

pub fn publish(report: &Report) -> Result<()> {
    std::fs::write(crate::workspace(chart::FILE), chart::svg(report))?;
    report.publish()
}
