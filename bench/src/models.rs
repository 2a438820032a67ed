//! Runs `--prove` with real models, and reports what it finds.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::contenders::{self, PYTHON, PYTHON_VARIABLES};
use crate::report::{Report, Table, rounded};
use crate::{row, workspace};

const FULL: &str = "full";
const BFCL: &str = "bfcl";
const DATA: &str = "data";
/// This arm is the Python router.
const OTHER: &str = "other";
const FLAGS: &str = "--prove --json --seed 1 --temperature 0 --timeout 7200";

const METHOD: &str = "\
Written by `cargo bench --bench models`, which takes most of a day on one core and can be stopped and resumed. It
runs `tool-guardian --prove --seed 1 --temperature 0 --max-tokens 256` once for each task, and leaves each run's
`report.html` in `target/proved`. [docs/prove.md](../docs/prove.md) explains the judge, the columns and the causes.
Every row is measured with the packaged binary.

The models are ibm-granite/granite-4.0-350m at Q8_0, and granite-3.3-2b-instruct, granite-3.3-8b-instruct and
HuggingFaceTB/SmolLM3-3B at Q4_0, without thinking. They are from Hugging Face, and run in the llama.cpp server of llama-cpp-python 0.3.38, with a
window of 32,768 tokens. That is the limit of the smallest model. Their chat templates are written by
`prove/models/templates.py`, with each model's own words about tools. Tokens and cached tokens are those that the server
reported. A request that does not fit the window fails as `context overflow`, and counts with our estimate of its size.
There is no client prompt. The Python router has `TOOL_GUARDIAN_PRESET=small`, its setting for small models. The arm
`proxy` has the default budget, and chooses by words. granite-3.3-2b was not run with all 95 tools loaded directly.

**These are small models, and one run of few tasks.** The intervals are wide, and nothing here shows how a larger
model does. We wrote the 24 tasks, which run in front of the seven servers and their 95 tools. Two of them need no tool.
They use the tools' own words, which favours the proxy. The router's wording was tuned on the transcripts of the
odd-numbered tasks. The arms did not all run on the same CPU, and even at temperature 0 another CPU changes some replies.

