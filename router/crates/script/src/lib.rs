//! Runs one script in QuickJS. The script can reach nothing but the [`Host`], through which it asks for its calls.
//!
//! `fence` and `source` make a function of what the model wrote, `prelude.js` defines `tools`, `result` and `console`, and
//! `interpreter` runs both. `checks` and `mistakes` explain what is wrong with a script.
//! The router does this only in a child process that it can kill.
//!
//! This crate is no public API. It changes with the `tool-guardian` command, in any release.

mod checks;
mod fence;
mod interpreter;
mod masking;
mod mistakes;
pub mod protocol;
mod source;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use interpreter::{Host, run};

/// A script that passes one of these fails. The docs state them.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The time for which a script may compute. Waiting for a call does not count.
    pub computing_time: Duration,
    pub memory_bytes: usize,
    /// Reading the archive counts as a call.
    pub calls: usize,
    /// Further calls wait their turn.
    pub calls_at_once: usize,
    /// This counts what is logged and returned.
    pub output_chars: usize,
}

pub const LIMITS: Limits = Limits {
    computing_time: Duration::from_secs(10),
    memory_bytes: 256 << 20,
    calls: 1_000,
    calls_at_once: 16,
    output_chars: 8_000_000,
};
