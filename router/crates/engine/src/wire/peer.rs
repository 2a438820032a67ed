//! The other end of a connection, client or server, and the requests of ours that it has yet to answer.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use tool_guardian_core::json::{Json, JsonBuf, Object};

use super::Outcome;
use super::message;
use super::outbox::{Outbox, Queued};
use crate::tasks::lock;

/// `Failure` is the type in which the transport says why a request will get no reply.
pub struct Peer<Failure> {
    pub outbox: Arc<Outbox>,
    last_id: AtomicU64,
    pending: Mutex<Pending<Failure>>,
}

struct Pending<Failure> {
    waiting: FxHashMap<u64, oneshot::Sender<Result<Outcome, NoReply<Failure>>>>,
    is_gone: bool,
    /// The notifications that the peer may not have read yet, and our last id when the latest was sent.
    recent_notifications: usize,
    notified_after: u64,
}

#[derive(Debug)]
pub enum NoReply<Failure> {
    /// The connection has ended.
    Gone,
    /// This request alone has failed.
    Failed(Failure),
    /// Its time is up. The peer may still be working on it.
    Expired,
}

/// A request in flight. Dropping it unanswered cancels it.
pub struct Request<'a, Failure> {
    peer: &'a Peer<Failure>,
    outbox: &'a Outbox,
    id: u64,
    reply: oneshot::Receiver<Result<Outcome, NoReply<Failure>>>,
    needs_cancelling: bool,
}

impl<Failure> Default for Peer<Failure> {
    fn default() -> Self {
        let pending =
            Pending { waiting: FxHashMap::default(), is_gone: false, recent_notifications: 0, notified_after: 0 };
        Self { outbox: Arc::default(), last_id: AtomicU64::new(0), pending: Mutex::new(pending) }
    }
}

impl<Failure> Peer<Failure> {
    /// Sends a request and waits for its reply.
    pub async fn ask(&self, method: &str, params: Json<'_>) -> Result<Outcome, NoReply<Failure>> {
        self.request(method, params).reply().await
    }

    /// Sends a request whose answer is of no interest.
    pub fn tell(&self, method: &str, params: Json) {
        self.request(method, params).forbid_cancelling();
    }

    pub fn request(&self, method: &str, params: Json) -> Request<'_, Failure> {
        self.request_on(&self.outbox, self.next_id(), method, &params.members())
    }

    pub fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Queues a request with an id from [`Self::next_id`]. The outbox is a parameter because, over HTTP, a request to
    /// the client travels on the stream of the call that it serves.
    pub fn request_on<'a>(
        &'a self,
        outbox: &'a Outbox,
        id: u64,
        method: &str,
        params: &Object,
    ) -> Request<'a, Failure> {
        let (sender, reply) = oneshot::channel();
        {
            let mut pending = lock(&self.pending);
            if !pending.is_gone {
                pending.waiting.insert(id, sender);
            }
        }
        let message = message::request(id, method, params);
        outbox.push(Queued { request_id: Some(id), message });
        Request { peer: self, outbox, id, reply, needs_cancelling: true }
    }

    pub fn notify(&self, method: &str, params: Json) {
        self.notify_on(&self.outbox, method, params);
    }

    fn notify_on(&self, outbox: &Outbox, method: &str, params: Json) {
        {
            let mut pending = lock(&self.pending);
            pending.recent_notifications += 1;
            pending.notified_after = self.last_id.load(Ordering::Relaxed);
        }
        outbox.send_unless_congested(message::notification(method, params));
    }

    /// Some peers answer a notification with an error that has no id. Returns whether there is a notification that such
    /// an error may be about, and counts that one as answered.
    pub fn take_recent_notification(&self) -> bool {
        let mut pending = lock(&self.pending);
        let count = pending.recent_notifications;
        pending.recent_notifications = count.saturating_sub(1);
        count > 0
    }

    pub fn respond(&self, id: Json, outcome: Outcome) {
        self.outbox.send(message::response(id, outcome));
    }

    /// Hands a reply to the request that it names. A late or repeated one is dropped.
    pub fn resolve(&self, id: Json, reply: Result<Outcome, NoReply<Failure>>) {
        if let Some(id) = own_id(id) {
            self.resolve_own(id, reply);
        }
    }

    pub fn resolve_own(&self, id: u64, reply: Result<Outcome, NoReply<Failure>>) {
        let sender = {
            let mut pending = lock(&self.pending);
            if id > pending.notified_after {
                pending.recent_notifications = 0;
            }
            pending.waiting.remove(&id)
        };
        if let Some(sender) = sender {
            let _ = sender.send(reply);
        }
    }

    /// Returns the id of the request that waits for a reply, if there is exactly one.
    pub fn only_waiting(&self) -> Option<u64> {
        let pending = lock(&self.pending);
        pending.waiting.keys().next().copied().filter(|_| pending.waiting.len() == 1)
    }

    pub fn is_waiting_for(&self, id: u64) -> bool {
        lock(&self.pending).waiting.contains_key(&id)
    }

    /// Fails every request, now and from now on.
    pub fn disconnect(&self) {
        let mut pending = lock(&self.pending);
        pending.is_gone = true;
        pending.waiting.clear();
    }
}

/// Reads an id or progress token of ours. Some peers send a number back as a string, or as a float.
pub fn own_id(value: Json) -> Option<u64> {
    let text = value.string_or_text();
    text.strip_suffix(".0").unwrap_or(&text).parse().ok()
}

impl<Failure> Request<'_, Failure> {
    /// The specification does not allow the opening requests to be cancelled.
    pub fn forbid_cancelling(&mut self) {
        self.needs_cancelling = false;
    }

    /// Waits for the reply. Until it has returned, it is safe to cancel and call again.
    pub async fn reply(&mut self) -> Result<Outcome, NoReply<Failure>> {
        let reply = (&mut self.reply).await.unwrap_or(Err(NoReply::Gone));
        if !matches!(reply, Err(NoReply::Gone | NoReply::Expired)) {
            self.needs_cancelling = false;
        }
        reply
    }

    /// Gives the request up. Returns true if the peer may have received it.
    pub fn abandon(&mut self) -> bool {
        let is_gone = {
            let mut pending = lock(&self.peer.pending);
            pending.waiting.remove(&self.id);
            pending.is_gone
        };
        if !std::mem::take(&mut self.needs_cancelling) {
            return true;
        }
        let was_sent = !self.outbox.withdraw(self.id);
        let is_answered = matches!(self.reply.try_recv(), Ok(Ok(_)));
        if was_sent && !is_gone && !is_answered {
            let params = JsonBuf::from(serde_json::json!({"requestId": self.id}));
            self.peer.notify_on(self.outbox, "notifications/cancelled", params.as_json());
        }
        was_sent
    }
}

impl<Failure> Drop for Request<'_, Failure> {
    fn drop(&mut self) {
        self.abandon();
    }
}
