//! Some tools run only as tasks: the server answers the call with a task's id, and is then asked how the task stands.
//! The router does that asking, so that every client gets the result of an ordinary call.
//!
//! In revision 2025-11-25 the call asks for a task, and `tasks/result` gives the result. In 2026-07-28 tasks are an
//! extension, and the task itself holds its questions and its result.

use std::collections::HashSet;
use std::time::Duration;

use tool_guardian_core::json::{JsonBuf, Object};
use tool_guardian_core::text;

use super::call_in_flight::CallInFlight;
use super::{Connection, SendError, ServerError, ServerErrorKind, input_rounds, sign_in};
use crate::wire::{Outcome, RpcError, stateless};

const USUAL_PAUSE: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A server may be busy for a moment. One that no longer knows the task says so with another code.
const MOST_REFUSED_POLLS: usize = 3;
const MOST_QUESTIONS: usize = 1_024;

/// Returns whether a server has refused a request only because it was not told that it may answer with a task.
pub(super) fn is_required_by(error: &RpcError) -> bool {
    let extensions = || error.data()?.get("requiredCapabilities")?.get("extensions");
    error.code() == Some(RpcError::MISSING_CAPABILITY)
        && extensions().is_some_and(|extensions| extensions.get(stateless::TASKS_EXTENSION).is_some())
}

/// Sends the request, and follows the task if it is answered with one.
pub(super) async fn send(call: &mut CallInFlight<'_>, method: &str, params: Object<'_>) -> Result<Outcome, SendError> {
    call.accepts_task = true;
    let outcome = call.request(method, params).await?;
    let task = outcome.as_ref().ok().map(JsonBuf::as_json).and_then(|result| match result.get("resultType") {
        Some(kind) if kind.as_str() == r#""task""# => Some(result),
        _ => result.get("task"),
    });
    let Some((task, id)) = task.and_then(|task| Some((task, task.get("taskId")?))) else { return Ok(outcome) };
    let naming_task = Object::from_iter([("taskId", id)]);
    let mut cancel_params = naming_task.to_json();
    cancel_params.set("_meta", call.meta().as_json());
    let mut open = OpenTask { connection: call.connection, cancel_params: Some(cancel_params) };
    let outcome = follow(call, &naming_task, task.to_buf()).await?;
    open.cancel_params = None;
    // The task has run, so the call must not be repeated after the sign-in, as it is when the call itself asks for one.
    if sign_in::is_undeliverable(&outcome, &**call.requester) {
        sign_in::is_accepted(call.connection, &outcome, &**call.requester).await;
        return Ok(Err(sign_in::error_without_url(&**call.requester)));
    }
    Ok(outcome)
}

async fn follow(
    call: &mut CallInFlight<'_>,
    naming_task: &Object<'_>,
    mut task: JsonBuf,
) -> Result<Outcome, SendError> {
    let mut answered = HashSet::new();
    let mut refused_polls = 0;
    loop {
        let members = task.as_json().members();
        let status = members.string("status").unwrap_or_default();
        match (&*status, members.get("result"), members.get("error")) {
            ("working", ..) => {}
            // This also waits for the end, and brings the task's questions on the way.
            _ if !call.connection.is_stateless() => return call.request("tasks/result", naming_task.clone()).await,
            ("completed", Some(result), _) => return Ok(Ok(result.to_buf())),
            ("failed", _, Some(error)) => return Ok(Err(RpcError(error.to_buf()))),
            // The answer to the call itself has only the status.
            ("completed" | "failed", ..) if members.string("resultType").as_deref() == Some("task") => {}
            ("input_required", ..) => answer_questions(call, naming_task, &members, &mut answered).await?,
            _ => {
                let said = members.string("statusMessage").unwrap_or_default();
                let message = format!("Its task ended as {}. {}", text::clip(&status, 40), text::clip(&said, 600));
                return Err(SendError::RequestFailed(ServerError::after_sending(
                    ServerErrorKind::BadReply,
                    message.trim_end(),
                )));
            }
        }
        let wanted = members.get("pollIntervalMs").or(members.get("pollInterval"));
        let pause = wanted.and_then(|ms| ms.as_str().parse().ok()).map_or(USUAL_PAUSE, Duration::from_millis);
        tokio::time::sleep(pause.min(LONGEST_PAUSE).min(call.connection.call_timeout / 4).max(SHORTEST_PAUSE)).await;
        let next = match call.request("tasks/get", naming_task.clone()).await? {
            Ok(next) => next,
            Err(error) if refused_polls < MOST_REFUSED_POLLS && error.code() != Some(RpcError::INVALID_PARAMS) => {
                refused_polls += 1;
                continue;
            }
            Err(error) => {
                let message =
                    format!("Its server would not say how the task stands: {}", text::clip(&error.to_string(), 600));
                return Err(SendError::RequestFailed(ServerError::after_sending(ServerErrorKind::BadReply, message)));
            }
        };
        if ["status", "statusMessage", "lastUpdatedAt"].iter().any(|key| next.as_json().get(key) != members.get(key)) {
            call.note_progress();
        }
        refused_polls = 0;
        task = next;
    }
}

/// A task may list a question again after it has been answered, so each is put to the client only once.
async fn answer_questions(
    call: &mut CallInFlight<'_>,
    naming_task: &Object<'_>,
    task: &Object<'_>,
    answered: &mut HashSet<String>,
) -> Result<(), SendError> {
    let mut questions = task.object("inputRequests").unwrap_or_default();
    questions.retain(|key, _| answered.len() < MOST_QUESTIONS && answered.insert(text::digest(key, 32)));
    if questions.is_empty() {
        return Ok(());
    }
    let answers = input_rounds::answers(call.connection, &questions, &**call.requester).await?;
    call.note_progress();
    let mut params = naming_task.clone();
    params.set("inputResponses", answers.as_json());
    // If the server refuses the answers, the task goes on waiting until the call times out.
    call.request("tasks/update", params).await.map(drop)
}

/// Cancels the task if the call ends before it does.
struct OpenTask<'a> {
    connection: &'a Connection,
    cancel_params: Option<JsonBuf>,
}

impl Drop for OpenTask<'_> {
    fn drop(&mut self) {
        if let Some(params) = &self.cancel_params {
            self.connection.peer.tell("tasks/cancel", params.as_json());
        }
    }
}
