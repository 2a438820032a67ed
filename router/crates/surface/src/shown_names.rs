//! The names under which clients have been shown the servers' tools.
//!
//! A tool gets a prefix when another server turns up with a tool of the same name. Many clients never list again, so
//! the name that they know must go on leading to the same tool.

use std::collections::HashMap;
use std::sync::Mutex;

use tool_guardian_core::catalogue::Catalogue;
use tool_guardian_core::limits;
use tool_guardian_engine::tasks::lock;

use crate::Layout;

/// Maps each name to its server and its tool.
#[derive(Default)]
pub(crate) struct ShownNames(Mutex<HashMap<String, (String, String)>>);

impl ShownNames {
    pub(crate) fn add(&self, layout: &Layout, catalogue: &Catalogue) {
        let mut names = lock(&self.0);
        // A server that keeps renaming its tools must not grow the router.
        if names.len() > limits::TOOLS {
            names.clear();
        }
        for (name, located) in &layout.direct {
            names.insert(name.clone(), (catalogue.server_name(located).to_owned(), located.tool.name.clone()));
        }
    }

    pub(crate) fn server_and_tool(&self, name: &str) -> Option<(String, String)> {
        lock(&self.0).get(name).cloned()
    }
}
