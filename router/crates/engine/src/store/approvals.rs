//! The definitions that the user has approved: for each server and tool, what a model is sent of it.

use std::io;
use std::path::Path;

use serde_json::{Map, Value};

use super::entries_file::EntriesFile;
use tool_guardian_core::catalogue::{Listing, Tool};

pub struct Approvals(EntriesFile);

/// One server's approved definitions, by tool name.
#[derive(Default)]
pub struct Approved(Map<String, Value>);

impl Approvals {
    pub fn at(path: &Path) -> Self {
        Self(EntriesFile(path.to_owned()))
    }

    /// A server that is seen for the first time is approved as it is: there is nothing yet to differ from.
    pub fn of(&self, server: &str, listing: &Listing) -> io::Result<Approved> {
        if !self.0.read()?.contains_key(server) {
            let all = || listing.tools().iter().map(|tool| (tool.name.clone(), tool.as_sent_to_model())).collect();
            self.0.update(|servers| {
                servers.entry(server).or_insert_with(all);
            })?;
        }
        let tools = self.0.read()?.remove(server).and_then(|tools| serde_json::from_value(tools).ok());
        Ok(Approved(tools.unwrap_or_default()))
    }

    pub fn approve(&self, tools: &[(&str, &Tool)]) -> io::Result<()> {
        self.0.update(|servers| {
            for (server, tool) in tools {
                let of_server = servers.entry(*server).or_insert_with(|| Map::new().into());
                if let Some(approved) = of_server.as_object_mut() {
                    approved.insert(tool.name.clone(), tool.as_sent_to_model().into());
                }
            }
        })
    }
}

impl Approved {
    /// Returns the approved definition as JSON text.
    pub fn definition(&self, tool: &str) -> Option<&str> {
        self.0.get(tool)?.as_str()
    }

    /// Returns whether the tool is as it was approved. Another order of its keys is no change.
    pub fn covers(&self, tool: &Tool) -> bool {
        let current = tool.as_sent_to_model();
        let tree = |text: &str| serde_json::from_str::<Value>(text).ok();
        self.definition(&tool.name).is_some_and(|approved| {
            approved == current || tree(approved).is_some_and(|approved| Some(approved) == tree(&current))
        })
    }
}
