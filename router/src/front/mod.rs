//! The side that faces the clients: their transports, and their half of the protocol.

mod bridge;
pub(crate) mod http;
mod hub;
mod listening;
mod parking;
mod responder;
mod session;
mod stateless;
mod stdio;

pub(crate) use bridge::Bridge;
#[cfg(feature = "unstable-internals")]
pub(crate) use bridge::text_calls::repaired as repaired_text_calls;
pub(crate) use stdio::{serve, termination};
