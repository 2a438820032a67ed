//! The stated limits. Passing one costs only the request that did.

pub(crate) const MESSAGE_BYTES: usize = 128 * 1024 * 1024;
pub(crate) const ARGUMENT_DEPTH: usize = 128;
pub(crate) const TOOLS: usize = 100_000;
pub(crate) const CALLS_IN_FLIGHT: usize = 1024;
