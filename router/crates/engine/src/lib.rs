//! The engine of Tool Guardian: it runs the configured MCP servers, and takes each call through repair and policy to
//! one of them. Start at [`Engine`].
//!
//! This crate is no public API. It changes with the `tool-guardian` command, in any release.

pub mod backend;
mod background_writer;
pub mod call;
pub mod choosing;
pub mod clients;
pub mod config;
pub mod diagnostics;
mod engine;
pub mod oauth;
mod own_process;
mod process_group;
mod process_memory;
pub mod random;
pub mod resources;
pub mod sandbox;
pub mod script_process;
pub mod search;
pub mod secret_commands;
pub mod select;
pub mod semantic;
pub mod status;
pub mod store;
pub mod tasks;
#[cfg(test)]
mod testing;
pub mod web;
pub mod wire;

pub use engine::Engine;
