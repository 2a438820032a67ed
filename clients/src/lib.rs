//! Drives any router as a command: with a scripted client, and with real ones in front of a scripted model.
//!
//! This crate serves Tool Guardian's tests and benchmarks. Its items are not a stable interface.

pub mod agents;
pub mod careless;
pub mod conformance;
pub mod load;
pub mod loopback;
pub mod remote;
pub mod soak;
pub mod usage;
pub mod web;

pub use tool_guardian_fixtures::harness::{Client, Received, Sandbox, stub_entry};
