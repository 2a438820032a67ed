//! Summarises what the call log says of how the router is used. Nothing here does I/O.

pub(crate) mod bypasses;
pub(crate) mod page;
pub(crate) mod stats;
