//! A stub server that writes down how it was started, and which of its tools were called.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tool_guardian_fixtures::stub;

/// The hidden command that runs [`serve`].
pub const SUBCOMMAND: &str = "record";
/// The server of this name has one tool, which is silent for longer than the router's usual limit on a call.
pub(super) const SLOW_SERVER: &str = "slow";
const SLOW_TOOL: &str = "sleep";
pub(super) const SLOW_MILLISECONDS: u64 = 125_000;

#[derive(Deserialize, Serialize)]
pub(super) struct Launch {
    pub(super) command_line: Vec<String>,
    pub(super) variables: BTreeMap<String, String>,
    pub(super) folder: PathBuf,
}

/// The records go beside the link by which this program was started, since its variables and folder are under test.
pub fn serve(server: &str) -> Result<()> {
    let command_line: Vec<_> = std::env::args().collect();
    let home = Path::new(&command_line[0]).parent().context("start the recorder by its full path")?.to_owned();
    let launch = Launch { command_line, variables: std::env::vars().collect(), folder: std::env::current_dir()? };
    std::fs::write(launch_file(&home, server), serde_json::to_vec(&launch)?)?;

    let definition = |name: String| json!({"name": name, "description": "A tool.", "inputSchema": {"type": "object", "properties": {}}});
    let own: Vec<_> = tools(server).into_iter().filter(|tool| tool != SLOW_TOOL).map(definition).collect();
    let script = json!({"tools": own, "probes": server == SLOW_SERVER, "journal": journal_file(&home, server)});
    Ok(stub::serve(&script.to_string())?)
}

pub(super) fn tools(server: &str) -> Vec<String> {
    if server == SLOW_SERVER {
        vec![SLOW_TOOL.to_owned()]
    } else {
        vec![format!("{server}_read"), format!("{server}_write")]
    }
}

pub(super) fn arguments(tool: &str) -> Value {
    if tool == SLOW_TOOL { json!({"ms": SLOW_MILLISECONDS}) } else { json!({}) }
}

pub(super) fn launch_file(home: &Path, server: &str) -> PathBuf {
    home.join(format!("{server}.launch"))
}

pub(super) fn journal_file(home: &Path, server: &str) -> PathBuf {
    home.join(format!("{server}.journal"))
}
