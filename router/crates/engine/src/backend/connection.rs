//! One run of one server, and the requests that callers send to it.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};
use tool_guardian_core::json::{self, Json, JsonBuf, Object};
use tool_guardian_core::text;

use super::activity::Activity;
use super::call_in_flight::CallInFlight;
use super::handshake::ServerInfo;
use super::roots::AsksForRoots;
use super::{SendError, ServerError, ServerErrorKind, input_rounds, roots, sign_in, task_calls};
use crate::clients::{ClientCapabilities, Clients, LogLevel, Requester};
use crate::sandbox::Reach;
use crate::tasks::lock;
use crate::wire::peer::{NoReply, Peer};
use crate::wire::{self, Outcome, RpcError, stateless};

pub(crate) struct Connection {
    pub(super) peer: Peer<ServerError>,
    pub(super) server_name: String,
    pub(super) clients: Arc<Clients>,
    /// This is set once the handshake is done.
    pub(super) server_info: OnceLock<ServerInfo>,
    /// This is set once the server's tools are listed.
    pub(super) start_time: OnceLock<Duration>,
    pub(super) process_id: OnceLock<u32>,
    /// What the server can reach, if it has a sandbox.
    pub(crate) reach: OnceLock<Arc<Reach>>,
    pub(super) upkeep: watch::Sender<Upkeep>,
    pub(super) activity: Mutex<Activity>,
    pub(super) call_timeout: Duration,
    pub(super) call_sent: Notify,
    pub(super) ended_by: OnceLock<ServerError>,
}

/// What callers have asked the supervisor to do, and how far it has got. A caller raises a `wanted` count, and waits
/// until the `done` count has caught up.
#[derive(Default)]
pub(super) struct Upkeep {
    pub(super) listings_wanted: u64,
    pub(super) listings_done: u64,
    /// Since when the server has owed a listing without a break.
    pub(super) listing_owed_since: Option<Instant>,
    /// Until when the last listing may be trusted.
    pub(super) listing_fresh_until: Option<Instant>,
    /// Whether that time is from a `ttlMs` of the server's.
    pub(super) states_ttl: bool,
    pub(super) subscriptions_wanted: u64,
    pub(super) subscriptions_done: u64,
    /// Whether the remembered lists of resources and prompts are of this run, and no change has been announced since.
    pub(super) has_current_lists: bool,
    /// When in this run the server first asked for roots: `AtStart` or `AfterCall`.
    pub(super) asked_for_roots: Option<AsksForRoots>,
    /// When the server last lost what it knew of earlier calls.
    pub(super) restarted_at: Option<Instant>,
    /// The server may be hung or dead. New calls wait until that is known, so that they are not lost with it.
    pub(super) needs_health_check: bool,
}

impl Upkeep {
    pub(super) fn want_listing(&mut self) {
        self.listings_wanted += 1;
        self.listing_owed_since.get_or_insert_with(Instant::now);
    }
}

impl Connection {
    pub(super) fn new(
        name: &str,
        clients: Arc<Clients>,
        call_timeout: Duration,
        restarted_at: Option<Instant>,
    ) -> Self {
        Self {
            peer: Peer::default(),
            server_name: name.to_owned(),
            clients,
            server_info: OnceLock::new(),
            start_time: OnceLock::new(),
            process_id: OnceLock::new(),
            reach: OnceLock::new(),
            upkeep: watch::Sender::new(Upkeep { restarted_at, ..Upkeep::default() }),
            activity: Mutex::default(),
            call_timeout,
            call_sent: Notify::new(),
            ended_by: OnceLock::new(),
        }
    }

    /// Sends a caller's request once, in whichever revision each side speaks. Dropping the future cancels it.
    pub(crate) async fn send(
        &self,
        method: &str,
        params: Object<'_>,
        requester: &Arc<dyn Requester>,
    ) -> Result<Outcome, SendError> {
        let for_retry = requester.continuation().is_some().then(|| params.clone());
        let mut outcome = self.send_in_its_revision(method, params, requester).await?;
        if let Some(params) = for_retry
            && sign_in::is_undeliverable(&outcome, &**requester)
            && Box::pin(sign_in::is_accepted(self, &outcome, &**requester)).await
        {
            // The error says that the request has not run, and the user has done what it asked for.
            outcome = Box::pin(self.exchange(method, params, requester)).await?;
        }
        Ok(if sign_in::is_undeliverable(&outcome, &**requester) {
            Err(sign_in::error_without_url(&**requester))
        } else {
            outcome
        })
    }

