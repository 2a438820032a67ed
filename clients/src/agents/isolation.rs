//! Runs a client in a network namespace that has only loopback, if the system allows that.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::{Job, Outcome, TURN_SUBCOMMAND};

/// The process namespace ends whatever a client leaves running.
const NAMESPACES: [&str; 5] = ["--net", "--pid", "--fork", "--mount-proc", "--kill-child"];

pub(super) fn run(own_program: &Path, job: &Job) -> Result<Vec<Outcome>> {
    let unshare_flags = working_unshare_flags();
    let mut command = match unshare_flags {
        Some(flags) => in_namespaces(flags),
        // `env` runs its arguments as a command, as the other branch does, and isolates nothing.
        None => Command::new("env"),
    };
    command.arg(own_program).args([TURN_SUBCOMMAND, &serde_json::to_string(job)?]);
    let output = command.stderr(Stdio::inherit()).output()?;
    let mut outcomes: Vec<Outcome> = serde_json::from_slice(&output.stdout).context("the run gave no result")?;
    for outcome in &mut outcomes {
        outcome.is_isolated = unshare_flags.is_some();
    }
    Ok(outcomes)
}

/// Root can create the namespaces as it is. Another user needs `--map-root-user`, which a system may forbid.
fn working_unshare_flags() -> Option<&'static [&'static str]> {
    let candidates: [&[&str]; 2] = [&[], &["--map-root-user"]];
    candidates.into_iter().find(|flags| {
        let status = in_namespaces(flags).arg("true").stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    })
}

/// Returns a command that runs the arguments which are added to it in new namespaces, with loopback switched on.
fn in_namespaces(flags: &[&str]) -> Command {
    let mut command = Command::new("unshare");
    command.args(flags).args(NAMESPACES).args(["sh", "-c", "ip link set lo up && \"$@\"", "sh"]);
    command
}
