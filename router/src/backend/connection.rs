//! One run of one server, and the requests sent to it for clients.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use super::{Audience, Host, LogLevel, Offers, Origin, handshake};
use crate::catalogue::Traits;
use crate::json::{self, Object};
use crate::tasks::lock;
use crate::wire::message::{self, Fault, Outcome};
use crate::wire::peer::{NoReply, Peer};
use crate::wire::{self, modern};

/// Of input-required results for one call, where the router is the one who answers them.
const MOST_ROUNDS: usize = 32;
/// How long a server is taken to go on with a call that was cancelled.
pub(super) const MAY_STILL_RUN: Duration = Duration::from_secs(30);

pub(crate) struct Connection {
    pub(super) peer: Peer,
    pub(super) chores: watch::Sender<Chores>,
    pub(super) server: String,
    pub(super) audience: Arc<Audience>,
    /// Set once the server has introduced itself.
    pub(super) terms: OnceLock<Terms>,
    pub(super) activity: Mutex<Activity>,
    call_timeout: Duration,
    ended_by: OnceLock<String>,
}

pub(super) struct Terms {
    /// It speaks revision 2026-07-28.
    pub(super) is_stateless: bool,
    pub(super) traits: Traits,
    pub(super) offers: Offers,
    pub(super) instructions: Option<String>,
    pub(super) declares_tools: bool,
    pub(super) announces_changes: bool,
}

/// What callers ask of the supervisor, and wait on.
#[derive(Default)]
pub(super) struct Chores {
    pub(super) listings_wanted: u64,
    pub(super) listings_done: u64,
    pub(super) subscriptions_wanted: u64,
    pub(super) subscriptions_done: u64,
    /// When the server last lost what it knew of earlier calls.
    pub(super) restarted_at: Option<Instant>,
    /// It may be hung or dead. New calls wait for the verdict, so that they are not lost with it.
    pub(super) is_suspect: bool,
}

#[derive(Default)]
pub(super) struct Activity {
    /// The calls in flight, by our request id, which is also the progress token that the server is given.
    pub(super) calls: BTreeMap<u64, Call>,
    /// The server's requests that the client has yet to answer, by the server's raw id.
    pub(super) questions: HashMap<String, OpenQuestion>,
    /// Clients whose calls ended unanswered, and when. The server may still be working on those.
    pub(super) abandoned: Vec<(Weak<Host>, Instant)>,
    pub(super) last_answer: Option<Instant>,
    pub(super) messages: u64,
    pub(super) has_warned_of_noise: bool,
    /// It asked for roots when the client could not be asked.
    pub(super) lacks_roots: bool,
    /// The raw result that the client gave since.
    pub(super) fetched_roots: Option<String>,
    pub(super) log_level: Option<LogLevel>,
}

pub(super) struct Call {
    pub(super) origin: Arc<Origin>,
    /// Progress is asked for even if the client wants none, since it keeps the call from timing out.
    pub(super) last_progress: Option<Instant>,
}

pub(super) struct OpenQuestion {
    pub(super) relay: AbortHandle,
    /// The protocol does not say which call a question belongs to, only that it is this one or an older one.
    pub(super) newest_call: Option<u64>,
    pub(super) method: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("The server stopped. {cause}")]
    Ended { may_have_run: bool, cause: String },
    #[error("It timed out after {} s (callTimeout) and was cancelled.", after.as_secs_f64())]
    TimedOut { may_have_run: bool, after: Duration },
    /// The server is still there.
    #[error("{cause}")]
    Lost { may_have_run: bool, cause: String },
    /// It ran, and its reply cannot be passed on.
    #[error("Its server's reply {0}.")]
    Unreadable(Fault),
}

impl Connection {
    pub(super) fn new(server: &str, audience: Arc<Audience>, call_timeout: Duration, is_restart: bool) -> Self {
        Self {
            peer: Peer::default(),
            chores: watch::Sender::new(Chores { restarted_at: is_restart.then(Instant::now), ..Chores::default() }),
            server: server.to_owned(),
            audience,
            terms: OnceLock::new(),
            activity: Mutex::default(),
            call_timeout,
            ended_by: OnceLock::new(),
        }
    }

    pub(crate) fn restarted_at(&self) -> Option<Instant> {
        self.chores.borrow().restarted_at
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.terms.get().is_some_and(|terms| terms.is_stateless)
    }

