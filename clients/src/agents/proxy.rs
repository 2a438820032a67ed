//! A real client's turn through `tool-guardian proxy`, with the router in `native` mode to run the calls.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::chat_api::{Action, ModelRequest};
use super::client_run::{WANTED_LINE, push_files_arguments};
use super::model::{Step, call};
use super::recipes::Recipe;
use super::turn::{self, Deferral};
use super::{Job, Size};
use crate::proxy::RunningProxy;

/// Each of these speaks another API.
pub(super) const CLIENTS: [&str; 3] = ["opencode", "codex", "claude-code"];
pub(super) const PROMPT: &str = "Push several files to acme/shop in one commit";
/// This finds a tool that the prompt does not.
pub(super) const QUERY: &str = "read the knowledge graph";
const UNASKED_TOOL: &str = "read_graph";
/// The stub says this to a call for which it has no prepared reply.
pub(super) const STUBS_REPLY: &str = "There is nothing here";
const MOST_TOOLS: usize = 30;

/// The model calls a tool that the prompt asks for, reads part of its result, and then has to search for another tool.
pub(super) fn check(recipe: &Recipe, job: &Job) -> Result<Size> {
    let mut run = turn::prepare(recipe, job, Some(Deferral::Off), steps())?;
    let proxy = RunningProxy::start(&mut run.sandbox.command(&job.router), run.model.origin())?;
    run.origin.clone_from(&proxy.origin);
    run.sandbox.write(".tool-guardian/mcp.json", json!({"mcpServers": run.servers}).to_string())?;
    run.configure(&recipe.example.replace(&format!("\"{}\"", recipe.mode), "\"native\""))?;
    run.take_turn_on(PROMPT, recipe.approval)?;

    let requests = run.model.requests();
    let last = requests.last().with_context(|| format!("the model got no request: {:.600}", run.output()))?;
    let [shortened, retrieved, graph] = &last.results[..] else {
        anyhow::bail!("the model's last request has {} results: {:.600}", last.results.len(), run.output());
    };
    ensure!(shortened.contains("Shortened"), "the call gave {shortened:.300}");
    ensure!(retrieved.contains(&run.code), "the retrieval gave {retrieved:.300}");
    ensure!(graph.contains(STUBS_REPLY), "the tool that was found gave {graph:.300}");
    ensure!(run.output().contains("Done."), "the client did not show the answer: {:.600}", run.output());
    ensure!(
        run.call_log().iter().filter(|row| row["kind"] == "router").count() == 3,
        "not all three calls were logged"
    );
    check_lists(&requests)?;
    run.model.first_request_size()
}

/// The first list must be short, and each must begin with the one before it.
pub(super) fn check_lists(requests: &[ModelRequest]) -> Result<()> {
    let first = requests.first().context("the model got no request")?;
    ensure!(first.tools.len() <= MOST_TOOLS && !has_unasked_tool(first), "the first request has too many tools");
    ensure!(first.tools.iter().all(|tool| tool.namespace.is_none()), "a namespace reached the model");
    let lists: Vec<_> = requests.iter().filter_map(|request| request.body["tools"].as_array()).collect();
    ensure!(lists.windows(2).all(|pair| pair[1].starts_with(pair[0])), "the list of tools changed before its end");
    Ok(())
}

/// The client never sees the search, so the request after the found tool's call has three results, like the one before.
fn steps() -> Vec<Step> {
    let found = call(UNASKED_TOOL, |_| json!({}));
    vec![
        call("push_files", |_| push_files_arguments()),
        call("read_result", |request| json!({"result_ref": request.archive_id(), "query": WANTED_LINE.trim()})),
        call("load_tools", |_| json!({"query": QUERY})),
        Box::new(move |request| {
            let has_just_searched = request.results.last().is_some_and(|result| result.contains("You now have"));
            if has_just_searched { found(request) } else { Action::Say("Done.".to_owned()) }
        }),
    ]
}

fn has_unasked_tool(request: &ModelRequest) -> bool {
    request.tools.iter().any(|tool| tool.name.ends_with(UNASKED_TOOL))
}
