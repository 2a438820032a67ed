//! `calls.jsonl`: a row for each connection and each call. Names and sizes only, never a value.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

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

/// For one server, since the router started.
#[derive(Clone, Default)]
pub(crate) struct Totals {
    pub(crate) calls: u64,
    pub(crate) failures: u64,
    pub(crate) ms: u128,
    pub(crate) shortened: usize,
    pub(crate) chars_saved: usize,
}

/// The log as one connection writes to it.
pub(crate) struct CallLog {
    session: String,
    client: OnceLock<String>,
    /// A request that stands alone is no connection.
    logs_start: bool,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    writer: Mutex<Option<Writer>>,
    totals: Mutex<BTreeMap<String, Totals>>,
    sessions: AtomicU64,
}

impl CallLog {
    pub(crate) fn new(path: Option<PathBuf>) -> Self {
        let started: String = diagnostics::timestamp().matches(|c: char| c.is_ascii_digit()).collect();
        Self::of_session(path, format!("s{started}-{}", std::process::id()))
    }

    pub(crate) fn of_session(path: Option<PathBuf>, session: String) -> Self {
        let shared = Shared { writer: Mutex::new(path.map(|path| Writer::new(path, ROTATION))), ..Shared::default() };
        Self { session, client: OnceLock::new(), logs_start: true, shared: Arc::new(shared) }
    }

    /// For the only client of a router on stdio.
    pub(crate) fn for_process(&self) -> Self {
        Self { session: self.session.clone(), client: OnceLock::new(), logs_start: true, shared: self.shared.clone() }
    }

    pub(crate) fn for_session(&self) -> Self {
        let number = self.shared.sessions.fetch_add(1, Ordering::Relaxed) + 1;
        Self { session: format!("{}-{number}", self.session), ..self.for_process() }
    }

    pub(crate) fn for_request(&self) -> Self {
        Self { logs_start: false, ..self.for_process() }
    }

    pub(crate) fn write_to(&self, path: Option<PathBuf>) {
        *lock(&self.shared.writer) = path.map(|path| Writer::new(path, ROTATION));
    }

    pub(crate) fn totals(&self) -> BTreeMap<String, Totals> {
        lock(&self.shared.totals).clone()
    }

    pub(crate) fn bypassed(&self, row: &BypassRow) {
        self.append("bypass", row);
    }

    /// Only the first call counts.
    pub(crate) fn connected(&self, client: &str) {
        if self.client.set(crate::text::clip(client, 100).into_owned()).is_ok() && self.logs_start {
            self.append("session", &serde_json::json!({"event": "start", "harness": "mcp", "ok": true}));
        }
    }

    pub(crate) fn called(&self, row: &CallRow) {
        self.count("router", row);
    }

    /// The result of a host's own tool, which is no use of the router.
    pub(crate) fn shortened(&self, row: &CallRow) {
        self.count("ladder", row);
    }

    fn count(&self, kind: &str, row: &CallRow) {
        self.append(kind, row);
        let mut totals = lock(&self.shared.totals);
        let totals = totals.entry(row.server.clone()).or_default();
        totals.calls += 1;
        totals.failures += u64::from(!row.ok);
        totals.ms += row.ms;
        totals.shortened += usize::from(!row.rule.is_empty());
        totals.chars_saved += row.original_chars.saturating_sub(row.final_chars);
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
        let client = self.client.get().map_or("", String::as_str);
        let mut writer = lock(&self.shared.writer);
        let Some(writer) = writer.as_mut() else { return };
        writer
            .append(|ts, line| serde_json::to_writer(line, &Row { kind, ts, session: &self.session, client, details }));
    }
}
