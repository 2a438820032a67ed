//! The turn that each client takes, and the evidence on which it passes.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::client_run::{ClientRun, WANTED_LINE, push_files_arguments};
use super::model::{Step, call};
use super::recipes::Recipe;
use super::{Job, Outcome, Size};

const QUERY: &str = "push several files in one commit";

/// Claude Code can defer MCP tools: it then sends a tool's definition only after the model has searched for it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Deferral {
    Off,
    On,
}

pub(super) fn run(recipe: &Recipe, job: &Job) -> Vec<Outcome> {
    let mut outcomes = match recipe.name {
        "claude-code" => {
            let mut outcomes =
                vec![compare(recipe, job, Some(Deferral::Off)), compare(recipe, job, Some(Deferral::On))];
            if job.uses_install {
                let failure = check_hook(recipe, job).err();
                outcomes.push(Outcome::new(recipe, "the hook blocks a shell bypass", failure.as_ref()));
            }
            outcomes
        }
        "dsh" => super::dsh::run(recipe, job),
        _ => vec![compare(recipe, job, None)],
    };
    if !job.uses_install && super::proxy::CLIENTS.contains(&recipe.name) {
        let direct = measure_direct(recipe, job, Some(Deferral::Off)).context("loading directly");
        outcomes.push(Outcome::of_sizes(
            recipe,
            "native, through the proxy",
            &direct,
            super::proxy::check(recipe, job),
        ));
    }
    outcomes
}

/// Runs the client once with the servers loaded directly, and once through the router.
fn compare(recipe: &Recipe, job: &Job, deferral: Option<Deferral>) -> Outcome {
    let source = if job.uses_install { ", written by install" } else { "" };
    let deferring =
        deferral.map_or("", |deferral| if deferral == Deferral::On { ", deferral on" } else { ", deferral off" });
    let setup = &format!("{}{source}{deferring}", mode(recipe, job, deferral));
    let direct = match measure_direct(recipe, job, deferral).context("loading directly") {
        Ok(size) => size,
        Err(error) => return Outcome::new(recipe, setup, Some(&error)),
    };
    match check_routed(recipe, job, deferral) {
        Ok(routed) => Outcome { direct: Some(direct), routed: Some(routed), ..Outcome::new(recipe, setup, None) },
        Err(error) => Outcome::new(recipe, setup, Some(&error)),
    }
}

/// Returns the mode that the router must come to in front of the seven. Codex does not defer for a model that it does
/// not know, such as ours.
fn mode(recipe: &Recipe, job: &Job, deferral: Option<Deferral>) -> &'static str {
    match recipe.mode {
        _ if deferral == Some(Deferral::On) => "native",
        "native" if !job.uses_install => "native",
        // Without deferral, Claude Code's prompt is so long that five look-ups cost more than the definitions.
        "auto" if job.uses_install => "native",
        _ => "router",
    }
}

pub(super) fn prepare<'a>(
    recipe: &'a Recipe,
    job: &'a Job,
    deferral: Option<Deferral>,
    steps: Vec<Step>,
) -> Result<ClientRun<'a>> {
    let mut run = ClientRun::new(recipe, job, steps)?;
    if let Some(deferral) = deferral {
        run.variables.push(("ENABLE_TOOL_SEARCH".to_owned(), (deferral == Deferral::On).to_string()));
    }
    Ok(run)
}

/// Returns the size of the first request when the client loads the servers itself.
pub(super) fn measure_direct(recipe: &Recipe, job: &Job, deferral: Option<Deferral>) -> Result<Size> {
    let run = prepare(recipe, job, deferral, Vec::new())?;
    run.configure_directly()?;
    run.take_turn(&[])?;
    let request = run.last_request(0)?.body.to_string();
    for tool in ["push_files", "read_graph", "browser_navigate", "search_nodes"] {
        ensure!(request.contains(tool), "the request lacks {tool}, so it would look cheaper than it is");
    }
    run.model.first_request_size()
}

/// Takes the turn through the router, checks each result and the call log, and returns the size of the first request.
fn check_routed(recipe: &Recipe, job: &Job, deferral: Option<Deferral>) -> Result<Size> {
    let mode = mode(recipe, job, deferral);
    let mut steps = steps(mode);
    let router_calls = steps.len();
    if deferral == Some(Deferral::On) {
        let names = ["push_files", "read_result"].map(|tool| format!("mcp__tool-guardian__{tool}")).join(",");
        steps.insert(0, call("ToolSearch", move |_| json!({"query": format!("select:{names}")})));
    }
    let count = steps.len();
    let run = prepare(recipe, job, deferral, steps)?;
    if job.uses_install {
        run.configure_directly()?;
        run.install(&[])?;
    } else {
        run.configure_routed()?;
    }
    run.take_turn(recipe.approval)?;

    let request = run.last_request(count)?;
    if mode != "native" {
        let found = &request.results[count - 3];
        ensure!(found.contains("github.push_files"), "the search gave {found:.300}");
    }
    let shortened = &request.results[count - 2];
    ensure!(shortened.contains("Shortened") && !shortened.contains(&run.code), "the call gave {shortened:.300}");
    let retrieved = &request.results[count - 1];
    ensure!(retrieved.contains(&run.code), "the retrieval gave {retrieved:.300}");

    let mut rows = run.call_log();
    rows.retain(|row| row["kind"] == "router" && row["ok"] == true);
    // The call and the retrieval are each logged with the archive id.
    let rows_with_id = rows.iter().filter(|row| row["spill_id"] == request.archive_id()).count();
    ensure!(rows.len() == router_calls && rows_with_id == 2, "the call log has {}", json!(rows));
    run.model.first_request_size()
}

/// The model searches for a tool, calls it, and retrieves one line of its long result. Native mode needs no search.
fn steps(mode: &str) -> Vec<Step> {
    match mode {
        "native" => vec![
            call("push_files", |_| push_files_arguments()),
            call("read_result", |request| json!({"result_ref": request.archive_id(), "query": WANTED_LINE.trim()})),
        ],
        _ => vec![
            call("search_capabilities", |_| json!({"query": QUERY})),
            call("call_tool", |_| json!({"server": "github", "tool": "push_files", "args": push_files_arguments()})),
            call("retrieve_spill", |request| json!({"id": request.archive_id(), "grep": WANTED_LINE})),
        ],
    }
}

/// The hook must deny a shell command that runs a tool's name, and allow one that only mentions it.
fn check_hook(recipe: &Recipe, job: &Job) -> Result<()> {
    let bash = |command: &'static str| call("Bash", move |_| json!({"command": command}));
    let steps = vec![bash("touch ran; push_files --repo shop"), bash("echo push_files is only a word")];
    let run = prepare(recipe, job, Some(Deferral::Off), steps)?;
    run.configure_directly()?;
    run.install(&["--hook", "deny"])?;
    run.take_turn(recipe.approval)?;

    let results = run.last_request(2)?.results;
    let has_run = run.sandbox.path("project/ran").exists();
    ensure!(results[0].contains("push_files") && !has_run, "the bypass gave {:.300}", results[0]);
    ensure!(results[1].contains("is only a word"), "an innocent command gave {:.300}", results[1]);
    let logged_bypasses = run.call_log().iter().filter(|row| row["kind"] == "bypass").count();
    ensure!(logged_bypasses == 1, "the call log has not one bypass");
    Ok(())
}
