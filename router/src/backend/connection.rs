//! One run of one server: the calls sent to it, and whatever it sends back.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use super::Host;
use crate::json::{self, Object};
use crate::tasks::lock;
use crate::wire::message::{self, Fault, Message, Outcome};
use crate::wire::peer::{NoReply, Peer, own_id};
use crate::{diagnostics, limits};

pub(crate) struct Connection {
    /// How many runs of this server came before. A change means that its state is gone.
    pub(crate) restarts: u64,
    pub(super) peer: Peer,
    pub(super) chores: watch::Sender<Chores>,
    server: String,
    pub(super) host: Arc<Host>,
    call_timeout: Duration,
    activity: Mutex<Activity>,
    ended_by: OnceLock<String>,
}

/// What callers ask of the supervisor, and wait on.
#[derive(Default)]
pub(super) struct Chores {
    pub(super) listings_wanted: u64,
    pub(super) listings_done: u64,
    /// It may be hung or dead. New calls wait for the verdict, so that they are not lost with it.
    pub(super) is_suspect: bool,
}

#[derive(Default)]
struct Activity {
    /// The calls in flight, by our request id, which is also the progress token that the server is given.
    calls: BTreeMap<u64, Progress>,
    /// The server's requests that the client has yet to answer, by the server's raw id.
    questions: HashMap<String, Question>,
    last_answer: Option<Instant>,
    messages: u64,
    has_warned_of_noise: bool,
}

struct Progress {
    /// `None` if the client wants none. It is asked for all the same, since it keeps the call from timing out.
    client_token: Option<String>,
    last_seen: Option<Instant>,
}

struct Question {
    relay: AbortHandle,
    /// The protocol does not say which call a question belongs to, only that it is this one or an older one.
    newest_call: Option<u64>,
    is_for_the_user: bool,
}

#[derive(Debug)]
pub(crate) enum CallError {
    Ended {
        may_have_run: bool,
        cause: String,
    },
    TimedOut {
        may_have_run: bool,
        after: Duration,
    },
    /// It ran, and its reply cannot be passed on.
    Unreadable(Fault),
}

impl Connection {
    pub(super) fn new(server: &str, host: Arc<Host>, call_timeout: Duration, restarts: u64) -> Self {
        Self {
            restarts,
            peer: Peer::default(),
            chores: watch::Sender::default(),
            server: server.to_owned(),
            host,
            call_timeout,
            activity: Mutex::default(),
            ended_by: OnceLock::new(),
        }
    }

