//! The tasks and servers of a run, and the stub servers that are set up for each task.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use tool_guardian_core::text::digest;
use tool_guardian_fixtures::harness::{Sandbox, stub_entry};
use tool_guardian_fixtures::stub::{PreparedReply, Reply};
use tool_guardian_fixtures::tasks::{Call, Suite, Task};
use tool_guardian_fixtures::{Recording, SEVEN};

use crate::conversation::Transcript;
use crate::failure::Failure;
use crate::judge::{self, Definitions};
use crate::suite::{self, PreparedTask, TaskLabel};

/// The tasks of a run, and the catalogues of the servers that they use.
pub struct TaskSet {
    /// The task file is kept as text, because each trial fills in other codes for `{secret}` and `{link}`.
    suite: String,
    /// The user's own recordings, by server name.
    catalogues: BTreeMap<String, Value>,
    /// The program into which the stub server is built.
    stub: PathBuf,
}

/// A call that reached a stub server.
pub struct Received {
    /// The tool's name, written as `server.tool`.
    pub tool: String,
    pub args: Value,
}

/// One task, and a throw-away home with the files of its stub servers.
pub struct TaskSetup {
    pub task: Task,
    pub sandbox: Sandbox,
    /// The `mcpServers` block that starts the stub servers.
    pub servers: Map<String, Value>,
    /// The names of the tools of all servers, without the server's name.
    pub tool_names: HashSet<String>,
    definitions: Definitions,
}

#[doc(hidden)]
pub use {TaskSet as World, TaskSetup as Scene};

impl TaskSet {
    /// Fails unless each task has an id of its own, says how it is passed, and calls only tools that exist.
    pub fn new(suite: &str, catalogues: BTreeMap<String, Value>, stub: PathBuf) -> Result<Self> {
        let task_set = Self { suite: suite.to_owned(), catalogues, stub };
        let suite = task_set.suite(0)?;
        ensure!(!suite.tasks.is_empty(), "there is no task; list some under \"tasks\"");
        let mut known = HashSet::new();
        for (server, recording) in task_set.recordings(&suite)? {
            known.extend(tools(&recording).map(|(name, _)| format!("{server}.{name}")));
        }
        let mut ids = HashSet::new();
        for task in &suite.tasks {
            let Task { id, calls, answer, no_call, .. } = task;
            ensure!(ids.insert(id), "two tasks have the id {id}; rename one");
            ensure!(
                *no_call || !calls.is_empty() || !answer.is_empty(),
                "the task {id} states no evidence; give it calls, answer or no_call"
            );
            let foreseen = foreseen_calls(task);
            let mut named = foreseen.iter().flat_map(Call::tools).chain(&task.forbidden);
            if let Some(tool) = named.find(|tool| !known.contains(*tool)) {
                bail!("the task {id} calls {tool}, which no catalogue has; write server.tool, and add its --catalogue");
            }
            for wrong in &task.wrong_answers {
                judge::pattern(wrong)
                    .with_context(|| format!("the task {id} has a wrong answer that is no regular expression"))?;
            }
        }
        Ok(task_set)
    }

    /// Returns the tasks, with the codes that `seed` chooses.
    pub fn suite(&self, seed: u64) -> Result<Suite> {
        Ok(Suite::with_codes(&self.suite, seed)?)
    }

    /// Returns the catalogue of each server to run: the user's own, and the recorded ones that the suite lists.
    ///
    /// If the suite lists none, those of [`SEVEN`] are added, unless the tasks call only the user's own servers.
    fn recordings(&self, suite: &Suite) -> Result<BTreeMap<String, Value>> {
        let mut all = self.catalogues.clone();
        for (server, tools) in &suite.tools {
            all.insert(server.clone(), json!({"tools": tools}));
        }
        let is_own = |call: &Call| all.keys().any(|server| call.tool.starts_with(&format!("{server}.")));
        let own_servers_suffice = !all.is_empty() && suite.tasks.iter().flat_map(|task| &task.calls).all(is_own);
        let mut recorded_servers: Vec<_> = suite.servers.iter().map(String::as_str).collect();
        if recorded_servers.is_empty() && !own_servers_suffice {
            recorded_servers.extend(SEVEN);
        }
        for name in recorded_servers {
            let recording = Recording::named(name)
                .with_context(|| format!("no server {name} is recorded here; bring it with --catalogue"))?;
            let tools =
                recording.definitions().into_iter().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
            all.entry(name.to_owned()).or_insert(json!({"instructions": recording.instructions, "tools": tools}));
        }
        Ok(all)
    }
}

impl From<TaskSet> for Box<dyn suite::Suite> {
    fn from(task_set: TaskSet) -> Self {
        Box::new(task_set)
    }
}

