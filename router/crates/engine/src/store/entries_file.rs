//! The format of the files that hold approvals, consent and installs: `{"version": 1, "entries": {…}}`.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::files;

const VERSION: u32 = 1;

pub struct EntriesFile(pub PathBuf);

#[derive(Deserialize, Serialize)]
struct Stored {
    version: u32,
    entries: Map<String, Value>,
}

impl EntriesFile {
    /// A missing file has no entries. The error names the file.
    pub fn read(&self) -> io::Result<Map<String, Value>> {
        let parse = |bytes: Vec<u8>| match serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)? {
            Stored { version: VERSION, entries } => Ok(entries),
            _ => Err(io::Error::other("a later release wrote it")),
        };
        match std::fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Map::new()),
            bytes => bytes.and_then(parse).map_err(|error| self.named(&error)),
        }
    }

    /// A file that cannot be read is left as it is.
    pub fn update(&self, change: impl FnOnce(&mut Map<String, Value>)) -> io::Result<()> {
        let _lock = files::lock_beside(&self.0).map_err(|error| self.named(&error))?;
        let mut entries = self.read()?;
        change(&mut entries);
        let text = serde_json::to_vec_pretty(&Stored { version: VERSION, entries })?;
        files::write_atomically(&self.0, &text).map_err(|error| self.named(&error))
    }

    fn named(&self, error: &io::Error) -> io::Error {
        io::Error::other(format!("cannot use {}: {error}; repair or remove it", self.0.display()))
    }
}
