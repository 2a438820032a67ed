//! The side that faces the clients: their transports, and their half of the protocol.
//!
//! There are three fronts. `stdio` serves one client, `http` serves many, and `dsh` adds the requests of the DeepSeek
//! Harness bundle to `stdio`. The other modules are what they share.

mod client;
pub(crate) mod dsh;
pub(crate) mod http;
mod notifications;
mod process_limits;
mod responder;
mod router;
mod session;
pub(crate) mod signals;
mod standard_streams;
mod stateless;
pub(crate) mod stdio;
mod suspended;
