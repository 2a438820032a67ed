//! Answers one request exactly once, alone or as part of a batch.

use std::sync::{Arc, Mutex};

use crate::backend::Host;
use crate::tasks::lock;
use crate::wire::message::{self, Outcome};

pub(super) struct Responder {
    id: String,
    route: Route,
}

#[derive(Clone)]
pub(super) enum Route {
    Alone(Arc<Host>),
    Batch(Arc<Batch>),
}

/// Sent when the last of its requests has been answered or cancelled.
pub(super) struct Batch {
    host: Arc<Host>,
    responses: Mutex<Vec<String>>,
}

impl Route {
    pub(super) fn new_batch(host: Arc<Host>) -> Self {
        Self::Batch(Arc::new(Batch { host, responses: Mutex::default() }))
    }

    pub(super) fn responder(&self, id: String) -> Responder {
        Responder { id, route: self.clone() }
    }
}

impl Responder {
    pub(super) fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn respond(self, outcome: Outcome) {
        self.send(outcome);
    }

    fn send(&self, outcome: Outcome) {
        match &self.route {
            Route::Alone(host) => host.peer.respond(&self.id, outcome),
            Route::Batch(batch) => lock(&batch.responses).push(message::response(&self.id, outcome)),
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

impl Drop for Batch {
    fn drop(&mut self) {
        let responses = lock(&self.responses);
        if !responses.is_empty() {
            self.host.peer.outbox.send(format!("[{}]", responses.join(",")));
        }
    }
}
