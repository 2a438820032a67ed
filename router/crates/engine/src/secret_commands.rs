//! Runs the programs that print a server's secrets. Nothing that they print, on either stream, is ever shown.

use std::process::Stdio;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use tool_guardian_core::masking::{self, Secrets};

use crate::config::{Command, Remote, SecretCommand, TOKEN_VARIABLE};
use crate::process_group;

const MOST_BYTES: u64 = 64 * 1024;
/// A password manager may leave an agent behind, which holds the pipe open.
const WAIT_FOR_LAST_OUTPUT: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("The command `{program}` that gives its {name} {fault}.")]
pub struct SecretError {
    program: String,
    name: String,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("was not found. Install it, or give its full path, with each argument as an item of its own")]
    NotFound,
    #[error("could not be run: {0}")]
    NotRun(std::io::Error),
    #[error("failed ({0}). Its output may be secret, so run it in a terminal to see why")]
    Failed(std::process::ExitStatus),
    #[error("did not end within {0} s (startTimeout). It may be waiting to be unlocked")]
    TimedOut(f64),
    #[error("printed nothing")]
    Empty,
    #[error("printed more than the limit of 64 KiB")]
    TooLong,
    #[error("printed something other than text")]
    NotText,
    #[error("printed more than the one line of text that a header takes")]
    NotOneLine,
}

/// Returns the command with all its variables. The programs run one by one, since each may ask the user to unlock.
pub(crate) async fn with_variables(command: &Command, limit: Duration) -> Result<Command, SecretError> {
    let mut command = command.clone();
    for source in std::mem::take(&mut command.secret_env) {
        let value = value_of(&source, limit, &mut command.secrets).await?;
        command.env.push((source.name, value));
    }
    Ok(command)
}

pub async fn with_headers(remote: &Remote, limit: Duration) -> Result<Remote, SecretError> {
    let mut remote = remote.clone();
    for source in std::mem::take(&mut remote.secret_headers) {
        let value = value_of(&source, limit, &mut remote.secrets).await?;
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(&source.name), HeaderValue::try_from(value.trim()))
        else {
            return Err(SecretError::of(&source, Fault::NotOneLine));
        };
        value.set_sensitive(true);
        remote.headers.insert(name, value);
    }
    Ok(remote)
}

async fn value_of(source: &SecretCommand, limit: Duration, secrets: &mut Secrets) -> Result<String, SecretError> {
    let printed = run(source, limit).await.and_then(as_text).map_err(|fault| SecretError::of(source, fault))?;
    secrets.add_secret(&printed);
    for line in printed.lines() {
        secrets.add_secret(line);
    }
    Ok(format!("{}{printed}", source.prefix))
}

async fn run(source: &SecretCommand, limit: Duration) -> Result<Vec<u8>, Fault> {
    let mut command = process_group::command(&source.program, |child| {
        child.args(&source.args).envs(source.dotenv.iter().cloned()).env_remove(TOKEN_VARIABLE);
        child.current_dir(&source.folder).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    });
    let mut child = command.spawn().map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => Fault::NotFound,
        _ => Fault::NotRun(error),
    })?;
    let mut stdout = child.stdout().take().ok_or(Fault::Empty)?.take(MOST_BYTES + 1);
    let mut printed = Vec::new();
    let ended = timeout(limit, async {
        let mut read =
            std::pin::pin!(async { while stdout.read_buf(&mut printed).await.is_ok_and(|bytes| bytes > 0) {} });
        tokio::select! {
            () = &mut read => None,
            status = child.inner_mut().wait() => {
                let _ = timeout(WAIT_FOR_LAST_OUTPUT, read).await;
                Some(status)
            }
        }
    });
    let outcome = match ended.await {
        _ if printed.len() as u64 > MOST_BYTES => Err(Fault::TooLong),
        Ok(Some(status)) => Ok(status),
        Ok(None) => timeout(limit, child.inner_mut().wait()).await.map_err(|_| Fault::TimedOut(limit.as_secs_f64())),
        Err(_) => Err(Fault::TimedOut(limit.as_secs_f64())),
    };
    let status = outcome.inspect_err(|_| drop(child.start_kill()))?.map_err(Fault::NotRun)?;
    if status.success() { Ok(printed) } else { Err(Fault::Failed(status)) }
}

/// Programs end their output with a line break, which is no part of the secret.
fn as_text(printed: Vec<u8>) -> Result<String, Fault> {
    let text = String::from_utf8(printed).ok().filter(|text| !text.contains('\0')).ok_or(Fault::NotText)?;
    if text.trim().is_empty() { Err(Fault::Empty) } else { Ok(text.trim_end_matches(['\r', '\n']).to_owned()) }
}

impl SecretError {
    fn of(source: &SecretCommand, fault: Fault) -> Self {
        let typed = source.program.to_string_lossy();
        // What follows a space may be arguments, and so may be secret.
        let program = masking::program(typed.split(' ').next().unwrap_or_default());
        Self { program, name: tool_guardian_core::text::one_line(&source.name), fault }
    }
}
