//! The Streamable HTTP transport, with the sessions and resumable streams of the revisions before 2026-07-28.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, Response, StatusCode};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::events::{self, Bookmark, Events};
use super::request::header;
use super::{Failure, Link, Outgoing, Session};
use crate::json::Object;
use crate::tasks::lock;
use crate::wire::message::{self, Incoming, Message, Outcome};
use crate::wire::peer::own_id;
use crate::wire::{mirror, modern};

const USUAL_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// In a row and without a new event.
const MOST_RESUMPTIONS: usize = 3;

const SESSION_CODES: [i32; 3] = [-32000, -32001, message::INVALID_REQUEST];
#[rustfmt::skip]
const SESSION_WORDS: [&str; 10] = [
    "valid session", "unknown session", "no such session", "expired session", "session id", "session-id", "session not found",
    "session expired", "session has expired", "session has been terminated",
];

/// What came of a POST.
enum Posted {
    /// A request's outcome.
    Answered(Outcome),
    /// There is none to wait for, or the connection has been given it.
    Done,
    SessionExpired(Failure),
}

impl Link {
    pub(super) async fn post(self: &Arc<Self>, outgoing: &Arc<Outgoing>) -> Result<(), Failure> {
        let session = self.settled_session().await;
        let mut posted = self.post_in(&session, outgoing).await?;
        if matches!(posted, Posted::SessionExpired(_)) && outgoing.id.is_some() {
            // In a task of its own: half a handshake would spoil the session for everyone.
            let (link, expired, (sender, renewed)) = (self.clone(), session.clone(), oneshot::channel());
            self.spawn(async move { drop(sender.send(link.renew(&expired).await)) });
            renewed.await.map_err(|_| Failure::before_running("Its connection was closed."))??;
            posted = self.post_in(&self.settled_session().await, outgoing).await?;
        }
        match (posted, outgoing.id) {
            (Posted::SessionExpired(failure), _) => return Err(failure),
            (Posted::Answered(outcome), Some(id)) => {
                if outcome.as_ref().is_err_and(|error| message::code_of(error) == Some(modern::HEADER_MISMATCH)) {
                    self.connection.want_listing();
                }
                self.hand_on(Incoming::One(Message::Response { id: id.to_string(), outcome }), None);
            }
            _ => {}
        }
        Ok(())
    }

    async fn settled_session(&self) -> Session {
        drop(self.renewal.lock().await);
        self.session.borrow().clone()
    }

    async fn post_in(&self, session: &Session, outgoing: &Arc<Outgoing>) -> Result<Posted, Failure> {
        let response = self.send(|| self.posting(self.remote.url.clone(), session, outgoing)).await?;
        let (status, is_opening) = (response.status(), outgoing.method == "initialize");
        if !status.is_success() {
            return self.refused(status, events::whole(response).await.unwrap_or_default(), session, outgoing).await;
        }
        if is_opening {
            let id = header(response.headers(), mirror::SESSION_HEADER).map(str::to_owned);
            self.session.send_replace(Session { id, opening: Some(outgoing.clone()), ..Session::default() });
        }
        let Some(id) = outgoing.id else { return Ok(Posted::Done) };
        let posted = match status {
            // Its reply is to come on the stream that is open apart.
            StatusCode::ACCEPTED if !outgoing.mirrored.is_empty() => {
                return Err(Failure::perhaps_after_running("It gave no reply."));
            }
            StatusCode::ACCEPTED => Posted::Done,
            _ if Events::are_in(&response) => self.follow(response, id, outgoing.mirrored.is_empty()).await?,
            _ => {
                let body = events::whole(response).await.map_err(Failure::perhaps_after_running)?;
                let no_reply = || Failure::perhaps_after_running("Its reply is no answer in MCP; check the url.");
                self.take(events::parse(body).await, id).ok_or_else(no_reply)?
            }
        };
        if let (Posted::Answered(Ok(result)), true) = (&posted, is_opening) {
            let revision = Object::of_raw(result).and_then(|result| result.string("protocolVersion")).map(String::from);
            self.session.send_modify(|session| session.revision = revision);
        }
        Ok(posted)
    }

    async fn refused(
        &self,
        status: StatusCode,
        body: Vec<u8>,
        session: &Session,
        outgoing: &Outgoing,
    ) -> Result<Posted, Failure> {
        let failure = self.refusal(status, &body);
        let (error, is_own) = match events::parse(body).await {
            Incoming::One(Message::Response { id, outcome: Err(error) }) if status.is_client_error() => {
                (Some(error), own_id(&id).is_some() && own_id(&id) == outgoing.id)
            }
            _ => (None, false),
        };
        let code = error.as_deref().and_then(message::code_of);
        // An answer to this very request may come from a tool that has run, whatever its words.
        let is_of_transport = !is_own || code.is_some_and(|code| SESSION_CODES.contains(&code));
        // The specification says 404. Many servers say 400, and name the session.
        let cause = failure.cause.to_lowercase();
        let names_session = SESSION_WORDS.iter().any(|words| cause.contains(words));
        let is_gone =
            status == StatusCode::NOT_FOUND && !is_own || names_session && [400, 404].contains(&status.as_u16());
        let is_answer = is_own && outgoing.method != "initialize";
        match error {
            _ if session.id.is_some() && is_of_transport && is_gone => Ok(Posted::SessionExpired(failure)),
            Some(error) if is_answer || !outgoing.mirrored.is_empty() || code == Some(modern::UNSUPPORTED_VERSION) => {
                Ok(Posted::Answered(Err(error)))
            }
            _ => Err(failure),
        }
    }

