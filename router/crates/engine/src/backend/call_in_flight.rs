//! One caller's request while it is at the server. It is one JSON-RPC request, or several if the server runs it as a task.

use std::sync::Arc;

use serde_json::json;
use tokio::time::Instant;
use tool_guardian_core::json::{JsonBuf, Object};

use super::activity::Call;
use super::connection::introduction;
use super::{Connection, SendError, ServerError, ServerErrorKind};
use crate::clients::Requester;
use crate::tasks::lock;
use crate::wire::peer::NoReply;
use crate::wire::{Outcome, RpcError, stateless};

/// Past this, the server is not reading, and further calls would only pile up in the router.
const MOST_UNREAD_BYTES: usize = 32 * 1024 * 1024;

/// The call is in the connection's activity for as long as this lives.
pub(super) struct CallInFlight<'a> {
    pub(super) connection: &'a Connection,
    pub(super) requester: &'a Arc<dyn Requester>,
    /// Whether a server of revision 2026-07-28 is told that it may answer with a task.
    pub(super) accepts_task: bool,
    /// The id of the first request, which is also the progress token that the server is given.
    id: u64,
    has_sent: bool,
    is_answered: bool,
}

impl<'a> CallInFlight<'a> {
    pub(super) fn begin(connection: &'a Connection, requester: &'a Arc<dyn Requester>) -> Result<Self, SendError> {
        if connection.peer.outbox.waiting_bytes() > MOST_UNREAD_BYTES {
            let message = "Its server has yet to read 32 MiB of earlier requests, which is the limit.";
            return Err(SendError::RequestFailed(ServerError::new(ServerErrorKind::NotReading, message)));
        }
        let id = connection.peer.next_id();
        let call =
            Call { requester: requester.clone(), timed_from: Instant::now(), request: id, lacked_capability: None };
        {
            let mut activity = lock(&connection.activity);
            activity.calls.insert(id, call);
            activity.newest_call = Some(id);
        }
        connection.call_sent.notify_one();
        Ok(Self { connection, requester, accepts_task: false, id, has_sent: false, is_answered: false })
    }

    /// Sends one request, and waits for its reply until [`Connection::expire_overdue_calls`] ends the wait.
    pub(super) async fn request(&mut self, method: &str, params: Object<'_>) -> Result<Outcome, SendError> {
        let connection = self.connection;
        let is_follow_up = std::mem::replace(&mut self.has_sent, true);
        let id = if is_follow_up { self.next_request_id().ok_or_else(|| self.timed_out(true))? } else { self.id };
        self.is_answered = false;
        let mut request = {
            let meta = self.meta();
            let mut params = params;
            params.set("_meta", meta.as_json());
            connection.peer.request_on(&connection.peer.outbox, id, method, &params)
        };
        match request.reply().await {
            Ok(outcome) => {
                self.is_answered = true;
                Ok(outcome.map_err(|error| self.missing_capability(&error).unwrap_or(error)))
            }
            Err(NoReply::Failed(error)) => {
                self.is_answered = matches!(error.kind, ServerErrorKind::RpcRefusal { .. });
                let may_have_run = error.may_have_run || is_follow_up;
                Err(SendError::RequestFailed(error.with_may_have_run(may_have_run)))
            }
            Err(NoReply::Gone) => {
                let error = connection.ended_by.get().cloned().unwrap_or_else(ServerError::stopped);
                Err(SendError::ServerStopped(error.with_may_have_run(request.abandon() || is_follow_up)))
            }
            Err(NoReply::Expired) => Err(self.timed_out(request.abandon() || is_follow_up)),
        }
    }

    /// An older server that is refused a question often fails the call with that refusal. A client of revision 2026-07-28
    /// never saw the question, and has an error of its own for this.
    fn missing_capability(&self, error: &RpcError) -> Option<RpcError> {
        self.requester.continuation().filter(|_| error.code() == Some(RpcError::METHOD_NOT_FOUND))?;
        let capability = lock(&self.connection.activity).calls.get(&self.id)?.lacked_capability.clone()?;
        let message =
            format!("The server needs the client's {capability} capability, and may have done part of the work.");
        Some(RpcError::with_data(
            RpcError::MISSING_CAPABILITY,
            &message,
            json!({"requiredCapabilities": {capability: {}}}),
        ))
    }

    /// Starts the call's clock again.
    pub(super) fn note_progress(&self) {
        if let Some(call) = lock(&self.connection.activity).calls.get_mut(&self.id) {
            call.timed_from = Instant::now();
        }
    }

    /// Returns `None` if the call's time ran out between two of its requests.
    fn next_request_id(&self) -> Option<u64> {
        let now = Instant::now();
        let mut activity = lock(&self.connection.activity);
        let is_overdue = activity.deadline(activity.calls.get(&self.id)?, self.connection.call_timeout, now) <= now;
        let id = self.connection.peer.next_id();
        activity.calls.get_mut(&self.id)?.request = id;
        self.connection.call_sent.notify_one();
        (!is_overdue).then_some(id)
    }

    fn timed_out(&self, may_have_run: bool) -> SendError {
        self.connection.want_health_check();
        let seconds = self.connection.call_timeout.as_secs_f64();
        let message = format!("It timed out after {seconds} s (callTimeout) and was cancelled.");
        SendError::RequestFailed(
            ServerError::new(ServerErrorKind::CallTimeout, message).with_may_have_run(may_have_run),
        )
    }

    /// Progress is asked for even if the client wants none, since it keeps the call from timing out.
    pub(super) fn meta(&self) -> JsonBuf {
        let token = JsonBuf::from(self.id);
        let mut own = Vec::new();
        if self.connection.is_stateless() {
            let mut capabilities = self.requester.capabilities().cloned().unwrap_or_default();
            capabilities.accepts_tasks = self.accepts_task;
            own.extend(introduction(&capabilities));
            own.extend(self.requester.log_level().map(|level| (stateless::LOG_LEVEL_KEY, level.to_json())));
        }
        let mut meta = self.requester.meta();
        meta.set("progressToken", token.as_json());
        for (key, value) in &own {
            meta.set(key, value.as_json());
        }
        meta.to_json()
    }
}

impl Drop for CallInFlight<'_> {
    fn drop(&mut self) {
        let mut activity = lock(&self.connection.activity);
        if let Some(call) = activity.calls.remove(&self.id)
            && !self.is_answered
        {
            activity.note_abandoned(self.id, &call);
        }
        if !activity.questions.is_empty() {
            self.connection.withdraw_orphaned_questions(&mut activity);
        }
        self.connection.fail_calls_with_errors(&mut activity);
    }
}
