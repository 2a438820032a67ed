//! Starts this program again for work that a model wrote, and that must not be able to stall the router.

use std::path::PathBuf;
use std::process::Stdio;

use tokio::process::Command;

/// Returns the command for a hidden subcommand. Its process has no variables, and ends when it is dropped.
pub(crate) fn command(subcommand: &str) -> std::io::Result<Command> {
    let mut command = Command::new(program()?);
    command.arg(subcommand).env_clear().stderr(Stdio::null()).kill_on_drop(true);
    Ok(command)
}

pub(crate) fn program() -> std::io::Result<PathBuf> {
    // An upgrade replaces the file of a running router. Linux still has the old one under this name.
    if cfg!(target_os = "linux") { Ok(PathBuf::from("/proc/self/exe")) } else { std::env::current_exe() }
}

/// Runs in the child. The limit on CPU time also ends a child whose router was killed.
#[cfg(unix)]
pub(crate) fn limit_self(memory_bytes: u64, cpu_seconds: u64) {
    use rustix::process::{Resource, Rlimit, setrlimit};

    let limits = [(Resource::As, memory_bytes), (Resource::Cpu, cpu_seconds), (Resource::Core, 0)];
    for (resource, limit) in limits {
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
}

/// Runs in the child. With no descriptor to spare, it can open no file and no socket.
#[cfg(unix)]
pub(crate) fn forbid_opening() -> std::io::Result<()> {
    use rustix::process::{Resource, Rlimit, setrlimit};

    Ok(setrlimit(Resource::Nofile, Rlimit { current: Some(0), maximum: Some(0) })?)
}
