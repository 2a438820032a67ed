//! The definitions that the user has approved: for each server and tool, what a model is sent of it.

use std::io;
use std::path::Path;

use serde_json::{Map, Value};

use super::entries_file::EntriesFile;
use tool_guardian_core::catalogue::{Listing, Tool};
use tool_guardian_core::json::{self, JsonBuf};

pub struct Approvals(EntriesFile);

/// One server's approved definitions, by tool name.
#[derive(Default)]
pub struct Approved(Map<String, Value>);

/// Returns what is approved of a tool. Without a description the model is shown the title, so that counts too, even
/// while there is none.
pub fn approved_text(tool: &Tool) -> String {
    let mut text = JsonBuf::assembled(tool.as_sent_to_model());
    if tool.is_described_by_title() {
        text.set("title", json::quote(&tool.description).as_json());
    }
    text.into_string()
}

impl Approvals {
    pub fn at(path: &Path) -> Self {
        Self(EntriesFile(path.to_owned()))
    }

    /// A server that is seen for the first time is approved as it is: there is nothing yet to differ from.
    pub fn of(&self, server: &str, listing: &Listing) -> io::Result<Approved> {
        if !self.0.read()?.contains_key(server) {
            let all = || listing.tools().iter().map(|tool| (tool.name.clone(), approved_text(tool))).collect();
            self.0.update(|servers| {
                servers.entry(server).or_insert_with(all);
            })?;
        }
        let tools = self.0.read()?.remove(server).and_then(|tools| serde_json::from_value(tools).ok());
        let mut approved = Approved(tools.unwrap_or_default());
        // Earlier releases recorded no title. As with a new server, the first that is seen has nothing to differ from.
        let lacks_only_title =
            |tool: &&Tool| tool.is_described_by_title() && approved.has(tool, &tool.as_sent_to_model());
        let incomplete: Vec<_> =
            listing.tools().iter().map(|tool| &**tool).filter(lacks_only_title).map(|tool| (server, tool)).collect();
        if !incomplete.is_empty() {
            self.approve(&incomplete)?;
            approved.0.extend(incomplete.iter().map(|(_, tool)| (tool.name.clone(), approved_text(tool).into())));
        }
        Ok(approved)
    }

    pub fn approve(&self, tools: &[(&str, &Tool)]) -> io::Result<()> {
        self.0.update(|servers| {
            for (server, tool) in tools {
                let of_server = servers.entry(*server).or_insert_with(|| Map::new().into());
                if let Some(approved) = of_server.as_object_mut() {
                    approved.insert(tool.name.clone(), approved_text(tool).into());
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
        self.has(tool, &approved_text(tool))
    }

    fn has(&self, tool: &Tool, current: &str) -> bool {
        let tree = |text: &str| serde_json::from_str::<Value>(text).ok();
        self.definition(&tool.name).is_some_and(|approved| {
            approved == current || tree(approved).is_some_and(|approved| Some(approved) == tree(current))
        })
    }
}
