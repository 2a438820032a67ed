//! The messages that wait to be written to one peer. Sending never blocks, so a peer that stops reading stalls no other.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tool_guardian_core::json::JsonBuf;

use crate::tasks::lock;

/// Past this the peer is not keeping up, so optional messages are dropped and its requests are left unread.
const CONGESTED_BYTES: usize = 8 * 1024 * 1024;
/// An HTTP client may have no stream open at all, so only this many notifications wait for it.
const MOST_WAITING_NOTIFICATIONS: usize = 256;

#[derive(Default)]
pub struct Outbox {
    queue: Mutex<Queue>,
    filled: Notify,
    drained: Notify,
    closing: Notify,
}

pub struct Queued {
    /// This is set if the message is a request of ours.
    pub request_id: Option<u64>,
    pub message: JsonBuf,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Queued>,
    bytes: usize,
    is_closed: bool,
    has_written: bool,
}

impl Outbox {
    pub fn send(&self, message: JsonBuf) {
        self.push(Queued { request_id: None, message });
    }

    /// Sends a message that the peer can do without, such as progress.
    pub fn send_unless_congested(&self, message: JsonBuf) {
        if !self.is_congested() {
            self.send(message);
        }
    }

    /// Sends a notification that belongs to no request, unless many are waiting already.
    pub fn send_unless_many_wait(&self, message: JsonBuf) {
        if lock(&self.queue).messages.len() < MOST_WAITING_NOTIFICATIONS {
            self.send(message);
        }
    }

    pub(super) fn push(&self, queued: Queued) {
        let mut queue = lock(&self.queue);
        if queue.is_closed {
            return;
        }
        queue.bytes += queued.message.byte_len();
        queue.messages.push_back(queued);
        self.filled.notify_one();
    }

    /// Takes a request back. Returns true if not one byte of it was written.
    pub(super) fn withdraw(&self, request_id: u64) -> bool {
        let mut queue = lock(&self.queue);
        let position = queue.messages.iter().position(|queued| queued.request_id == Some(request_id));
        let Some(withdrawn) = position.and_then(|position| queue.messages.remove(position)) else { return false };
        queue.bytes -= withdrawn.message.byte_len();
        true
    }

    /// Lets nothing more in. What is queued still comes out.
    pub fn close(&self) {
        lock(&self.queue).is_closed = true;
        self.filled.notify_waiters();
        self.closing.notify_waiters();
    }

    pub async fn wait_until_closed(&self) {
        let closing = self.closing.notified();
        if !lock(&self.queue).is_closed {
            closing.await;
        }
    }

    pub fn is_closed_and_empty(&self) -> bool {
        let queue = lock(&self.queue);
        queue.is_closed && queue.messages.is_empty()
    }

    pub fn has_written(&self) -> bool {
        lock(&self.queue).has_written
    }

    pub fn is_congested(&self) -> bool {
        lock(&self.queue).bytes > CONGESTED_BYTES
    }

    /// Waits until the peer has caught up.
    pub async fn wait_for_room(&self) {
        while self.is_congested() {
            self.drained.notified().await;
        }
    }

    /// Waits for the next message. Returns `None` once the outbox is closed and empty. It is safe to cancel.
    pub async fn next(&self) -> Option<Queued> {
        loop {
            let filled = self.filled.notified();
            {
                let mut queue = lock(&self.queue);
                if let Some(next) = queue.messages.pop_front() {
                    if queue.bytes > CONGESTED_BYTES {
                        self.drained.notify_waiters();
                    }
                    queue.bytes -= next.message.byte_len();
                    queue.has_written = true;
                    return Some(next);
                }
                if queue.is_closed {
                    return None;
                }
            }
            filled.await;
        }
    }

    /// Writes each message as a line, until the outbox is closed and empty.
    pub async fn write_to(&self, mut output: impl AsyncWrite + Unpin) -> io::Result<()> {
        while let Some(queued) = self.next().await {
            let mut line = queued.message.into_string();
            line.push('\n');
            output.write_all(line.as_bytes()).await?;
            output.flush().await?;
        }
        Ok(())
    }
}
