//! The side that faces the clients: their transports, and their half of the protocol.
//!
//! Three fronts speak MCP. `stdio` serves one client, `http` serves many, and `dsh` adds the requests of the DeepSeek
//! Harness bundle to `stdio`. A fourth, `proxy`, speaks the chat APIs of model servers. The other modules are shared.

pub(crate) mod catalogue_request;
mod client;
pub(crate) mod dsh;
pub(crate) mod http;
mod notifications;
mod process_limits;
pub(crate) mod proxy;
mod responder;
mod router;
mod session;
pub(crate) mod signals;
mod standard_streams;
mod stateless;
pub(crate) mod stdio;
mod suspended;
