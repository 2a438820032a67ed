//! Runs a jq filter in a child process, where its time and memory can be bounded.

use std::fs::File;
use std::io::{Read, Write};
use std::process::ExitCode;
use std::time::Duration;

use tokio::sync::Semaphore;
use tool_guardian_ladder::recovery::jq;

use crate::own_process;

/// The hidden command that runs [`serve`].
pub const SUBCOMMAND: &str = "internal-select";
const LONGEST_FILTER: usize = 10_000;
/// The child exits with this code when its output is an error.
const REFUSED: u8 = 3;

static CHILDREN: Semaphore = Semaphore::const_new(2);

/// Each text follows the words "select gave nothing:".
#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error("it is longer than {LONGEST_FILTER} characters.")]
    TooLong,
    #[error("it could not be run: {0}.")]
    NotRun(#[from] std::io::Error),
    #[error("it ran for more than {} s and was stopped.", .0.as_secs())]
    TimedOut(Duration),
    #[error("it needed too much memory and was stopped.")]
    OutOfMemory,
    /// The child's own account of what is wrong with the filter or the data.
    #[error("{0}")]
    Refused(String),
}

/// Allows 5 s, and 1 s more for each 5 MB.
fn time_limit(bytes: u64) -> Duration {
    Duration::from_secs(5 + bytes / 5_000_000)
}

/// Returns what the filter selects from the original, for a model to read. Dropping the future kills the child.
pub async fn run(filter: &str, original: File) -> Result<String, SelectError> {
    run_with_flags(&[], filter, original).await
}

/// Does the same, but returns each output as JSON on a line of its own.
pub async fn run_for_json(filter: &str, original: File) -> Result<String, SelectError> {
    run_with_flags(&["--json"], filter, original).await
}

async fn run_with_flags(flags: &[&str], filter: &str, original: File) -> Result<String, SelectError> {
    if filter.len() > LONGEST_FILTER {
        return Err(SelectError::TooLong);
    }
    let _permit = CHILDREN.acquire().await;
    let limit = time_limit(original.metadata()?.len());
    let mut command = own_process::command(SUBCOMMAND)?;
    command.args(flags).args(["--", filter]).stdin(original);
    let output = tokio::time::timeout(limit, command.output()).await.map_err(|_| SelectError::TimedOut(limit))??;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    match output.status.code() {
        Some(0) => Ok(text),
        Some(code) if code == i32::from(REFUSED) => Err(SelectError::Refused(text)),
        _ => Err(SelectError::OutOfMemory),
    }
}

/// Runs in the child. It reads the original from standard input, and prints the selection or the error.
pub fn serve(filter: &str, as_json: bool) -> std::io::Result<ExitCode> {
    let mut original = Vec::new();
    std::io::stdin().read_to_end(&mut original)?;
    #[cfg(unix)]
    {
        let bytes = original.len() as u64;
        own_process::limit_self((400_000_000 + 30 * bytes).min(4_000_000_000), 2 * time_limit(bytes).as_secs());
    }
    let evaluate = if as_json { jq::evaluate_to_json } else { jq::evaluate };
    let selected = evaluate(filter, &String::from_utf8_lossy(&original), 2 * original.len() + 1_000_000);
    let code = if selected.is_ok() { 0 } else { REFUSED };
    std::io::stdout()
        .write_all(selected.unwrap_or_else(|error| error.to_string()).as_bytes())
        .map(|()| ExitCode::from(code))
}
