//! Notes of the calls about which a client asks the user itself, so that the router does not ask a second time.
//!
//! The client's hook writes a note when it makes the client ask. The client sends the call only after a yes.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use tool_guardian_core::text;

use super::files;
use crate::config::Environment;

/// The note of a call that the user refused is never taken, so it must expire.
const LIFETIME: Duration = Duration::from_secs(3600);

pub struct AskedCalls {
    folder: PathBuf,
}

/// One call, by the client's id for it and the tool that it is meant for.
#[derive(Clone, Copy, Debug)]
pub struct AskedCall<'a> {
    pub id: &'a str,
    pub server: &'a str,
    pub tool: &'a str,
}

impl AskedCalls {
    pub fn of(environment: &Environment) -> Self {
        Self { folder: environment.data_dir().join("asked") }
    }

    pub fn add(&self, call: AskedCall) -> io::Result<()> {
        self.remove_expired();
        files::write_atomically(&self.path(call), b"")
    }

    /// Returns whether the call has a note. A note is good once.
    pub fn take(&self, call: AskedCall) -> bool {
        self.remove_expired();
        std::fs::remove_file(self.path(call)).is_ok()
    }

    fn remove_expired(&self) {
        files::remove_old_files(&self.folder, "", LIFETIME);
    }

    fn path(&self, AskedCall { id, server, tool }: AskedCall) -> PathBuf {
        self.folder.join(text::digest(&serde_json::json!([id, server, tool]).to_string(), 32))
    }
}