    /// Marks a call as one to run as a task, if the server's revision and capabilities call for that.
    pub(crate) fn ask_for_task(&self, params: &mut Object) {
        if self.server_info.get().is_some_and(|info| info.runs_tasks && !info.is_stateless) {
            params.set("task", Json::EMPTY_OBJECT);
        }
    }

    async fn send_in_its_revision(
        &self,
        method: &str,
        params: Object<'_>,
        requester: &Arc<dyn Requester>,
    ) -> Result<Outcome, SendError> {
        let mut params = params;
        // The rare paths are boxed, so that the future of a plain call does not carry their size.
        match (self.is_stateless(), requester.continuation()) {
            (true, None) => return Box::pin(input_rounds::send(self, method, params, requester)).await,
            (true, Some(continuation)) => {
                if !continuation.is_empty() {
                    lock(&self.activity).question_with_client = None;
                }
                for (key, value) in continuation {
                    params.set(key, value.as_json());
                }
            }
            (false, continuation) => {
                if let Some(level) = requester.log_level() {
                    self.lower_log_level(level);
                }
                match continuation {
                    None => {}
                    // The router's own questions come with a state. Answers without one belong to no call, so this
                    // is a first request, and the server asks what it needs.
                    Some(members) if members.iter().all(|(key, _)| *key != "requestState") => {
                        Box::pin(self.catch_up_on_roots(&**requester)).await;
                    }
                    Some(_) => {
                        let message = "The request answers a question that this server is not waiting on.";
                        return Err(SendError::RequestFailed(ServerError::new(
                            ServerErrorKind::InputMismatch,
                            message,
                        )));
                    }
                }
            }
        }
        self.exchange(method, params, requester).await
    }

    /// Sends one request, and waits for its reply or for the end of the task that it starts.
    pub(super) async fn exchange(
        &self,
        method: &str,
        params: Object<'_>,
        requester: &Arc<dyn Requester>,
    ) -> Result<Outcome, SendError> {
        let mut call = CallInFlight::begin(self, requester)?;
        if params.get("task").is_none() {
            let for_task = self.is_stateless().then(|| params.clone());
            return match (call.request(method, params).await?, for_task) {
                (Err(error), Some(params)) if task_calls::is_required_by(&error) => {
                    Box::pin(task_calls::send(&mut call, method, params)).await
                }
                (outcome, _) => Ok(outcome),
            };
        }
        Box::pin(task_calls::send(&mut call, method, params)).await
    }

    /// Fails each call whose time is up. One timer serves all calls, because setting one for each costs system calls.
    pub(super) async fn expire_overdue_calls(&self) -> Infallible {
        loop {
            let now = Instant::now();
            let (overdue, running): (Vec<_>, Vec<_>) =
                lock(&self.activity).deadlines(self.call_timeout, now).partition(|(_, deadline)| *deadline <= now);
            for (id, _) in overdue {
                self.peer.resolve_own(id, Err(NoReply::Expired));
            }
            // All calls have the same timeout, so one that comes during the sleep cannot be due before it ends.
            match running.into_iter().map(|(_, deadline)| deadline).min() {
                Some(earliest) => sleep_until(earliest).await,
                None => self.call_sent.notified().await,
            }
        }
    }

    /// A client of revision 2026-07-28 can be asked only during a request, but servers ask for roots as they start.
    async fn catch_up_on_roots(&self, requester: &dyn Requester) {
        if !lock(&self.activity).lacks_roots || !requester.can_answer("roots/list") {
            return;
        }
        let roots = requester.ask("roots/list", Json::EMPTY_OBJECT).await.ok();
        {
            let mut activity = lock(&self.activity);
            activity.lacks_roots = false;
            activity.fetched_roots = roots;
        }
        self.peer.notify("notifications/roots/list_changed", Json::EMPTY_OBJECT);
        roots::wait_until_fetched(self).await;
    }

    pub(crate) fn note_question_with_client(&self) {
        lock(&self.activity).question_with_client = Some(Instant::now());
    }

