//! What a process uses, as Linux reports it, and how to end one.

use std::time::Duration;

use anyhow::{Context, Result};

/// Summed over the threads that are alive, from the scheduler's nanosecond counters.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).context("CPU time is measured on Linux only")?;
    let nanoseconds = |thread: std::fs::DirEntry| {
        std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
    };
    Ok(Duration::from_nanos(threads.flatten().filter_map(nanoseconds).sum()))
}

pub fn resident_bytes(pid: u32) -> Result<u64> {
    kilobytes(pid, "VmRSS:").map(|count| count * 1024)
}

/// With the children that are no stubs: a launcher may stand above the router.
pub(crate) fn tree_resident_bytes(pid: u32) -> Result<u64> {
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    let is_router = |child: &u32| {
        let words = std::fs::read_to_string(format!("/proc/{child}/cmdline")).unwrap_or_default();
        !words.contains(tool_guardian_fixtures::stub::SUBCOMMAND)
    };
    let children = children.split_whitespace().filter_map(|child| child.parse().ok()).filter(is_router);
    Ok(resident_bytes(pid)? + children.filter_map(|child| resident_bytes(child).ok()).sum::<u64>())
}

pub fn open_files(pid: u32) -> Result<usize> {
    Ok(std::fs::read_dir(format!("/proc/{pid}/fd")).context("open files are counted on Linux only")?.count())
}

/// Makes sure that an old process id has not gone to another program.
pub(crate) fn runs_in(pid: u32, folder: &std::path::Path) -> bool {
    std::fs::read_link(format!("/proc/{pid}/cwd"))
        .is_ok_and(|cwd| folder.canonicalize().is_ok_and(|folder| folder == cwd))
}

pub fn terminate(pid: u32) {
    #[cfg(unix)]
    signal(pid, rustix::process::Signal::TERM);
}

pub(crate) fn kill(pid: u32) {
    #[cfg(unix)]
    signal(pid, rustix::process::Signal::KILL);
}

#[cfg(unix)]
fn signal(pid: u32, signal: rustix::process::Signal) {
    if let Some(pid) = pid.try_into().ok().and_then(rustix::process::Pid::from_raw) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

pub fn peak_resident_bytes(pid: u32) -> Result<u64> {
    kilobytes(pid, "VmHWM:").map(|count| count * 1024)
}

/// A zombie has ended; only its parent has yet to notice.
pub fn is_running(pid: u32) -> bool {
    status_field(pid, "State:").is_ok_and(|state| state != "Z")
}

fn kilobytes(pid: u32, field: &str) -> Result<u64> {
    Ok(status_field(pid, field)?.parse()?)
}

fn status_field(pid: u32, field: &str) -> Result<String> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).context("memory is measured on Linux only")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    value.map(str::to_owned).with_context(|| format!("process {pid} has no {field}"))
}
