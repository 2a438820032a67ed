//! The data folder. Every file is owner-only, and several routers may use the folder at once.

pub mod approvals;
pub mod archive;
pub mod asked_calls;
pub mod audit;
pub mod call_log;
pub mod entries_file;
pub mod files;
pub mod history;
pub(crate) mod line_file;
pub mod most_used;
pub(crate) mod rotating;
pub mod shapes;
pub mod state;
pub mod tokens;
pub mod vectors;
