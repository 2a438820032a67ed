//! Takes what a server sends, and decides which call or client gets it.

use std::fmt::Display;
use std::sync::Arc;

use tokio::time::Instant;
use tool_guardian_core::json::{Json, JsonBuf};

use super::activity::{Activity, Counting, OpenQuestion};
use super::roots::AsksForRoots;
use super::{Connection, ServerError, ServerErrorKind};
use crate::clients::{Requester, ServerEvent, is_by_url};
use crate::diagnostics;
use crate::tasks::lock;
use crate::wire::RpcError;
use crate::wire::message::Message;
use crate::wire::peer::{NoReply, own_id};

const MOST_QUESTIONS: usize = 1_024;
const MOST_QUESTION_BYTES: usize = 32 * 1024 * 1024;
/// A larger notification, or error with no id, is dropped. They are kept in queues that count only their number.
const MOST_NOTIFICATION_BYTES: usize = 1024 * 1024;
const MOST_UPDATE_BYTES: usize = 32 * 1024;

impl Connection {
    /// `call` is the request of ours on whose HTTP stream the message came.
    pub(super) fn receive(self: &Arc<Self>, message: Message, call: Option<u64>) {
        if !matches!(message, Message::Broken { .. }) {
            lock(&self.activity).messages_received += 1;
        }
        match message {
            Message::Response { id, outcome: Err(error) } if id.as_json().is_null() => {
                self.take_error_without_id(error)
            }
            // A server that does not read gets no more answers made for it.
            Message::Request { .. } | Message::Broken { has_method: true, .. }
                if self.peer.outbox.is_full_of_replies() => {}
            Message::Notification { params, .. } if params.byte_len() > MOST_NOTIFICATION_BYTES => {
                self.warn_once_of_noise("is a notification over the limit of 1 MiB");
            }
            Message::Response { id, outcome } => self.peer.resolve(id.as_json(), Ok(outcome)),
            Message::Request { id, method, params } => self.take_request(id, method, params, call),
            Message::Notification { method, params } => self.take_notification(&method, params, call),
            Message::Broken { id: Some(id), has_method: false, fault } => {
                let error = ServerError::after_sending(
                    ServerErrorKind::Unreadable(fault),
                    format_args!("Its server's reply {fault}."),
                );
                self.peer.resolve(id.as_json(), Err(NoReply::Failed(error)));
            }
            Message::Broken { id: Some(id), fault, .. } => {
                let error = RpcError::new(RpcError::INVALID_REQUEST, format_args!("The request {fault}."));
                self.peer.respond(id.as_json(), Err(error));
            }
            Message::Broken { id: None, fault, .. } => self.warn_once_of_noise(fault),
        }
    }

    fn take_error_without_id(&self, error: RpcError) {
        if self.peer.take_recent_notification() || error.0.byte_len() > MOST_NOTIFICATION_BYTES {
            return;
        }
        let mut activity = lock(&self.activity);
        match self.peer.only_waiting() {
            // A stateless server's `subscriptions/listen` waits all the time, and an error would end it for good.
            Some(own_request) if activity.calls.is_empty() && !self.is_stateless() => {
                self.peer.resolve_own(own_request, Ok(Err(error)))
            }
            _ => {
                activity.note_error_without_id(error);
                self.fail_calls_with_errors(&mut activity);
            }
        }
    }

    fn warn_once_of_noise(&self, fault: impl Display) {
        let mut activity = lock(&self.activity);
        if !activity.has_warned_of_noise {
            activity.has_warned_of_noise = true;
            diagnostics::note(format_args!("server {}: skipping output that {fault}", self.server_name));
        }
    }

    /// Returns the requester of the named call. With no call named, it is the only client with calls here, or else the
    /// only client that there is.
    fn addressee(&self, activity: &Activity, call: Option<u64>, counting: Counting) -> Option<Arc<dyn Requester>> {
        let call = match call {
            Some(id) => activity.call_of_request(id),
            None => activity.call_of_only_client(counting),
        };
        match call {
            Some(call) => Some(call.requester.clone()),
            None => self.clients.sole()?.clone().outside_calls(),
        }
    }

