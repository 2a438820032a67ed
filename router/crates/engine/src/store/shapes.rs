//! Keeps the shapes of one server's results, in memory and in the cache.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tool_guardian_core::shape::Shape;

use super::files;
use crate::tasks::lock;

const VERSION: u32 = 1;

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct KnownShape {
    pub shape: Shape,
    /// Whether the tool has also given results with other fields, as one that runs queries does.
    pub varies: bool,
}

#[derive(Default, Deserialize, Serialize)]
struct Content {
    version: u32,
    tools: BTreeMap<String, KnownShape>,
}

/// Its methods may read or write the file.
pub struct Shapes {
    file: Option<PathBuf>,
    /// The file is read on first use.
    content: Mutex<Option<Content>>,
}

impl Shapes {
    pub(crate) fn new(file: Option<PathBuf>) -> Self {
        Self { file, content: Mutex::default() }
    }

    pub fn get(&self, tool: &str) -> Option<KnownShape> {
        lock(&self.content).get_or_insert_with(|| self.read()).tools.get(tool).cloned()
    }

    pub(crate) fn learn(&self, tool: &str, shape: Shape) {
        let mut content = lock(&self.content);
        let content = content.get_or_insert_with(|| self.read());
        let mut known = content.tools.get(tool).cloned().unwrap_or_default();
        known.varies |= !known.shape.absorb(shape);
        if content.tools.get(tool) == Some(&known) {
            return;
        }
        // Another router may have learnt of other tools meanwhile.
        content.tools.extend(self.read().tools);
        content.tools.insert(tool.to_owned(), known);
        if let (Some(file), Ok(bytes)) = (&self.file, serde_json::to_vec(content)) {
            // The tool list is in the same folder, and has warned if that cannot be written.
            let _ = files::write_atomically(file, &bytes);
        }
    }

    /// A missing or damaged file has no shapes.
    fn read(&self) -> Content {
        let bytes = self.file.as_ref().and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
        let stored = serde_json::from_slice(&bytes).ok().filter(|stored: &Content| stored.version == VERSION);
        stored.unwrap_or(Content { version: VERSION, ..Content::default() })
    }
}
