//! How the engine stands at one moment. `doctor`, `--selftest`, `/metrics` and the replies to a model all read this.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tool_guardian_core::catalogue::{Catalogue, Listing};

use crate::backend::ServerState;
use crate::process_memory::Processes;
use crate::sandbox::Reach;
use crate::store::call_log::Totals;

pub struct Status {
    pub catalogue: Arc<Catalogue>,
    /// These are in the order of the catalogue's servers.
    pub servers: Vec<ServerStatus>,
    /// The calls since the router started, by server. Calls to the router's own tools stand under the empty name.
    pub calls: BTreeMap<String, Totals>,
}

pub struct ServerStatus {
    pub name: String,
    pub state: ServerState,
    /// A server that has failed may still have the listing of an earlier run.
    pub listing: Option<Arc<Listing>>,
    /// Whether the router runs the server as a process.
    pub is_local: bool,
    /// Whether its entry has a sandbox.
    pub is_confined: bool,
    /// How long a running server took from its launch to the list of its tools.
    pub start_time: Option<Duration>,
    pub(crate) process_id: Option<u32>,
    /// The resident memory of its processes, once [`Status::measure_memory`] has run.
    pub memory_bytes: Option<u64>,
    /// What a running server can reach, if it has a sandbox.
    pub reach: Option<Arc<Reach>>,
    /// How often it has been started again after it had run.
    pub restarts: usize,
    /// The variables that its entry uses and that are not set.
    pub unset_variables: Vec<String>,
}

impl Status {
    /// Returns whether each server's tools are known, or it has failed.
    pub fn is_complete(&self) -> bool {
        self.servers.iter().all(|server| server.listing.is_some() || server.state.is_failed())
    }

    /// This reads the system's whole list of processes, so only a command does it.
    pub fn measure_memory(&mut self) {
        let processes = Processes::now();
        for server in &mut self.servers {
            server.memory_bytes = server.process_id.and_then(|id| processes.bytes_of_tree(id));
        }
    }

    /// Returns a sentence for each server that has an error.
    pub fn problems(&self) -> Vec<String> {
        self.servers.iter().filter_map(ServerStatus::problem).collect()
    }
}

impl ServerStatus {
    pub fn tool_count(&self) -> usize {
        self.listing.as_ref().map_or(0, |listing| listing.tools().len())
    }

    pub fn problem(&self) -> Option<String> {
        Some(format!("{} is {}. {}", self.name, self.state.label(), self.state.error()?))
    }
}
