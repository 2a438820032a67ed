//! Reads a process's CPU time, memory and open files from Linux's `/proc`, and sends signals to it.

use std::time::Duration;

use anyhow::{Context, Result};

/// Returns the CPU time of the threads that are still alive. The scheduler's counters give it to the nanosecond.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).context("CPU time is measured on Linux only")?;
    let nanoseconds = |thread: std::fs::DirEntry| {
        let counters = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
        counters.split(' ').next()?.parse::<u64>().ok()
    };
    Ok(Duration::from_nanos(threads.flatten().filter_map(nanoseconds).sum()))
}

pub fn resident_bytes(pid: u32) -> Result<u64> {
    kilobytes(pid, "VmRSS:").map(|count| count * 1024)
}

/// Returns the resident memory that no file backs, and that no other process can therefore share.
pub fn private_bytes(pid: u32) -> Result<u64> {
    kilobytes(pid, "RssAnon:").map(|count| count * 1024)
}

/// Returns the resident memory, with each shared page divided among the processes that have it.
pub fn proportional_bytes(pid: u32) -> Result<u64> {
    Ok(1024 * field_in(pid, "smaps_rollup", "Pss:")?.parse::<u64>()?)
}

/// Returns the process, and all that any of its threads has started.
pub fn with_descendants(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    let below = children.split_whitespace().filter_map(|child| child.parse().ok()).flat_map(with_descendants);
    below.chain([pid]).collect()
}

/// Returns the memory of a process and of its children other than stub servers.
///
/// The process may be only a launcher, with the router itself as its child.
pub(crate) fn tree_resident_bytes(pid: u32) -> Result<u64> {
    let mut total = resident_bytes(pid)?;
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    for child in children.split_whitespace().filter_map(|child| child.parse().ok()) {
        if !is_stub(child) {
            // The child may have ended since it was listed.
            total += resident_bytes(child).unwrap_or(0);
        }
    }
    Ok(total)
}

fn is_stub(pid: u32) -> bool {
    command_line(pid).contains(tool_guardian_fixtures::stub::SUBCOMMAND)
}

fn command_line(pid: u32) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

/// Returns the ids of the process's group and of its session.
pub(crate) fn group_and_session(pid: u32) -> Option<[u32; 2]> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut after_parent = stat.rsplit_once(')')?.1.split_whitespace().skip(2);
    Some([after_parent.next()?.parse().ok()?, after_parent.next()?.parse().ok()?])
}

pub fn open_files(pid: u32) -> Result<usize> {
    Ok(std::fs::read_dir(format!("/proc/{pid}/fd")).context("open files are counted on Linux only")?.count())
}

/// Returns true if the process is a stub whose script names a file in `home`. Its working directory would not show
/// that, because a router may choose any.
pub(crate) fn is_stub_of(pid: u32, home: &std::path::Path) -> bool {
    is_stub(pid) && home.file_name().is_some_and(|name| command_line(pid).contains(&*name.to_string_lossy()))
}

/// Sends SIGTERM. On a system without signals this does nothing.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn terminate(pid: u32) {
    #[cfg(unix)]
    signal(pid, rustix::process::Signal::TERM);
}

#[cfg_attr(not(unix), expect(unused_variables))]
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

/// Returns false for a zombie too, which has ended although its parent has not yet waited for it.
pub fn is_running(pid: u32) -> bool {
    field_in(pid, "status", "State:").is_ok_and(|state| state != "Z")
}

fn kilobytes(pid: u32, field: &str) -> Result<u64> {
    Ok(field_in(pid, "status", field)?.parse()?)
}

fn field_in(pid: u32, file: &str, field: &str) -> Result<String> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).context("memory is measured on Linux only")?;
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    value.map(str::to_owned).with_context(|| format!("process {pid} has no {field}"))
}
