//! Runs `--prove` with real models, and reports what it finds.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::contenders::{self, PYTHON, PYTHON_VARIABLES};
use crate::report::{Report, rounded};
use crate::{is_wanted, row, workspace};

const SMALL: &str = "granite-4.0-350m";
const LARGER: &str = "smollm3-3b";
const FLAGS: &str = "--prove --json --seed 1 --temperature 0 --max-tokens 256 --timeout 7200";
const BFCL_FLAGS: &str = "--suite bfcl --sample 30";

const METHOD: &str = "\
Written by `cargo bench --bench models`, which takes about four hours on one core and can be stopped and resumed. It
runs `tool-guardian --prove --seed 1 --temperature 0 --max-tokens 256` with the release binary, once for each task, and
leaves each run's `report.html` in `target/proved`. [docs/prove.md](../docs/prove.md) explains the judge, the columns
and the causes.

The models are ibm-granite/granite-4.0-350m at Q8_0 and HuggingFaceTB/SmolLM3-3B at Q4_0, without thinking. They are from
Hugging Face, and run in the llama.cpp server of llama-cpp-python 0.3.38, with a window of 32,768 tokens. That is the
limit of the smaller model. Tokens and cached tokens are those that the server reported. A request that does not fit the
window fails as `context overflow`, and counts with our estimate of its size. There is no client prompt. The Python
router has `TOOL_GUARDIAN_PRESET=small`, its setting for small models.

**These are very small models, and one run of few tasks.** The intervals are wide, and nothing here shows how a larger
model does. We wrote the 24 tasks, which run in front of the seven servers and their 95 tools. Two of them need no tool.

**The limit of 256 tokens for a reply may lower SmolLM3's scores.** It keeps the run short on a CPU. The replies that were
`cut by length` were mostly prose in place of a call, or repeated themselves, but some might have ended in a call. An
`endpoint error` is a reply of the model that nests JSON more deeply than the server's parser takes.

The BFCL tasks are a seeded sample of the 800 multi-turn tasks in bfcl-eval 2026.3.23 from PyPI (Apache-2.0), by the
Berkeley Function Calling Leaderboard. Its own checker judges them. A task passes only if all its turns do, so the table
also counts the tasks whose first turn passed.";

const COLUMNS: [&str; 9] = [
    "Arm",
    "Passed",
    "95% interval",
    "Requests per task",
    "Tokens per task",
    "Peak context",
    "Read anew per task",
    "Price per task",
    "Failures",
];

pub fn report(router: &Path, python_router: &Path) -> Result<Report> {
    let mut report = Report::new("prove", "`--prove` with real models", METHOD);
    for model in [LARGER, SMALL] {
        if is_wanted(model) {
            measure(&mut report, model, router, python_router)?;
            continue;
        }
        let published = Report::read(&report.name)?;
        report.tables.extend(published.tables.into_iter().filter(|table| table.title.contains(model)));
        report.headlines.extend(published.headlines.into_iter().filter(|(what, _)| what.contains(model)));
    }
    Ok(report)
}

fn measure(report: &mut Report, model: &str, router: &Path, python_router: &Path) -> Result<()> {
    let python_command = format!("env {} '{}'", PYTHON_VARIABLES.join(" "), python_router.display());
    let mut command = prove_command(router, model, "full")?;
    command.args(["--suite", "full", "--arms", "direct,router,compact", "--router-command", &python_command]);
    let run = finished_run(&mut command)?;
    report.table(&format!("{model} on our 24 tasks"), &COLUMNS, items(&run["arms"]).map(arm_row).collect());
    report.headline(&format!("Our 24 tasks passed by the real model {model}"), headline(&run));
    if model == SMALL {
        measure_bfcl(report, model, router)?;
    }
    let columns: Vec<_> = ["Task"].into_iter().chain(items(&run["arms"]).map(arm_name)).collect();
    report.table(&format!("{model}, task by task"), &columns, task_rows(&run));
    Ok(())
}

