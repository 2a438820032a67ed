//! The stated limits. Passing one costs only the request that did.

pub(crate) const MESSAGE_BYTES: usize = 128 * 1024 * 1024;
pub(crate) const ARGUMENT_DEPTH: usize = 128;
pub(crate) const TOOLS: usize = 100_000;
pub(crate) const CALLS_IN_FLIGHT: usize = 1024;
pub(crate) const HTTP_BODY_BYTES: usize = 16 * 1024 * 1024;
pub(crate) const HTTP_CONNECTIONS: usize = 2048;
pub(crate) const HTTP_SESSIONS: usize = 1024;
