//! The lines that wait to be written to one peer. Sending never blocks, so a peer that stops reading stalls no other.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use crate::tasks::lock;

/// Past this, the peer is not keeping up: optional messages are dropped and its requests are left unread.
const CONGESTED_BYTES: usize = 8 * 1024 * 1024;

/// For a client that may have no stream open at all.
const MOST_WAITING_NEWS: usize = 256;

#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    filled: Notify,
    drained: Notify,
    closing: Notify,
}

#[derive(Default)]
struct Queue {
    /// Each with the id of our request, if it is one.
    lines: VecDeque<(Option<u64>, String)>,
    bytes: usize,
    closed: bool,
    has_written: bool,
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

    pub(crate) fn send_unless_backed_up(&self, line: String) {
        if lock(&self.queue).lines.len() < MOST_WAITING_NEWS {
            self.send(line);
        }
    }

    pub(super) fn push(&self, request: Option<u64>, mut line: String) {
        line.push('\n');
        let mut queue = lock(&self.queue);
        if queue.closed {
            return;
        }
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

    /// Nothing more goes in. What is queued still comes out.
    pub(crate) fn close(&self) {
        lock(&self.queue).closed = true;
        self.filled.notify_waiters();
        self.closing.notify_waiters();
    }

    pub(crate) async fn closed(&self) {
        let closing = self.closing.notified();
        if !lock(&self.queue).closed {
            closing.await;
        }
    }

    /// Closed and empty.
    pub(crate) fn is_spent(&self) -> bool {
        let queue = lock(&self.queue);
        queue.closed && queue.lines.is_empty()
    }

    pub(crate) fn has_written(&self) -> bool {
        lock(&self.queue).has_written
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

    /// The next line, with the id of our request if it is one. `None` once it is spent. Safe to cancel.
    pub(crate) async fn next(&self) -> Option<(Option<u64>, String)> {
        loop {
            let filled = self.filled.notified();
            {
                let mut queue = lock(&self.queue);
                if let Some(next) = queue.lines.pop_front() {
                    (queue.bytes, queue.has_written) = (queue.bytes - next.1.len(), true);
                    self.drained.notify_waiters();
                    return Some(next);
                }
                if queue.closed {
                    return None;
                }
            }
            filled.await;
        }
    }

    pub(crate) async fn pump(&self, mut output: impl AsyncWrite + Unpin) -> io::Result<()> {
        while let Some((_, line)) = self.next().await {
            output.write_all(line.as_bytes()).await?;
            output.flush().await?;
        }
        Ok(())
    }
}
