//! What a process uses, without its children, as Linux reports it.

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
