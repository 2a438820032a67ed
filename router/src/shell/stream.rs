//! The standard streams as files, and waiting for a pipe. This is what differs between systems.

use std::fs::File;
use std::io::{self, PipeReader};
use std::time::Instant;

/// Returns a file of its own for a stream, with no buffer.
#[cfg(unix)]
pub(super) fn file_of(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

#[cfg(windows)]
pub(super) fn file_of(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}

#[cfg(unix)]
pub(super) fn is_same_destination(one: &File, other: &File) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |file: &File| file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identity(one).is_some() && identity(one) == identity(other)
}

#[cfg(windows)]
pub(super) fn is_same_destination(_: &File, _: &File) -> bool {
    false
}

pub(super) struct Readiness {
    pub(super) has_input: bool,
    /// Whether the other end of the `stop` pipe has been closed.
    pub(super) is_stopped: bool,
}

#[cfg(unix)]
pub(super) fn wait(source: &File, stop: &PipeReader, deadline: Option<Instant>) -> io::Result<Readiness> {
    use rustix::event::{PollFd, PollFlags, poll};
    let mut polled = [PollFd::new(source, PollFlags::IN), PollFd::new(stop, PollFlags::IN)];
    let timeout = deadline.and_then(|deadline| deadline.saturating_duration_since(Instant::now()).try_into().ok());
    rustix::io::retry_on_intr(|| poll(&mut polled, timeout.as_ref()))?;
    let [has_input, is_stopped] = polled.map(|one| !one.revents().is_empty());
    Ok(Readiness { has_input, is_stopped })
}

/// A pipe cannot be polled here, so it is read to its end, and a report comes only with more output.
#[cfg(windows)]
pub(super) fn wait(_: &File, _: &PipeReader, _: Option<Instant>) -> io::Result<Readiness> {
    Ok(Readiness { has_input: true, is_stopped: false })
}

/// A destination that its reader has set not to block, as Node does, is waited for when it is full.
pub(super) struct Destination(pub(super) File);

impl io::Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    std::thread::sleep(std::time::Duration::from_millis(1));
                }
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
