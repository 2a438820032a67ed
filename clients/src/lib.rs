//! Tests any MCP router that can be started as a command, with a scripted client or with real clients that talk to a
//! scripted model.
//!
//! This crate serves Tool Guardian's tests and benchmarks. Its items are not a stable interface.

pub mod agents;
pub mod archive;
pub mod careless;
pub mod conformance;
pub mod load;
pub mod loopback;
pub mod proxy;
pub mod remote;
pub mod soak;
pub mod usage;
mod wait;
pub mod web;

pub use tool_guardian_fixtures::harness::{Client, Received, Sandbox, stub_entry};
