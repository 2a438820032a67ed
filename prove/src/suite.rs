//! What the runner needs from a suite of tasks, whether they are ours, the user's or BFCL's.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};
use tool_guardian_fixtures::harness::Sandbox;

use crate::conversation::Transcript;
use crate::failure::Failure;

pub trait Suite: Send {
    /// Returns a text that changes whenever the tasks do, so that a saved run of other tasks is not resumed.
    fn fingerprint(&self) -> String;

    fn labels(&self) -> Result<Vec<TaskLabel>>;

    /// Prepares the task at this index of the labels, in a new home inside the folder `parent`. Starts no server.
    fn prepare(&self, task_index: usize, seed: u64, parent: &Path) -> Result<Box<dyn PreparedTask>>;
}

#[derive(Clone)]
pub struct TaskLabel {
    pub(crate) id: String,
    pub(crate) kind: String,
    pub(crate) needs_tool: bool,
}

/// One task that is ready to be given to a model, once.
pub trait PreparedTask {
    /// Returns what the user says in each turn.
    fn prompts(&self) -> Vec<String>;

    /// Is called before each turn. Returns an `mcpServers` block for it, if the servers are not those of the last turn.
    fn begin_turn(&self, turn: usize) -> Result<Option<Map<String, Value>>>;

    fn sandbox(&self) -> &Sandbox;

    /// Returns why the task failed, or `None` if it passed.
    fn judge(&self, transcript: &Transcript) -> Result<Option<Failure>>;
}
