//! `state.json` has the names of the routed tools, for programs that must know them without starting a server, and
//! the groups that recent conversations loaded.

use std::io;
use std::path::Path;

use serde_json::{Map, Value, json};
use tool_guardian_core::catalogue::{Catalogue, ToolNames};

use super::files;
use crate::diagnostics;

const MAX_SESSIONS: usize = 20;

pub struct SavedCatalogue {
    pub servers: ToolNames,
    /// This is the mode of the router that saved the catalogue.
    pub mode: Option<String>,
}

pub fn record_catalogue(path: &Path, catalogue: &Catalogue, mode: &str) -> io::Result<()> {
    let listed = catalogue.servers.iter().filter(|server| server.listing.is_some());
    let servers: Value = listed.map(|server| (server.name.clone(), server.tool_names().collect::<Value>())).collect();
    update(path, |state| {
        let is_current = |recorded: &Value| recorded["servers"] == servers && recorded["mode"] == mode;
        if !state.get("catalogue").is_some_and(is_current) {
            let recorded = json!({"servers": servers, "mode": mode, "updated": diagnostics::timestamp()});
            state.insert("catalogue".to_owned(), recorded);
        }
    })
}

pub fn saved_catalogue(path: &Path) -> Option<SavedCatalogue> {
    let catalogue = read(path).ok()?.remove("catalogue")?;
    let servers =
        catalogue["servers"].as_object()?.iter().map(|(server, tools)| (server.clone(), strings_in(tools))).collect();
    Some(SavedCatalogue { servers, mode: catalogue["mode"].as_str().map(str::to_owned) })
}

pub fn record_groups(path: &Path, id: &str, groups: &[String]) -> io::Result<()> {
    update(path, |state| {
        let mut sessions = state.get("sessions").and_then(Value::as_array).cloned().unwrap_or_default();
        let now = diagnostics::timestamp();
        let started = match sessions.iter().position(|session| session["id"] == id) {
            Some(index) => sessions.remove(index)["started"].clone(),
            None => json!(now),
        };
        sessions.push(json!({"id": id, "started": started, "updated": now, "active_groups": groups}));
        sessions.drain(..sessions.len().saturating_sub(MAX_SESSIONS));
        state.insert("sessions".to_owned(), sessions.into());
    })
}

/// Returns the groups of the latest conversation, other than `id`, that loaded any.
pub fn last_groups(path: &Path, id: &str) -> Vec<String> {
    let sessions = read(path).ok().and_then(|mut state| state.remove("sessions")).unwrap_or_default();
    let others = sessions.as_array().into_iter().flatten().filter(|session| session["id"] != id);
    let with_groups = others.filter(|session| !strings_in(&session["active_groups"]).is_empty());
    let latest = with_groups.max_by_key(|session| session["updated"].as_str());
    latest.map(|session| strings_in(&session["active_groups"])).unwrap_or_default()
}

fn strings_in(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Members that `change` does not touch are kept. A file that is not a JSON object is left as it is.
fn update(path: &Path, change: impl FnOnce(&mut Map<String, Value>)) -> io::Result<()> {
    let _lock = files::lock_beside(path)?;
    let before = read(path)?;
    let mut state = before.clone();
    change(&mut state);
    if state == before {
        return Ok(());
    }
    files::write_atomically(path, &serde_json::to_vec_pretty(&state)?)
}

fn read(path: &Path) -> io::Result<Map<String, Value>> {
    match std::fs::read(path) {
        Ok(bytes) if !bytes.is_empty() => Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(Map::from_iter([("version".to_owned(), json!(1)), ("sessions".to_owned(), json!([]))])),
    }
}
