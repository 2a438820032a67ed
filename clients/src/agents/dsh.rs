//! Tests the bundle in `clients/dsh` inside the real DeepSeek Harness (DSH), with one turn that uses all its features.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::chat_api::{Action, ModelRequest};
use super::client_run::{ClientRun, push_files_arguments};
use super::model::{Step, call};
use super::recipes::{self, Recipe};
use super::{Job, Outcome, Size, proxy};

const BUNDLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/dsh");
/// These settings deny a shell command that bypasses the router, and hide two groups of DSH's own tools.
const STRICT_SETTINGS: &str = "\
tool-guardian:
  bypass: {mode: deny}
  builtinGroups:
    planning: [ralph, workflow, '*_goal', exit_plan_mode]
    delegation: ['subagent*', send_message, interrupt_agent, list_agents]
";
const PRINT_LOG: &str = "for n in $(seq 1 1500); do echo \"check $n passed with code $((n * 7919))\"; done";
/// Line 777 of what `PRINT_LOG` prints ends with this code.
const CODE: &str = "6153063";

pub(super) fn run(recipe: &Recipe, job: &Job) -> Vec<Outcome> {
    let direct = super::turn::measure_direct(recipe, job, None).context("loading directly");
    let outcome = |setup: &str, routed: Result<Size>| Outcome::of_sizes(recipe, setup, &direct, routed);
    vec![
        outcome("bundle", measure_defaults(recipe, job)),
        outcome("bundle, two groups of built-ins hidden", check_every_feature(recipe, job)),
        outcome("bundle, chooseTools", check_choice(recipe, job)),
    ]
}

fn check_choice(recipe: &Recipe, job: &Job) -> Result<Size> {
    let steps = vec![
        call("push_files", |_| push_files_arguments()),
        call("load_tools", |_| json!({"query": proxy::QUERY})),
        call("read_graph", |_| json!({})),
    ];
    let run = turn_with_bundle(recipe, job, "tool-guardian: {chooseTools: true}\n", proxy::PROMPT, steps)?;
    let results = run.last_request(3)?.results;
    ensure!(
        results[0].contains("Shortened") && results[2].contains(proxy::STUBS_REPLY),
        "the calls gave {:.600}",
        results.join("\n")
    );
    proxy::check_lists(&run.model.requests())?;
    run.model.first_request_size()
}

fn measure_defaults(recipe: &Recipe, job: &Job) -> Result<Size> {
    turn_with_bundle(recipe, job, "", recipes::PROMPT, Vec::new())?.model.first_request_size()
}

/// Packs the bundle, installs it in DSH as a user would, and takes one turn.
fn turn_with_bundle<'a>(
    recipe: &'a Recipe,
    job: &'a Job,
    settings: &str,
    prompt: &str,
    steps: Vec<Step>,
) -> Result<ClientRun<'a>> {
    let mut run = ClientRun::new(recipe, job, steps)?;
    // DSH's shell cannot see processes outside its sandbox otherwise, and the turn has to kill one.
    run.variables.push(("DSH_PERMISSION_MODE".to_owned(), "danger-full-access".to_owned()));
    run.configure_routed()?;
    let (settings_path, model_settings) = recipe.other_files[0];
    run.sandbox.write(settings_path, run.with_origin(model_settings) + settings)?;

    let packed = run.execute(Path::new("npm"), &["pack", "--silent", "--offline", BUNDLE])?;
    let tarball = run.sandbox.path("project").join(packed.trim());
    let added =
        run.execute(Path::new("dsh"), &["plugin", "--profile", "headless", "add", &tarball.to_string_lossy()])?;
    let layers = run.execute(Path::new("dsh"), &["--profile", "headless", "--dump-config"])?;
    ensure!(layers.contains("# == dsh-tool-guardian"), "the bundle is no layer after: {packed:.200} {added:.400}");
    run.take_turn_on(prompt, &[])?;
    Ok(run)
}

fn steps() -> Vec<Step> {
    let bash = |command: &'static str| call("bash", move |_| json!({"command": command, "description": "A check"}));
    let routed =
        || call("call_tool", |_| json!({"server": "github", "tool": "push_files", "args": push_files_arguments()}));
    let written =
        "I will list them.\n<function=list_capabilities>\n<parameter=server>\nmemory\n</parameter>\n</function>";
    vec![
        routed(),
        bash(PRINT_LOG),
        call("retrieve_spill", |request| json!({"id": request.archive_id(), "grep": "check 777 "})),
        call("activate_group", |_| json!({"group": "memory"})),
        call("tg__memory__open_nodes", |_| json!({"names": {"not": "a list"}})),
        bash("touch ran; push_files --repo shop"),
        Box::new(move |_| Action::Say(written.to_owned())),
        // This kills the router, which is a child of DSH. The brackets keep the pattern from matching this command.
        bash("pkill -KILL -P $PPID -f 'internal-bridg[e]' && echo killed"),
        routed(),
        call("activate_group", |_| json!({"group": "planning"})),
    ]
}

fn check_every_feature(recipe: &Recipe, job: &Job) -> Result<Size> {
    let run = turn_with_bundle(recipe, job, STRICT_SETTINGS, recipes::PROMPT, steps())?;
    let last = run.last_request(steps().len())?;
    // Each row names a step, in the order of `steps`, and a text that its result must contain.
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
    ensure!(!run.sandbox.path("project/ran").exists(), "the denied command ran");
    ensure!(run.output().contains("SIGKILL"), "the user was not told that the router had died");

    check_offered_tools(&run.model.requests()[0], &last)?;
    run.model.first_request_size()
}

/// The turn activates the groups `memory` and `planning`, so their tools must be in the last request and not the first.
fn check_offered_tools(first: &ModelRequest, last: &ModelRequest) -> Result<()> {
    let memory_tool = "tg__memory__open_nodes";
    ensure!(!first.offers(memory_tool) && last.offers(memory_tool), "memory was not loaded on request alone");

    // `ralph` is one of DSH's own tools, and has a section in the system prompt.
    let explains_ralph =
        |request: &ModelRequest| request.body["messages"][0].to_string().to_lowercase().contains("ralph");
    ensure!(!first.offers("ralph") && !explains_ralph(first), "the hidden tool ralph is in the first request");
    ensure!(last.offers("ralph") && explains_ralph(last), "ralph did not come back with its group");
    Ok(())
}
