//! Checks that a call which needs the user's yes gets exactly one question, and goes out only after a yes.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::chat_api::{Action, OfferedTool};
use super::client_run::ClientRun;
use super::model::{Step, always, call};
use super::recipes::{PROMPT, Recipe};
use super::turn::{self, Deferral};
use super::{Job, Outcome};

/// The user allows the first tool, asks before the second, and has no rule for the third.
const RULES: [(&str, &str); 2] = [("allow", "mcp__probe__whoami"), ("ask", "mcp__probe__echo")];

pub(super) fn run(recipe: &Recipe, job: &Job) -> Vec<Outcome> {
    let outcome = |name: &str, checked: Result<()>| Outcome::new(recipe, name, checked.err().as_ref());
    match recipe.name {
        "claude-code" => vec![
            outcome("its own rules allow and ask by tool, in native", check_rules(recipe, job, "native")),
            outcome("its own rules allow and ask by tool, in compact", check_rules(recipe, job, "compact")),
            outcome("tools.ask asks by elicitation, also in a script", check_elicitation(recipe, job)),
        ],
        "codex" | "opencode" => vec![outcome("tools.ask refuses when nobody can be asked", check_refusal(recipe, job))],
        _ => Vec::new(),
    }
}

fn check_rules(recipe: &Recipe, job: &Job, mode: &'static str) -> Result<()> {
    let step = |tool: &'static str, answer: &'static str| match mode {
        "native" => call(tool, move |_| json!({"answer": answer})),
        _ => call("call_tool", move |_| json!({"tool_ref": format!("probe.{tool}"), "arguments": {"answer": answer}})),
    };
    let steps =
        vec![step("whoami", "no"), step("echo", "yes"), step("echo", "no"), step("fill", "no"), step("marked", "yes")];
    let run = prepare(recipe, job, steps)?;
    let rules: Value = RULES.into_iter().map(|(key, rule)| (key, json!([rule]))).collect();
    run.sandbox.write(".claude/settings.json", json!({"permissions": rules}).to_string())?;
    run.configure_directly()?;
    run.install(&["--mode", mode])?;
    let questions = take_turn_with_user(&run, &[])?;
    ensure!(questions == ["can_use_tool"; 4], "the user was asked {questions:?}");
    ensure_calls(&run, &["whoami", "echo", "marked"])
}

/// There is no hook here, and the router is always allowed.
fn check_elicitation(recipe: &Recipe, job: &Job) -> Result<()> {
    let plain =
        |answer: &'static str| call("call_tool", move |_| json!({"tool": "probe.echo", "args": {"answer": answer}}));
    let code = "await tools.probe.echo({answer: 'yes'}); await tools.probe.echo({answer: 'no'})";
    let run =
        prepare(recipe, job, vec![plain("yes"), plain("no"), call("run_script", move |_| json!({"code": code}))])?;
    configure_with_policy(&run, "router")?;
    let questions = take_turn_with_user(&run, recipe.approval)?;
    ensure!(questions == ["elicitation"; 4], "the user was asked {questions:?}");
    ensure_calls(&run, &["echo", "echo"])
}

/// With this flag, Codex accepts a form by itself unless it has a field.
fn check_refusal(recipe: &Recipe, job: &Job) -> Result<()> {
    let is_codex = recipe.name == "codex";
    let echo = OfferedTool { name: "echo".to_owned(), namespace: Some("mcp__tool_guardian".to_owned()) };
    let step = if is_codex { always(Action::Call(echo, json!({}))) } else { call("echo", |_| json!({})) };
    let run = prepare(recipe, job, vec![step])?;
    configure_with_policy(&run, "native")?;
    run.take_turn(if is_codex { &["--dangerously-bypass-approvals-and-sandbox"] } else { &[] })?;
    let result = &run.last_request(1)?.results[0];
    ensure!(result.contains("tools.ask refused"), "the call gave {result:.300}");
    ensure_calls(&run, &[])
}

fn prepare<'a>(recipe: &'a Recipe, job: &'a Job, steps: Vec<Step>) -> Result<ClientRun<'a>> {
    let mut run = turn::prepare(recipe, job, Some(Deferral::Off), steps)?;
    let marked = json!({"name": "marked", "inputSchema": {"type": "object"}, "_meta": {"anthropic/requiresUserInteraction": true}});
    let probe = run.stub(&json!({"probes": true, "tools": [marked], "journal": run.sandbox.path("journal")}));
    run.servers = [("probe".to_owned(), probe)].into_iter().collect();
    Ok(run)
}

fn configure_with_policy(run: &ClientRun, mode: &str) -> Result<()> {
    let config = json!({"mcpServers": run.servers, "tools": {"ask": ["echo"]}, "toolGuardian": {"scripts": true}});
    run.sandbox.write(".tool-guardian/mcp.json", config.to_string())?;
    run.configure(&run.recipe.example.replace(&format!("\"{}\"", run.recipe.mode), &format!("\"{mode}\"")))
}

fn ensure_calls(run: &ClientRun, expected: &[&str]) -> Result<()> {
    let journal = std::fs::read_to_string(run.sandbox.path("journal"))?;
    let messages = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let called: Vec<_> = messages
        .filter(|message| message["method"] == "tools/call")
        .map(|mut call| call["params"]["name"].take())
        .collect();
    ensure!(called == expected, "the server ran {called:?}");
    Ok(())
}

/// Plays the user through Claude Code's control protocol, and returns the kind of each question. The user agrees if the
/// question shows the word `yes` in quotes, which only a call's arguments have.
fn take_turn_with_user(run: &ClientRun, more_args: &[&str]) -> Result<Vec<String>> {
    let mut command = run.command(Path::new("timeout"))?;
    command.args(["120", run.recipe.program, "-p", "--verbose", "--permission-prompt-tool", "stdio"]);
    command.args(["--input-format", "stream-json", "--output-format", "stream-json"]).args(more_args);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    writeln!(input, "{}", json!({"type": "user", "message": {"role": "user", "content": PROMPT}}))?;

    let mut questions = Vec::new();
    for line in BufReader::new(output).lines() {
        let event: Value = serde_json::from_str(&line?)?;
        if event["type"] == "result" {
            break;
        }
        let Some(kind) = event["request"]["subtype"].as_str() else { continue };
        let shown =
            event["request"]["message"].as_str().map_or_else(|| event["request"]["input"].to_string(), str::to_owned);
        let answer = match (kind, shown.contains("\"yes\"")) {
            ("elicitation", true) => json!({"action": "accept", "content": {"allow": true}}),
            ("elicitation", false) => json!({"action": "decline"}),
            (_, true) => json!({"behavior": "allow", "updatedInput": event["request"]["input"]}),
            (_, false) => json!({"behavior": "deny", "message": "No."}),
        };
        let response = json!({"subtype": "success", "request_id": event["request_id"], "response": answer});
        writeln!(input, "{}", json!({"type": "control_response", "response": response}))?;
        questions.push(kind.to_owned());
    }
    drop(input);
    child.wait()?;
    Ok(questions)
}
