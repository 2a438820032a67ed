//! The seam between a supervisor and the way in which its server is reached. Tests put a scripted server here.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::managed_server::ManagedServer;
use super::process::Process;
use super::{Connection, ServerError, ServerErrorKind, local, remote};
use crate::config::Launch;

pub(crate) trait Transport: Send + Sync {
    /// Reaches the server, carries the connection's messages and runs `serving::serve`, until one of these fails or
    /// the server is told to stop.
    fn run<'a>(&'a self, run: &'a Run) -> BoxFuture<'a, RunEnd>;
}

/// One attempt to start a server and keep it running.
pub(crate) struct Run {
    pub(super) server: Arc<ManagedServer>,
    pub(super) connection: Arc<Connection>,
    /// Whether the handshake begins by asking for revision 2026-07-28.
    pub(super) probes: bool,
    pub(super) began: Instant,
}

pub(crate) struct RunEnd {
    pub(super) error: ServerError,
    /// Whether the server read the probe before it failed, so that the probe may be the cause.
    pub(super) may_blame_probe: bool,
    /// The supervisor stops this after it has told the callers, since stopping can take seconds.
    pub(super) process: Option<Process>,
}

impl From<ServerError> for RunEnd {
    fn from(error: ServerError) -> Self {
        Self { error, may_blame_probe: false, process: None }
    }
}

/// Starts a process or opens a URL, as the server's entry says.
pub(crate) struct ConfiguredTransport;

impl Transport for ConfiguredTransport {
    fn run<'a>(&'a self, run: &'a Run) -> BoxFuture<'a, RunEnd> {
        match &run.server.config.launch {
            Launch::Stdio(command) => Box::pin(local::run(command, run)),
            Launch::Remote(remote) => Box::pin(async { remote::run(remote, run).await.into() }),
            Launch::Invalid(mistake) => {
                Box::pin(std::future::ready(ServerError::new(ServerErrorKind::InvalidEntry, mistake).into()))
            }
        }
    }
}
