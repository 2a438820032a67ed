//! Checks `install --shell`: a failing build's error reaches the model, and the client's shell works as before.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::client_run::ClientRun;
use super::model::{Step, call};
use super::recipes::Recipe;
use super::turn::{self, Deferral};
use super::{Job, Outcome};

const ERROR: &str = "error[E0425]: cannot find value `refund_total` in this scope";
/// With these lines the log has 98 KB.
const LOG_LINES: usize = 1_890;
const BUILD: &str = "sh build.sh";
const VARIABLE: &str = "spring.profile";
/// The client's own rule must go on refusing this.
const FORBIDDEN: &str = "touch forbidden";

pub(super) fn run(recipe: &Recipe, job: &Job) -> Vec<Outcome> {
    let tool = match recipe.name {
        "claude-code" => "Bash",
        "opencode" => "bash",
        "gemini" => "run_shell_command",
        _ => return Vec::new(),
    };
    vec![Outcome::new(
        recipe,
        "--shell shows the error of a failing 98 KB log",
        check(recipe, job, tool).err().as_ref(),
    )]
}

fn check(recipe: &Recipe, job: &Job, tool: &'static str) -> Result<()> {
    let is_claude_code = recipe.name == "claude-code";
    let run = prepare(recipe, job, steps(tool, is_claude_code))?;
    let count = steps(tool, is_claude_code).len();
    let turn = |run: &ClientRun| {
        let allowed = ["--allowedTools", "Bash,mcp__probe,mcp__tool-guardian"];
        run.take_turn(if is_claude_code { &allowed } else { &[] })?;
        let results = run.model.requests().pop().map(|request| request.results).unwrap_or_default();
        ensure!(results.len() == count, "the model got {} results: {:.600}", results.len(), run.output());
        Ok(results)
    };
    let (config_path, _) = recipe.config;
    let settings_path = if is_claude_code { ".claude/settings.json" } else { config_path };
    let settings = || std::fs::read(run.sandbox.path(settings_path));

    let before = turn(&run)?;
    ensure!(!before[0].contains(ERROR) || recipe.name == "opencode", "the client shows the error by itself");
    let settings_before = settings()?;
    run.install(&["--shell"])?;
    let after = turn(&run)?;
    ensure!(after[0].contains(ERROR) && after[0].len() < 10_000, "the build gave {:.900}", after[0]);
    ensure!(after[1].contains("crate_700 "), "the retrieval gave {:.300}", after[1]);
    for results in [&before, &after] {
        check_unchanged(&run, results, is_claude_code)?;
    }
    let stats = run.execute(&job.router, &["stats"])?;
    ensure!(stats.contains("on the shell"), "stats printed: {stats:.300}");
    run.execute(&job.router, &["rollback", "--host", recipe.name])?;
    ensure!(settings()? == settings_before, "rollback left a change in {settings_path}");
    Ok(())
}

fn steps(tool: &'static str, is_claude_code: bool) -> Vec<Step> {
    let arguments = |command: &str| json!({"command": command, "description": "Run it"});
    let shell = |command: &'static str| call(tool, move |_| arguments(command));
    let mut steps = vec![
        shell(BUILD),
        call(tool, move |request| {
            arguments(&format!("tool-guardian spill show {} --grep 'crate_700 '", request.archive_id()))
        }),
        shell("cat source.txt"),
        shell(FORBIDDEN),
        shell("(sleep 1; echo late; echo late > late.txt) & echo started"),
        shell("sleep 2; cat late.txt; rm late.txt"),
        call("whoami", |_| json!({"variable": VARIABLE})),
    ];
    if is_claude_code {
        steps.extend([
            call(tool, |_| json!({"command": "echo listening; sleep 5", "run_in_background": true})),
            call(tool, move |request| {
                let file =
                    request.results.last().and_then(|result| result.split(' ').find(|word| word.contains(".output")));
                arguments(&format!("sleep 1; cat {}", file.unwrap_or_default().trim_end_matches('.')))
            }),
            shell("mkdir -p inner; cd inner"),
            shell("pwd"),
        ]);
    }
    steps
}

fn check_unchanged(run: &ClientRun, results: &[String], is_claude_code: bool) -> Result<()> {
    ensure!(results[2].matches("let unchanged").count() == SOURCE_LINES, "cat gave {:.300}", results[2]);
    ensure!(!run.sandbox.path("project/forbidden").exists(), "a denied command ran");
    // OpenCode and Gemini CLI may end a command's background jobs with it, also without us.
    ensure!(results[4].contains("started"), "a command with a job gave {:.300}", results[4]);
    ensure!(results[6].contains("two words"), "the MCP server gave {:.300}", results[6]);
    if is_claude_code {
        ensure!(results[5].trim() == "late", "the job left {:.300}", results[5]);
        ensure!(results[8].trim() == "listening", "a running background task showed {:.300}", results[8]);
        ensure!(results[10].ends_with("project/inner"), "after cd, pwd gave {:.300}", results[10]);
    }
    Ok(())
}

/// These lines are all alike, so the ladder would fold them, and they are less than any client cuts.
const SOURCE_LINES: usize = 700;

fn prepare<'a>(recipe: &'a Recipe, job: &'a Job, steps: Vec<Step>) -> Result<ClientRun<'a>> {
    let mut run = turn::prepare(recipe, job, Some(Deferral::Off), steps)?;
    run.variables.push(("SHELL".to_owned(), "/bin/bash".to_owned()));
    let mut log: Vec<_> =
        (0..LOG_LINES).map(|n| format!("   Compiling crate_{n} v0.1.{n} (/src/crates/{n})\n")).collect();
    log.insert(LOG_LINES / 2 - 100, format!("{ERROR}\n"));
    run.sandbox.write("project/log.txt", log.concat())?;
    run.sandbox.write("project/build.sh", "cat log.txt; exit 101")?;
    run.sandbox.write("project/source.txt", "    let unchanged = 1;\n".repeat(SOURCE_LINES))?;

    let mut probe = run.stub(&json!({"probes": true}));
    probe["env"] = json!({VARIABLE: "two words"});
    let mut config: Value =
        serde_json::from_str(&(recipe.direct)(&[("probe".to_owned(), probe.clone())].into_iter().collect()))?;
    match recipe.name {
        "claude-code" => {
            run.sandbox
                .write(".claude/settings.json", json!({"permissions": {"deny": ["Bash(touch:*)"]}}).to_string())?;
        }
        "opencode" => {
            config["mcp"]["probe"]["environment"] = probe["env"].take();
            config["permission"] = json!({"bash": {"touch *": "deny"}});
        }
        _ => {
            let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'touch'\ndecision = 'deny'\npriority = 999\n";
            run.sandbox.write(".gemini/policies/touch.toml", rule)?;
        }
    }
    run.configure(&config.to_string())?;
    Ok(run)
}