    pub(crate) fn restarted_at(&self) -> Option<Instant> {
        self.upkeep.borrow().restarted_at
    }

    /// Returns whether the server speaks revision 2026-07-28.
    pub(super) fn is_stateless(&self) -> bool {
        self.server_info.get().is_some_and(|info| info.is_stateless)
    }

    /// Completes the parameters of a request that the router makes for itself.
    pub(super) fn own_params(&self, mut params: JsonBuf) -> JsonBuf {
        if let Some(info) = self.server_info.get().filter(|info| info.is_stateless) {
            params.set("_meta", own_meta(&info.client_capabilities).as_json());
        }
        params
    }

    /// An older server has one level for all clients, so it gets the lowest, and each client's front filters.
    pub(super) fn lower_log_level(&self, level: LogLevel) {
        let level = self.clients.shared_log_level(level);
        let mut activity = lock(&self.activity);
        let takes_level = self.server_info.get().is_some_and(|info| info.traits.logs && !info.is_stateless);
        if takes_level && activity.log_level.is_none_or(|told| level < told) {
            activity.log_level = Some(level);
            let params = Object::from_iter([("level", level.to_json().as_json())]).to_json();
            self.peer.tell("logging/setLevel", params.as_json());
        }
    }

    pub(super) fn want_listing(&self) {
        self.upkeep.send_modify(Upkeep::want_listing);
    }

    pub(super) fn want_health_check(&self) {
        self.upkeep.send_modify(|upkeep| upkeep.needs_health_check = true);
    }

    pub(super) async fn wait_for_upkeep(&self, condition: impl Fn(&Upkeep) -> bool) {
        let _ = self.upkeep.subscribe().wait_for(condition).await;
    }

    /// Fails the calls in flight with `error`, and releases everyone who waits for the supervisor.
    pub(super) fn end(&self, error: ServerError) {
        self.ended_by.get_or_init(|| error);
        self.peer.disconnect();
        for (_, question) in lock(&self.activity).questions.drain() {
            question.task.abort();
        }
        self.upkeep.send_modify(|upkeep| {
            upkeep.listings_done = u64::MAX;
            upkeep.subscriptions_done = u64::MAX;
            upkeep.needs_health_check = false;
        });
    }

    /// Fails each call that an error with no id can by now be traced to.
    pub(super) fn fail_calls_with_errors(&self, activity: &mut Activity) {
        for (request, error) in activity.take_traced_errors() {
            let kind = ServerErrorKind::RpcRefusal { code: error.code() };
            let message = format!(
                "Its server answered with an error that names no call: {}",
                text::clip(&error.to_string(), 2_000)
            );
            self.peer.resolve_own(request, Err(NoReply::Failed(ServerError::after_sending(kind, message))));
        }
    }

    /// Withdraws a question that the server put to the client, once every call that could be waiting for it has ended.
    /// An open question pauses the timeout, so it would otherwise keep later calls from timing out.
    pub(super) fn withdraw_orphaned_questions(&self, activity: &mut Activity) {
        let oldest_call = activity.calls.keys().next().copied().unwrap_or(u64::MAX);
        activity.questions.retain(|id, question| {
            if question.newest_call.is_none_or(|newest| newest >= oldest_call) {
                return true;
            }
            question.newest_call = None;
            let answer = match question.method.as_str() {
                "roots/list" if self.clients.sole().is_some() => return true,
                "elicitation/create" => Ok(Json::literal(r#"{"action":"cancel"}"#).to_buf()),
                _ => Err(RpcError::internal("The client's request has ended.")),
            };
            question.task.abort();
            self.peer.respond(id.as_json(), answer);
            false
        });
    }
}

/// Returns the members of `_meta` with which a request of revision 2026-07-28 says who asks.
pub(super) fn introduction(capabilities: &ClientCapabilities) -> [(&'static str, JsonBuf); 3] {
    [
        (stateless::VERSION_KEY, json::quote(stateless::REVISION)),
        (stateless::CLIENT_KEY, wire::implementation().into()),
        (stateless::CAPABILITIES_KEY, capabilities.to_json()),
    ]
}

pub(super) fn own_meta(capabilities: &ClientCapabilities) -> JsonBuf {
    introduction(capabilities).iter().map(|(key, value)| (*key, value.as_json())).collect::<Object>().to_json()
}
