//! Why a server cannot be used, or why one request to it has no reply.

use std::fmt;

use tool_guardian_core::text;

use crate::sandbox::Denial;
use crate::wire::message::Fault;

const TAIL_LINES: usize = 12;
const TAIL_CHARS: usize = 1200;

/// Code decides by the public fields. The words are for people and models, and may change.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerError {
    pub kind: ServerErrorKind,
    /// The status with which a remote server, or its authorization server, answered.
    pub http_status: Option<u16>,
    /// Whether the request may have reached the server. If so, it must not be sent again.
    pub may_have_run: bool,
    /// What its sandbox has probably denied it. This is read from its standard error.
    pub denial: Option<Box<Denial>>,
    /// One or more whole sentences about the server, with its secrets masked.
    message: String,
    /// The last lines that a local server wrote to its standard error, each indented on a line of its own.
    stderr_tail: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ServerErrorKind {
    /// Its entry in the config is wrong.
    InvalidEntry,
    /// Its program could not be started.
    CommandNotRun,
    /// A program that prints one of its secrets has failed.
    SecretNotRead,
    /// The system cannot confine it, or a path in its sandbox is wrong.
    NotConfined,
    /// Its process or its connection has ended.
    Ended,
    /// The router has stopped it.
    Stopped,
    /// The router has stopped it, because it was unused for its `idleTimeout`.
    Unused,
    StartTimeout,
    CallTimeout,
    /// It is running, and answers nothing.
    Unresponsive,
    /// Too much that was sent to it is still unread.
    NotReading,
    /// No HTTP response came.
    Unreachable,
    LoginRequired,
    CredentialsRefused,
    TokenNotRefreshed,
    RateLimited,
    /// It answered with an HTTP status that none of the other kinds explains.
    HttpRefusal,
    SessionLost,
    /// It answered one of the router's own requests with a JSON-RPC error.
    RpcRefusal {
        code: Option<i32>,
    },
    /// Its reply came, and cannot be read as a message.
    Unreadable(Fault),
    /// Its reply is missing, cut off or not what MCP prescribes.
    BadReply,
    /// It asked for input that did not come, or was given input that it had not asked for.
    InputMismatch,
    TooManyTools,
}

/// Why a caller's request has no reply.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("The server stopped. {0}")]
    ServerStopped(ServerError),
    /// The server is still there.
    #[error("{0}")]
    RequestFailed(ServerError),
}

impl ServerError {
    /// Makes an error before which nothing has run.
    pub(crate) fn new(kind: ServerErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self { kind, http_status: None, may_have_run: false, denial: None, message, stderr_tail: String::new() }
    }

    pub(super) fn after_sending(kind: ServerErrorKind, message: impl fmt::Display) -> Self {
        Self { may_have_run: true, ..Self::new(kind, message) }
    }

    pub(super) fn stopped() -> Self {
        Self::new(ServerErrorKind::Stopped, "The router is shutting down, or this server's entry has changed.")
    }

    pub(super) fn too_many_tools() -> Self {
        Self::new(ServerErrorKind::TooManyTools, "Its tools would take the router past its limit of 100,000 tools.")
    }

    pub(super) fn too_large_listing() -> Self {
        Self::new(ServerErrorKind::TooManyTools, "Its list of tools is over the limit of 128 MiB.")
    }

    pub(super) fn with_may_have_run(self, may_have_run: bool) -> Self {
        Self { may_have_run, ..self }
    }

    pub(super) fn with_status(self, status: reqwest::StatusCode) -> Self {
        Self { http_status: Some(status.as_u16()), ..self }
    }

    /// Keeps the last lines of `stderr`, whose secrets must be masked.
    pub(super) fn with_stderr_tail(self, stderr: &str) -> Self {
        let mut lines: Vec<_> = stderr.lines().map(text::one_line).filter(|line| !line.is_empty()).collect();
        // The cause stands above the frames of a stack trace, and would be pushed out by them.
        lines.retain(|line| !(line.starts_with("at ") && line.contains(':')));
        let mut stderr_tail = String::new();
        for line in lines.iter().rev().take(TAIL_LINES) {
            if stderr_tail.len() < TAIL_CHARS {
                stderr_tail.insert_str(0, &format!("\n  {}", text::clip(line, 400)));
            }
        }
        Self { stderr_tail, ..self }
    }

    pub(super) fn with_denial(self, denial: Option<Denial>) -> Self {
        Self { denial: denial.map(Box::new), ..self }
    }

    pub(super) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    /// Returns the message without the server's own output, which may hold a call's arguments.
    pub(super) fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)?;
        if let Some(denial) = &self.denial {
            write!(formatter, " Its sandbox probably denied it {}.", denial.what)?;
        }
        if self.stderr_tail.is_empty() {
            Ok(())
        } else {
            write!(formatter, " Its last stderr lines:{}", self.stderr_tail)
        }
    }
}

impl std::error::Error for ServerError {}

impl SendError {
    pub fn cause(&self) -> &ServerError {
        let (Self::ServerStopped(cause) | Self::RequestFailed(cause)) = self;
        cause
    }
}
