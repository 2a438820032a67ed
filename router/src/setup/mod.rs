//! Finds the servers in clients' config files, moves them behind the router, and undoes that.
//!
//! A server moves only if nothing about it would change. `convert` translates its entry, `guards` reads what else the
//! client says about it, and each names an `obstacle` for whatever it cannot carry. `transfer` puts the two together,
//! for `install` and `import` alike.

pub(crate) mod change;
pub(crate) mod client;
pub(crate) mod client_variables;
mod convert;
pub(crate) mod draft;
mod edit;
pub(crate) mod guards;
pub(crate) mod hook;
pub(crate) mod installs;
mod locations;
mod merge;
mod obstacle;
mod program;
pub(crate) mod registration;
mod repository;
pub(crate) mod router_config;
mod sharing;
mod shell;
pub(crate) mod source;
pub(crate) mod target;
mod timeouts;
pub(crate) mod transfer;
pub(crate) mod values;