fn measure_bfcl(report: &mut Report, model: &str, router: &Path) -> Result<()> {
    let mut command = prove_command(router, model, "bfcl")?;
    let run = finished_run(command.args(BFCL_FLAGS.split(' ')).env("PATH", path_with_bfcl()?))?;
    let with_first_turns = |arm: &Value| [arm_row(arm), row![first_turns_passed(&run, arm)]].concat();
    let columns = [&COLUMNS[..], &["First turn passed"]].concat();
    let rows = items(&run["arms"]).map(with_first_turns).collect();
    report.table(&format!("{model} on 30 tasks of BFCL"), &columns, rows);
    let first_turns: Vec<_> = items(&run["arms"]).map(|arm| first_turns_passed(&run, arm).to_string()).collect();
    let figure = format!("{}. The first turn alone passed in {} tasks", headline(&run), first_turns.join(" and "));
    report.headline(&format!("30 public tasks of BFCL passed by {model}"), figure);
    Ok(())
}

fn prove_command(router: &Path, model: &str, suite: &str) -> Result<Command> {
    let mut command = Command::new(workspace("prove/llama-cpp/run"));
    command.arg(model).arg(router).args(FLAGS.split(' '));
    command.arg("--out").arg(contenders::target()?.join(format!("proved/{model}-{suite}")));
    Ok(command)
}

fn finished_run(command: &mut Command) -> Result<Value> {
    let output = command.stderr(Stdio::inherit()).output()?;
    let run: Value = serde_json::from_slice(&output.stdout).with_context(|| format!("{command:?} gave no result"))?;
    ensure!(run["complete"] == true, "the run was stopped; the same command resumes it");
    Ok(run)
}

/// Installs BFCL under `target`, and returns a `PATH` whose Python has it.
fn path_with_bfcl() -> Result<std::ffi::OsString> {
    let requirements = workspace("prove/src/bfcl/requirements.txt");
    let programs = contenders::virtual_environment("bfcl", &["--no-deps", "-r", &requirements.to_string_lossy()])?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths(std::iter::once(programs).chain(std::env::split_paths(&path)))?)
}

fn arm_row(arm: &Value) -> Vec<Value> {
    let number = |value: &Value| value.as_f64().unwrap_or_default();
    let whole = |name: &str| number(&arm[name]).round() as u64;
    let causes = arm["causes"].as_object().into_iter().flatten().map(|(cause, count)| format!("{cause} {count}"));
    row![
        arm_name(arm),
        format!("{} of {}", arm["passed"], arm["trials"]),
        format!("{:.0}-{:.0}%", 100.0 * number(&arm["interval"][0]), 100.0 * number(&arm["interval"][1])),
        rounded(number(&arm["requests_per_task"]), 1),
        whole("tokens_per_task"),
        whole("peak_context"),
        whole("read_anew_per_task"),
        whole("price_per_task"),
        causes.collect::<Vec<_>>().join(", ")
    ]
}

fn headline(run: &Value) -> String {
    let figure = |arm: &Value| {
        let place = match arm_name(arm) {
            "direct" => "directly".to_owned(),
            PYTHON => "with the Python tool-guardian".to_owned(),
            mode => format!("in `{mode}`"),
        };
        format!("{} {place}", arm["passed"])
    };
    items(&run["arms"]).map(figure).collect::<Vec<_>>().join(", ")
}

fn first_turns_passed(run: &Value, arm: &Value) -> usize {
    items(&run["trials"]).filter(|trial| trial["arm"] == arm["arm"] && has_passed_first_turn(trial)).count()
}

/// The message that shows a failure's cause lies in the turn that failed.
fn has_passed_first_turn(trial: &Value) -> bool {
    let up_to_cause =
        items(&trial["transcript"]).take(trial["message_index"].as_u64().map_or(usize::MAX, |index| index as usize));
    trial["passed"] == true || up_to_cause.filter(|message| message["role"] == "user").count() > 1
}

fn task_rows(run: &Value) -> Vec<Vec<Value>> {
    let task_row = |first: &Value| {
        let trials = items(&run["trials"]).filter(|trial| trial["task"] == first["task"]);
        let verdicts = trials.map(|trial| trial["cause"].as_str().unwrap_or("**passed**").into());
        std::iter::once(first["task"].clone()).chain(verdicts).collect()
    };
    items(&run["trials"]).filter(|trial| trial["arm"] == "direct").map(task_row).collect()
}

fn arm_name(arm: &Value) -> &str {
    arm["arm"].as_str().filter(|name| *name != "other").unwrap_or(PYTHON)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
