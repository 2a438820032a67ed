//! The servers and tasks of a run, and one task's stub servers in a throw-away home.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use tool_guardian_fixtures::harness::{Sandbox, stub_entry};
use tool_guardian_fixtures::stub::Reply;
use tool_guardian_fixtures::tasks::{Call, Suite, Task};
use tool_guardian_fixtures::{Recording, SEVEN};

pub struct World {
    /// JSON text, with its codes still to be chosen.
    suite: String,
    /// The user's recordings, by server.
    catalogues: BTreeMap<String, Value>,
    /// The program that holds the stub server.
    stub: PathBuf,
}

/// A call as the stub got it.
pub struct Received {
    /// `server.tool`.
    pub tool: String,
    pub args: Value,
}

pub struct Scene {
    pub task: Task,
    pub sandbox: Sandbox,
    /// A standard `mcpServers` block.
    pub servers: Map<String, Value>,
    pub tool_names: HashSet<String>,
}

impl World {
    /// Checks that each task has evidence, and that its tools exist.
    pub fn new(suite: &str, catalogues: BTreeMap<String, Value>, stub: PathBuf) -> Result<Self> {
        let world = Self { suite: suite.to_owned(), catalogues, stub };
        let suite = world.suite(0)?;
        ensure!(!suite.tasks.is_empty(), "there is no task; list some under \"tasks\"");
        let recordings = world.recordings(&suite)?;
        let known: HashSet<_> = recordings
            .iter()
            .flat_map(|(server, recording)| tool_names(recording).map(move |tool| format!("{server}.{tool}")))
            .collect();
        let mut ids = HashSet::new();
        for Task { id, calls, answer, no_call, .. } in &suite.tasks {
            ensure!(ids.insert(id), "two tasks have the id {id}; rename one");
            ensure!(
                *no_call || !calls.is_empty() || !answer.is_empty(),
                "the task {id} states no evidence; give it calls, answer or no_call"
            );
            if let Some(tool) = calls.iter().flat_map(Call::tools).find(|tool| !known.contains(*tool)) {
                bail!("the task {id} calls {tool}, which no catalogue has; write server.tool, and add its --catalogue");
            }
        }
        Ok(world)
    }

    pub fn suite(&self, seed: u64) -> Result<Suite> {
        Ok(Suite::with_codes(&self.suite, seed)?)
    }

    /// Those that the suite lists; else the seven, unless the user's own are all that the tasks need.
    fn recordings(&self, suite: &Suite) -> Result<BTreeMap<String, Value>> {
        let mut all = self.catalogues.clone();
        all.extend(suite.tools.iter().map(|(server, tools)| (server.clone(), json!({"tools": tools}))));
        let is_own = |call: &Call| all.keys().any(|server| call.tool.starts_with(&format!("{server}.")));
        let needs_no_more = !all.is_empty() && suite.tasks.iter().flat_map(|task| &task.calls).all(is_own);
        let usual = SEVEN.into_iter().filter(|_| suite.servers.is_empty() && !needs_no_more);
        for name in suite.servers.iter().map(String::as_str).chain(usual) {
            let recording = Recording::named(name)
                .with_context(|| format!("no server {name} is recorded here; bring it with --catalogue"))?;
            let tools =
                recording.definitions().into_iter().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
            all.entry(name.to_owned()).or_insert(json!({"instructions": recording.instructions, "tools": tools}));
        }
        Ok(all)
    }
}

impl Scene {
    pub fn set(world: &World, task: usize, seed: u64, parent: &Path) -> Result<Self> {
        let (suite, sandbox) = (world.suite(seed)?, Sandbox::new_in(parent)?);
        let (task, program) = (suite.tasks[task].clone(), sandbox.stub_program(&world.stub)?);
        let (mut servers, mut names) = (Map::new(), HashSet::new());
        for (number, (server, recording)) in world.recordings(&suite)?.into_iter().enumerate() {
            names.extend(tool_names(&recording).map(str::to_owned));
            let script = json!({
                "catalogue": sandbox.write(&format!("{number}.catalogue"), recording.to_string())?,
                "replies": sandbox.write(&format!("{number}.replies"), json!(replies(&task, &server, seed)).to_string())?,
                "journal": sandbox.path(&format!("{number}.journal")),
            });
            servers.insert(server, stub_entry(&program, &script));
        }
        Ok(Self { task, sandbox, servers, tool_names: names })
    }

    pub fn received(&self) -> Vec<Received> {
        let mut received = Vec::new();
        for (number, server) in self.servers.keys().enumerate() {
            let journal = std::fs::read_to_string(self.sandbox.path(&format!("{number}.journal"))).unwrap_or_default();
            let messages = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            received.extend(messages.filter(|message| message["method"] == "tools/call").map(|message| Received {
                tool: format!("{server}.{}", message["params"]["name"].as_str().unwrap_or_default()),
                args: message["params"]["arguments"].clone(),
            }));
        }
        received
    }
}

fn tool_names(recording: &Value) -> impl Iterator<Item = &str> {
    recording["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str())
}

fn replies(task: &Task, server: &str, seed: u64) -> Vec<Reply> {
    let reply = |call: &Call, full_name: &String| {
        Some(Reply {
            tool: full_name.strip_prefix(server)?.strip_prefix('.')?.to_owned(),
            args: call.args.clone(),
            text: call.reply_text(seed),
            is_error: call.is_error,
            exits: call.exits,
        })
    };
    task.calls.iter().flat_map(|call| call.tools().filter_map(move |tool| reply(call, tool))).collect()
}
