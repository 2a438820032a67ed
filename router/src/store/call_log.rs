//! `calls.jsonl`: a row for each connection and each call. Names and sizes only, never a value.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;

use super::files;
use crate::diagnostics;
use crate::tasks::lock;

const ROTATE_BYTES: u64 = 10 * 1024 * 1024;
/// `calls.jsonl.1` is the newest of these.
const OLD_FILES: usize = 3;

#[derive(Default, Serialize)]
pub(crate) struct CallRow {
    /// The router's tool.
    pub(crate) tool: &'static str,
    pub(crate) server: String,
    /// The server's tool.
    pub(crate) target: String,
    pub(crate) arg_keys: Vec<String>,
    pub(crate) ok: bool,
    pub(crate) ms: u128,
    pub(crate) original_chars: usize,
    pub(crate) final_chars: usize,
    pub(crate) rule: &'static str,
    pub(crate) spill_id: String,
}

/// The log as one connection writes to it.
pub(crate) struct CallLog {
    session: String,
    client: Mutex<String>,
    writer: Option<Mutex<Writer>>,
}

impl CallLog {
    pub(crate) fn new(path: Option<PathBuf>) -> Self {
        let started: String = diagnostics::timestamp().matches(|c: char| c.is_ascii_digit()).collect();
        Self {
            session: format!("s{started}-{}", std::process::id()),
            client: Mutex::default(),
            writer: path.map(|path| Mutex::new(Writer::new(path, ROTATE_BYTES))),
        }
    }

    pub(crate) fn connected(&self, client: &str) {
        *lock(&self.client) = crate::text::clip(client, 100).into_owned();
        self.append("session", &serde_json::json!({"event": "start", "harness": "mcp", "ok": true}));
    }

    pub(crate) fn called(&self, row: &CallRow) {
        self.append("router", row);
    }

    fn append(&self, kind: &str, details: &impl Serialize) {
        #[derive(Serialize)]
        struct Row<'a, T> {
            kind: &'a str,
            ts: &'a str,
            session: &'a str,
            client: &'a str,
            #[serde(flatten)]
            details: T,
        }
        let Some(writer) = &self.writer else { return };
        lock(writer).append(|ts, line| {
            serde_json::to_writer(line, &Row { kind, ts, session: &self.session, client: &lock(&self.client), details })
        });
    }
}

/// Each row is one `write` to a file opened for appending, so rows of several routers never mix.
struct Writer {
    path: PathBuf,
    rotate_bytes: u64,
    file: Option<File>,
    /// The file is opened again each second and after each 64th of its size. That follows another router's
    /// rotation, and keeps the clock and the size check off most calls.
    opened_at_second: u64,
    written_since: u64,
    timestamp: String,
    line: Vec<u8>,
    has_warned: bool,
}

impl Writer {
    fn new(path: PathBuf, rotate_bytes: u64) -> Self {
        Self {
            path,
            rotate_bytes,
            file: None,
            opened_at_second: 0,
            written_since: 0,
            timestamp: String::new(),
            line: Vec::new(),
            has_warned: false,
        }
    }

    fn append(&mut self, render: impl FnOnce(&str, &mut Vec<u8>) -> serde_json::Result<()>) {
        if let Err(error) = self.try_append(render)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            diagnostics::warn(format_args!("cannot write the call log {}: {error}", self.path.display()));
        }
    }

    fn try_append(&mut self, render: impl FnOnce(&str, &mut Vec<u8>) -> serde_json::Result<()>) -> io::Result<()> {
        let second = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        if second != self.opened_at_second || self.written_since > self.rotate_bytes / 64 {
            (self.opened_at_second, self.written_since, self.timestamp) = (second, 0, diagnostics::timestamp());
            let is_first = self.file.take().is_none();
            rotate_if_full(&self.path, self.rotate_bytes)?;
            let file = self.file.insert(files::open_for_append(&self.path)?);
            if is_first && ends_inside_a_row(file) {
                file.write_all(b"\n")?;
            }
        }
        let Some(file) = &mut self.file else { return Ok(()) };
        self.line.clear();
        render(&self.timestamp, &mut self.line)?;
        self.line.push(b'\n');
        self.written_since += self.line.len() as u64;
        file.write_all(&self.line)
    }
}

/// As a crash or a full disk leaves it. Our first row must not be glued to that one.
fn ends_inside_a_row(file: &mut File) -> bool {
    let mut last = [0];
    file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last)).is_ok() && last != *b"\n"
}

fn rotate_if_full(path: &Path, limit: u64) -> io::Result<()> {
    let is_full = || path.metadata().is_ok_and(|metadata| metadata.len() >= limit);
    if !is_full() {
        return Ok(());
    }
    let _lock = files::lock_beside(path)?;
    // Another router may have rotated it while we waited.
    if !is_full() {
        return Ok(());
    }
    let old = |age: usize| files::with_suffix(path, &format!(".{age}"));
    for age in (1..OLD_FILES).rev().filter(|age| old(*age).exists()) {
        std::fs::rename(old(age), old(age + 1))?;
    }
    std::fs::rename(path, old(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn concurrent_writers_lose_no_row_across_rotations() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("calls.jsonl");
        std::thread::scope(|scope| {
            for writer_number in 0..4 {
                let mut writer = Writer::new(path.clone(), 8_000);
                scope.spawn(move || {
                    (0..500).for_each(|row| {
                        writer.append(|_, line| serde_json::to_writer(line, &[writer_number, 1000 + row]))
                    })
                });
            }
        });
        let files = ["", ".1", ".2", ".3"]
            .map(|suffix| std::fs::read_to_string(files::with_suffix(&path, suffix)).unwrap_or_default());
        let rows: std::collections::HashSet<[u32; 2]> =
            files.concat().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(rows.len(), 2000);
        assert!(!files[1].is_empty() && files[0].len() < 9_000);
    }
}
