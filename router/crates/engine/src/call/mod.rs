//! One call of one tool: what goes into [`crate::Engine::invoke`], what comes out, and the steps between.

pub(crate) mod admission;
mod asking;
mod context;
mod enforcement;
mod error;
mod learning;
mod loop_guard;
mod passed_results;
mod pipeline;
mod preparation;
mod refused_once;
mod result;
mod value;

use tool_guardian_core::arguments::Envelope;
use tool_guardian_core::catalogue::Located;
use tool_guardian_core::json::{Json, JsonBuf};

use crate::sandbox::Denial;
pub use context::{CallContext, Caller};
pub(crate) use enforcement::Enforcer;
pub use error::{CallError, CallErrorKind};
pub use loop_guard::REFUSED_AFTER_REPEATS;
pub use passed_results::{Passed, PassingError, Size};
pub(crate) use pipeline::Pipeline;
pub(crate) use refused_once::RefusedOnce;
pub use result::ToolResult;
pub use value::value_of_text;

pub struct CallRequest {
    pub envelope: Envelope,
    /// If this is set, only a tool that is annotated as read-only may run.
    pub must_be_read_only: bool,
    /// The positions of the servers whose apps the call may come from, and not from a model.
    pub servers_with_apps: Vec<usize>,
    /// A script repeats a call on purpose, so the loop guard does not count its calls.
    pub is_from_script: bool,
}

impl CallRequest {
    /// `tool` may be a bare name or `server.tool`. `arguments` must be an object.
    pub fn new(server: Option<&str>, tool: &str, arguments: Json) -> Self {
        Self::of_envelope(Envelope::direct(server, tool, arguments))
    }

    pub fn of_envelope(envelope: Envelope) -> Self {
        Self { envelope, must_be_read_only: false, servers_with_apps: Vec::new(), is_from_script: false }
    }
}

/// The server has answered. The result may still say that the tool failed.
pub struct ToolOutput {
    pub result: ToolResult,
    pub target: Located,
    /// The arguments as they were sent, without the fixed ones, which may be secret.
    pub arguments: JsonBuf,
    /// The `select`, `grep` and `max_chars` that came with the call, as one object. They have not been applied.
    pub filter: Option<JsonBuf>,
    pub passed: Passed,
    /// What the server's sandbox has probably denied it, if the result is a failure.
    pub denial: Option<Box<Denial>>,
    /// Whether this is the caller's first result since the server lost its state in a restart.
    pub follows_restart: bool,
    /// How often in a row this call has now given this result.
    pub repeats: usize,
    /// Whether an app reads this result, so that it must stay as the server gave it.
    pub is_for_app: bool,
}
