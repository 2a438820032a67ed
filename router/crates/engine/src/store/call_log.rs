//! `calls.jsonl` has a row for each connection and each call. It holds names and sizes, and never a value.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Serialize;
use tool_guardian_core::text;

use super::rotating::{RotatingFile, Rotation};
use crate::diagnostics;
use crate::tasks::lock;

/// `run`, `shorten` and `spill show` log under this session, since a script may run them thousands of times.
pub(super) const SHELL_SESSION: &str = "shell";
/// The `tool` of a row for a part that `spill show` has printed.
pub const SHELL_RETRIEVAL: &str = "spill show";

const ROTATION: Rotation = Rotation { bytes: 10 * 1024 * 1024, old_files: 3 };

#[derive(Default, Serialize)]
pub struct CallRow {
    /// The call came through this tool of the router's.
    pub tool: &'static str,
    pub server: String,
    /// The call was meant for this tool of the server's.
    pub target: String,
    pub arg_keys: Vec<String>,
    pub ok: bool,
    pub ms: u128,
    pub original_chars: usize,
    pub final_chars: usize,
    /// The rung that shortened the result, if one did.
    pub rule: &'static str,
    pub spill_id: String,
}

/// A shell command that did a routed tool's job.
#[derive(Serialize)]
pub struct BypassRow<'a> {
    pub harness: &'a str,
    /// The client ran the command with this tool of its own.
    pub tool: &'a str,
    pub server: &'a str,
    pub target: &'a str,
    pub mode: &'a str,
    pub ok: bool,
}

/// The sums for one server since the router started.
#[derive(Clone, Default)]
pub struct Totals {
    pub calls: u64,
    pub failures: u64,
    pub ms: u128,
    pub shortened: usize,
    pub chars_saved: usize,
}

/// The log of one process. A clone writes to the same file.
#[derive(Clone)]
pub struct CallLog(Arc<Shared>);

struct Shared {
    process_id: String,
    file: Mutex<Option<RotatingFile>>,
    totals: Mutex<BTreeMap<String, Totals>>,
    sessions_begun: AtomicU64,
}

/// The log as one client writes to it.
pub struct SessionLog {
    log: CallLog,
    id: String,
    client: OnceLock<String>,
    logs_start: bool,
}

impl CallLog {
    /// With no path, only the totals are kept.
    pub fn new(path: Option<PathBuf>) -> Self {
        let started: String = diagnostics::timestamp().matches(|c: char| c.is_ascii_digit()).collect();
        let log = Self(Arc::new(Shared {
            process_id: format!("s{started}-{}", std::process::id()),
            file: Mutex::default(),
            totals: Mutex::default(),
            sessions_begun: AtomicU64::new(0),
        }));
        log.write_to(path);
        log
    }

    /// Returns the log for a shell command, to whose output a failure to write must add nothing.
    pub fn for_shell(path: Option<PathBuf>) -> SessionLog {
        let log = Self::new(path);
        if let Some(file) = &mut *lock(&log.0.file) {
            file.never_warn();
        }
        log.session_named(SHELL_SESSION.to_owned())
    }

    /// Begins the session of a process that has only one client.
    pub fn only_session(&self) -> SessionLog {
        self.session_named(self.0.process_id.clone())
    }

    /// Begins one of several sessions.
    pub fn next_session(&self) -> SessionLog {
        let number = self.0.sessions_begun.fetch_add(1, Ordering::Relaxed) + 1;
        self.session_named(format!("{}-{number}", self.0.process_id))
    }

    /// A request of revision 2026-07-28 over HTTP stands alone, so no start is logged for it.
    pub fn lone_request(&self) -> SessionLog {
        SessionLog { logs_start: false, ..self.only_session() }
    }

    pub fn session_named(&self, id: String) -> SessionLog {
        SessionLog { log: self.clone(), id, client: OnceLock::new(), logs_start: true }
    }

    pub(crate) fn write_to(&self, path: Option<PathBuf>) {
        *lock(&self.0.file) = path.map(|path| RotatingFile::new(path, ROTATION));
    }

    pub(crate) fn totals(&self) -> BTreeMap<String, Totals> {
        lock(&self.0.totals).clone()
    }

    fn add_to_totals(&self, row: &CallRow) {
        let mut all = lock(&self.0.totals);
        let totals = match all.get_mut(&row.server) {
            Some(totals) => totals,
            None => all.entry(row.server.clone()).or_default(),
        };
        totals.calls += 1;
        totals.ms += row.ms;
        totals.chars_saved += row.original_chars.saturating_sub(row.final_chars);
        if !row.ok {
            totals.failures += 1;
        }
        if !row.rule.is_empty() {
            totals.shortened += 1;
        }
    }
}

impl SessionLog {
    /// All requests that stand alone share one id.
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// Notes the client's name. Only the first call counts.
    pub fn connected(&self, client: &str) {
        let is_first = self.client.set(text::clip(client, 100).into_owned()).is_ok();
        if is_first && self.logs_start {
            self.append("session", &serde_json::json!({"event": "start", "harness": "mcp", "ok": true}));
        }
    }

    pub(crate) fn called(&self, row: &CallRow) {
        self.append("router", row);
        self.log.add_to_totals(row);
    }

    /// Logs the shortening of a result that did not come through the router.
    pub fn shortened(&self, row: &CallRow) {
        self.append("ladder", row);
        self.log.add_to_totals(row);
    }

    pub fn bypassed(&self, row: &BypassRow) {
        self.append("bypass", row);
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
        if let Some(file) = &mut *lock(&self.log.0.file) {
            file.append(|ts, line| serde_json::to_writer(line, &Row { kind, ts, session: &self.id, client, details }));
        }
    }
}
