//! The servers behind the router. Each has a supervisor, which is a task that starts, lists, watches and restarts it.
//!
//! Nothing here reads a call's arguments or result, or knows the policy.

mod activity;
mod cache;
mod call_in_flight;
mod connection;
mod error;
mod handshake;
mod idleness;
mod inbox;
mod input_rounds;
mod last_run;
mod launch;
mod local;
mod managed_server;
mod masked_errors;
mod pages;
mod process;
mod remote;
mod requests;
mod roots;
#[cfg(test)]
mod scripted;
mod server_set;
mod serving;
mod sign_in;
mod state;
mod subscriptions;
mod supervisor;
mod task_calls;
#[cfg(test)]
mod tests;
mod transport;

pub(crate) use cache::cached_listing;
pub(crate) use connection::Connection;
pub use error::{SendError, ServerError, ServerErrorKind};
pub(crate) use managed_server::ListingFilter;
pub(crate) use pages::all_pages;
pub use server_set::ServerSet;
pub use state::ServerState;
pub use subscriptions::Subscription;
pub(crate) use transport::{ConfiguredTransport, Transport};
