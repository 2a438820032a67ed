//! Reports whether the model uses the router, or goes around it.

use std::collections::BTreeMap;

use chrono::NaiveDateTime;
use tool_guardian_core::text::{self, counted};
use tool_guardian_engine::config::Mode;
use tool_guardian_engine::store::history::Row;

use super::time_of;
use crate::bypass;

const DEFAULT_HOURS: f64 = 24.0;
/// The hook logs a session under this prefix and the client's id for it, because it does not know the router's id.
const HOOK_SESSION_PREFIX: &str = "cc-";

type RowsBySession<'a> = BTreeMap<&'a str, Vec<&'a Row>>;

/// Returns the rows of a `session` (an id, `last` or `all`) and of the last `hours`, and a description of that choice.
pub(crate) fn select(
    mut rows: Vec<Row>,
    session: Option<&str>,
    mut hours: Option<f64>,
    now: NaiveDateTime,
) -> (Vec<Row>, String) {
    rows.retain(|row| !row.is_from_shell());
    let mut description = Vec::new();
    match session {
        None | Some("") => hours = hours.or(Some(DEFAULT_HOURS)),
        Some("all") => description.push("all".to_owned()),
        Some("last") => {
            let id = keep_last_session(&mut rows);
            description.push(format!("last session {id}"));
        }
        Some(id) => {
            rows.retain(|row| row.session == id || row.session.strip_prefix(HOOK_SESSION_PREFIX) == Some(id));
            description.push(format!("session {id}"));
        }
    }
    if let Some(hours) = hours {
        rows.retain(|row| age_in_seconds(row, now).is_some_and(|seconds| seconds <= hours * 3_600.0));
        description.push(format!("last {hours} hours"));
    }
    (rows, description.join(", "))
}

/// Keeps the last session's rows and all that the hook has logged since it began, and returns the session's id.
fn keep_last_session(rows: &mut Vec<Row>) -> String {
    let last_row = rows.iter().rfind(|row| !row.is_bypass()).or(rows.last());
    let id = last_row.map(|row| row.session.clone()).unwrap_or_default();
    let start = rows.iter().position(|row| row.session == id).unwrap_or(0);
    rows.drain(..start);
    rows.retain(|row| row.session == id || (row.is_bypass() && row.session.starts_with(HOOK_SESSION_PREFIX)));
    id
}

fn age_in_seconds(row: &Row, now: NaiveDateTime) -> Option<f64> {
    Some((now - time_of(row)?).as_seconds_f64())
}

pub(crate) fn summary(rows: &[Row], period: &str, mode: Mode) -> String {
    let calls = counted(rows.iter().filter(|row| row.is_router_use()).count(), "router call");
    let bypasses = rows.iter().filter(|row| row.is_bypass()).count();
    let plural = if bypasses == 1 { "" } else { "es" };
    let mut lines = vec![format!("tool-guardian ({period}): {calls}, {bypasses} bypass{plural}")];

    let mut sessions = RowsBySession::new();
    for row in rows.iter().filter(|row| !row.is_bypass()) {
        sessions.entry(&row.session).or_default().push(row);
    }
    if let Some(line) = describe_sessions(&sessions, "never used the router", never_used_router) {
        lines.push(line);
    }
    if let Some(line) = describe_sessions(&sessions, "looked and never called", looked_and_never_called) {
        lines.push(line);
    }
    lines.extend(describe_bypasses(rows, mode));
    if bypasses == 0 {
        lines.push("  Shell calls are seen only by the Claude Code hook and the DeepSeek Harness bundle.".to_owned());
    }
    lines.join("\n")
}

/// Returns a line that lists the sessions which `qualify`, if there are any.
fn describe_sessions(sessions: &RowsBySession, what_they_did: &str, qualify: fn(&[&Row]) -> bool) -> Option<String> {
    let mut names = Vec::new();
    for (id, rows) in sessions {
        if qualify(rows) {
            names.push(format!("{id} {}", rows[0].client).trim().to_owned());
        }
    }
    if names.is_empty() {
        return None;
    }
    let total = counted(sessions.len(), "connection");
    Some(format!("  {} of {total} {what_they_did}: {}", names.len(), text::list_within(&names, 300)))
}

fn never_used_router(rows: &[&Row]) -> bool {
    !rows.iter().any(|row| row.is_router_use())
}

fn looked_and_never_called(rows: &[&Row]) -> bool {
    rows.iter().any(|row| row.is_look_up()) && !rows.iter().any(|row| row.is_call())
}

fn describe_bypasses(rows: &[Row], mode: Mode) -> Vec<String> {
    let mut hook_modes_by_bypass = BTreeMap::<_, Vec<&str>>::new();
    for row in rows.iter().filter(|row| row.is_bypass()) {
        hook_modes_by_bypass.entry((&row.tool, &row.server, &row.target)).or_default().push(&row.mode);
    }
    let mut lines = Vec::new();
    for ((shell, server, tool), mut hook_modes) in hook_modes_by_bypass {
        let count = hook_modes.len();
        hook_modes.sort_unstable();
        hook_modes.dedup();
        lines.push(format!(
            "  {count}x {shell} ran {tool} (mode {}); it should have been {}",
            hook_modes.join(", "),
            bypass::right_call(server, tool, mode)
        ));
    }
    lines
}
