//! A scripted MCP client and a throw-away home to run a router in. Neither shares code with the router.
//!
//! This crate serves Tool Guardian's tests and benchmarks. Its items are not a stable interface.

mod client;
mod received;
mod sandbox;
pub mod usage;

pub use client::Client;
pub use received::Received;
pub use sandbox::{Sandbox, stub_entry};
