//! What a server sends of its own accord, and which client gets it.

use std::sync::Arc;

use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::connection::{Activity, MAY_STILL_RUN, OpenQuestion};
use super::{Connection, LogLevel, News, Origin};
use crate::json::Object;
use crate::tasks::lock;
use crate::wire::message::{self, Incoming, Message};
use crate::wire::peer::{NoReply, own_id};
use crate::{diagnostics, limits};

impl Connection {
    /// `call` is the request of ours on whose HTTP stream it came.
    pub(super) fn receive(self: &Arc<Self>, incoming: Incoming, call: Option<u64>) {
        match incoming {
            Incoming::One(message) => self.handle(message, call),
            Incoming::Batch(batch) => batch.into_iter().for_each(|message| self.handle(message, call)),
        }
    }

    fn handle(self: &Arc<Self>, message: Message, call: Option<u64>) {
        lock(&self.activity).messages += u64::from(!matches!(message, Message::Broken { .. }));
        match message {
            Message::Response { id, outcome } => self.peer.resolve(&id, Ok(outcome)),
            Message::Request { id, method, params } => self.answer(id, method, params, call),
            Message::Notification { method, params } => self.notice(&method, params, call),
            Message::Broken { id: Some(id), has_method: false, fault } => {
                self.peer.resolve(&id, Err(NoReply::Unreadable(fault)));
            }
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

    /// The client of the named call; else the only client with calls here; else the only client that there is.
    fn addressee(&self, activity: &Activity, call: Option<u64>) -> Option<Arc<Origin>> {
        let sole = self.audience.sole.as_ref().filter(|host| host.offers.get().is_some());
        let newest = match call {
            Some(call) => activity.calls.get(&call),
            None => activity.calls.values().next_back().filter(|newest| {
                let own = Arc::as_ptr(&newest.origin.host);
                activity.calls.values().all(|call| Arc::as_ptr(&call.origin.host) == own)
                    && activity.abandoned.iter().all(|(host, at)| host.as_ptr() == own || at.elapsed() > MAY_STILL_RUN)
            }),
        };
        let outside_calls =
            || sole.map(|host| Origin::new(host.clone(), host.peer.outbox.clone(), &Object::default(), None));
        newest.map(|call| call.origin.clone()).or_else(outside_calls)
    }

    fn answer(self: &Arc<Self>, id: String, method: String, params: String, call: Option<u64>) {
        let refuse = |why: &str| self.peer.respond(&id, Err(message::error(message::INTERNAL_ERROR, why)));
        let mut activity = lock(&self.activity);
        match self.addressee(&activity, call) {
            _ if method == "ping" => self.peer.respond(&id, Ok("{}".to_owned())),
            None if method == "roots/list" && self.audience.sole.is_some() => match activity.fetched_roots.clone() {
                Some(roots) => {
                    activity.last_answer = Some(Instant::now());
                    self.peer.respond(&id, Ok(roots));
                }
                None => {
                    activity.lacks_roots = true;
                    refuse("The client can be asked only during a call. A list_changed will follow.");
                }
            },
            None => refuse("Tool Guardian cannot tell which client this request is meant for."),
            Some(origin) if !origin.serves(&method) => self.peer.respond(&id, Err(message::unknown_method(&method))),
            Some(_) if activity.questions.len() >= limits::CALLS_IN_FLIGHT => {
                refuse("Too many requests are waiting for the client.");
            }
            Some(origin) => {
                let (connection, key, asked) = (Arc::clone(self), id.clone(), method.clone());
                let relay = tokio::spawn(async move {
                    connection.peer.respond(&id, connection.audience.ask(&origin, &asked, &params).await);
                    connection.close_question(&id);
                });
                let newest_call = activity.calls.keys().next_back().copied();
                activity.questions.insert(key, OpenQuestion { relay: relay.abort_handle(), newest_call, method });
            }
        }
    }

    fn close_question(&self, id: &str) -> Option<AbortHandle> {
        let mut activity = lock(&self.activity);
        let relay = activity.questions.remove(id)?.relay;
        activity.last_answer = Some(Instant::now());
        Some(relay)
    }

    fn notice(&self, method: &str, params: String, call: Option<u64>) {
        let members = Object::of_raw(&params).unwrap_or_default();
        let announce = |news| drop(self.audience.news.send(news));
        let relay_if = |is_wanted: &dyn Fn(&Origin) -> bool| {
            let origin = self.addressee(&lock(&self.activity), call);
            origin.filter(|origin| is_wanted(origin)).iter().for_each(|origin| origin.notify(method, &params));
        };
        match method {
            "notifications/progress" => {
                let mut activity = lock(&self.activity);
                if let Some(call) =
                    members.get("progressToken").and_then(own_id).and_then(|id| activity.calls.get_mut(&id))
                {
                    call.last_progress = Some(Instant::now());
                    call.origin.progress(members);
                }
            }
            "notifications/cancelled" => {
                members.get("requestId").and_then(|id| self.close_question(id)).iter().for_each(AbortHandle::abort);
            }
            "notifications/message" => {
                let level = members.string("level").and_then(|name| LogLevel::parse(&name)).unwrap_or_default();
                relay_if(&|origin| origin.wants_log(level));
            }
            "notifications/elicitation/complete" => relay_if(&|origin| origin.stateless.is_none()),
            "notifications/tools/list_changed" => self.want_listing(),
            "notifications/prompts/list_changed" => announce(News::PromptsChanged),
            "notifications/resources/list_changed" => announce(News::ResourcesChanged),
            "notifications/resources/updated" => {
                announce(News::ResourceUpdated { server: self.server.clone(), params })
            }
            _ => {}
        }
    }
}
