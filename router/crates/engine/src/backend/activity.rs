//! What is going on over one connection: the calls in flight, and the server's questions to the clients.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::Instant;
use tool_guardian_core::json::JsonBuf;

use crate::clients::{LogLevel, Requester};

/// How long a server is taken to go on with a call that was cancelled.
const MAY_STILL_RUN: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Activity {
    /// The calls in flight by our request id, which is also the progress token that the server is given.
    pub(super) calls: BTreeMap<u64, Call>,
    /// The server's requests that a client has yet to answer, by the server's id for them.
    pub(super) questions: HashMap<JsonBuf, OpenQuestion>,
    /// The clients whose calls ended unanswered, and when. The server may still be working on those calls.
    abandoned: Vec<(u64, Instant)>,
    /// When the server last got an answer to a question.
    pub(super) last_answer: Option<Instant>,
    pub(super) messages_received: u64,
    pub(super) has_warned_of_noise: bool,
    /// Whether the server asked for roots at a time when the client could not be asked.
    pub(super) lacks_roots: bool,
    /// The roots that the client has given since then.
    pub(super) fetched_roots: Option<JsonBuf>,
    /// The level that the server was last told to log at.
    pub(super) log_level: Option<LogLevel>,
}

pub(super) struct Call {
    pub(super) requester: Arc<dyn Requester>,
    /// When the call was sent, or last made progress.
    pub(super) timed_from: Instant,
}

pub(super) struct OpenQuestion {
    /// The task that waits for the client's answer.
    pub(super) task: AbortHandle,
    /// The protocol does not say which call a question belongs to, only that it is this one or an older one.
    pub(super) newest_call: Option<u64>,
    pub(super) method: String,
}

impl Activity {
    /// A call's clock starts again at its last progress, and stands still while the user is being asked.
    pub(super) fn deadlines(&self, timeout: Duration, now: Instant) -> impl Iterator<Item = (u64, Instant)> {
        let is_asking = self.questions.values().any(|question| question.newest_call.is_some());
        let stood_still_until = if is_asking { Some(now) } else { self.last_answer };
        self.calls.iter().map(move |(id, call)| {
            let start = stood_still_until.map_or(call.timed_from, |until| until.max(call.timed_from));
            (*id, start + timeout)
        })
    }

    pub(super) fn note_abandoned(&mut self, call: &Call) {
        self.abandoned.retain(|(_, at)| at.elapsed() < MAY_STILL_RUN);
        self.abandoned.push((call.requester.client_id(), Instant::now()));
    }

    /// Returns the newest call, if all that the server may be working on comes from one client.
    pub(super) fn call_of_only_client(&self) -> Option<&Call> {
        let newest = self.calls.values().next_back()?;
        let client = newest.requester.client_id();
        let others_are_calling = self.calls.values().any(|call| call.requester.client_id() != client);
        let others_were_calling = self.abandoned.iter().any(|(id, at)| *id != client && at.elapsed() <= MAY_STILL_RUN);
        if others_are_calling || others_were_calling { None } else { Some(newest) }
    }
}
