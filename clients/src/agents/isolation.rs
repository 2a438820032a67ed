//! Runs a job where only loopback exists, if the system allows that.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::{Job, Outcome, TURN_SUBCOMMAND};

/// The process namespace ends whatever a client leaves running.
const NAMESPACES: [&str; 5] = ["--net", "--pid", "--fork", "--mount-proc", "--kill-child"];

pub(super) fn run(own_program: &Path, job: &Job) -> Result<Vec<Outcome>> {
    let works =
        |more: &&[&str]| isolated(more).arg("true").stderr(Stdio::null()).status().is_ok_and(|status| status.success());
    let flags = [&[][..], &["--map-root-user"]].into_iter().find(works);
    let mut command = flags.map_or_else(|| Command::new("env"), isolated);
    let output = command
        .arg(own_program)
        .args([TURN_SUBCOMMAND, &serde_json::to_string(job)?])
        .stderr(Stdio::inherit())
        .output()?;
    let outcomes: Vec<Outcome> = serde_json::from_slice(&output.stdout).context("the run gave no result")?;
    Ok(outcomes.into_iter().map(|outcome| Outcome { is_isolated: flags.is_some(), ..outcome }).collect())
}

fn isolated(more: &[&str]) -> Command {
    let mut command = Command::new("unshare");
    command.args(more).args(NAMESPACES).args(["sh", "-c", "ip link set lo up && \"$@\"", "sh"]);
    command
}
