//! Finds the tools that the call log shows to be used most.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::Deserialize;

/// Recent use is what counts, and the start must stay quick.
const RECENT_BYTES: u64 = 512 * 1024;
/// A tool with fewer calls than this is not in regular use.
const MIN_CALLS: usize = 3;

#[derive(Deserialize)]
struct Row {
    tool: String,
    server: String,
    target: String,
    ok: bool,
}

/// Returns pairs of a server and its tool, the most used first. Rows that cannot be read are skipped.
pub fn tools(call_log: &Path) -> Vec<(String, String)> {
    let mut counts = BTreeMap::<_, usize>::new();
    let recent = read_recent_bytes(call_log).unwrap_or_default();
    let rows = recent.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Row>(line).ok());
    for row in rows.filter(|row| row.ok && row.tool.starts_with("call_")) {
        *counts.entry((row.server, row.target)).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().filter(|(_, count)| *count >= MIN_CALLS).collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts.into_iter().map(|(tool, _)| tool).collect()
}

fn read_recent_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(RECENT_BYTES)))?;
    // Another router may be appending, so the read has a limit of its own.
    file.take(2 * RECENT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
