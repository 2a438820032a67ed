//! The side that faces the client: its transport, and its half of the protocol.

mod responder;
mod session;
mod stdio;

pub(crate) use stdio::{serve, termination};