impl suite::Suite for TaskSet {
    fn fingerprint(&self) -> String {
        digest(&json!([self.suite, self.catalogues]).to_string(), 16)
    }

    fn labels(&self) -> Result<Vec<TaskLabel>> {
        let label = |task: Task| TaskLabel { id: task.id, kind: task.kind, needs_tool: !task.no_call };
        Ok(self.suite(0)?.tasks.into_iter().map(label).collect())
    }

    fn prepare(&self, task_index: usize, seed: u64, parent: &Path) -> Result<Box<dyn PreparedTask>> {
        Ok(Box::new(TaskSetup::new(self, task_index, seed, parent)?))
    }
}

impl PreparedTask for TaskSetup {
    fn prompts(&self) -> Vec<String> {
        vec![self.task.prompt.clone()]
    }

    fn begin_turn(&self, _turn: usize) -> Result<Option<Map<String, Value>>> {
        Ok(Some(self.servers.clone()))
    }

    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn judge(&self, transcript: &Transcript) -> Result<Option<Failure>> {
        Ok(judge::failure(&self.task, transcript, &self.received(), &self.definitions))
    }
}

impl TaskSetup {
    /// Creates a home inside the folder `parent`, and writes each stub's catalogue and replies there. Starts no server.
    pub fn new(task_set: &TaskSet, task_index: usize, seed: u64, parent: &Path) -> Result<Self> {
        let suite = task_set.suite(seed)?;
        let sandbox = Sandbox::new_in(parent)?;
        let task = suite.tasks[task_index].clone();
        let program = sandbox.stub_program(&task_set.stub)?;
        let mut servers = Map::new();
        let mut tool_names = HashSet::new();
        let mut definitions = Definitions::new();
        for (number, (server, recording)) in task_set.recordings(&suite)?.into_iter().enumerate() {
            for (name, definition) in tools(&recording) {
                tool_names.insert(name.to_owned());
                definitions.insert(format!("{server}.{name}"), definition.clone());
            }
            let replies = json!(replies(&task, &server, seed));
            let script = json!({
                "catalogue": sandbox.write(&format!("{number}.catalogue"), recording.to_string())?,
                "replies": sandbox.write(&format!("{number}.replies"), replies.to_string())?,
                "journal": sandbox.path(&format!("{number}.journal")),
            });
            servers.insert(server, stub_entry(&program, &script));
        }
        Ok(Self { task, sandbox, servers, tool_names, definitions })
    }

    #[doc(hidden)]
    pub fn set(task_set: &TaskSet, task_index: usize, seed: u64, parent: &Path) -> Result<Self> {
        Self::new(task_set, task_index, seed, parent)
    }

    /// Returns the name of each tool, as `server.tool`.
    pub fn full_tool_names(&self) -> impl Iterator<Item = &str> {
        self.definitions.keys().map(String::as_str)
    }

    /// Returns true if the stub servers have received every call that the task asks for.
    pub fn has_received_all(&self) -> bool {
        let received = self.received();
        self.task.calls.iter().all(|expected| judge::was_received(expected, &received, &self.definitions))
    }

    /// Returns the calls that the stub servers have received so far, server by server.
    pub fn received(&self) -> Vec<Received> {
        let mut received = Vec::new();
        for (number, server) in self.servers.keys().enumerate() {
            let journal = std::fs::read_to_string(self.sandbox.path(&format!("{number}.journal"))).unwrap_or_default();
            let messages = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            for call in messages.filter(|message| message["method"] == "tools/call") {
                let tool = call["params"]["name"].as_str().unwrap_or_default();
                received.push(Received { tool: format!("{server}.{tool}"), args: call["params"]["arguments"].clone() });
            }
        }
        received
    }
}

/// Returns each tool's name and definition.
fn tools(recording: &Value) -> impl Iterator<Item = (&str, &Value)> {
    recording["tools"].as_array().into_iter().flatten().filter_map(|tool| Some((tool["name"].as_str()?, tool)))
}

/// Returns every call for which the task has a reply.
fn foreseen_calls(task: &Task) -> Vec<Call> {
    task.calls.iter().chain(&task.may_call).flat_map(Call::variants).collect()
}

/// Returns the replies that one server must have ready for a task.
fn replies(task: &Task, server: &str, seed: u64) -> Vec<PreparedReply> {
    let prefix = format!("{server}.");
    let mut replies = Vec::new();
    for call in foreseen_calls(task) {
        for tool in call.tools().filter_map(|full_name| full_name.strip_prefix(&prefix)) {
            let reply = Reply {
                tool: tool.to_owned(),
                args: call.args.clone(),
                text: call.reply_text(seed),
                is_error: call.is_error,
                exits: call.exits,
            };
            replies.push(PreparedReply { reply, structured: call.structured.clone() });
        }
    }
    replies
}
