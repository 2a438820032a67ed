//! Other programs' config files: finding their servers, moving them behind the router, and undoing that.

pub(crate) mod carry;
pub(crate) mod change;
pub(crate) mod client;
pub(crate) mod draft;
mod edit;
pub(crate) mod installs;
mod merge;
pub(crate) mod own;
pub(crate) mod registration;
mod rules;
pub(crate) mod source;