    /// Gives the reply to request `id`, and hands anything else to the connection.
    fn take(&self, incoming: Incoming, id: u64) -> Option<Posted> {
        match incoming {
            Incoming::Batch(batch) => {
                batch.into_iter().filter_map(|message| self.take(Incoming::One(message), id)).last()
            }
            Incoming::One(Message::Response { id: answered, outcome })
                if own_id(&answered) == Some(id) || answered == "null" =>
            {
                Some(Posted::Answered(outcome))
            }
            other => {
                let is_ours = matches!(&other, Incoming::One(Message::Broken { id: Some(_), has_method: false, .. }));
                self.hand_on(other, Some(id));
                is_ours.then_some(Posted::Done)
            }
        }
    }

    /// Reads a request's stream up to its reply. A dropped one is taken up where it stood; the request is never repeated.
    async fn follow(&self, response: Response, id: u64, is_resumable: bool) -> Result<Posted, Failure> {
        let (mut events, mut bookmark, mut fruitless) = (Some(Events::of(response)), Bookmark::default(), 0);
        loop {
            let before = bookmark.last_id.clone();
            while let Some(incoming) = async { events.as_mut()?.next_message(&mut bookmark).await }.await {
                if let Some(posted) = self.take(incoming, id) {
                    return Ok(posted);
                }
            }
            fruitless = if bookmark.last_id == before { fruitless + 1 } else { 0 };
            if !is_resumable || bookmark.last_id.is_none() || fruitless == MOST_RESUMPTIONS {
                return Err(Failure::perhaps_after_running("Its stream ended before the reply."));
            }
            sleep(bookmark.retry.unwrap_or(USUAL_RETRY).min(LONGEST_RETRY)).await;
            let session = self.session.borrow().clone();
            events = self.get(&session, &bookmark).await.ok();
        }
    }

    pub(super) async fn get(&self, session: &Session, bookmark: &Bookmark) -> Result<Events, Failure> {
        let request = || self.request(Method::GET, self.remote.url.clone(), session);
        let response = self
            .send(|| bookmark.last_id.iter().fold(request(), |request, id| request.header("last-event-id", id)))
            .await?;
        match response.status() {
            status if !status.is_success() => Err(self.refusal(status, &[])),
            _ if Events::are_in(&response) => Ok(Events::of(response)),
            _ => Err(Failure::before_running("It opened no event stream; check the url.")),
        }
    }

    /// Opens the stream for what belongs to no request. A server need not have one.
    pub(super) fn listen_apart(self: &Arc<Self>) {
        let (link, session) = (self.clone(), self.session.borrow().clone());
        let listening = async move {
            let (mut bookmark, mut pause, mut has_opened) = (Bookmark::default(), USUAL_RETRY, false);
            while session.endpoint.is_none() && link.session.borrow().id == session.id {
                match link.get(&session, &bookmark).await {
                    Ok(mut events) => {
                        has_opened = true;
                        while let Some(incoming) = events.next_message(&mut bookmark).await {
                            link.hand_on(incoming, None);
                            link.connection.audience.room().await;
                            pause = USUAL_RETRY;
                        }
                    }
                    // Subscriptions would be lost until the next call.
                    Err(failure) if has_opened && session.id.is_some() && failure.cause.contains("HTTP 404") => {
                        return drop(link.renew(&session).await);
                    }
                    Err(failure) if failure.cause.starts_with("It ") && !failure.may_have_run => return,
                    Err(_) => {}
                }
                sleep(bookmark.retry.unwrap_or_default().max(pause)).await;
                pause = LONGEST_RETRY.min(2 * pause);
            }
        };
        self.spawn(listening);
    }

    /// Opens a session in place of `expired`, unless another request has done so.
    async fn renew(self: &Arc<Self>, expired: &Session) -> Result<(), Failure> {
        let _alone = self.renewal.lock().await;
        let Some(opening) = expired.opening.as_ref().filter(|_| self.session.borrow().id == expired.id) else {
            return Ok(());
        };
        let not_renewed = |cause: &str| {
            Failure::before_running(format!("Its session has expired, and a new one could not be opened. {cause}"))
        };
        let opened = self.post_in(&Session::default(), opening).await.map_err(|failure| not_renewed(&failure.cause))?;
        if !matches!(opened, Posted::Answered(Ok(_))) {
            let failure = not_renewed("It refused initialize.");
            self.ending.send_replace(Some(failure.cause.clone()));
            return Err(failure);
        }
        let line = message::notification("notifications/initialized", "{}").into();
        let initialized = Arc::new(Outgoing { id: None, method: String::new(), line, mirrored: Vec::new() });
        let session = self.session.borrow().clone();
        self.post_in(&session, &initialized).await.map_err(|failure| not_renewed(&failure.cause))?;
        self.listen_apart();
        lock(&self.connection.activity).log_level = None;
        self.connection.chores.send_modify(|chores| {
            chores.restarted_at = Some(Instant::now());
            chores.listings_wanted += 1;
            chores.subscriptions_wanted += 1;
        });
        Ok(())
    }
}
