//! What the call log says of how the router is used. Pure.

pub(crate) mod bypasses;
pub(crate) mod stats;
