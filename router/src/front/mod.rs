//! The side that faces the clients: their transports, and their half of the protocol.

pub(crate) mod http;
mod hub;
mod listening;
mod parking;
mod responder;
mod session;
mod stateless;
mod stdio;

pub(crate) use stdio::{serve, termination};
