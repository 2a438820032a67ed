//! DeepSeek Harness with the packed bundle: one turn through everything that the bundle does.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::dialect::{Move, Seen};
use super::model::{Step, call};
use super::recipes::Recipe;
use super::stage::{Stage, nested_arguments};
use super::{Job, Outcome, Size};

const BUNDLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/dsh");
const HIDING: &str = "tool-guardian:\n  bypass: {mode: deny}\n  builtinGroups:\n    planning: [ralph, workflow, '*_goal', exit_plan_mode]\n    \
    delegation: ['subagent*', send_message, interrupt_agent, list_agents]\n";
const PRINT_LOG: &str = "for n in $(seq 1 1500); do echo \"check $n passed with code $((n * 7919))\"; done";
/// What line 777 ends with.
const CODE: &str = "6153063";

pub(super) fn run(recipe: &Recipe, job: &Job) -> Vec<Outcome> {
    let direct = super::turn::direct(recipe, job, None).context("loading directly");
    let outcome = |setup: &str, routed: Result<Size>| {
        let sizes = (direct.as_ref().ok().copied(), routed.as_ref().ok().copied());
        let checked = direct.as_ref().map_err(|error| anyhow::anyhow!("{error:#}")).and(routed).map(drop);
        Outcome { direct: sizes.0, routed: sizes.1, ..Outcome::of(recipe, setup, checked) }
    };
    let defaults = turn(recipe, job, "", Vec::new()).and_then(|stage| stage.model.first_size());
    vec![outcome("bundle", defaults), outcome("bundle, two groups of built-ins hidden", everything(recipe, job))]
}

fn turn<'a>(recipe: &'a Recipe, job: &'a Job, settings: &str, steps: Vec<Step>) -> Result<Stage<'a>> {
    let mut stage = Stage::set(recipe, job, steps)?;
    // DSH's shell cannot see processes outside its sandbox otherwise, and the turn has to kill one.
    stage.variables.push(("DSH_PERMISSION_MODE", "danger-full-access".to_owned()));
    stage.configure_routed()?;
    let (path, model) = recipe.other_files[0];
    stage.sandbox.write(path, stage.filled(model) + settings)?;

    let packed = stage.run(Path::new("npm"), &["pack", "--silent", "--offline", BUNDLE])?;
    let tarball = stage.sandbox.path("project").join(packed.trim());
    let added = stage.run(Path::new("dsh"), &["plugin", "--profile", "headless", "add", &tarball.to_string_lossy()])?;
    let layers = stage.run(Path::new("dsh"), &["--profile", "headless", "--dump-config"])?;
    ensure!(layers.contains("# == dsh-tool-guardian"), "the bundle is no layer after: {packed:.200} {added:.400}");
    stage.take_turn(&[])?;
    Ok(stage)
}

fn steps() -> Vec<Step> {
    let bash = |command: &'static str| call("bash", move |_| json!({"command": command, "description": "A check"}));
    let routed =
        || call("call_tool", |_| json!({"server": "github", "tool": "push_files", "args": nested_arguments()}));
    let written =
        "I will list them.\n<function=list_capabilities>\n<parameter=server>\nmemory\n</parameter>\n</function>";
    vec![
        routed(),
        bash(PRINT_LOG),
        call("retrieve_spill", |seen| json!({"id": seen.spill_id(), "grep": "check 777 "})),
        call("activate_group", |_| json!({"group": "memory"})),
        call("tg__memory__open_nodes", |_| json!({"names": {"not": "a list"}})),
        bash("touch ran; push_files --repo shop"),
        Box::new(move |_| Move::Say(written.to_owned())),
        bash("pkill -KILL -P $PPID -f 'internal-bridg[e]' && echo killed"),
        routed(),
        call("activate_group", |_| json!({"group": "planning"})),
    ]
}

fn everything(recipe: &Recipe, job: &Job) -> Result<Size> {
    let stage = turn(recipe, job, HIDING, steps())?;
    let (last, requests) = (stage.last_request(steps().len())?, stage.model.requests());
    let evidence = [
        ("the routed call", "Shortened"),
        ("the long bash result", "Shortened"),
        ("the retrieval", CODE),
        ("the activation", "tokens on every request"),
        ("the activated tool with wrong arguments", "Not sent"),
        ("the bypass", "call_tool with server \"github\""),
        ("the call written as text", "memory.read_graph"),
        ("killing the router", "killed"),
        ("the call after the kill", "Shortened"),
    ];
    for ((what, expected), result) in evidence.into_iter().zip(&last.results) {
        ensure!(result.contains(expected), "{what} gave {result:.300}");
    }
    ensure!(!last.results[1].contains(CODE), "the bash result was not shortened");
    ensure!(!stage.sandbox.path("project/ran").exists(), "the denied command ran");
    ensure!(stage.output().contains("SIGKILL"), "the user was not told that the router had died");

    let offers = |seen: &Seen, tool: &str| seen.tools.iter().any(|offered| offered.name == tool);
    let explains = |seen: &Seen| seen.body["messages"][0].to_string().to_lowercase().contains("ralph");
    let first = &requests[0];
    ensure!(
        !offers(first, "tg__memory__open_nodes") && offers(&last, "tg__memory__open_nodes"),
        "memory was not loaded on request alone"
    );
    ensure!(!offers(first, "ralph") && !explains(first), "the hidden tool ralph is in the first request");
    ensure!(offers(&last, "ralph") && explains(&last), "ralph did not come back with its group");
    stage.model.first_size()
}
