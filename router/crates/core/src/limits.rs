//! The docs state these limits. A request that exceeds one is refused, and no other request is affected.

pub const MESSAGE_BYTES: usize = 128 * 1024 * 1024;
pub const ARGUMENT_DEPTH: usize = 128;
pub const TOOLS: usize = 100_000;
pub const CALLS_IN_FLIGHT: usize = 1024;
pub const HTTP_BODY_BYTES: usize = 16 * 1024 * 1024;
pub const HTTP_CONNECTIONS: usize = 2048;
pub const HTTP_SESSIONS: usize = 1024;
