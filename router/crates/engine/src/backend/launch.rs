//! Gets a local server ready to be started: reads its secrets, downloads its package, and wraps it in its sandbox.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::process::{Process, spawn_failure};
use super::{ServerError, ServerErrorKind};
use crate::config::{Command, Sandbox};
use crate::sandbox::{self, Confined, Download, Reach, SandboxError};
use crate::{secret_commands, tasks};

const PAUSE_WHILE_LOCKED: Duration = Duration::from_millis(100);

pub(super) struct Ready {
    pub(super) command: Command,
    pub(super) reach: Option<Reach>,
    /// The server is started all the same, because its package may be there. If that fails, this is the cause.
    pub(super) failed_download: Option<ServerError>,
}

/// Each step that runs a program has `limit`.
pub(super) async fn prepare(command: &Command, limit: Duration) -> Result<Ready, ServerError> {
    let with_secrets = secret_commands::with_variables(command, limit).await;
    let command = with_secrets.map_err(|error| ServerError::new(ServerErrorKind::SecretNotRead, error))?;
    let Some(sandbox) = command.sandbox.clone() else {
        return Ok(Ready { command, reach: None, failed_download: None });
    };
    let download = Download::of(&command, &sandbox);
    let failed_download = match &download {
        Some(download) => download_once(download, (&command, &sandbox), limit).await?,
        None => None,
    };
    let Confined { command, reach } =
        confine(&command, move |command| sandbox::confine(command, &sandbox, download.as_ref())).await?;
    Ok(Ready { command, reach: Some(reach), failed_download })
}

/// Returns the error of a download that ran and failed.
async fn download_once(
    download: &Download,
    (command, sandbox): (&Command, &Sandbox),
    limit: Duration,
) -> Result<Option<ServerError>, ServerError> {
    if download.is_done() {
        return Ok(None);
    }
    let attempt = async {
        // Another router may be downloading the same package.
        let _lock = loop {
            match download.try_lock().map_err(|error| not_confined(command, error))? {
                Some(lock) => break lock,
                None => sleep(PAUSE_WHILE_LOCKED).await,
            }
        };
        if download.is_done() {
            return Ok(None);
        }
        let (step, sandbox) = (download.clone(), sandbox.clone());
        let confined = confine(command, move |command| step.confined(command, &sandbox)).await?;
        let failure = run_to_end(&confined.command).await?;
        if failure.is_none() {
            download.note_done().map_err(|error| not_confined(command, error))?;
        }
        Ok(failure)
    };
    timeout(limit, attempt).await.unwrap_or_else(|_| {
        let message = format!("Its package was not downloaded within {} s (startTimeout).", limit.as_secs_f64());
        Err(ServerError::new(ServerErrorKind::StartTimeout, message))
    })
}

async fn run_to_end(command: &Command) -> Result<Option<ServerError>, ServerError> {
    let (process, stdin, mut stdout) = Process::spawn(command)?;
    drop(stdin);
    let mut process = EndedOnDrop(process);
    let drain = tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
    let has_succeeded = process.0.wait_for_exit().await.is_some_and(|status| status.success());
    drain.abort();
    if has_succeeded {
        return Ok(None);
    }
    let error = ServerError::new(ServerErrorKind::Ended, "Its package could not be downloaded into its sandbox.");
    Ok(Some(error.with_stderr_tail(&process.0.stderr_tail(&command.secrets).await)))
}

/// Nothing that a download has started may live on with its access to the network.
struct EndedOnDrop(Process);

impl Drop for EndedOnDrop {
    fn drop(&mut self) {
        self.0.kill();
    }
}

/// Working out a sandbox reads the disk, so it leaves the serving thread.
async fn confine(
    command: &Command,
    work: impl FnOnce(&Command) -> Result<Confined, SandboxError> + Send + 'static,
) -> Result<Confined, ServerError> {
    let copy = command.clone();
    tasks::blocking(move || work(&copy)).await.map_err(|error| not_confined(command, error))
}

fn not_confined(command: &Command, error: SandboxError) -> ServerError {
    match error {
        SandboxError::NotFound => spawn_failure(command, &std::io::ErrorKind::NotFound.into()),
        error => ServerError::new(ServerErrorKind::NotConfined, format_args!("It was not started, because {error}.")),
    }
}
