//! JSON-RPC over lines of raw JSON. Nothing here knows what a tool is.

pub(crate) mod frame;
pub(crate) mod message;
pub(crate) mod mirror;
pub(crate) mod modern;
pub(crate) mod outbox;
pub(crate) mod peer;
mod salvage;

/// The MCP revisions that open with `initialize`, oldest first.
pub(crate) const REVISIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", LATEST_REVISION];
pub(crate) const LATEST_REVISION: &str = "2025-11-25";

/// How the router names itself to clients and to servers.
pub(crate) fn implementation() -> serde_json::Value {
    serde_json::json!({"name": "tool-guardian", "version": env!("CARGO_PKG_VERSION")})
}
