//! An older server asks its question in the middle of a call, but a client of revision 2026-07-28 can be asked only by
//! a result. So the call waits here, still running, until the client repeats its request with the answers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::json;
use tokio::sync::mpsc::Receiver;
use tokio::task::JoinSet;
use tool_guardian_core::json::{self, Json, JsonBuf, Object};
use tool_guardian_core::{limits, text};
use tool_guardian_engine::random;
use tool_guardian_engine::tasks::lock;
use tool_guardian_engine::wire::outbox::Outbox;
use tool_guardian_engine::wire::{Outcome, RpcError, stateless};

use super::client::{ClientRequest, Question};
use super::responder;

/// This tells a `requestState` of ours from a server's, which is passed on.
const STATE_PREFIX: &str = "tool-guardian:";
/// Questions that a server asks together go to the client in one result.
const WAIT_FOR_MORE_QUESTIONS: Duration = Duration::from_millis(20);

/// The calls that wait for answers, by the `requestState` that their clients were given.
#[derive(Default)]
pub(super) struct SuspendedCalls(Arc<Mutex<HashMap<String, Suspended>>>);

/// Dropping this cancels the call.
pub(super) struct RunningCall {
    work: BoxFuture<'static, Outcome>,
    request: Arc<ClientRequest>,
    new_questions: Receiver<Question>,
    /// Each has its key in `inputRequests`.
    open_questions: Vec<(String, Question)>,
    questions_asked: usize,
}

struct Suspended {
    call: RunningCall,
    fingerprint: String,
    /// This holds the timer that gives the call up, and dropping it stops that timer.
    _expiry: JoinSet<()>,
}

impl RunningCall {
    pub(super) fn new(
        work: impl Future<Output = Outcome> + Send + 'static,
        request: Arc<ClientRequest>,
        new_questions: Receiver<Question>,
    ) -> Self {
        Self { work: Box::pin(work), request, new_questions, open_questions: Vec::new(), questions_asked: 0 }
    }

    fn open(&mut self, question: Question) {
        self.questions_asked += 1;
        self.open_questions.push((format!("input-{}", self.questions_asked), question));
    }

    fn input_required(&self, state: &str) -> JsonBuf {
        let mut requests = JsonBuf::empty_object();
        for (key, Question { method, params, .. }) in &self.open_questions {
            let mut request = JsonBuf::from(json!({"method": method}));
            request.set("params", params.as_json());
            requests.set(key, request.as_json());
        }
        let mut result = JsonBuf::from(json!({"resultType": "input_required"}));
        result.set("inputRequests", requests.as_json());
        result.set("requestState", json::quote(state).as_json());
        result
    }

    /// Makes the work a task, so that it goes on while no request waits for it.
    fn into_background(self) -> Self {
        let mut task = JoinSet::new();
        task.spawn(self.work);
        let work = async move {
            let finished = task.join_next().await.and_then(Result::ok);
            finished.unwrap_or_else(|| Err(responder::panic_error()))
        };
        Self { work: Box::pin(work), ..self }
    }
}

impl SuspendedCalls {
    /// Returns the call's outcome, or an input-required result as soon as its server has a question.
    pub(super) async fn run(&self, mut call: RunningCall, fingerprint: impl FnOnce() -> String) -> Outcome {
        loop {
            while let Ok(question) = call.new_questions.try_recv() {
                call.open(question);
            }
            call.open_questions.retain(|(_, question)| !question.answer.is_closed());
            if !call.open_questions.is_empty() {
                return self.suspend(call, fingerprint());
            }
            tokio::select! {
                biased;
                Some(question) = call.new_questions.recv() => {
                    call.open(question);
                    tokio::time::sleep(WAIT_FOR_MORE_QUESTIONS).await;
                }
                outcome = &mut call.work => return outcome,
            }
        }
    }

    fn suspend(&self, call: RunningCall, fingerprint: String) -> Outcome {
        let mut suspended = lock(&self.0);
        if suspended.len() >= limits::CALLS_PER_SERVER {
            return Err(RpcError::internal("Too many calls are waiting for input. This one was cancelled."));
        }
        let state = STATE_PREFIX.to_owned() + &random::id();
        let result = call.input_required(&state);
        let mut expiry = JoinSet::new();
        expiry.spawn(expire(self.0.clone(), state.clone()));
        suspended.insert(state, Suspended { call: call.into_background(), fingerprint, _expiry: expiry });
        Ok(result)
    }

    /// Hands the answers in a request to the call that waits for them. Returns `None` if the request has no
    /// `requestState` of ours. A state is good once, and only for the request that got it.
    pub(super) fn resume(
        &self,
        method: &str,
        params: &Object,
        outbox: Arc<Outbox>,
    ) -> Result<Option<RunningCall>, RpcError> {
        let is_object_of_objects =
            |answers: Json| answers.is_object() && answers.entries().all(|(_, answer)| answer.is_object());
        if !params.get("inputResponses").is_none_or(is_object_of_objects) {
            return Err(RpcError::invalid_params(
                "inputResponses must be an object that holds an object for each answer.",
            ));
        }
        let Some(state) = params.string("requestState").filter(|state| state.starts_with(STATE_PREFIX)) else {
            return Ok(None);
        };
        let mut suspended = lock(&self.0);
        let fits = suspended.get(&*state).is_some_and(|found| found.fingerprint == fingerprint(method, params));
        let found = if fits { suspended.remove(&*state) } else { None };
        let Some(Suspended { mut call, .. }) = found else {
            return Err(RpcError::invalid_params(
                "This requestState is used up, has expired, or belongs to another request or replica. Nothing was sent again.",
            ));
        };
        call.request.redirect(outbox, &stateless::meta_of(params));
        let answers = params.object("inputResponses").unwrap_or_default();
        for (key, question) in std::mem::take(&mut call.open_questions) {
            if let Some(answer) = answers.get(&key).filter(|answer| answer.is_object()) {
                let _ = question.answer.send(answer.to_buf());
            } else {
                call.open_questions.push((key, question));
            }
        }
        Ok(Some(call))
    }
}

async fn expire(suspended: Arc<Mutex<HashMap<String, Suspended>>>, state: String) {
    tokio::time::sleep(stateless::WAIT_FOR_ANSWERS).await;
    // The call is dropped after the lock is released.
    let _expired = lock(&suspended).remove(&state);
}

/// Returns a digest that is equal for a request and its repetition.
pub(super) fn fingerprint(method: &str, params: &Object) -> String {
    let mut arguments = params.get("arguments").and_then(Json::to_tree).unwrap_or_default();
    arguments.sort_all_objects();
    text::digest(&format!("{method} {:?} {:?} {arguments}", params.string("name"), params.string("uri")), 32)
}
