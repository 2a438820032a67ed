//! Why a call has no result.

use tool_guardian_core::arguments::{Problems, Unreadable};
use tool_guardian_core::breach::Breach;
use tool_guardian_core::catalogue::Located;
use tool_guardian_core::catalogue::names::Miss;

use super::PassingError;
use crate::backend::{SendError, ServerError, ServerState};
use crate::wire::Outcome;

/// Its text is a short line for a person. The words for a model are the surface's, which makes them from the kind.
#[derive(Debug, thiserror::Error)]
#[error("{kind}")]
pub struct CallError {
    pub kind: Box<CallErrorKind>,
    /// The tool that was meant, once its name has been resolved.
    pub target: Option<Located>,
}

#[derive(Debug, thiserror::Error)]
pub enum CallErrorKind {
    #[error("the call names no tool")]
    NoToolNamed { server: Option<String> },
    #[error("{0}")]
    UnknownName(Miss),
    #[error("its server is {}. {}", .state.label(), .state.error().map(ToString::to_string).unwrap_or_default())]
    Unavailable { server: usize, state: ServerState },
    #[error("the tool is no longer offered by its server")]
    Withdrawn,
    #[error("{0}")]
    UnreadableArguments(Unreadable),
    #[error("a $result in the args {0}")]
    ResultNotPassed(PassingError),
    #[error("the arguments do not fit the tool: {}", .0.lines.join("; "))]
    InvalidArguments(Problems),
    /// The arguments fail only in ways that the server may accept, so the same call will be sent if it is made again.
    #[error("the arguments do not fit the tool's schema, and are sent if the call is repeated: {}", .0.lines.join("; "))]
    DisputedArguments(Problems),
    #[error("its server has too many calls in flight")]
    ServerBusy { server: usize },
    #[error("the policy rule {} refused the call: {}", .0.rule, .0.reason)]
    Refused(Breach),
    #[error("the same call has given the same result several times in a row")]
    Looping,
    #[error("{0}")]
    NoReply(SendError),
    /// Only the client can act on this answer, so it must get it as it is. It arises only for a requester that has a
    /// continuation.
    #[error("the server needs something from the client")]
    ForClient(Outcome),
}

impl CallError {
    /// Returns whether the call may have reached the server. If so, it must not simply be sent again.
    pub fn may_have_run(&self) -> bool {
        match &*self.kind {
            CallErrorKind::NoReply(error) => error.cause().may_have_run,
            CallErrorKind::ForClient(_) => true,
            _ => false,
        }
    }

    /// Returns the status with which a remote server refused.
    pub fn http_status(&self) -> Option<u16> {
        self.server_error()?.http_status
    }

    pub fn server_error(&self) -> Option<&ServerError> {
        match &*self.kind {
            CallErrorKind::NoReply(error) => Some(error.cause()),
            CallErrorKind::Unavailable { state, .. } => state.error(),
            _ => None,
        }
    }
}
