//! The ladder on the shell: runs a command or reads a pipe, and shortens what it prints.
//!
//! There are two ways. Through a pipe, `relay` holds the output back, and `held_output` decides what to show and when.
//! With `in_place`, the command writes to its file itself, and the text there is replaced when it ends.

pub(crate) mod command_kind;
pub(crate) mod gemini_hook;
mod held_output;
pub(crate) mod in_place;
pub(crate) mod process;
pub(crate) mod relay;
pub(crate) mod script;
pub(crate) mod shortener;
#[cfg(unix)]
mod signals;
mod stream;
mod watchdog;
