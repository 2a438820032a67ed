//! Stands for the client behind each call of a script.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::BoxFuture;
use tool_guardian_core::json::{Json, JsonBuf, Object};
use tool_guardian_core::policy::question;
use tool_guardian_engine::clients::{ClientCapabilities, LogLevel, Requester};
use tool_guardian_engine::wire::Outcome;

const PROGRESS: &str = "notifications/progress";
/// A script that catches each refusal must not ask the user without end.
const MOST_REFUSALS_IN_A_ROW: u64 = 3;

/// It has no continuation, so the router itself puts a server's questions to the client. A client that answered by
/// repeating its request would run the whole script again.
pub(super) struct ScriptRequester {
    client: Arc<dyn Requester>,
    progress: AtomicU64,
    refusals_in_a_row: AtomicU64,
}

impl ScriptRequester {
    pub(super) fn new(client: Arc<dyn Requester>) -> Arc<Self> {
        Arc::new(Self { client, progress: AtomicU64::new(0), refusals_in_a_row: AtomicU64::new(0) })
    }

    /// All calls report under the client's one token, whose progress must rise. So it counts the signs of life.
    pub(super) fn report_progress(&self, message: Option<Json>) {
        let progress = JsonBuf::from(self.progress.fetch_add(1, Ordering::Relaxed) + 1);
        let params = [("progress", progress.as_json())].into_iter().chain(message.map(|text| ("message", text)));
        self.client.notify(PROGRESS, params.collect::<Object>().to_json().as_json());
    }
}

impl Requester for ScriptRequester {
    fn client_id(&self) -> u64 {
        self.client.client_id()
    }

    fn capabilities(&self) -> Option<&ClientCapabilities> {
        self.client.capabilities()
    }

    fn meta(&self) -> Object<'_> {
        self.client.meta()
    }

    fn log_level(&self) -> Option<LogLevel> {
        self.client.log_level()
    }

    fn ask<'a>(&'a self, method: &'a str, params: Json<'a>) -> BoxFuture<'a, Outcome> {
        if question::message_of(params).is_none() {
            return self.client.ask(method, params);
        }
        Box::pin(async move {
            if self.refusals_in_a_row.load(Ordering::Relaxed) >= MOST_REFUSALS_IN_A_ROW {
                return Ok(question::answer(false));
            }
            let answer = self.client.ask(method, params).await?;
            if question::is_yes(answer.as_json()) {
                self.refusals_in_a_row.store(0, Ordering::Relaxed);
            } else {
                self.refusals_in_a_row.fetch_add(1, Ordering::Relaxed);
            }
            Ok(answer)
        })
    }

    fn notify(&self, method: &str, params: Json) {
        if method == PROGRESS {
            self.report_progress(params.get("message"));
        } else {
            self.client.notify(method, params);
        }
    }

    fn for_side_request(&self) -> Arc<dyn Requester> {
        self.client.for_side_request()
    }
}
