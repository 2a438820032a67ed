//! An older server asks in the middle of a call, and a client of revision 2026-07-28 can only be asked by a result.
//! So the call waits here, still running, until the client repeats its request with the answers.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use crate::backend::{Origin, Question};
use crate::json::{self, Object};
use crate::tasks::lock;
use crate::wire::message::{self, Outcome};
use crate::wire::modern;
use crate::wire::outbox::Outbox;
use crate::{limits, text};

const PREFIX: &str = "tool-guardian:";
const WAIT_FOR_ANSWERS: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Parking(Arc<Mutex<HashMap<String, Parked>>>);

/// Dropping it cancels the call.
pub(super) struct Running {
    work: Pin<Box<dyn Future<Output = Outcome> + Send>>,
    origin: Arc<Origin>,
    questions: UnboundedReceiver<Question>,
    /// By their keys in `inputRequests`.
    open: Vec<(String, Question)>,
    asked: usize,
}

struct Parked {
    running: Running,
    fingerprint: String,
    _expiry: JoinSet<()>,
}

impl Running {
    pub(super) fn new(
        work: impl Future<Output = Outcome> + Send + 'static,
        origin: Arc<Origin>,
        questions: UnboundedReceiver<Question>,
    ) -> Self {
        Self { work: Box::pin(work), origin, questions, open: Vec::new(), asked: 0 }
    }

    fn open(&mut self, question: Question) {
        self.asked += 1;
        self.open.push((format!("input-{}", self.asked), question));
    }
}

impl Parking {
    /// Gives the call's outcome, or an input-required result.
    pub(super) async fn drive(&self, mut running: Running, fingerprint: impl FnOnce() -> String) -> Outcome {
        loop {
            while let Ok(question) = running.questions.try_recv() {
                running.open(question);
            }
            running.open.retain(|(_, question)| !question.answer.is_closed());
            if !running.open.is_empty() {
                return self.park(running, fingerprint());
            }
            tokio::select! {
                biased;
                Some(question) = running.questions.recv() => running.open(question),
                outcome = &mut running.work => return outcome,
            }
        }
    }

    fn park(&self, mut running: Running, fingerprint: String) -> Outcome {
        let mut parked = lock(&self.0);
        if parked.len() >= limits::CALLS_IN_FLIGHT {
            return Err(message::error(
                message::INTERNAL_ERROR,
                "Too many calls are waiting for input. This one was cancelled.",
            ));
        }
        let request = |(key, question): &(String, Question)| {
            format!(r#""{key}":{{"method":{},"params":{}}}"#, json::quote(&question.method), question.params)
        };
        let (requests, state) =
            (running.open.iter().map(request).collect::<Vec<_>>().join(","), PREFIX.to_owned() + &text::random_id());

        // As a task it notices its end while no request waits for it.
        let (mut task, mut expiry) = (JoinSet::new(), JoinSet::new());
        task.spawn(running.work);
        let failed = || {
            Err(message::error(message::INTERNAL_ERROR, "Tool Guardian failed on this request. A call may have run."))
        };
        running.work = Box::pin(async move { task.join_next().await.and_then(Result::ok).unwrap_or_else(failed) });
        let (all, key) = (self.0.clone(), state.clone());
        expiry.spawn(async move {
            tokio::time::sleep(WAIT_FOR_ANSWERS).await;
            let _expired = lock(&all).remove(&key);
        });
        parked.insert(state.clone(), Parked { running, fingerprint, _expiry: expiry });
        Ok(format!(r#"{{"resultType":"input_required","inputRequests":{{{requests}}},"requestState":"{state}"}}"#))
    }

    /// A state is good once, and only for the request that got it. The error is raw.
    pub(super) fn resume(
        &self,
        state: &str,
        fingerprint: &str,
        params: &Object,
        outbox: Arc<Outbox>,
    ) -> Result<Running, String> {
        let mut parked = lock(&self.0);
        let fits = parked.get(state).is_some_and(|parked| parked.fingerprint == fingerprint);
        let Some(Parked { mut running, .. }) = fits.then(|| parked.remove(state)).flatten() else {
            let why = "This requestState is used up, has expired, or belongs to another request or replica. Nothing was sent again.";
            return Err(message::error(message::INVALID_PARAMS, why));
        };
        running.origin.rebind(outbox, &modern::meta_of(params));
        let answers = params.object("inputResponses").unwrap_or_default();
        for (key, question) in std::mem::take(&mut running.open) {
            match answers.get(&key).filter(|answer| answer.starts_with('{')) {
                Some(answer) => drop(question.answer.send(answer.to_owned())),
                None => running.open.push((key, question)),
            }
        }
        Ok(running)
    }
}

pub(super) fn is_ours(state: &str) -> bool {
    state.starts_with(PREFIX)
}

pub(super) fn fingerprint(method: &str, params: &Object) -> String {
    let mut arguments =
        params.get("arguments").and_then(|raw| serde_json::from_str::<serde_json::Value>(raw).ok()).unwrap_or_default();
    arguments.sort_all_objects();
    text::digest(&format!("{method} {:?} {:?} {arguments}", params.string("name"), params.string("uri")), 32)
}
