//! The data folder. Every file is owner-only, and several routers may use the folder at once.

pub(crate) mod approvals;
pub(crate) mod archive;
pub(crate) mod audit;
pub(crate) mod call_log;
pub(crate) mod files;
pub(crate) mod history;
pub(crate) mod ledger;
pub(crate) mod rotating;
pub(crate) mod state;
pub(crate) mod tokens;
pub(crate) mod usage;
pub(crate) mod vectors;
