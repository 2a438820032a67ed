//! Finds the servers in clients' config files, moves them behind the router, and undoes that.

pub(crate) mod change;
mod claude_code;
pub(crate) mod client;
pub(crate) mod convert;
pub(crate) mod draft;
mod edit;
pub(crate) mod guards;
pub(crate) mod hook;
pub(crate) mod installs;
mod merge;
mod policy;
mod references;
pub(crate) mod registration;
pub(crate) mod router_config;
mod rules;
pub(crate) mod source;
pub(crate) mod target;
pub(crate) mod values;
