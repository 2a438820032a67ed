//! Answers one request exactly once, alone or as part of a batch.

use std::sync::{Arc, Mutex};

use tool_guardian_core::json::JsonBuf;
use tool_guardian_engine::tasks::lock;
use tool_guardian_engine::wire::outbox::Outbox;
use tool_guardian_engine::wire::{Outcome, RpcError, message};

pub(super) struct Responder {
    id: JsonBuf,
    path: Arc<ReturnPath>,
}

/// The way back for one line or one POST. It is dropped when the last of its requests is answered or cancelled.
pub(super) struct ReturnPath {
    pub(super) outbox: Arc<Outbox>,
    /// The responses to a batch are collected here, and sent as one array.
    pub(super) batch: Option<Mutex<Vec<JsonBuf>>>,
    /// A POST has an outbox of its own, which is closed after the last response.
    pub(super) closes_outbox: bool,
}

impl Responder {
    pub(super) fn new(id: JsonBuf, path: &Arc<ReturnPath>) -> Self {
        Self { id, path: path.clone() }
    }

    pub(super) fn id(&self) -> &JsonBuf {
        &self.id
    }

    /// Returns the outbox for what precedes the response, such as progress.
    pub(super) fn outbox(&self) -> Arc<Outbox> {
        self.path.outbox.clone()
    }

    pub(super) fn respond(self, outcome: Outcome) {
        self.send(outcome);
    }

    fn send(&self, outcome: Outcome) {
        let response = message::response(self.id.as_json(), outcome);
        match &self.path.batch {
            None => self.path.outbox.send(response),
            Some(responses) => lock(responses).push(response),
        }
    }
}

pub(super) fn panic_error() -> RpcError {
    RpcError::internal("Tool Guardian failed on this request. A call may have run.")
}

impl Drop for Responder {
    /// A fault of ours must not leave the client waiting.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.send(Err(panic_error()));
        }
    }
}

impl Drop for ReturnPath {
    fn drop(&mut self) {
        if let Some(responses) = self.batch.as_ref().map(lock).filter(|responses| !responses.is_empty()) {
            self.outbox.send(JsonBuf::array(responses.iter().map(JsonBuf::as_json)));
        }
        if self.closes_outbox {
            self.outbox.close();
        }
    }
}
