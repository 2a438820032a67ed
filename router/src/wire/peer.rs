//! The other end of a connection, client or server, and the requests of ours that it has yet to answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::message::{self, Fault, Outcome};
use super::outbox::Outbox;
use crate::json;
use crate::tasks::lock;

#[derive(Default)]
pub(crate) struct Peer {
    pub(crate) outbox: Arc<Outbox>,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Result<Outcome, NoReply>>>,
    gone: bool,
}

#[derive(Debug)]
pub(crate) enum NoReply {
    Gone,
    Unreadable(Fault),
    /// The transport failed for this request alone. `cause` is a sentence.
    Lost {
        may_have_run: bool,
        cause: String,
    },
}

/// A request in flight. Dropping it unanswered cancels it.
pub(crate) struct Request<'a> {
    peer: &'a Peer,
    outbox: &'a Outbox,
    id: u64,
    reply: oneshot::Receiver<Result<Outcome, NoReply>>,
    is_open: bool,
}

impl Peer {
    /// Queues a request whose parameters may depend on its id.
    pub(crate) fn request(&self, method: &str, params: impl FnOnce(u64) -> String) -> Request<'_> {
        self.request_on(&self.outbox, method, params)
    }

    /// Over HTTP, a request to the client travels on the stream of the call that it serves.
    pub(crate) fn request_on<'a>(
        &'a self,
        outbox: &'a Outbox,
        method: &str,
        params: impl FnOnce(u64) -> String,
    ) -> Request<'a> {
        let (sender, reply) = oneshot::channel();
        let mut pending = lock(&self.pending);
        pending.last_id += 1;
        let id = pending.last_id;
        if !pending.gone {
            pending.waiting.insert(id, sender);
        }
        drop(pending);
        outbox.push(Some(id), message::request(id, method, &params(id)));
        Request { peer: self, outbox, id, reply, is_open: true }
    }

    pub(crate) async fn ask(&self, method: &str, params: &str) -> Result<Outcome, NoReply> {
        self.request(method, |_| params.to_owned()).reply().await
    }

    /// A request whose answer is of no interest.
    pub(crate) fn tell(&self, method: &str, params: &str) {
        self.request(method, |_| params.to_owned()).forbid_cancelling();
    }

    pub(crate) fn notify(&self, method: &str, params: &str) {
        self.outbox.send_unless_congested(message::notification(method, params));
    }

    pub(crate) fn respond(&self, id: &str, outcome: Outcome) {
        self.outbox.send(message::response(id, outcome));
    }

    /// Hands a reply to its request. A late or repeated one is dropped.
    pub(crate) fn resolve(&self, raw_id: &str, reply: Result<Outcome, NoReply>) {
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

    /// For the opening requests, which the specification does not allow to be cancelled.
    pub(crate) fn forbid_cancelling(&mut self) {
        self.is_open = false;
    }

    /// Safe to cancel and call again, until it has returned.
    pub(crate) async fn reply(&mut self) -> Result<Outcome, NoReply> {
        let reply = (&mut self.reply).await.map_err(|_| NoReply::Gone)?;
        self.is_open = false;
        reply
    }

    /// Gives the request up. True if the peer may have received it.
    pub(crate) fn abandon(&mut self) -> bool {
        let was_waiting = lock(&self.peer.pending).waiting.remove(&self.id).is_some();
        if !std::mem::take(&mut self.is_open) {
            return true;
        }
        let was_sent = !self.outbox.withdraw(self.id);
        if was_sent && was_waiting {
            let params = format!(r#"{{"requestId":{}}}"#, self.id);
            self.outbox.send_unless_congested(message::notification("notifications/cancelled", &params));
        }
        was_sent
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        self.abandon();
    }
}
