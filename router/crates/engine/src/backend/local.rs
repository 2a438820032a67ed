//! One run of a server that is a process, reached through its standard input and output.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::process::ChildStdout;
use tokio::time::timeout;
use tool_guardian_core::masking::Secrets;

use super::handshake::Probe;
use super::launch::{self, Ready};
use super::process::{Process, UnreadInput};
use super::transport::{Run, RunEnd};
use super::{Connection, ServerError, ServerErrorKind, masked_errors, serving};
use crate::config::Command;
use crate::wire::frame::MessageReader;

/// How long to wait for replies that were still in the pipe when the server exited.
const WAIT_FOR_LAST_OUTPUT: Duration = Duration::from_millis(300);
const PROBE_PATIENCE: Duration = Duration::from_millis(250);

pub(super) async fn run(command: &Command, run: &Run) -> RunEnd {
    let Run { server, connection, probes, .. } = run;
    let ready = tokio::select! {
        biased;
        () = server.wait_until_stopping() => Err(ServerError::stopped()),
        ready = launch::prepare(command, server.config.start_timeout) => ready,
    };
    let Ready { command, reach, failed_download } = match ready {
        Ok(ready) => ready,
        Err(error) => return error.into(),
    };
    if let Some(reach) = reach {
        connection.reach.get_or_init(|| Arc::new(reach));
    }
    let (mut process, stdin, stdout) = match Process::spawn(&command) {
        Ok(spawned) => spawned,
        Err(error) => return error.into(),
    };
    if let Some(id) = process.id() {
        connection.process_id.get_or_init(|| id);
    }
    let unread_input = UnreadInput::of(&stdin);
    let outbox = connection.peer.outbox.clone();
    let mut writer = tokio::spawn(async move { outbox.write_to(stdin).await });
    let mut reader = tokio::spawn(read_messages(stdout, connection.clone(), command.secrets.clone()));

    let was_seen_reading = AtomicBool::new(false);
    let has_been_read = async {
        unread_input.wait_until_empty().await;
        was_seen_reading.store(true, Ordering::Relaxed);
    };
    // Where the pipe cannot be measured, a server that hangs on the probe looks like one that is slow to start.
    let probes = *probes && unread_input.is_measurable();
    let probe = Probe { has_been_read, patience: PROBE_PATIENCE, can_detect_hang: true };
    let failure = tokio::select! {
        biased;
        () = server.wait_until_stopping() => Some(ServerError::stopped()),
        _ = process.wait_for_exit() => None,
        _ = &mut reader => None,
        _ = &mut writer => None,
        error = serving::serve(run, probes.then_some(probe)) => Some(error.reworded(|text| command.secrets.mask(text))),
    };

    let has_read_everything = connection.peer.outbox.has_written() && unread_input.is_empty();
    let may_blame_probe = probes && (was_seen_reading.into_inner() || has_read_everything);
    // Dropping both ends closes the server's input, which asks it to exit. Only on Linux does this hold an end.
    #[cfg(target_os = "linux")]
    drop(unread_input);
    writer.abort();
    connection.want_health_check();
    let mut error = match failure {
        Some(error) => error,
        None => {
            if !reader.is_finished() {
                let _ = timeout(WAIT_FOR_LAST_OUTPUT, &mut reader).await;
            }
            process.exit_error().await
        }
    };
    if !matches!(error.kind, ServerErrorKind::Stopped | ServerErrorKind::Unused) {
        let stderr = process.stderr_tail(&command.secrets).await;
        error = match failed_download.filter(|_| connection.start_time.get().is_none()) {
            Some(cause) => cause,
            None => {
                let denial = connection.reach.get().and_then(|reach| reach.denial_at_exit(&stderr));
                error.with_stderr_tail(&stderr).with_denial(denial)
            }
        };
    }
    reader.abort();
    RunEnd { error, may_blame_probe, process: Some(process) }
}

async fn read_messages(stdout: ChildStdout, connection: Arc<Connection>, secrets: Secrets) {
    let mut messages = MessageReader::new(stdout);
    while let Some(incoming) = messages.next().await {
        let is_response = incoming.is_response();
        for message in incoming {
            connection.receive(masked_errors::mask(message, &|text| secrets.mask(text)), None);
        }
        connection.clients.wait_for_room(is_response).await;
    }
}
