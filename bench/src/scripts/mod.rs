//! Measures what tasks with much data cost with filters, passed results and scripts, and without them.

mod agent;
mod delay;
mod plans;
mod real_servers;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use tool_guardian_fixtures::generated::data_tasks;
use tool_guardian_prove::arm::{Arm, SCRIPTS};
use tool_guardian_prove::cost::Cost;
use tool_guardian_prove::task_set::{TaskSet, TaskSetup};

use crate::context::with_client_prompt;
use crate::report::{Report, percent};
use crate::{row, tasks};
use agent::Agent;
use plans::Means;

const METHOD: &str = "\
Written by `cargo bench --bench scripts`, on an idle machine. Run `.ci/prepare` and `clients/e2e/servers/install` first,
and put `target/node/bin` on `PATH`. **This measures the interface, not a model.** We wrote the four tasks of
`--prove --suite data`, and a scripted agent follows a plan that we wrote for each (`bench/src/scripts/plans.rs`). Its
scripts and filters are right at the first try, which a model's often are not. The [real models](prove.md) show that.

The tasks are to rename 30 files, to join 459 orders with 120 customers, to add up some of those orders, and to save them
all as CSV. They run in front of the seven servers and a shop with two tools. Every plan is run against the real router,
and fails unless the servers got the right calls and the answer is right. These rules hold for every row:

1. Behind a router, the agent searches for a tool before it first gives that tool arguments.
2. It must have seen a result before it writes a filter or a script for it. The cache has no shapes yet.
3. Without a router it reads all the data, and adds up without a mistake. With plain calls it uses `select` in a retrieval.

\"Plain calls\" is `router` mode without what this page measures, and the percentages are of that row. Tokens are cl100k,
sent and written, over all requests. The price is that with a warm cache, as in the [task report](tasks.md), after a
client prompt of 10,000 tokens. Most of the saving is in the renames, and a model that makes its calls in parallel gets
much of that without a script, so it has a row of its own.

The real servers are mcp-server-sqlite 2025.4.25 and @modelcontextprotocol/server-filesystem 2026.8.31, with nothing else
loaded. The files on the disk are checked afterwards. Their paths are random, so those tokens vary by several percent.

The times are medians of 101 rounds, in which a script and the same plain calls take turns against the stub. A script's
time includes starting its process, and learning the shapes of its results.";

const CLIENT_PROMPT: u64 = 10_000;
const ROWS: [(&str, Means); 5] = [
    ("No router", Means::Direct),
    ("Plain calls", Means::Calls),
    ("Plain calls, in parallel", Means::ParallelCalls),
    ("Filters and `$result`", Means::Filters),
    ("Scripts", Means::Scripts),
];
const PLAIN_ROW: usize = 1;
const SCRIPTS_ROW: usize = 4;
const COLUMNS: [&str; 8] = ["The agent has", "Requests", "%", "Tokens", "%", "Of those written", "Price", "%"];

pub fn report(router: &Path) -> Result<Report> {
    let mut report = with_stubs(router)?;
    type RealTask = fn(&Arm, Means) -> Result<Cost>;
    let real: [(&str, RealTask); 2] =
        [("459 rows as CSV", real_servers::save_orders), ("30 renames", real_servers::rename_files)];
    for (title, task) in real {
        let costs = ROWS.iter().map(|(_, means)| task(&arm(router, *means), *means)).collect::<Result<Vec<_>>>()?;
        report.table(&format!("{title}, with real servers"), &COLUMNS, rows(&costs));
    }
    let delays = delay::rows(router)?;
    report.headline(
        "Time that a script adds to one call, and to 30",
        format!("{} ms and {} ms", delays[0][3], delays[1][3]),
    );
    report.table("The time that a script adds", &delay::COLUMNS, delays);
    Ok(report)
}

/// Returns the first tables of the report, which are the same in every run.
pub fn with_stubs(router: &Path) -> Result<Report> {
    let task_set = TaskSet::new(&data_tasks::suite(), BTreeMap::new(), router.to_owned())?;
    let mut by_task = Vec::new();
    for (index, task) in task_set.suite(0)?.tasks.into_iter().enumerate() {
        let cost = |(_, means): &(_, Means)| {
            run_task(&TaskSetup::new(&task_set, index, 0, &std::env::temp_dir())?, &arm(router, *means), *means)
        };
        by_task.push((task.id, ROWS.iter().map(cost).collect::<Result<Vec<_>>>()?));
    }
    let mut report = Report::new("scripts", "Tasks with much data", METHOD);
    let totals: Vec<Cost> = (0..ROWS.len()).map(|row| by_task.iter().map(|(_, costs)| costs[row]).sum()).collect();
    let all = rows(&totals);
    report.headline(
        "Four tasks with much data, scripted agent: with scripts against plain calls through the router",
        format!("{}% of the tokens, in {}% of the requests", all[SCRIPTS_ROW][4], all[SCRIPTS_ROW][2]),
    );
    report.table("All four tasks", &COLUMNS, all);
    for (id, costs) in by_task {
        report.table(&id, &COLUMNS, rows(&costs));
    }
    Ok(report)
}

fn arm(router: &Path, means: Means) -> Arm {
    match means {
        Means::Direct => Arm::Direct,
        Means::Scripts => tasks::mode(router, SCRIPTS),
        _ => tasks::mode(router, "router"),
    }
}

fn run_task(setup: &TaskSetup, arm: &Arm, means: Means) -> Result<Cost> {
    let task = &setup.task;
    let mut agent = Agent::new(arm.open(setup)?, &task.prompt);
    let answer = match task.id.as_str() {
        "rename_files" => plans::rename_files(&mut agent, means, "/work/photos").map(|()| None)?,
        "join_orders" => Some(plans::join_orders(&mut agent, means)?),
        "sum_orders" => Some(plans::sum_orders(&mut agent, means)?),
        "save_orders" => {
            plans::save_orders(&mut agent, means, &plans::shop("list_orders"), "/work/orders.csv").map(|()| None)?
        }
        other => bail!("there is no plan for {other}"),
    };
    ensure!(setup.has_received_all() && answer.as_ref() == task.answer.first(), "{} is not done: {answer:?}", task.id);
    Ok(agent.answer())
}

fn rows(costs: &[Cost]) -> Vec<Vec<Value>> {
    let figures = |cost: Cost| [cost.requests, cost.tokens(), with_client_prompt(cost, CLIENT_PROMPT).price() as u64];
    let row = |((name, _), cost): (&(&str, Means), &Cost)| {
        let (own, plain) = (figures(*cost), figures(costs[PLAIN_ROW]));
        let share = |at: usize| percent(own[at] as usize, plain[at] as usize);
        row![name, own[0], share(0), own[1], share(1), cost.completion_tokens, own[2], share(2)]
    };
    ROWS.iter().zip(costs).map(row).collect()
}
