//! `state.json`: the names of the routed tools, for programs that must know them without starting a server.

use std::io;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::files;
use crate::catalogue::Catalogue;
use crate::diagnostics;

/// Replaces the `catalogue` member and keeps every other. A file that is not a JSON object is left as it is.
pub(crate) fn record_catalogue(path: &Path, catalogue: &Catalogue) -> io::Result<()> {
    let listed = catalogue.servers.iter().filter(|server| server.listing.is_some());
    let servers: Value = listed.map(|server| (server.name.clone(), server.tool_names().collect::<Value>())).collect();

    let _lock = files::lock_beside(path)?;
    let mut state: Map<String, Value> = match std::fs::read(path) {
        Ok(bytes) if !bytes.is_empty() => serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?,
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => Map::from_iter([("version".to_owned(), json!(1)), ("sessions".to_owned(), json!([]))]),
    };
    if state.get("catalogue").is_some_and(|recorded| recorded["servers"] == servers) {
        return Ok(());
    }
    state.insert("catalogue".to_owned(), json!({"servers": servers, "updated": diagnostics::timestamp()}));
    files::write_atomically(path, &serde_json::to_vec_pretty(&state)?)
}
