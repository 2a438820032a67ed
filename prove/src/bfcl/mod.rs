//! The multi-turn tasks of the Berkeley Function Calling Leaderboard, which the user installs from PyPI.
//!
//! `bridge.py` runs BFCL's simulators as MCP servers, and its checker on the calls that they received.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tool_guardian_fixtures::harness::Sandbox;

use crate::conversation::Transcript;
use crate::failure::{Cause, Failure};
use crate::judge;
use crate::suite::{PreparedTask, Suite, TaskLabel};

/// BFCL gives a model this many requests for each turn.
pub const MAX_REQUESTS: usize = 20;
const BRIDGE: &str = include_str!("bridge.py");
const BRIDGE_FILE: &str = "bridge.py";
const JOURNAL: &str = "journal.jsonl";
/// The rest of BFCL's dependencies are gigabytes of clients for models, which the checker does not use.
const REQUIREMENTS: &str = include_str!("requirements.txt");

#[derive(Deserialize)]
pub struct Bfcl {
    version: String,
    #[serde(flatten)]
    installation: Installation,
    tasks: Vec<Task>,
}

/// Servers start with a throw-away home and few variables, so they are told where everything is.
#[derive(Clone, Deserialize)]
struct Installation {
    python: PathBuf,
    package_folders: Vec<PathBuf>,
}

#[derive(Clone, Deserialize)]
struct Task {
    id: String,
    kind: String,
    /// These are the simulators that the task has. Each becomes a server.
    classes: Vec<String>,
    turns: Vec<Turn>,
}

#[derive(Clone, Deserialize)]
struct Turn {
    prompt: String,
    /// Whether a tool that was withheld until now is offered from this turn on.
    has_new_tools: bool,
}

struct Prepared {
    task: Task,
    installation: Installation,
    sandbox: Sandbox,
}

#[derive(Deserialize)]
struct CheckerVerdict {
    fault: Option<Fault>,
}

#[derive(Deserialize)]
struct Fault {
    turn: usize,
    error_type: String,
    right_calls: Vec<String>,
}

impl Bfcl {
    /// Reads the tasks from the package that the `python3` on `PATH` has.
    pub fn installed() -> Result<Self> {
        let folder = Sandbox::new()?;
        json_output(Command::new("python3").arg(folder.write(BRIDGE_FILE, BRIDGE)?).arg("list")).map_err(|error| {
            let packages = REQUIREMENTS.lines().collect::<Vec<_>>().join(" ");
            anyhow!(
                "the suite bfcl needs Python 3.10 or later with BFCL's package: {error:#}\nfix: run \
                 `python3 -m pip install --no-deps {packages}`, best in a virtual environment that you then keep \
                 active"
            )
        })
    }
}

impl Suite for Bfcl {
    fn fingerprint(&self) -> String {
        format!("bfcl-eval {}", self.version)
    }

    fn labels(&self) -> Result<Vec<TaskLabel>> {
        let label = |task: &Task| TaskLabel { id: task.id.clone(), kind: task.kind.clone(), needs_tool: true };
        Ok(self.tasks.iter().map(label).collect())
    }

    fn prepare(&self, task_index: usize, _seed: u64, parent: &Path) -> Result<Box<dyn PreparedTask>> {
        let sandbox = Sandbox::new_in(parent)?;
        sandbox.write(BRIDGE_FILE, BRIDGE)?;
        sandbox.write(JOURNAL, "")?;
        let task = self.tasks[task_index].clone();
        Ok(Box::new(Prepared { task, installation: self.installation.clone(), sandbox }))
    }
}

impl PreparedTask for Prepared {
    fn prompts(&self) -> Vec<String> {
        self.task.turns.iter().map(|turn| turn.prompt.clone()).collect()
    }

    /// New tools come with new servers, because not every router follows a server's list as it changes.
    fn begin_turn(&self, turn: usize) -> Result<Option<Map<String, Value>>> {
        std::fs::File::options().append(true).open(self.sandbox.path(JOURNAL))?.write_all(b"{}\n")?;
        if turn > 0 && !self.task.turns[turn].has_new_tools {
            return Ok(None);
        }
        let mut classes = self.task.classes.clone();
        classes.sort();
        let server = |class: String| Ok((class.clone(), self.bridge_entry("serve", &[&class, &turn.to_string()])?));
        classes.into_iter().map(server).collect::<Result<_>>().map(Some)
    }

    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn judge(&self, transcript: &Transcript) -> Result<Option<Failure>> {
        let verdict: CheckerVerdict = json_output(&mut self.sandbox.server(&self.bridge_entry("check", &[])?))
            .with_context(|| format!("BFCL's checker failed on {}", self.task.id))?;
        // A fault in a turn that the model never ended is explained by what stopped it.
        let explained = verdict.fault.and_then(|fault| explain(&fault, transcript));
        Ok(explained.or_else(|| transcript.stopped_by.clone()))
    }
}

impl Prepared {
    /// Returns an `mcpServers` entry that runs a command of the bridge for this task.
    fn bridge_entry(&self, command: &str, more: &[&str]) -> Result<Value> {
        let mut args = vec![json!(self.sandbox.path(BRIDGE_FILE)), json!(command), json!(self.task.id)];
        args.push(json!(self.sandbox.path(JOURNAL)));
        args.extend(more.iter().map(|word| json!(word)));
        let python_path = std::env::join_paths(&self.installation.package_folders)?;
        Ok(
            json!({"command": self.installation.python, "args": args, "env": {"PYTHONPATH": python_path.to_string_lossy()}}),
        )
    }
}

/// Returns `None` if the model did not end the turn.
fn explain(fault: &Fault, transcript: &Transcript) -> Option<Failure> {
    let answer = transcript.answers.get(fault.turn)?;
    let turn_start = fault.turn.checked_sub(1).map_or(0, |last| transcript.answers[last].message_index);
    let has_called =
        transcript.calls.iter().any(|call| (turn_start..answer.message_index).contains(&call.message_index));
    let cause = match fault.error_type.trim_start_matches("multi_turn:") {
        "instance_state_mismatch" => Cause::WrongState,
        "empty_turn_model_response" if has_called => Cause::SearchedAndStalled,
        "empty_turn_model_response" => Cause::NeverUsedATool,
        _ => Cause::MissingCall,
    };
    let detail =
        format!("BFCL's checker fails turn {}, where it expects {}", fault.turn + 1, fault.right_calls.join(", "));
    Some(judge::unusable_reply(answer).unwrap_or_else(|| Failure::new(cause, detail).at(Some(answer.message_index))))
}

fn json_output<T: DeserializeOwned>(command: &mut Command) -> Result<T> {
    let output = command.output().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", stderr.lines().last().unwrap_or("Python failed"));
    Ok(serde_json::from_slice(&output.stdout)?)
}
