//! Recovers the tool calls that a model wrote into its text instead of making them.
//!
//! `find` reads the calls, `intent` decides whether they were meant to be made, and `repair` fits them to the tools.

mod find;
mod intent;
mod repair;

pub use find::{TextCall, find};
pub use repair::repaired;
