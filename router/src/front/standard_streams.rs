//! Standard input and output as streams that the runtime can poll.
//!
//! Tokio's own handles pass every read and write through another thread, which triples the time that is added to a
//! call. So pipes and sockets (Node hands its children sockets) are polled directly, and only files and terminals use
//! those handles.

use tokio::io::{AsyncRead, AsyncWrite};

pub(super) struct StandardStreams {
    pub(super) input: Box<dyn AsyncRead + Send + Unpin>,
    pub(super) output: Box<dyn AsyncWrite + Send + Unpin>,
    /// This must live for as long as the streams are used.
    pub(super) saved_modes: SavedModes,
}

/// Puts the blocking mode back when it is dropped, because a shell may share the descriptors.
#[derive(Default)]
pub(super) struct SavedModes {
    #[cfg(unix)]
    flags: Vec<(std::os::fd::OwnedFd, rustix::fs::OFlags)>,
}

impl StandardStreams {
    pub(super) fn open() -> Self {
        let streams = Self {
            input: Box::new(tokio::io::stdin()),
            output: Box::new(tokio::io::stdout()),
            saved_modes: SavedModes::default(),
        };
        #[cfg(unix)]
        let streams = unix::polled_directly(streams);
        streams
    }
}

#[cfg(unix)]
mod unix {
    use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

    use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
    use tokio::net::unix::pipe::{Receiver, Sender};

    use super::{SavedModes, StandardStreams};

    pub(super) fn polled_directly(mut streams: StandardStreams) -> StandardStreams {
        if let Some(Ok(input)) =
            streams.saved_modes.non_blocking(std::io::stdin().as_fd()).map(Receiver::from_owned_fd_unchecked)
        {
            streams.input = Box::new(input);
        }
        if let Some(Ok(output)) =
            streams.saved_modes.non_blocking(std::io::stdout().as_fd()).map(Sender::from_owned_fd_unchecked)
        {
            streams.output = Box::new(output);
        }
        streams
    }

    impl SavedModes {
        /// Returns a non-blocking copy of `fd`, if it is a pipe or a socket.
        fn non_blocking(&mut self, fd: BorrowedFd) -> Option<OwnedFd> {
            if !matches!(FileType::from_raw_mode(fstat(fd).ok()?.st_mode), FileType::Fifo | FileType::Socket) {
                return None;
            }
            let flags = fcntl_getfl(fd).ok()?;
            let copy = fd.try_clone_to_owned().ok()?;
            self.flags.push((fd.try_clone_to_owned().ok()?, flags));
            fcntl_setfl(fd, flags | OFlags::NONBLOCK).ok()?;
            Some(copy)
        }
    }

    impl Drop for SavedModes {
        fn drop(&mut self) {
            for (fd, flags) in self.flags.iter().rev() {
                let _ = fcntl_setfl(fd, *flags);
            }
        }
    }
}
