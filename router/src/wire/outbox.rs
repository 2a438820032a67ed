//! The lines that wait to be written to one peer. Sending never blocks, so a peer that stops reading stalls no other.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use crate::tasks::lock;

/// Past this, the peer is not keeping up: optional messages are dropped and its requests are left unread.
const CONGESTED_BYTES: usize = 8 * 1024 * 1024;

#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    filled: Notify,
    drained: Notify,
}

#[derive(Default)]
struct Queue {
    /// Each with the id of our request, if it is one.
    lines: VecDeque<(Option<u64>, String)>,
    bytes: usize,
    closed: bool,
}

impl Outbox {
    pub(crate) fn send(&self, line: String) {
        self.push(None, line);
    }

    /// For messages that the peer can do without, such as progress.
    pub(crate) fn send_unless_congested(&self, line: String) {
        if !self.is_congested() {
            self.send(line);
        }
    }

    pub(super) fn push(&self, request: Option<u64>, mut line: String) {
        line.push('\n');
        let mut queue = lock(&self.queue);
        queue.bytes += line.len();
        queue.lines.push_back((request, line));
        self.filled.notify_one();
    }

    /// Takes a request back. True means that not one byte of it was written.
    pub(super) fn withdraw(&self, request: u64) -> bool {
        let mut queue = lock(&self.queue);
        let position = queue.lines.iter().position(|(id, _)| *id == Some(request));
        let Some((_, line)) = position.and_then(|position| queue.lines.remove(position)) else { return false };
        queue.bytes -= line.len();
        true
    }

    /// Lets [`Self::pump`] return once everything queued is written.
    pub(crate) fn close(&self) {
        lock(&self.queue).closed = true;
        self.filled.notify_one();
    }

    /// Waits until the peer has caught up.
    pub(crate) async fn room(&self) {
        while self.is_congested() {
            self.drained.notified().await;
        }
    }

    pub(crate) fn is_congested(&self) -> bool {
        lock(&self.queue).bytes > CONGESTED_BYTES
    }

    pub(crate) async fn pump(&self, mut output: impl AsyncWrite + Unpin) -> io::Result<()> {
        loop {
            let (next, closed) = {
                let mut queue = lock(&self.queue);
                let next = queue.lines.pop_front().map(|(_, line)| line);
                queue.bytes -= next.as_ref().map_or(0, String::len);
                (next, queue.closed)
            };
            match next {
                Some(line) => {
                    self.drained.notify_waiters();
                    output.write_all(line.as_bytes()).await?;
                    output.flush().await?;
                }
                None if closed => return Ok(()),
                None => self.filled.notified().await,
            }
        }
    }
}
