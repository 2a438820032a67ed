//! Checks that a script of the client's own can parse a big result that comes through the router.

use anyhow::{Result, ensure};
use serde_json::json;

use super::chat_api::Action;
use super::client_run::ClientRun;
use super::model::{always, call};
use super::recipes::Recipe;
use super::task_cost::{CODEX_SCRIPT_MODEL, use_codex_model};
use super::{Job, Outcome};

const ROWS: usize = 2_000;

pub(super) fn run(recipe: &Recipe, job: &Job) -> Vec<Outcome> {
    let is_checked = ["codex", "opencode"].contains(&recipe.name);
    let outcome = || Outcome::new(recipe, "its own script parses a big result", check(recipe, job).err().as_ref());
    Vec::from_iter(is_checked.then(outcome))
}

/// The script makes the call several times, since a repeated call would otherwise get a warning or a refusal.
fn check(recipe: &Recipe, job: &Job) -> Result<()> {
    let script =
        |rows: &str| format!("let sum = 0; for (let i = 0; i < 6; i++) for (const row of {rows}) sum += row.count;");
    let step = if recipe.name == "codex" {
        let texts = "(await tools.mcp__tool_guardian__file({path: '../rows.json'})).content.map(block => block.text)";
        always(Action::Script(script(&format!("JSON.parse({texts}.join(''))")) + "text('sum ' + sum)"))
    } else {
        let code =
            script("JSON.parse(await tools['tool-guardian'].file({path: '../rows.json'}))") + "return 'sum ' + sum";
        call("execute", move |_| json!({"code": code}))
    };
    let mut run = ClientRun::new(recipe, job, vec![step])?;
    run.variables.push(("OPENCODE_EXPERIMENTAL_CODE_MODE".to_owned(), "1".to_owned()));
    let rows: Vec<_> = (0..ROWS).map(|id| json!({"id": id, "state": "open", "count": 2})).collect();
    run.sandbox.write("rows.json", json!(rows).to_string())?;
    run.servers = [("probe".to_owned(), run.stub(&json!({"probes": true})))].into_iter().collect();
    run.configure_directly()?;
    use_codex_model(&run, CODEX_SCRIPT_MODEL)?;
    run.install(&["--mode", "native"])?;
    run.take_turn(recipe.approval)?;
    let result = &run.last_request(1)?.results[0];
    ensure!(result.contains(&format!("sum {}", 6 * 2 * ROWS)), "the script gave {result:.600}");
    Ok(())
}
