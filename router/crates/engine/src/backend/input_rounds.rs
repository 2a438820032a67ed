//! A server of revision 2026-07-28 asks for input by answering a request with an input-required result. For an older
//! client, the router puts each question to it as a request, and then repeats the call with the answers.

use std::sync::Arc;
use std::time::Duration;

use tool_guardian_core::json::{self, Json, JsonBuf, Object};
use tool_guardian_core::text;

use super::{Connection, SendError, ServerError, ServerErrorKind};
use crate::clients::Requester;
use crate::random;
use crate::wire::{Outcome, stateless};

const MOST_ROUNDS: u32 = 32;
const MOST_QUESTIONS: usize = 1_024;
const PAUSE_PER_ROUND: Duration = Duration::from_millis(50);

pub(super) async fn send(
    connection: &Connection,
    method: &str,
    params: Object<'_>,
    requester: &Arc<dyn Requester>,
) -> Result<Outcome, SendError> {
    let mut continuation: Vec<(&str, JsonBuf)> = Vec::new();
    for round in 0..MOST_ROUNDS {
        let mut params = params.clone();
        for (key, value) in &continuation {
            params.set(key, value.as_json());
        }
        let interim = match connection.exchange(method, params, requester).await? {
            Ok(result) if stateless::requires_input(result.as_json()) => result,
            outcome => return Ok(outcome),
        };
        let interim = interim.as_json().members();
        continuation = Vec::from_iter(interim.get("requestState").map(|state| ("requestState", state.to_buf())));
        let questions = interim.object("inputRequests").unwrap_or_default();
        if questions.is_empty() {
            // A server that sheds load asks only to be called again.
            tokio::time::sleep(PAUSE_PER_ROUND * round).await;
        } else {
            continuation.push(("inputResponses", answers(connection, &questions, &**requester).await?));
        }
    }
    Err(unfinished(format!("It still asked for input after {MOST_ROUNDS} rounds.")))
}

pub(super) async fn answers(
    connection: &Connection,
    questions: &Object<'_>,
    requester: &dyn Requester,
) -> Result<JsonBuf, SendError> {
    let mut answers = JsonBuf::empty_object();
    for (key, question) in questions.iter().take(MOST_QUESTIONS) {
        let method = question.get("method").and_then(Json::string).unwrap_or_default();
        let mut params = question.get("params").unwrap_or(Json::EMPTY_OBJECT).to_buf();
        // The older revisions require an id on an elicitation by URL.
        if params.as_json().get("url").is_some() {
            params.set("elicitationId", json::quote(&random::id()).as_json());
        }
        let answer = connection.clients.ask(requester, &method, params.as_json()).await.map_err(|_| {
            unfinished(format!("It needs the client to answer {}, which it did not.", text::clip(&method, 50)))
        })?;
        answers.set(key, answer.as_json());
    }
    Ok(answers)
}

fn unfinished(message: String) -> SendError {
    SendError::RequestFailed(ServerError::after_sending(ServerErrorKind::InputMismatch, message))
}
