//! Runs a jq filter in a child process, where its time and memory can be bounded.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use tokio::sync::Semaphore;

/// The hidden command that runs [`serve`].
pub(crate) const SUBCOMMAND: &str = "internal-select";
const LONGEST_FILTER: usize = 10_000;
/// The child's exit code when its output is an error.
const REFUSED: u8 = 3;

static CHILDREN: Semaphore = Semaphore::const_new(2);

/// 5 s, and 1 s more for each 5 MB.
fn time_limit(bytes: u64) -> Duration {
    Duration::from_secs(5 + bytes / 5_000_000)
}

/// The error is a sentence for the model. Dropping the future kills the child.
pub(crate) async fn run(filter: &str, original: File) -> Result<String, String> {
    if filter.len() > LONGEST_FILTER {
        return Err(format!("it is longer than {LONGEST_FILTER} characters."));
    }
    let _place = CHILDREN.acquire().await;
    let could_not_run = |error: std::io::Error| format!("it could not be run: {error}.");
    let limit = time_limit(original.metadata().map_err(could_not_run)?.len());
    let mut command = tokio::process::Command::new(std::env::current_exe().map_err(could_not_run)?);
    command.args([SUBCOMMAND, "--", filter]).env_clear().stdin(original).stderr(Stdio::null()).kill_on_drop(true);
    let finished = tokio::time::timeout(limit, command.output()).await;
    let output = finished
        .map_err(|_| format!("it ran for more than {} s and was stopped.", limit.as_secs()))?
        .map_err(could_not_run)?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    match output.status.code() {
        Some(0) => Ok(text),
        Some(code) if code == i32::from(REFUSED) => Err(text),
        _ => Err("it needed too much memory and was stopped.".to_owned()),
    }
}

/// The child: the original on standard input, the selection or the error on standard output.
pub(crate) fn serve(filter: &str) -> std::io::Result<ExitCode> {
    let mut original = Vec::new();
    std::io::stdin().read_to_end(&mut original)?;
    #[cfg(unix)]
    limit_self(original.len() as u64);
    let selected = super::jq::evaluate(filter, &String::from_utf8_lossy(&original), 2 * original.len() + 1_000_000);
    let code = if selected.is_ok() { 0 } else { REFUSED };
    std::io::stdout().write_all(selected.unwrap_or_else(|error| error).as_bytes()).map(|()| ExitCode::from(code))
}

#[cfg(unix)]
fn limit_self(bytes: u64) {
    use rustix::process::{Resource, Rlimit, setrlimit};

    let memory = (400_000_000 + 30 * bytes).min(4_000_000_000);
    // The CPU limit ends a child whose router was killed.
    for (resource, limit) in
        [(Resource::As, memory), (Resource::Cpu, 2 * time_limit(bytes).as_secs()), (Resource::Core, 0)]
    {
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
}
