//! Serves one client on standard input and output, until the input ends or a signal comes.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use super::Bridge;
use super::hub::Hub;
use super::session::Session;
use crate::backend::{Audience, Host};
use crate::config::Config;
use crate::wire::frame::MessageReader;

/// After the end of input, for requests that were piped in ahead of it.
const FINISH_REQUESTS: Duration = Duration::from_secs(3);
const FLUSH: Duration = Duration::from_millis(500);

pub(crate) async fn serve(config: Config, bridge: Option<Bridge>) {
    let terminated = termination();
    let (input, output, _modes) = streams();
    let host = Arc::new(Host::default());
    let hub = Hub::start(config, Audience::of_one(host.clone()));
    if let Some(bridge) = bridge {
        let _ = hub.bridge.set(bridge);
    }
    let session = Session::new(hub.clone(), host.clone(), hub.log.for_process());

    let writing = host.clone();
    let mut writer = tokio::spawn(async move { writing.peer.outbox.pump(output).await });
    let (reading, receiving) = (host.clone(), session.clone());
    let mut reader = tokio::spawn(async move {
        let mut messages = MessageReader::new(input);
        while let Some(incoming) = messages.next().await {
            receiving.receive(incoming, None);
            // A client that does not read its replies gets no more of them made.
            reading.peer.outbox.room().await;
        }
        reading.peer.hang_up();
        let _ = timeout(FINISH_REQUESTS, receiving.hub.idle()).await;
    });
    tokio::select! {
        _ = &mut reader => {}
        _ = &mut writer => {}
        () = terminated => {}
    }

    reader.abort();
    hub.audience.is_closing.send_replace(true);
    hub.surface().fleet.stop().await;
    let flushed = async {
        hub.idle().await;
        host.peer.outbox.close();
        if !writer.is_finished() {
            let _ = writer.await;
        }
    };
    let _ = timeout(FLUSH, flushed).await;
}

/// Listens from now on, and ends at the first TERM, INT or HUP.
#[cfg(unix)]
pub(crate) fn termination() -> impl Future<Output = ()> {
    use std::task::Poll;
    use tokio::signal::unix::{SignalKind, signal};

    let kinds = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()];
    let mut signals: Vec<_> = kinds.into_iter().filter_map(|kind| signal(kind).ok()).collect();
    std::future::poll_fn(move |context| {
        if signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready()) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
}

#[cfg(not(unix))]
pub(crate) async fn termination() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

#[cfg(not(unix))]
fn streams() -> (Input, Output, ()) {
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()), ())
}

/// Pipes and sockets (Node hands its children sockets) are polled directly. Tokio's own handles, kept for files and
/// terminals, pass every read and write through another thread, which triples the time added to a call.
#[cfg(unix)]
fn streams() -> (Input, Output, unix::Modes) {
    use std::os::fd::AsFd;
    use tokio::net::unix::pipe;

    let mut modes = unix::Modes::default();
    let input =
        modes.non_blocking(std::io::stdin().as_fd()).and_then(|fd| pipe::Receiver::from_owned_fd_unchecked(fd).ok());
    let output =
        modes.non_blocking(std::io::stdout().as_fd()).and_then(|fd| pipe::Sender::from_owned_fd_unchecked(fd).ok());
    (
        input.map_or_else(|| Box::new(tokio::io::stdin()) as Input, |input| Box::new(input)),
        output.map_or_else(|| Box::new(tokio::io::stdout()) as Output, |output| Box::new(output)),
        modes,
    )
}

#[cfg(unix)]
mod unix {
    use std::os::fd::{BorrowedFd, OwnedFd};

    use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};

    /// Puts the blocking mode back when dropped: a shell may share the descriptors.
    #[derive(Default)]
    pub(super) struct Modes(Vec<(OwnedFd, OFlags)>);

    impl Modes {
        /// A non-blocking copy of `fd`, if it is a pipe or a socket.
        pub(super) fn non_blocking(&mut self, fd: BorrowedFd) -> Option<OwnedFd> {
            if !matches!(FileType::from_raw_mode(fstat(fd).ok()?.st_mode), FileType::Fifo | FileType::Socket) {
                return None;
            }
            let (flags, copy) = (fcntl_getfl(fd).ok()?, fd.try_clone_to_owned().ok()?);
            self.0.push((fd.try_clone_to_owned().ok()?, flags));
            fcntl_setfl(fd, flags | OFlags::NONBLOCK).ok().map(|()| copy)
        }
    }

    impl Drop for Modes {
        fn drop(&mut self) {
            for (fd, flags) in self.0.iter().rev() {
                let _ = fcntl_setfl(fd, *flags);
            }
        }
    }
}
