//! A file of JSON lines that is rotated by size, and that several routers may write at once.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::files;
use super::line_file::LineFile;
use crate::diagnostics;

#[derive(Clone, Copy)]
pub struct Rotation {
    pub bytes: u64,
    /// How many rotated files are kept. The one that ends in `.1` is the newest.
    pub old_files: usize,
}

pub(super) struct RotatingFile {
    path: PathBuf,
    rotation: Rotation,
    file: Option<LineFile>,
    /// The file is opened again each second and after each 64th of its size. That follows another router's rotation,
    /// and keeps formatting the time and checking the size off most calls.
    opened_at_second: u64,
    written_since_opened: u64,
    timestamp: String,
    line: Vec<u8>,
    has_warned: bool,
}

impl RotatingFile {
    pub(super) fn new(path: PathBuf, rotation: Rotation) -> Self {
        Self {
            path,
            rotation,
            file: None,
            opened_at_second: 0,
            written_since_opened: 0,
            timestamp: String::new(),
            line: Vec::new(),
            has_warned: false,
        }
    }

    pub(super) fn never_warn(&mut self) {
        self.has_warned = true;
    }

    /// `render` is given the time and the buffer for the row. A failure is reported once, and stops nothing.
    pub(super) fn append(&mut self, render: impl FnOnce(&str, &mut Vec<u8>) -> serde_json::Result<()>) {
        if let Err(error) = self.try_append(render)
            && !self.has_warned
        {
            self.has_warned = true;
            diagnostics::warn(format_args!("cannot write {}: {error}", self.path.display()));
        }
    }

    fn try_append(&mut self, render: impl FnOnce(&str, &mut Vec<u8>) -> serde_json::Result<()>) -> io::Result<()> {
        let second = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        if second != self.opened_at_second || self.written_since_opened > self.rotation.bytes / 64 {
            self.opened_at_second = second;
            self.written_since_opened = 0;
            self.timestamp = diagnostics::timestamp();
            self.reopen()?;
        }
        let Some(file) = &self.file else { return Ok(()) };
        self.line.clear();
        render(&self.timestamp, &mut self.line)?;
        self.line.push(b'\n');
        self.written_since_opened += self.line.len() as u64;
        file.write(&self.line)
    }

    fn reopen(&mut self) -> io::Result<()> {
        if let Some(LineFile::Stream(_)) = self.file {
            return Ok(());
        }
        let is_first = self.file.take().is_none();
        rotate_if_full(&self.path, self.rotation)?;
        let file = self.file.insert(LineFile::open(&self.path)?);
        // Our first row must not be glued to a torn one.
        if is_first && file.ends_inside_a_line() {
            file.write(b"\n")?;
        }
        Ok(())
    }
}

fn rotate_if_full(path: &Path, rotation: Rotation) -> io::Result<()> {
    let is_full = || path.metadata().is_ok_and(|metadata| metadata.len() >= rotation.bytes);
    if !is_full() {
        return Ok(());
    }
    // Whoever holds the lock is rotating the file. Waiting for them would stall every call.
    let Some(_lock) = files::try_lock_beside(path)? else { return Ok(()) };
    // Another router may have rotated it just before we got the lock.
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
                let mut writer = RotatingFile::new(path.clone(), Rotation { bytes: 8_000, old_files: 3 });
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
        assert!(!files[1].is_empty());
    }

    #[test]
    fn a_held_lock_delays_the_rotation_and_no_row() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("audit.jsonl");
        let mut writer = RotatingFile::new(path.clone(), Rotation { bytes: 1, old_files: 1 });
        let mut append = |row: u8| writer.append(|_, line| serde_json::to_writer(line, &row));
        let lock = files::lock_beside(&path).unwrap();
        append(1);
        append(2);
        drop(lock);
        append(3);
        let read = |suffix| std::fs::read_to_string(files::with_suffix(&path, suffix)).unwrap();
        assert_eq!([".1", ""].map(read), ["1\n2\n", "3\n"]);
    }
}
