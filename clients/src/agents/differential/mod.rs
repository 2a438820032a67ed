//! Checks with a real client that `install` changes nothing for a server but its route.
//!
//! The client takes a turn with a table of awkward entries and guards, then `install` runs, and then the client takes
//! the same turn again. Each server must have got the same, and the same tools must have run. `install` makes the
//! servers lazy, so that turn is taken twice: with all servers started, and as installed.

mod observation;
pub mod recorder;
mod table;

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::chat_api::{Action, ModelRequest};
use super::client_run::ClientRun;
use super::model::Step;
use super::recipes::Recipe;
use super::{Compared, Job, Outcome};
use crate::loopback::Server;
use crate::remote::Remote;
use observation::Observation;
use table::Table;

const SETUP: &str = "the same before and after install";
const CONFIG: &str = ".tool-guardian/mcp.json";

pub(super) fn run(recipe: &Recipe, job: &Job) -> Option<Outcome> {
    Some(match Table::of(recipe.name, job.makes_slow_call)?.and_then(|table| compare(recipe, job, &table)) {
        Ok(compared) => Outcome { compared: Some(compared), ..Outcome::new(recipe, SETUP, None) },
        Err(error) => Outcome::new(recipe, SETUP, Some(&error)),
    })
}

fn compare(recipe: &Recipe, job: &Job, table: &Table) -> Result<Compared> {
    let tools: Vec<_> = table.local_servers().flat_map(recorder::tools).collect();
    let steps = (0..tools.len()).map(|number| step(number, tools.clone())).collect();
    let mut run = ClientRun::new(recipe, job, steps)?;
    let mut remotes = HashMap::<String, Remote>::new();
    let remote = Server::start(move |request| remotes.entry(request.path.clone()).or_default().answer(request))?;
    table.configure(&mut run, &remote.origin)?;

    let turn: Vec<_> = table.turn.iter().map(String::as_str).collect();
    let observe = |more_args: &[String]| {
        let args = [turn.clone(), more_args.iter().map(String::as_str).collect()].concat();
        Observation::of(&run, table, &remote, || run.take_turn_with(&args))
    };
    let before = observe(&[])?;
    // A second direct turn shows which variables differ from one run to the next anyway, such as a session's id.
    let unstable = before.variables_that_differ(&observe(&[])?);
    let printed = run.execute(&job.router, &["install", "--yes", "--host", recipe.name])?;
    let routed: Value = serde_json::from_slice(&std::fs::read(run.sandbox.path(CONFIG)).unwrap_or_default())
        .map_err(|_| anyhow::anyhow!("install wrote no config, and printed: {printed:.1000}"))?;
    let observe_with =
        |config: &Value| run.sandbox.write(CONFIG, config.to_string()).and_then(|_| observe(&table.for_router));
    let mut eager = routed.clone();
    eager["toolGuardian"]["lazy"] = json!(false);
    // This turn also fills the cache for an entry whose variables only the client knows.
    let after = observe_with(&eager)?;
    let lazy = observe_with(&routed)?;

    let mut faults = before.differences(&after, &unstable);
    if lazy.calls != before.calls {
        faults.push(format!("with lazy servers {:?} ran, and before {:?}", lazy.calls, before.calls));
    }
    for name in table.servers.keys() {
        let must_stay = table.stay.contains(name);
        if routed["mcpServers"][name].is_null() != must_stay {
            faults.push(format!("{name} {}", if must_stay { "was moved" } else { "was not moved" }));
        } else if must_stay && !printed.contains(&format!("{name} stays where it is: ")) {
            faults.push(format!("install did not say why {name} stays"));
        }
        let is_called = recorder::tools(name).iter().any(|tool| before.calls.contains(tool));
        if !must_stay && !is_called && lazy.has_reached(name) {
            faults.push(format!("{name} is lazy, and was started without a call"));
        }
        if !before.has_reached(name) {
            faults.push(format!("the client never reached {name}, so its entry proves nothing"));
        }
    }
    let blocked: BTreeSet<_> = tools.iter().filter(|tool| !before.calls.contains(*tool)).cloned().collect();
    if blocked != table.blocked {
        faults.push(format!("the client's own guards blocked {blocked:?}, and the table expects {:?}", table.blocked));
    }
    ensure!(faults.is_empty(), "{}\n        install printed: {}", faults.join("\n        "), notes_in(&printed));
    Ok(Compared {
        entries: table.servers.len(),
        moved: table.servers.len() - table.stay.len(),
        calls: tools.len(),
        blocked: blocked.len(),
    })
}

/// The model tries every tool that it could: each that is offered, and the others through the router.
fn step(number: usize, tools: Vec<String>) -> Step {
    Box::new(move |request: &ModelRequest| {
        let offered = |name: &str| request.tools.iter().find(|offered| offered.name.ends_with(name)).cloned();
        let mut actions = tools.iter().filter_map(|tool| {
            let arguments = recorder::arguments(tool);
            match offered(tool) {
                Some(direct) => Some(Action::Call(direct, arguments)),
                None => Some(Action::Call(offered("call_tool")?, json!({"tool": tool, "args": arguments}))),
            }
        });
        actions.nth(number).unwrap_or_else(|| Action::Say("Done.".to_owned()))
    })
}

fn notes_in(printed: &str) -> String {
    printed
        .lines()
        .filter(|line| line.contains("stays where") || line.contains("error"))
        .collect::<Vec<_>>()
        .join(" | ")
}
