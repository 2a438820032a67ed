//! The docs state these limits. A request that exceeds one is refused, and no other request is affected.

pub const MESSAGE_BYTES: usize = 128 * 1024 * 1024;
pub const ARGUMENT_DEPTH: usize = 128;
pub const SCHEMA_BYTES: usize = 2 * 1024 * 1024;
pub const SCHEMA_DEPTH: usize = 256;
pub const TOOLS: usize = 100_000;
pub const BATCH_MESSAGES: usize = 1024;
pub const CALLS_PER_SERVER: usize = 1024;
pub const REQUESTS_IN_FLIGHT: usize = 8 * CALLS_PER_SERVER;
pub const HTTP_BODY_BYTES: usize = 16 * 1024 * 1024;
pub const HTTP_CONNECTIONS: usize = 2048;
pub const HTTP_SESSIONS: usize = 1024;
