//! `calls.jsonl`: a row for each connection and each call. Names and sizes only, never a value.

use std::path::PathBuf;
use std::sync::Mutex;

use serde::Serialize;

use super::rotating::{Rotation, Writer};
use crate::diagnostics;
use crate::tasks::lock;

const ROTATION: Rotation = Rotation { bytes: 10 * 1024 * 1024, old_files: 3 };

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

/// A shell command that did a routed tool's job.
#[derive(Serialize)]
pub(crate) struct BypassRow<'a> {
    pub(crate) harness: &'a str,
    /// The host's shell tool.
    pub(crate) tool: &'a str,
    pub(crate) server: &'a str,
    pub(crate) target: &'a str,
    pub(crate) mode: &'a str,
    pub(crate) ok: bool,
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
        Self::of_session(path, format!("s{started}-{}", std::process::id()))
    }

    pub(crate) fn of_session(path: Option<PathBuf>, session: String) -> Self {
        Self { session, client: Mutex::default(), writer: path.map(|path| Mutex::new(Writer::new(path, ROTATION))) }
    }

    pub(crate) fn bypassed(&self, row: &BypassRow) {
        self.append("bypass", row);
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