    /// Runs a client's request once, in whichever revision each side speaks. Dropping the future cancels it.
    pub(crate) async fn send(
        &self,
        method: &str,
        params: Object<'_>,
        origin: &Arc<Origin>,
    ) -> Result<Outcome, CallError> {
        if !self.is_stateless() {
            origin.log_level().into_iter().for_each(|level| self.lower_log_level(level));
            if let Some(stateless) = &origin.stateless {
                if !stateless.continuation.is_empty() {
                    let cause = "The request answers a question that this server is not waiting on.".to_owned();
                    return Err(CallError::Lost { may_have_run: false, cause });
                }
                Box::pin(self.catch_up_on_roots(origin)).await;
            }
            return self.exchange(method, params, origin).await;
        }
        let Some(stateless) = &origin.stateless else { return Box::pin(self.in_rounds(method, params, origin)).await };
        self.exchange(method, with(params, &stateless.continuation), origin).await
    }

    /// Puts the server's input requests to an older client as requests, and brings the answers back.
    async fn in_rounds(&self, method: &str, params: Object<'_>, origin: &Arc<Origin>) -> Result<Outcome, CallError> {
        let unfinished = |cause: String| CallError::Lost { may_have_run: true, cause };
        let mut continuation = Vec::new();
        for round in 0..MOST_ROUNDS {
            let interim = match self.exchange(method, with(params.clone(), &continuation), origin).await? {
                outcome if !modern::is_interim(&outcome) => return Ok(outcome),
                outcome => outcome.unwrap_or_default(),
            };
            let interim = Object::of_raw(&interim).unwrap_or_default();
            let mut answers = Vec::new();
            for (key, request) in interim.object("inputRequests").unwrap_or_default().0 {
                let request = Object::of_raw(request).unwrap_or_default();
                let asked = request.string("method").unwrap_or_default();
                let mut question = request.get("params").unwrap_or("{}").to_owned();
                if Object::of_raw(&question).is_some_and(|question| question.get("url").is_some()) {
                    json::put(&mut question, "elicitationId", &json::quote(&crate::text::random_id()));
                }
                let answer = self.audience.ask(origin, &asked, &question).await.map_err(|_| {
                    unfinished(format!(
                        "It needs the client to answer {}, which it did not.",
                        crate::text::clip(&asked, 50)
                    ))
                })?;
                answers.push((key, answer));
            }
            continuation =
                interim.get("requestState").map(|raw| ("requestState", raw.to_owned())).into_iter().collect();
            if answers.is_empty() {
                // A server that sheds load asks only to be called again.
                tokio::time::sleep(Duration::from_millis(50) * round as u32).await;
            } else {
                continuation.push(("inputResponses", with(Object::default(), &answers).to_raw()));
            }
        }
        Err(unfinished(format!("It still asked for input after {MOST_ROUNDS} rounds.")))
    }

    /// A client of revision 2026-07-28 can be asked only during a request, and servers ask for roots as they start.
    async fn catch_up_on_roots(&self, origin: &Origin) {
        if !lock(&self.activity).lacks_roots || !origin.serves("roots/list") {
            return;
        }
        let roots = origin.ask("roots/list", "{}").await.ok();
        {
            let mut activity = lock(&self.activity);
            (activity.lacks_roots, activity.fetched_roots) = (false, roots);
        }
        self.peer.notify("notifications/roots/list_changed", "{}");
        handshake::let_roots_be_fetched(self).await;
    }

