//! Keeps the system's limits on a process from ending the router, or undercutting the limits that it states.

#[cfg(unix)]
pub(super) fn prepare_for_serving() {
    use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
    use tokio::signal::unix::{SignalKind, signal};
    use tool_guardian_core::limits;

    // Writing past `ulimit -f` kills a process, unless it handles this signal. Then the write only fails. The handler
    // stays for good, and a server that is started does not inherit it.
    let _ = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()));

    // The usual soft limit is 1,024 open files, and each connection and each call to a remote server takes one.
    const OPEN_FILES: u64 = (limits::HTTP_CONNECTIONS + limits::REQUESTS_IN_FLIGHT) as u64;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(OPEN_FILES, |hard| hard.min(OPEN_FILES));
    if current.is_some_and(|soft| soft < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

#[cfg(not(unix))]
pub(super) fn prepare_for_serving() {}
