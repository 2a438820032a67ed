//! What is going on over one connection: the calls in flight, and the server's questions to the clients.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::Instant;
use tool_guardian_core::json::JsonBuf;

use crate::clients::{LogLevel, Requester};
use crate::wire::{RpcError, stateless};

/// How long a server is taken to go on with a call that was cancelled.
const MAY_STILL_RUN: Duration = Duration::from_secs(30);
const MOST_UNTRACED_ERRORS: usize = 64;

#[derive(Default)]
pub(super) struct Activity {
    /// The calls in flight by our request id, which is also the progress token that the server is given.
    pub(super) calls: BTreeMap<u64, Call>,
    /// The id of the last call that was sent, whether or not it has ended.
    pub(super) newest_call: Option<u64>,
    /// The server's requests that a client has yet to answer, by the server's id for them.
    pub(super) questions: HashMap<JsonBuf, OpenQuestion>,
    /// The clients whose calls ended unanswered, and when. The server may still be working on those calls.
    abandoned: HashMap<u64, Instant>,
    /// The errors that named no request, oldest first, each with the newest call that it can be about.
    untraced_errors: Vec<(u64, RpcError)>,
    /// Since when a client of revision 2026-07-28 has had a question. No request is open until it comes back.
    pub(super) question_with_client: Option<Instant>,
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
    /// The id of the call's latest request. Only a call that runs as a task has more than one.
    pub(super) request: u64,
    /// A capability that the server wanted for this call, and that its client does not have.
    pub(super) lacked_capability: Option<String>,
}

pub(super) struct OpenQuestion {
    /// The task that waits for the client's answer.
    pub(super) task: AbortHandle,
    /// The protocol does not say which call a question belongs to, only that it is this one or an older one.
    pub(super) newest_call: Option<u64>,
    pub(super) method: String,
    pub(super) client_id: u64,
    pub(super) bytes: usize,
}

/// Which calls a message that names none may be about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counting {
    AllCalls,
    /// A client of revision 2026-07-28 need never come back with an answer, and nothing shows that it has gone. So a call
    /// that was waiting for one before the newest was sent is left out, or it would keep all others from being asked.
    WorkingCalls,
}

impl Activity {
    /// Returns each call's latest request, and when its time is up.
    pub(super) fn deadlines(&self, timeout: Duration, now: Instant) -> impl Iterator<Item = (u64, Instant)> {
        self.calls.values().map(move |call| (call.request, self.deadline(call, timeout, now)))
    }

    /// A call's clock starts again at its last progress, and stands still while its own client is being asked.
    pub(super) fn deadline(&self, call: &Call, timeout: Duration, now: Instant) -> Instant {
        let client = call.requester.client_id();
        let is_asked = self.questions_of_calls().any(|question| question.client_id == client);
        (if is_asked { now } else { call.timed_from }) + timeout
    }

    pub(super) fn questions_of_calls(&self) -> impl Iterator<Item = &OpenQuestion> {
        self.questions.values().filter(|question| question.newest_call.is_some())
    }

    /// A client need never answer a question about roots, so only the other questions count.
    pub(super) fn waits_for_user(&self) -> bool {
        self.questions.values().any(|question| question.method != "roots/list")
            || self.question_with_client.is_some_and(|since| since.elapsed() < stateless::WAIT_FOR_ANSWERS)
    }

    /// Starts the clocks of a client's calls again, once it has answered a question.
    pub(super) fn note_answer(&mut self, client_id: u64) {
        let now = Instant::now();
        self.last_answer = Some(now);
        for call in self.calls.values_mut().filter(|call| call.requester.client_id() == client_id) {
            call.timed_from = now;
        }
    }

    pub(super) fn call_of_request(&self, request: u64) -> Option<&Call> {
        self.calls.get(&request).or_else(|| self.calls.values().find(|call| call.request == request))
    }

    pub(super) fn note_lacking(&mut self, client_id: u64, method: &str) {
        let capability = method.split('/').next().filter(|name| ["elicitation", "roots", "sampling"].contains(name));
        if let Some(call) = self.calls.values_mut().rfind(|call| call.requester.client_id() == client_id) {
            call.lacked_capability = capability.map(str::to_owned);
        }
    }

    pub(super) fn note_abandoned(&mut self, id: u64, call: &Call) {
        self.abandoned.retain(|_, at| at.elapsed() < MAY_STILL_RUN);
        self.abandoned.insert(call.requester.client_id(), Instant::now());
        // Such an error may have been about this call, so it must not fall to another.
        self.untraced_errors.retain(|(newest, _)| *newest < id);
    }

    pub(super) fn note_error_without_id(&mut self, error: RpcError) {
        if let Some(newest) = self.calls.keys().next_back()
            && self.untraced_errors.len() < MOST_UNTRACED_ERRORS
        {
            self.untraced_errors.push((*newest, error));
        }
    }

    /// Pairs errors with the requests that they answer. That is known once as few calls are left as there are errors.
    pub(super) fn take_traced_errors(&mut self) -> Vec<(u64, RpcError)> {
        let requests_up_to = |newest: u64| self.calls.range(..=newest).map(|(_, call)| call.request);
        let mut errors = self.untraced_errors.iter().enumerate().rev();
        let traced = errors.find(|(position, (newest, _))| requests_up_to(*newest).nth(position + 1).is_none());
        let Some((last, (newest, _))) = traced else { return Vec::new() };
        let requests: Vec<_> = requests_up_to(*newest).collect();
        requests.into_iter().zip(self.untraced_errors.drain(..=last).map(|(_, error)| error)).collect()
    }

    /// Returns the newest call, if all that the server may be working on comes from one client.
    pub(super) fn call_of_only_client(&self, counting: Counting) -> Option<&Call> {
        let (newest_id, newest) = self.calls.iter().next_back()?;
        let client = newest.requester.client_id();
        let earlier_questions =
            self.questions.values().filter(|question| question.newest_call.is_some_and(|call| call < *newest_id));
        let already_asked: HashSet<_> = earlier_questions.map(|question| question.client_id).collect();
        let is_left_out = |other: &dyn Requester| {
            counting == Counting::WorkingCalls
                && other.continuation().is_some()
                && already_asked.contains(&other.client_id())
        };
        let others_are_calling =
            self.calls.values().any(|call| call.requester.client_id() != client && !is_left_out(&*call.requester));
        let others_were_calling = self.abandoned.iter().any(|(id, at)| *id != client && at.elapsed() <= MAY_STILL_RUN);
        if others_are_calling || others_were_calling { None } else { Some(newest) }
    }
}
