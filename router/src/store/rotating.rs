//! A file of JSON lines that is rotated by size, and that several routers may write at once.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::files;
use crate::diagnostics;

#[derive(Clone, Copy)]
pub(crate) struct Rotation {
    pub(crate) bytes: u64,
    /// The one that ends in `.1` is the newest of these.
    pub(crate) old_files: usize,
}

/// Each row is one `write` to a file opened for appending, so rows of several routers never mix.
pub(super) struct Writer {
    path: PathBuf,
    rotation: Rotation,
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
    pub(super) fn new(path: PathBuf, rotation: Rotation) -> Self {
        Self {
            path,
            rotation,
            file: None,
            opened_at_second: 0,
            written_since: 0,
            timestamp: String::new(),
            line: Vec::new(),
            has_warned: false,
        }
    }

    pub(super) fn append(&mut self, render: impl FnOnce(&str, &mut Vec<u8>) -> serde_json::Result<()>) {
        if let Err(error) = self.try_append(render)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            diagnostics::warn(format_args!("cannot write {}: {error}", self.path.display()));
        }
    }

    fn try_append(&mut self, render: impl FnOnce(&str, &mut Vec<u8>) -> serde_json::Result<()>) -> io::Result<()> {
        let second = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        if second != self.opened_at_second || self.written_since > self.rotation.bytes / 64 {
            (self.opened_at_second, self.written_since, self.timestamp) = (second, 0, diagnostics::timestamp());
            let is_first = self.file.take().is_none();
            rotate_if_full(&self.path, self.rotation)?;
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

fn rotate_if_full(path: &Path, rotation: Rotation) -> io::Result<()> {
    let is_full = || path.metadata().is_ok_and(|metadata| metadata.len() >= rotation.bytes);
    if !is_full() {
        return Ok(());
    }
    let _lock = files::lock_beside(path)?;
    // Another router may have rotated it while we waited.
    if !is_full() {
        return Ok(());
    }
    let old = |age: usize| files::with_suffix(path, &format!(".{age}"));
    for age in (1..rotation.old_files).rev().filter(|age| old(*age).exists()) {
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
                let mut writer = Writer::new(path.clone(), Rotation { bytes: 8_000, old_files: 3 });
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
