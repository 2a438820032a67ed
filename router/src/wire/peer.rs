//! The other end of a connection, client or server, and the requests of ours that it has yet to answer.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::oneshot;

use super::message::{self, Fault, Outcome};
use super::outbox::Outbox;
use crate::json;
use crate::tasks::lock;

#[derive(Default)]
pub(crate) struct Peer {
    pub(crate) outbox: Outbox,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Result<Outcome, Fault>>>,
    gone: bool,
}

#[derive(Debug)]
pub(crate) enum NoReply {
    Gone,
    Unreadable(Fault),
}

/// A request in flight. Dropping it unanswered cancels it.
pub(crate) struct Request<'a> {
    peer: &'a Peer,
    id: u64,
    reply: oneshot::Receiver<Result<Outcome, Fault>>,
    is_open: bool,
}

impl Peer {
    /// Queues a request whose parameters may depend on its id.
    pub(crate) fn request(&self, method: &str, params: impl FnOnce(u64) -> String) -> Request<'_> {
        let (sender, reply) = oneshot::channel();
        let mut pending = lock(&self.pending);
        pending.last_id += 1;
        let id = pending.last_id;
        if !pending.gone {
            pending.waiting.insert(id, sender);
        }
        drop(pending);
        self.outbox.push(Some(id), message::request(id, method, &params(id)));
        Request { peer: self, id, reply, is_open: true }
    }

    pub(crate) async fn ask(&self, method: &str, params: &str) -> Result<Outcome, NoReply> {
        self.request(method, |_| params.to_owned()).reply().await
    }

    pub(crate) fn notify(&self, method: &str, params: &str) {
        self.outbox.send_unless_congested(message::notification(method, params));
    }

    pub(crate) fn respond(&self, id: &str, outcome: Outcome) {
        self.outbox.send(message::response(id, outcome));
    }

    /// Hands a reply to its request. A late or repeated one is dropped.
    pub(crate) fn resolve(&self, raw_id: &str, reply: Result<Outcome, Fault>) {
        if let Some(sender) = own_id(raw_id).and_then(|id| lock(&self.pending).waiting.remove(&id)) {
            let _ = sender.send(reply);
        }
    }

    /// Fails every request, now and from now on.
    pub(crate) fn hang_up(&self) {
        let mut pending = lock(&self.pending);
        pending.gone = true;
        pending.waiting.clear();
    }
}

/// Reads an id or progress token of ours. Some peers send a number back as a string.
pub(crate) fn own_id(raw: &str) -> Option<u64> {
    json::string(raw).as_deref().unwrap_or(raw).parse().ok()
}

impl Request<'_> {
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// The specification allows no cancellation of `initialize`.
    pub(crate) fn forbid_cancelling(&mut self) {
        self.is_open = false;
    }

    /// Safe to cancel and call again, until it has returned.
    pub(crate) async fn reply(&mut self) -> Result<Outcome, NoReply> {
        let reply = (&mut self.reply).await.map_err(|_| NoReply::Gone)?;
        self.is_open = false;
        reply.map_err(NoReply::Unreadable)
    }

    /// Gives the request up. True if the peer may have received it.
    pub(crate) fn abandon(&mut self) -> bool {
        if !std::mem::take(&mut self.is_open) {
            return true;
        }
        let was_waiting = lock(&self.peer.pending).waiting.remove(&self.id).is_some();
        let was_sent = !self.peer.outbox.withdraw(self.id);
        if was_sent && was_waiting {
            self.peer.notify("notifications/cancelled", &format!(r#"{{"requestId":{}}}"#, self.id));
        }
        was_sent
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        self.abandon();
    }
}
