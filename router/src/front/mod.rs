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
pub(crate) use stdio::{serve, termination};
