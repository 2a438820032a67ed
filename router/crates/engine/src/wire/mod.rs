//! JSON-RPC over lines of JSON text. Nothing here knows what a tool is.

mod error;
pub mod event_stream;
pub mod frame;
pub mod headers;
mod id_scanner;
mod line_writer;
pub(crate) mod lists;
pub mod message;
pub mod outbox;
pub mod peer;
pub mod stateless;

use tool_guardian_core::json::JsonBuf;

pub use error::RpcError;

/// The `result` or the `error` of a response.
pub type Outcome = Result<JsonBuf, RpcError>;

/// The MCP revisions that open with `initialize`, oldest first.
pub const REVISIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", LATEST_REVISION];
pub const LATEST_REVISION: &str = "2025-11-25";

/// Returns the name and version that the router gives to clients and to servers.
pub fn implementation() -> serde_json::Value {
    serde_json::json!({"name": "tool-guardian", "version": env!("CARGO_PKG_VERSION")})
}
