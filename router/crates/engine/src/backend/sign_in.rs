//! A server may need the user to open a URL, most often to sign in. That URL goes only to a client that can show it,
//! since any other would hand it to the model.

use tool_guardian_core::json::Json;

use super::Connection;
use crate::clients::{Requester, is_by_url};
use crate::wire::{Outcome, RpcError, stateless};

const MOST_URLS: usize = 16;

/// Returns whether the outcome asks for a visit to a URL in a form that this requester cannot take.
pub(super) fn is_undeliverable(outcome: &Outcome, requester: &dyn Requester) -> bool {
    let is_stateless = requester.continuation().is_some();
    match outcome {
        // Revision 2026-07-28 does not have this error.
        Err(error) => error.code() == Some(RpcError::URL_REQUIRED) && (is_stateless || !requester.can_show_url()),
        Ok(result) if is_stateless && !requester.can_show_url() && stateless::requires_input(result.as_json()) => {
            let mut questions = result.as_json().get("inputRequests").into_iter().flat_map(Json::entries);
            questions.any(|(_, question)| question.get("params").is_some_and(is_by_url))
        }
        Ok(_) => false,
    }
}

/// Puts the URLs in an error to the client as questions. Returns whether the user has accepted them all.
pub(super) async fn is_accepted(connection: &Connection, outcome: &Outcome, requester: &dyn Requester) -> bool {
    let listed = outcome.as_ref().err().and_then(|error| error.data()?.get("elicitations")?.items());
    let questions: Vec<_> = listed.into_iter().flatten().take(MOST_URLS).collect();
    for question in &questions {
        let answer = connection.clients.ask(requester, "elicitation/create", *question).await;
        if !answer
            .is_ok_and(|answer| answer.as_json().get("action").is_some_and(|action| action.as_str() == r#""accept""#))
        {
            return false;
        }
    }
    !questions.is_empty()
}

/// Returns the error that stands for the server's, and has no URL.
pub(super) fn error_without_url(requester: &dyn Requester) -> RpcError {
    RpcError::internal(if requester.can_show_url() {
        "The user must first finish on the server's page, for example to sign in. The call can be made again after that."
    } else {
        "The user must first open a page of the server's, for example to sign in, and this client cannot show it. \
         A client with elicitation by URL can."
    })
}