**The limit of 256 tokens for a reply may lower the larger models' scores.** It keeps the run short on a CPU. The replies
that were `cut by length` were mostly prose in place of a call, or repeated themselves, but some might have ended in a
call. An `endpoint error` is a reply of the model that nests JSON more deeply than the server's parser takes. A `wrong
answer` is often the right one, together with a value that was not asked for.

The four tasks with much data are those of the [script report](scripts.md), and have 512 tokens for a reply. That is too
few to type the CSV, so that task needs a script or `$result`. The replies to a script were improved after reading
granite-3.3-8b's transcripts of these same tasks.

The BFCL tasks are a seeded sample of the 800 multi-turn tasks in bfcl-eval 2026.3.23 from PyPI (Apache-2.0), by the
Berkeley Function Calling Leaderboard. Its own checker judges them. A task passes only if all its turns do, so the table
also counts the tasks whose first turn passed. The proxy's choice was tuned on the odd-numbered of BFCL's base scenarios,
some of which are in the sample.";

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

/// One table of the report.
struct Run {
    model: &'static str,
    suite: &'static str,
    arms: &'static [&'static str],
}

const RUNS: [Run; 7] = [
    Run { model: "granite-3.3-2b", suite: FULL, arms: &["proxy"] },
    Run { model: "smollm3-3b", suite: FULL, arms: &["direct", "proxy", "router", "compact", OTHER] },
    Run { model: "granite-4.0-350m", suite: FULL, arms: &["direct", "proxy", "router", "compact", OTHER] },
    Run { model: "granite-3.3-2b", suite: BFCL, arms: &["direct", "proxy"] },
    Run { model: "granite-4.0-350m", suite: BFCL, arms: &["direct", "proxy", "router"] },
    Run { model: "granite-3.3-8b", suite: DATA, arms: &["router", "scripts"] },
    Run { model: "smollm3-3b", suite: DATA, arms: &["router", "scripts"] },
];

/// An arm's row in the table of arms, and each task with its verdict.
struct Figures {
    row: Vec<Value>,
    verdicts: Vec<(Value, Value)>,
}

/// `named` has models, suites and arms. Where it names any of a kind, the others keep their published figures.
pub fn report(router: &Path, named: &[String]) -> Result<Report> {
    let is_wanted = |name: &str, of_its_kind: &dyn Fn(&Run, &str) -> bool| {
        let names_its_kind = named.iter().any(|named| RUNS.iter().any(|run| of_its_kind(run, named)));
        !names_its_kind || named.iter().any(|named| named == name)
    };
    let mut report = Report::new("prove", "`--prove` with real models", METHOD);
    let published = Report::read(&report.name)?;
    let mut by_task = Vec::new();
    for run in &RUNS {
        let mut arms = Vec::new();
        for arm in run.arms {
            let is_measured = is_wanted(run.model, &|run, name| run.model == name)
                && is_wanted(run.suite, &|run, name| run.suite == name)
                && is_wanted(arm, &|run, name| run.arms.contains(&name));
            arms.extend(if is_measured { Some(run.measure(arm, router)?) } else { run.published(arm, &published) });
        }
        if arms.is_empty() {
            continue;
        }
        let extra: &[&str] = if run.suite == BFCL { &["First turn passed"] } else { &[] };
        report.table(&run.title(), &[&COLUMNS[..], extra].concat(), arms.iter().map(|arm| arm.row.clone()).collect());
        run.add_headline(&mut report, &arms);
        by_task.extend((run.suite != BFCL).then(|| run.table_of_tasks(&arms)));
    }
    report.tables.extend(by_task);
    Ok(report)
}

impl Run {
    fn title(&self) -> String {
        let tasks = match self.suite {
            BFCL => "30 tasks of BFCL",
            DATA => "our 4 tasks with much data",
            _ => "our 24 tasks",
        };
        format!("{} on {tasks}", self.model)
    }

    fn title_of_tasks(&self) -> String {
        format!("{}{}, task by task", self.model, if self.suite == DATA { " with much data" } else { "" })
    }

    fn measure(&self, arm: &str, router: &Path) -> Result<Figures> {
        let mut command = Command::new(workspace("prove/llama-cpp/run"));
        command.arg(self.model).arg(router).args(FLAGS.split(' ')).args(["--suite", self.suite, "--arms", arm]);
        command.arg("--out").arg(contenders::target()?.join(format!("proved/{}-{}-{arm}", self.model, self.suite)));
        // A script is longer than a call.
        command.args(["--max-tokens", if self.suite == DATA { "512" } else { "256" }]);
        if self.suite == BFCL {
            command.args(["--sample", "30"]).env("PATH", path_with_bfcl()?);
        }
        if arm == OTHER {
            let [python_router, _] = contenders::peers()?;
            let line = format!("env {} '{}'", PYTHON_VARIABLES.join(" "), python_router.display());
            command.args(["--router-command", &line]);
        }
        let run = finished_run(&mut command)?;
        let mut row = arm_row(&run["arms"][0]);
        if self.suite == BFCL {
            row.push(items(&run["trials"]).filter(|trial| has_passed_first_turn(trial)).count().into());
        }
        let verdict = |trial: &Value| (trial["task"].clone(), trial["cause"].as_str().unwrap_or("**passed**").into());
        Ok(Figures { row, verdicts: items(&run["trials"]).map(verdict).collect() })
    }

    fn published(&self, arm: &str, report: &Report) -> Option<Figures> {
        let table = |title: String| report.tables.iter().find(|table| table.title == title);
        let row = table(self.title())?.rows.iter().find(|row| row[0] == label(arm))?.clone();
        let verdicts = table(self.title_of_tasks()).and_then(|tasks| {
            let column = tasks.columns.iter().position(|name| name == label(arm))?;
            Some(tasks.rows.iter().map(|row| (row[0].clone(), row[column].clone())).collect())
        });
        Some(Figures { row, verdicts: verdicts.unwrap_or_default() })
    }

    fn add_headline(&self, report: &mut Report, arms: &[Figures]) {
        let passed = |arm: &Figures| {
            let place = match text(&arm.row[0]) {
                "direct" => "directly".to_owned(),
                "proxy" => "through the proxy".to_owned(),
                "scripts" => "with scripts".to_owned(),
                PYTHON => "with the Python tool-guardian".to_owned(),
                mode => format!("in `{mode}`"),
            };
            format!("{} {place}", text(&arm.row[1]).split(' ').next().unwrap_or_default())
        };
        let figure = arms.iter().map(passed).collect::<Vec<_>>().join(", ");
        if self.suite != BFCL {
            let tasks = if self.suite == DATA { "4 tasks with much data" } else { "24 tasks" };
            return report.headline(&format!("Our {tasks} passed by the real model {}", self.model), figure);
        }
        let first_turns: Vec<_> = arms.iter().map(|arm| arm.row[COLUMNS.len()].to_string()).collect();
        let figure = format!("{figure}. First turns passed, in that order: {}", first_turns.join(", "));
        report.headline(&format!("30 public tasks of BFCL passed by {}", self.model), figure);
    }

    fn table_of_tasks(&self, arms: &[Figures]) -> Table {
        let columns = ["Task"].into_iter().chain(arms.iter().map(|arm| text(&arm.row[0]))).map(str::to_owned).collect();
        let task_row = |(task, _): &(Value, Value)| {
            let verdict =
                |arm: &Figures| arm.verdicts.iter().find(|(own, _)| own == task).map(|(_, verdict)| verdict.clone());
            std::iter::once(task.clone()).chain(arms.iter().map(|arm| verdict(arm).unwrap_or_default())).collect()
        };
        let rows = arms.first().iter().flat_map(|first| &first.verdicts).map(task_row).collect();
        Table { title: self.title_of_tasks(), columns, rows }
    }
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
        label(text(&arm["arm"])),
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

/// The message that shows a failure's cause lies in the turn that failed.
fn has_passed_first_turn(trial: &Value) -> bool {
    let up_to_cause =
        items(&trial["transcript"]).take(trial["message_index"].as_u64().map_or(usize::MAX, |index| index as usize));
    trial["passed"] == true || up_to_cause.filter(|message| message["role"] == "user").count() > 1
}

fn label(arm: &str) -> &str {
    if arm == OTHER { PYTHON } else { arm }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