    fn take_request(self: &Arc<Self>, id: JsonBuf, method: String, params: JsonBuf, call: Option<u64>) {
        if method == "ping" {
            return self.peer.respond(id.as_json(), Ok(JsonBuf::empty_object()));
        }
        let mut activity = lock(&self.activity);
        if method == "roots/list" {
            let when = if activity.newest_call.is_none() { AsksForRoots::AtStart } else { AsksForRoots::AfterCall };
            self.upkeep.send_modify(|upkeep| upkeep.asked_for_roots = upkeep.asked_for_roots.or(Some(when)));
        }
        let bytes = id.byte_len() + params.byte_len();
        let open_bytes: usize = activity.questions.values().map(|question| question.bytes).sum();
        // A sign-in must never go to the wrong user.
        let counting = if is_by_url(params.as_json()) { Counting::AllCalls } else { Counting::WorkingCalls };
        let answer_now = match self.addressee(&activity, call, counting) {
            None if method == "roots/list" && self.clients.sole().is_some() => roots_between_calls(&mut activity),
            None => Err(RpcError::internal("Tool Guardian cannot tell which client this request is meant for.")),
            Some(requester) if !requester.can_answer(&method) => {
                activity.note_lacking(requester.client_id(), &method);
                Err(RpcError::unknown_method(&method))
            }
            Some(_) if activity.questions.contains_key(&id) => {
                Err(RpcError::new(RpcError::INVALID_REQUEST, "A request with this id is still waiting for the client."))
            }
            Some(_) if activity.questions.len() >= MOST_QUESTIONS || open_bytes > MOST_QUESTION_BYTES => {
                Err(RpcError::internal("Too many requests are waiting for the client."))
            }
            Some(requester) => {
                let client_id = requester.client_id();
                let task = tokio::spawn(self.clone().pass_question(requester, id.clone(), method.clone(), params));
                let newest_call = activity.calls.keys().next_back().copied();
                activity
                    .questions
                    .insert(id, OpenQuestion { task: task.abort_handle(), newest_call, method, client_id, bytes });
                return;
            }
        };
        self.peer.respond(id.as_json(), answer_now);
    }

    async fn pass_question(
        self: Arc<Self>,
        requester: Arc<dyn Requester>,
        id: JsonBuf,
        method: String,
        params: JsonBuf,
    ) {
        let answer = self.clients.ask(&*requester, &method, params.as_json()).await;
        if !self.peer.outbox.is_full_of_replies() {
            self.peer.respond(id.as_json(), answer);
        }
        self.close_question(&id);
    }

    fn close_question(&self, id: &JsonBuf) -> Option<OpenQuestion> {
        let mut activity = lock(&self.activity);
        let question = activity.questions.remove(id)?;
        activity.note_answer(question.client_id);
        Some(question)
    }

    fn take_notification(&self, method: &str, params: JsonBuf, call: Option<u64>) {
        match method {
            "notifications/progress" => {
                if let Some(requester) = self.note_progress(params.as_json()) {
                    requester.notify(method, params.as_json());
                }
            }
            "notifications/cancelled" => {
                let id = params.as_json().get("requestId");
                if let Some(question) = id.and_then(|id| self.close_question(&id.to_buf())) {
                    question.task.abort();
                }
            }
            "notifications/message" | "notifications/elicitation/complete" => {
                let requester = self.addressee(&lock(&self.activity), call, Counting::AllCalls);
                if let Some(requester) = requester.filter(|to| method == "notifications/message" || to.can_show_url()) {
                    requester.notify(method, params.as_json());
                }
            }
            "notifications/tools/list_changed" => self.want_listing(),
            "notifications/prompts/list_changed" => self.note_changed_list(ServerEvent::PromptsChanged),
            "notifications/resources/list_changed" => self.note_changed_list(ServerEvent::ResourcesChanged),
            "notifications/resources/updated" if params.byte_len() <= MOST_UPDATE_BYTES => {
                self.clients.announce(ServerEvent::ResourceUpdated { server: self.server_name.clone(), params });
            }
            _ => {}
        }
    }

    fn note_changed_list(&self, event: ServerEvent) {
        self.upkeep.send_modify(|upkeep| upkeep.has_current_lists = false);
        self.clients.announce(event);
    }

    /// Starts the clock of the call again, and returns its requester.
    fn note_progress(&self, params: Json) -> Option<Arc<dyn Requester>> {
        let id = own_id(params.get("progressToken")?)?;
        let mut activity = lock(&self.activity);
        let call = activity.calls.get_mut(&id)?;
        call.timed_from = Instant::now();
        Some(call.requester.clone())
    }
}

/// Answers for a client of revision 2026-07-28, which can be asked only during one of its calls.
fn roots_between_calls(activity: &mut Activity) -> Result<JsonBuf, RpcError> {
    let Some(roots) = activity.fetched_roots.clone() else {
        activity.lacks_roots = true;
        return Err(RpcError::internal("The client can be asked only during a call. A list_changed will follow."));
    };
    activity.last_answer = Some(Instant::now());
    Ok(roots)
}
