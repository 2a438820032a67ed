//! Which tools the call log shows to be used most.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::Deserialize;

/// Recent use is what counts, and the start must stay quick.
const RECENT_BYTES: u64 = 512 * 1024;
/// Fewer calls than this are no habit.
const FEWEST_CALLS: usize = 3;

#[derive(Deserialize)]
struct Row {
    tool: String,
    server: String,
    target: String,
    ok: bool,
}

/// Returns each tool with its server, the most used first. Rows that cannot be read are passed over.
pub fn tools(call_log: &Path) -> Vec<(String, String)> {
    let mut counts = BTreeMap::<_, usize>::new();
    let recent = recent(call_log).unwrap_or_default();
    let rows = recent.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Row>(line).ok());
    for row in rows.filter(|row| row.ok && row.tool.starts_with("call_")) {
        *counts.entry((row.server, row.target)).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().filter(|(_, count)| *count >= FEWEST_CALLS).collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts.into_iter().map(|(tool, _)| tool).collect()
}

fn recent(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(RECENT_BYTES)))?;
    file.take(2 * RECENT_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}