    async fn exchange(&self, method: &str, params: Object<'_>, origin: &Arc<Origin>) -> Result<Outcome, CallError> {
        let mut request = self.peer.request(method, |id| {
            lock(&self.activity).calls.insert(id, Call { origin: origin.clone(), last_progress: None });
            let mut own = vec![("progressToken", id.to_string())];
            if self.is_stateless() {
                own.extend(introduction(origin.offers().unwrap_or(&Offers::default())));
                own.extend(origin.log_level().map(|level| (modern::LOG_LEVEL_KEY, level.to_raw())));
            }
            let meta = with(Object::of_raw(&origin.meta).unwrap_or_default(), &own).to_raw();
            with(params, &[("_meta", meta)]).to_raw()
        });
        let mut call = CallGuard { connection: self, id: request.id(), is_answered: false };
        let mut deadline = Instant::now() + self.call_timeout;
        loop {
            match timeout_at(deadline, request.reply()).await {
                Ok(Ok(outcome)) => {
                    call.is_answered = true;
                    return Ok(outcome);
                }
                Ok(Err(NoReply::Unreadable(fault))) => return Err(CallError::Unreadable(fault)),
                Ok(Err(NoReply::Lost { may_have_run, cause })) => return Err(CallError::Lost { may_have_run, cause }),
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

    /// The parameters of a request that the router makes for itself.
    pub(super) fn own_params(&self, mut params: String) -> String {
        if let Some(terms) = self.terms.get().filter(|terms| terms.is_stateless) {
            json::put(&mut params, "_meta", &own_meta(&terms.offers));
        }
        params
    }

    /// An older server has one level for all clients, so it gets the lowest, and the router filters.
    pub(super) fn lower_log_level(&self, level: LogLevel) {
        let level = self.audience.shared_log_level(level);
        let mut activity = lock(&self.activity);
        let takes_it = self.terms.get().is_some_and(|terms| terms.traits.logs && !terms.is_stateless);
        if takes_it && activity.log_level.is_none_or(|told| level < told) {
            activity.log_level = Some(level);
            self.peer.tell("logging/setLevel", &format!(r#"{{"level":{}}}"#, level.to_raw()));
        }
    }

    /// The clock starts again at the call's last progress, and stands still while the user is being asked.
    fn extended_deadline(&self, id: u64) -> Option<Instant> {
        let (activity, now) = (lock(&self.activity), Instant::now());
        let asking = activity.questions.values().any(|question| question.newest_call.is_some()).then_some(now);
        let last_progress = activity.calls.get(&id).and_then(|call| call.last_progress);
        Some(asking.max(activity.last_answer).max(last_progress)? + self.call_timeout)
            .filter(|deadline| *deadline > now)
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

    /// Fails the calls in flight with `cause`, and releases everyone who waits on a chore.
    pub(super) fn end(&self, cause: String) {
        let _ = self.ended_by.set(cause);
        self.peer.hang_up();
        lock(&self.activity).questions.drain().for_each(|(_, question)| question.relay.abort());
        self.chores.send_modify(|chores| {
            (chores.listings_done, chores.subscriptions_done, chores.is_suspect) = (u64::MAX, u64::MAX, false);
        });
    }
}

/// `object` with these raw members as well.
fn with<'a>(mut object: Object<'a>, members: &'a [(impl AsRef<str>, String)]) -> Object<'a> {
    members.iter().for_each(|(key, raw)| object.set(key.as_ref(), raw));
    object
}

fn introduction(offers: &Offers) -> [(&'static str, String); 3] {
    [
        (modern::VERSION_KEY, json::quote(modern::REVISION)),
        (modern::CLIENT_KEY, wire::implementation().to_string()),
        (modern::CAPABILITIES_KEY, offers.to_raw()),
    ]
}

pub(super) fn own_meta(offers: &Offers) -> String {
    with(Object::default(), &introduction(offers)).to_raw()
}

struct CallGuard<'a> {
    connection: &'a Connection,
    id: u64,
    is_answered: bool,
}

impl Drop for CallGuard<'_> {
    /// Withdraws the questions that no call is left to wait for, so that they stop no later call's clock.
    fn drop(&mut self) {
        let mut activity = lock(&self.connection.activity);
        if let Some(call) = activity.calls.remove(&self.id).filter(|_| !self.is_answered) {
            activity.abandoned.retain(|(_, at)| at.elapsed() < MAY_STILL_RUN);
            activity.abandoned.push((Arc::downgrade(&call.origin.host), Instant::now()));
        }
        let oldest = activity.calls.keys().next().copied().unwrap_or(u64::MAX);
        activity.questions.retain(|id, question| {
            if question.newest_call.take_if(|newest| *newest < oldest).is_none() {
                return true;
            }
            let withdrawn = match question.method.as_str() {
                "roots/list" if self.connection.audience.sole.is_some() => return true,
                "elicitation/create" => Ok(r#"{"action":"cancel"}"#.to_owned()),
                _ => Err(message::error(message::INTERNAL_ERROR, "The client's request has ended.")),
            };
            question.relay.abort();
            self.connection.peer.respond(id, withdrawn);
            false
        });
    }
}
