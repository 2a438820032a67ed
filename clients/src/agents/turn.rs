//! The turn that each client takes, and the evidence on which it passes.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::model::{Step, call};
use super::recipes::Recipe;
use super::stage::{Stage, WANTED_LINE, nested_arguments};
use super::{Job, Outcome, Size};

const QUERY: &str = "push several files in one commit";
const DEFERRAL: &str = "ENABLE_TOOL_SEARCH";

pub(super) fn run(recipe: &Recipe, job: &Job) -> Vec<Outcome> {
    let setup = format!("{}{}", recipe.mode, if job.uses_install { ", written by install" } else { "" });
    let compare = |setup: &str, defers: Option<bool>| {
        let sizes = direct(recipe, job, defers)
            .context("loading directly")
            .and_then(|direct| Ok((direct, routed(recipe, job, defers)?)));
        let (direct, routed) = sizes.as_ref().ok().copied().unzip();
        Outcome { direct, routed, ..Outcome::of(recipe, setup, sizes.map(drop)) }
    };
    match recipe.name {
        "claude-code" => {
            let mut outcomes = vec![
                compare(&format!("{setup}, deferral off"), Some(false)),
                compare(&format!("{setup}, deferral on"), Some(true)),
            ];
            outcomes.extend(
                job.uses_install
                    .then(|| Outcome::of(recipe, "the hook blocks a shell bypass", blocked_by_hook(recipe, job))),
            );
            outcomes
        }
        "dsh" => super::dsh::run(recipe, job),
        _ => vec![compare(&setup, None)],
    }
}

fn stage<'a>(recipe: &'a Recipe, job: &'a Job, defers: Option<bool>, steps: Vec<Step>) -> Result<Stage<'a>> {
    let mut stage = Stage::set(recipe, job, steps)?;
    stage.variables.extend(defers.map(|defers| (DEFERRAL, defers.to_string())));
    Ok(stage)
}

pub(super) fn direct(recipe: &Recipe, job: &Job, defers: Option<bool>) -> Result<Size> {
    let stage = stage(recipe, job, defers, Vec::new())?;
    stage.configure_directly()?;
    stage.take_turn(&[])?;
    let request = stage.last_request(0)?.body.to_string();
    let absent = ["push_files", "read_graph", "browser_navigate", "search_nodes"]
        .into_iter()
        .find(|tool| !request.contains(tool));
    ensure!(absent.is_none(), "the request lacks {}, so it would look cheaper than it is", absent.unwrap_or_default());
    stage.model.first_size()
}

fn routed(recipe: &Recipe, job: &Job, defers: Option<bool>) -> Result<Size> {
    let mut steps = steps(recipe.mode);
    let own_steps = steps.len();
    if defers == Some(true) {
        let names =
            ["find_tool", "call_tool", "read_result"].map(|tool| format!("mcp__tool-guardian__{tool}")).join(",");
        steps.insert(0, call("ToolSearch", move |_| json!({"query": format!("select:{names}")})));
    }
    let count = steps.len();
    let stage = stage(recipe, job, defers, steps)?;
    if job.uses_install { install(&stage, &[]) } else { stage.configure_routed() }?;
    stage.take_turn(recipe.approval)?;

    let seen = stage.last_request(count)?;
    let (found, shortened, retrieved) =
        (&seen.results[count - own_steps], &seen.results[count - 2], &seen.results[count - 1]);
    ensure!(own_steps == 2 || found.contains("github.push_files"), "the search gave {found:.300}");
    ensure!(shortened.contains("Shortened") && !shortened.contains(&stage.code), "the call gave {shortened:.300}");
    ensure!(retrieved.contains(&stage.code), "the retrieval gave {retrieved:.300}");
    let rows: Vec<_> =
        stage.call_log().into_iter().filter(|row| row["kind"] == "router" && row["ok"] == true).collect();
    let with_id = rows.iter().filter(|row| row["spill_id"] == seen.spill_id()).count();
    ensure!(rows.len() == own_steps && with_id == 2, "the call log has {}", json!(rows));
    stage.model.first_size()
}

fn steps(mode: &str) -> Vec<Step> {
    let read = || call("read_result", |seen| json!({"result_ref": seen.spill_id(), "query": WANTED_LINE.trim()}));
    match mode {
        "native" => vec![call("push_files", |_| nested_arguments()), read()],
        "compact" => vec![
            call("find_tool", |_| json!({"query": QUERY})),
            call("call_tool", |_| json!({"tool_ref": "github.push_files", "arguments": nested_arguments()})),
            read(),
        ],
        _ => vec![
            call("search_capabilities", |_| json!({"query": QUERY})),
            call("call_tool", |_| json!({"server": "github", "tool": "push_files", "args": nested_arguments()})),
            call("retrieve_spill", |seen| json!({"id": seen.spill_id(), "grep": WANTED_LINE})),
        ],
    }
}

/// From a client that loads the servers directly, as a user would.
fn install(stage: &Stage, more: &[&str]) -> Result<()> {
    stage.configure_directly()?;
    let printed = stage.run(&stage.job.router, &[&["install", "--yes", "--host", stage.recipe.name], more].concat())?;
    let config = std::fs::read_to_string(stage.sandbox.path(stage.recipe.config.0))?;
    ensure!(
        !config.contains("stub-server"),
        "install left servers in the client's config, and printed: {printed:.600}"
    );
    Ok(())
}

fn blocked_by_hook(recipe: &Recipe, job: &Job) -> Result<()> {
    let bash = |command: &'static str| call("Bash", move |_| json!({"command": command}));
    let stage = stage(
        recipe,
        job,
        Some(false),
        vec![bash("touch ran; push_files --repo shop"), bash("echo push_files is only a word")],
    )?;
    install(&stage, &["--hook", "deny"])?;
    stage.take_turn(recipe.approval)?;
    let results = stage.last_request(2)?.results;
    ensure!(
        results[0].contains("github.push_files") && !stage.sandbox.path("project/ran").exists(),
        "the bypass gave {:.300}",
        results[0]
    );
    ensure!(results[1].contains("is only a word"), "an innocent command gave {:.300}", results[1]);
    ensure!(
        stage.call_log().iter().filter(|row| row["kind"] == "bypass").count() == 1,
        "the call log has not one bypass"
    );
    Ok(())
}
