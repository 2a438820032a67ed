//! Answers one request exactly once, alone or as part of a batch.

use std::sync::{Arc, Mutex};

use crate::tasks::lock;
use crate::wire::message::{self, Outcome};
use crate::wire::outbox::Outbox;

pub(super) struct Responder {
    id: String,
    route: Arc<Route>,
}

/// The way back for one line, or one POST. It is dropped when the last of its requests is answered or cancelled.
pub(super) struct Route {
    outbox: Arc<Outbox>,
    batch: Option<Mutex<Vec<String>>>,
    /// The outbox is a POST's own.
    closes: bool,
}

impl Route {
    pub(super) fn new(outbox: Arc<Outbox>, is_batch: bool, closes: bool) -> Arc<Self> {
        Arc::new(Self { outbox, batch: is_batch.then(Mutex::default), closes })
    }

    pub(super) fn responder(self: &Arc<Self>, id: String) -> Responder {
        Responder { id, route: self.clone() }
    }
}

impl Responder {
    pub(super) fn id(&self) -> &str {
        &self.id
    }

    /// For what precedes the response.
    pub(super) fn outbox(&self) -> Arc<Outbox> {
        self.route.outbox.clone()
    }

    pub(super) fn respond(self, outcome: Outcome) {
        self.send(outcome);
    }

    fn send(&self, outcome: Outcome) {
        let response = message::response(&self.id, outcome);
        match &self.route.batch {
            None => self.route.outbox.send(response),
            Some(responses) => lock(responses).push(response),
        }
    }
}

impl Drop for Responder {
    /// A fault of ours must not leave the client waiting.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.send(Err(message::error(
                message::INTERNAL_ERROR,
                "Tool Guardian failed on this request. A call may have run.",
            )));
        }
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        if let Some(responses) = self.batch.as_ref().map(lock).filter(|responses| !responses.is_empty()) {
            self.outbox.send(format!("[{}]", responses.join(",")));
        }
        if self.closes {
            self.outbox.close();
        }
    }
}
