//! The messages that wait to be written to one peer. Sending never blocks, so a peer that stops reading stalls no other.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker, ready};

use tokio::io::AsyncWrite;
use tokio::sync::Notify;
use tool_guardian_core::json::JsonBuf;

use super::line_writer::LineWriter;
use crate::tasks::lock;

/// Past this the peer is not keeping up, so its requests are left unread.
const CONGESTED_BYTES: usize = 8 * 1024 * 1024;
/// A reply that queues behind no more than this is not held up noticeably.
const SHORT_QUEUE_BYTES: usize = 64 * 1024;
/// When this much waits besides our own requests, optional messages are dropped.
const MOST_UNSOLICITED_BYTES: usize = 4 * 1024 * 1024;
/// A message in the queue takes about this much memory besides its text.
const BYTES_PER_ENTRY: usize = 64;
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
    /// The part of `bytes` that is our own requests.
    request_bytes: usize,
    is_closed: bool,
    has_written: bool,
    /// This is set for as long as [`Outbox::write_to`] runs.
    writer: Option<LineWriter>,
}

impl Outbox {
    pub fn send(&self, message: JsonBuf) {
        self.push(Queued { request_id: None, message });
    }

    /// Sends a message that the peer can do without, such as progress.
    pub fn send_unless_congested(&self, message: JsonBuf) {
        if !self.is_full_of_replies() {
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
        queue.bytes += queued.size();
        queue.request_bytes += queued.request_id.map_or(0, |_| queued.size());
        queue.messages.push_back(queued);
        // A pipe nearly always takes the line at once, and then the task that writes need not be woken.
        let is_next = queue.messages.len() == 1 && queue.writer.as_ref().is_some_and(LineWriter::is_idle);
        if is_next && let Poll::Ready(Ok(())) = self.poll_write_all(&mut queue, &mut Context::from_waker(Waker::noop()))
        {
            return;
        }
        self.filled.notify_one();
    }

    /// Takes a request back. Returns true if not one byte of it was written.
    pub(super) fn withdraw(&self, request_id: u64) -> bool {
        let mut queue = lock(&self.queue);
        let position = queue.messages.iter().position(|queued| queued.request_id == Some(request_id));
        let Some(withdrawn) = position.and_then(|position| queue.messages.remove(position)) else { return false };
        self.note_removal(&mut queue, &withdrawn);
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

    pub fn waiting_bytes(&self) -> usize {
        lock(&self.queue).bytes
    }

    /// Returns whether the peer leaves the replies and notifications for it unread.
    pub fn is_full_of_replies(&self) -> bool {
        let queue = lock(&self.queue);
        queue.bytes - queue.request_bytes > MOST_UNSOLICITED_BYTES
    }

    pub fn is_short(&self) -> bool {
        self.waiting_bytes() <= SHORT_QUEUE_BYTES
    }

    /// Waits until the peer is keeping up.
    pub async fn wait_for_room(&self) {
        while self.waiting_bytes() > CONGESTED_BYTES {
            self.drained.notified().await;
        }
    }

    /// Waits until the peer has all but caught up.
    pub async fn wait_until_short(&self) {
        while !self.is_short() {
            self.drained.notified().await;
        }
    }

    /// Waits for the next message. Returns `None` once the outbox is closed and empty. It is safe to cancel.
    pub async fn next(&self) -> Option<Queued> {
        loop {
            let filled = self.filled.notified();
            {
                let mut queue = lock(&self.queue);
                if let Some(next) = self.pop(&mut queue) {
                    return Some(next);
                }
                if queue.is_closed {
                    return None;
                }
            }
            filled.await;
        }
    }

    /// Writes each message as a line, until the outbox is closed and empty. Dropping the future drops `output`.
    pub async fn write_to(&self, output: impl AsyncWrite + Send + Unpin + 'static) -> io::Result<()> {
        lock(&self.queue).writer = Some(LineWriter::new(output));
        let _writing = Writing(self);
        loop {
            let filled = self.filled.notified();
            let was_closed = lock(&self.queue).is_closed;
            poll_fn(|context| self.poll_write_all(&mut lock(&self.queue), context)).await?;
            if was_closed {
                return Ok(());
            }
            filled.await;
        }
    }

    fn poll_write_all(&self, queue: &mut Queue, context: &mut Context) -> Poll<io::Result<()>> {
        while let Some(writer) = &mut queue.writer {
            ready!(writer.poll_finish(context))?;
            let (Some(next), Some(writer)) = (self.pop(queue), &mut queue.writer) else { break };
            writer.begin(next.message.into_string());
        }
        Poll::Ready(Ok(()))
    }

    fn pop(&self, queue: &mut Queue) -> Option<Queued> {
        let next = queue.messages.pop_front()?;
        self.note_removal(queue, &next);
        queue.has_written = true;
        Some(next)
    }

    fn note_removal(&self, queue: &mut Queue, removed: &Queued) {
        if queue.bytes > SHORT_QUEUE_BYTES {
            self.drained.notify_waiters();
        }
        queue.bytes -= removed.size();
        queue.request_bytes -= removed.request_id.map_or(0, |_| removed.size());
    }
}

impl Queued {
    fn size(&self) -> usize {
        self.message.byte_len() + BYTES_PER_ENTRY
    }
}

/// Drops the outbox's writer when it is dropped, which closes the stream.
struct Writing<'a>(&'a Outbox);

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        lock(&self.0.queue).writer = None;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::io::{AsyncReadExt, DuplexStream, duplex};
    use tokio::task::JoinHandle;
    use tool_guardian_core::json;

    use super::*;

    async fn on_a_pipe_of(bytes: usize) -> (Arc<Outbox>, JoinHandle<io::Result<()>>, DuplexStream) {
        let (output, other_end) = duplex(bytes);
        let outbox = Arc::new(Outbox::default());
        let shared = outbox.clone();
        let writer = tokio::spawn(async move { shared.write_to(output).await });
        tokio::task::yield_now().await;
        (outbox, writer, other_end)
    }

    #[tokio::test]
    async fn lines_that_a_pipe_takes_in_pieces_arrive_whole_and_in_order() {
        let (outbox, writer, mut other_end) = on_a_pipe_of(8).await;
        for text in ["a", "longer than the pipe", "b"] {
            outbox.send(json::quote(text));
        }
        outbox.close();
        let mut received = String::new();
        other_end.read_to_string(&mut received).await.unwrap();
        assert_eq!(received, "\"a\"\n\"longer than the pipe\"\n\"b\"\n");
        writer.await.unwrap().unwrap();
    }

    #[tokio::test]
    async fn only_a_request_of_which_nothing_is_written_can_be_withdrawn() {
        let (outbox, _writer, _other_end) = on_a_pipe_of(8).await;
        for id in [1, 2] {
            outbox.push(Queued { request_id: Some(id), message: json::quote("longer than the pipe") });
        }
        assert_eq!([1, 2].map(|id| outbox.withdraw(id)), [false, true]);
    }

    #[tokio::test]
    async fn a_broken_pipe_ends_the_writer_and_an_aborted_writer_closes_its_pipe() {
        let (outbox, writer, other_end) = on_a_pipe_of(8).await;
        drop(other_end);
        outbox.send(json::quote("a"));
        assert_eq!(writer.await.unwrap().unwrap_err().kind(), io::ErrorKind::BrokenPipe);

        let (_outbox, writer, mut other_end) = on_a_pipe_of(8).await;
        writer.abort();
        assert_eq!(other_end.read(&mut [0]).await.unwrap(), 0);
    }
}
