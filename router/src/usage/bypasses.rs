//! Whether the model uses the router, or goes around it.

use std::collections::BTreeMap;

use crate::bypass;
use tool_guardian_core::text::{self, counted};
use tool_guardian_engine::config::Mode;
use tool_guardian_engine::store::history::Row;

const USUAL_HOURS: f64 = 24.0;

/// The rows of a session (an id, `last` or `all`) and of the last hours, with words for that choice.
pub(crate) fn select(
    mut rows: Vec<Row>,
    session: Option<&str>,
    hours: Option<f64>,
    now: chrono::NaiveDateTime,
) -> (Vec<Row>, String) {
    let mut words = Vec::new();
    match session.filter(|session| !session.is_empty()) {
        None => {}
        Some("all") => words.push("all".to_owned()),
        Some("last") => {
            let last = rows
                .iter()
                .rfind(|row| row.kind != "bypass")
                .or(rows.last())
                .map(|row| row.session.clone())
                .unwrap_or_default();
            // The hook has the host's id for a session, not the router's.
            rows.drain(..rows.iter().position(|row| row.session == last).unwrap_or(0));
            rows.retain(|row| row.session == last || row.kind == "bypass" && row.session.starts_with("cc-"));
            words.push(format!("last session {last}"));
        }
        Some(id) => {
            rows.retain(|row| row.session == id || row.session.strip_prefix("cc-") == Some(id));
            words.push(format!("session {id}"));
        }
    }
    if let Some(hours) = hours.or(words.is_empty().then_some(USUAL_HOURS)) {
        let age = |row: &Row| {
            Some(
                (now - chrono::NaiveDateTime::parse_and_remainder(&row.ts, "%Y-%m-%dT%H:%M:%S").ok()?.0)
                    .as_seconds_f64(),
            )
        };
        rows.retain(|row| age(row).is_some_and(|seconds| seconds <= hours * 3_600.0));
        words.push(format!("last {hours} hours"));
    }
    (rows, words.join(", "))
}

pub(crate) fn summary(rows: &[Row], period: &str, mode: Mode) -> String {
    let (mut sessions, mut bypasses) = (BTreeMap::<&str, Vec<&Row>>::new(), BTreeMap::<_, Vec<&str>>::new());
    for row in rows {
        match row.kind.as_str() {
            "bypass" => bypasses.entry((&row.tool, &row.server, &row.target)).or_default().push(&row.mode),
            _ => sessions.entry(&row.session).or_default().push(row),
        }
    }
    let (calls, total) =
        (rows.iter().filter(|row| row.kind == "router").count(), bypasses.values().map(Vec::len).sum::<usize>());
    let ending = if total == 1 { "" } else { "es" };
    let mut lines =
        vec![format!("tool-guardian ({period}): {}, {total} bypass{ending}", counted(calls, "router call"))];

    let mut list = |what: &str, is_meant: fn(&[&Row]) -> bool| {
        let meant: Vec<_> = sessions
            .iter()
            .filter(|(_, rows)| is_meant(rows))
            .map(|(id, rows)| format!("{id} {}", rows[0].client).trim().to_owned())
            .collect();
        lines.extend((!meant.is_empty()).then(|| {
            format!(
                "  {} of {} {what}: {}",
                meant.len(),
                counted(sessions.len(), "connection"),
                text::list_within(&meant, 300)
            )
        }));
    };
    list("never used the router", |rows| rows.iter().all(|row| row.kind != "router"));
    list("looked and never called", |rows| {
        rows.iter().any(|row| row.is_look_up()) && !rows.iter().any(|row| row.is_call())
    });
    for ((shell, server, tool), mut modes) in bypasses {
        let count = modes.len();
        modes.sort_unstable();
        modes.dedup();
        lines.push(format!(
            "  {count}x {shell} ran {tool} (mode {}); it should have been {}",
            modes.join(", "),
            bypass::right_call(server, tool, mode)
        ));
    }
    lines
        .extend((total == 0).then(|| {
            "  Shell calls are seen only by the Claude Code hook and the DeepSeek Harness bundle.".to_owned()
        }));
    lines.join("\n")
}