    /// Sends the call once. `arguments` and `meta` are raw. Dropping the future cancels the call.
    pub(crate) async fn call(&self, tool: &str, arguments: &str, meta: Option<&str>) -> Result<Outcome, CallError> {
        let mut request = self.peer.request("tools/call", |id| {
            let meta = self.register_call(id, meta);
            [r#"{"name":"#, &json::quote(tool), r#","arguments":"#, arguments, r#","_meta":"#, &meta, "}"].concat()
        });
        let _call = CallGuard { connection: self, id: request.id() };
        let mut deadline = Instant::now() + self.call_timeout;
        loop {
            match timeout_at(deadline, request.reply()).await {
                Ok(Ok(outcome)) => return Ok(outcome),
                Ok(Err(NoReply::Unreadable(fault))) => return Err(CallError::Unreadable(fault)),
                Ok(Err(NoReply::Gone)) => {
                    let cause = self.ended_by.get().cloned().unwrap_or_default();
                    return Err(CallError::Ended { may_have_run: request.abandon(), cause });
                }
                Err(_) => match self.extended_deadline(request.id()) {
                    Some(later) => deadline = later,
                    None => break,
                },
            }
        }
        let may_have_run = request.abandon();
        self.suspect();
        Err(CallError::TimedOut { may_have_run, after: self.call_timeout })
    }

    /// Gives `meta` with a progress token of ours.
    fn register_call(&self, id: u64, meta: Option<&str>) -> String {
        let mut members = meta.and_then(Object::of_raw).unwrap_or_default();
        let client_token = members.get("progressToken").map(str::to_owned);
        lock(&self.activity).calls.insert(id, Progress { client_token, last_seen: None });
        let token = id.to_string();
        members.set("progressToken", &token);
        members.to_raw()
    }

    /// The clock starts again at the call's last progress, and stands still while the user is being asked.
    fn extended_deadline(&self, id: u64) -> Option<Instant> {
        let (activity, now) = (lock(&self.activity), Instant::now());
        let asking = activity.questions.values().any(|question| question.newest_call.is_some()).then_some(now);
        let last_progress = activity.calls.get(&id).and_then(|progress| progress.last_seen);
        Some(asking.max(activity.last_answer).max(last_progress)? + self.call_timeout)
            .filter(|deadline| *deadline > now)
    }

    pub(super) fn receive(self: &Arc<Self>, message: Message) {
        lock(&self.activity).messages += u64::from(!matches!(message, Message::Broken { .. }));
        match message {
            Message::Response { id, outcome } => self.peer.resolve(&id, Ok(outcome)),
            Message::Request { id, method, params } => self.answer(id, method, params),
            Message::Notification { method, params } => self.notice(&method, &params),
            Message::Broken { id: Some(id), has_method: false, fault } => self.peer.resolve(&id, Err(fault)),
            Message::Broken { id: Some(id), fault, .. } => {
                self.peer.respond(&id, Err(message::error(message::INVALID_REQUEST, &format!("The request {fault}."))));
            }
            Message::Broken { id: None, fault, .. } => {
                if !std::mem::replace(&mut lock(&self.activity).has_warned_of_noise, true) {
                    diagnostics::note(format_args!("server {}: skipping output that {fault}", self.server));
                }
            }
        }
    }

    fn answer(self: &Arc<Self>, id: String, method: String, params: String) {
        let mut activity = lock(&self.activity);
        if method == "ping" {
            self.peer.respond(&id, Ok("{}".to_owned()));
        } else if !self.host.serves(&method) {
            self.peer.respond(&id, Err(message::unknown_method(&method)));
        } else if activity.questions.len() >= limits::CALLS_IN_FLIGHT {
            self.peer.respond(
                &id,
                Err(message::error(message::INTERNAL_ERROR, "Too many requests are waiting for the client.")),
            );
        } else {
            let (connection, key, is_for_the_user) = (Arc::clone(self), id.clone(), method != "roots/list");
            let relay = tokio::spawn(async move {
                let answer = connection.host.peer.ask(&method, &params).await;
                let no_answer = |_| Err(message::error(message::INTERNAL_ERROR, "The client gave no usable answer."));
                connection.peer.respond(&id, answer.unwrap_or_else(no_answer));
                connection.close_question(&id);
            });
            let newest_call = activity.calls.keys().next_back().copied();
            activity.questions.insert(key, Question { relay: relay.abort_handle(), newest_call, is_for_the_user });
        }
    }

    fn close_question(&self, id: &str) -> Option<AbortHandle> {
        let mut activity = lock(&self.activity);
        let relay = activity.questions.remove(id)?.relay;
        activity.last_answer = Some(Instant::now());
        Some(relay)
    }

    fn notice(&self, method: &str, params: &str) {
        let mut members = Object::of_raw(params).unwrap_or_default();
        match method {
            "notifications/progress" => {
                let mut activity = lock(&self.activity);
                if let Some(route) =
                    members.get("progressToken").and_then(own_id).and_then(|id| activity.calls.get_mut(&id))
                {
                    route.last_seen = Some(Instant::now());
                    if let Some(token) = &route.client_token {
                        members.set("progressToken", token);
                        self.host.peer.notify(method, &members.to_raw());
                    }
                }
            }
            "notifications/cancelled" => {
                members.get("requestId").and_then(|id| self.close_question(id)).iter().for_each(AbortHandle::abort)
            }
            "notifications/tools/list_changed" => self.want_listing(),
            "notifications/elicitation/complete" => self.host.peer.notify(method, params),
            _ => {}
        }
    }

    pub(super) fn want_listing(&self) {
        self.chores.send_modify(|chores| chores.listings_wanted += 1);
    }

    pub(super) fn suspect(&self) {
        self.chores.send_modify(|chores| chores.is_suspect = true);
    }

    pub(super) async fn chores_until(&self, condition: impl Fn(&Chores) -> bool) {
        let _ = self.chores.subscribe().wait_for(condition).await;
    }

    pub(super) fn messages_received(&self) -> u64 {
        lock(&self.activity).messages
    }

    pub(super) fn has_open_question(&self) -> bool {
        !lock(&self.activity).questions.is_empty()
    }

    pub(super) fn has_had_an_answer(&self) -> bool {
        lock(&self.activity).last_answer.is_some()
    }

    /// Fails the calls in flight with `cause`, and releases everyone who waits on a chore.
    pub(super) fn end(&self, cause: String) {
        let _ = self.ended_by.set(cause);
        self.peer.hang_up();
        lock(&self.activity).questions.drain().for_each(|(_, question)| question.relay.abort());
        self.chores.send_replace(Chores { listings_wanted: 0, listings_done: u64::MAX, is_suspect: false });
    }
}

struct CallGuard<'a> {
    connection: &'a Connection,
    id: u64,
}

impl Drop for CallGuard<'_> {
    /// Withdraws the questions that no call is left to wait for, so that they stop no later call's clock.
    fn drop(&mut self) {
        let mut activity = lock(&self.connection.activity);
        activity.calls.remove(&self.id);
        let oldest = activity.calls.keys().next().copied().unwrap_or(u64::MAX);
        activity.questions.retain(|id, question| {
            let is_orphan =
                question.newest_call.take_if(|newest| *newest < oldest).is_some() && question.is_for_the_user;
            if is_orphan {
                question.relay.abort();
                self.connection.peer.respond(id, Ok(r#"{"action":"cancel"}"#.to_owned()));
            }
            !is_orphan
        });
    }
}
