//! The Streamable HTTP transport: a POST for each message, whose reply is one JSON body or a stream of events.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, Response, StatusCode};
use tokio::sync::oneshot;
use tokio::time::sleep;
use tool_guardian_core::json::Json;

use super::events::{self, EventStream};
use super::request::header;
use super::{HttpTransport, Outgoing, Session};
use crate::backend::{ServerError, ServerErrorKind};
use crate::tasks::lock;
use crate::wire::event_stream::StreamPosition;
use crate::wire::message::{Incoming, Message};
use crate::wire::peer::own_id;
use crate::wire::{Outcome, RpcError, headers};

const USUAL_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A request's stream is given up after it has been resumed this often in a row without a new event.
const MOST_FRUITLESS_RESUMPTIONS: usize = 3;

/// The ways in which a server can answer a POST.
pub(super) enum Posted {
    Answered(Outcome),
    /// There is no reply to wait for here, or the connection has been given it.
    Done,
    SessionLost(ServerError),
}

/// A response whose status is not a success.
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    /// Whether the body is a JSON-RPC error with the id of our request.
    pub(super) names_request: bool,
    rpc_error: Option<RpcError>,
    error: ServerError,
}

impl Refusal {
    pub(super) fn code(&self) -> Option<i32> {
        self.rpc_error.as_ref()?.code()
    }
}

impl HttpTransport {
    pub(super) async fn post(self: &Arc<Self>, outgoing: &Arc<Outgoing>) -> Result<(), ServerError> {
        let session = self.session_after_renewal().await;
        let mut posted = self.post_in_session(&session, outgoing).await?;
        if matches!(posted, Posted::SessionLost(_)) && outgoing.request_id.is_some() {
            self.renew_session_in_own_task(session).await?;
            posted = self.post_in_session(&self.session_after_renewal().await, outgoing).await?;
        }
        match (posted, outgoing.request_id) {
            (Posted::SessionLost(error), _) => return Err(error),
            (Posted::Answered(outcome), Some(id)) => {
                // The tool's schema, which says what goes into headers, may have changed.
                if outcome.as_ref().is_err_and(|error| error.code() == Some(RpcError::HEADER_MISMATCH)) {
                    self.connection.want_listing();
                }
                self.receive(Message::Response { id: id.into(), outcome }, None);
            }
            _ => {}
        }
        Ok(())
    }

    /// The request may be cancelled at any point, and half a handshake would spoil the session for everyone.
    async fn renew_session_in_own_task(self: &Arc<Self>, lost: Session) -> Result<(), ServerError> {
        let (sender, renewed) = oneshot::channel();
        let transport = self.clone();
        self.spawn(async move {
            let _ = sender.send(transport.renew_session(&lost).await);
        });
        renewed.await.unwrap_or_else(|_| Err(ServerError::new(ServerErrorKind::Ended, "Its connection was closed.")))
    }

    pub(super) async fn post_in_session(
        &self,
        session: &Session,
        outgoing: &Arc<Outgoing>,
    ) -> Result<Posted, ServerError> {
        let response = self.send(|| self.post_request(self.remote.url.clone(), session, outgoing)).await?;
        if !response.status().is_success() {
            return self.judge_refusal(self.read_refusal(response, outgoing).await, session, outgoing).await;
        }
        let is_initialize = outgoing.method == "initialize";
        self.note_session_id(header(response.headers(), headers::SESSION), session, outgoing);
        let Some(id) = outgoing.request_id else { return Ok(Posted::Done) };
        let posted = self.read_reply(response, id, outgoing).await?;
        if is_initialize && let Posted::Answered(Ok(result)) = &posted {
            let revision = result.as_json().get("protocolVersion").and_then(Json::string);
            lock(&self.session).revision = revision.map(String::from);
        }
        Ok(posted)
    }

    /// A server may give the id, or a new one, with any response.
    fn note_session_id(&self, id: Option<&str>, posted_in: &Session, outgoing: &Arc<Outgoing>) {
        let id = id.map(str::to_owned).filter(|id| !id.is_empty());
        let mut session = lock(&self.session);
        if outgoing.method == "initialize" {
            *session =
                Session { number: session.number + 1, id, initialize: Some(outgoing.clone()), ..Session::default() };
        } else if id.is_some()
            && id != posted_in.id
            && session.number == posted_in.number
            && session.initialize.is_some()
        {
            session.id = id;
        }
    }

    async fn read_reply(&self, response: Response, id: u64, outgoing: &Outgoing) -> Result<Posted, ServerError> {
        // After a 202, an older server may answer on the standalone stream. Revision 2026-07-28 has none.
        let may_answer_elsewhere = response.status() == StatusCode::ACCEPTED && !outgoing.is_stateless();
        let posted = if events::is_event_stream(&response) {
            self.follow_stream(response, id, outgoing).await
        } else {
            self.read_body(response, id).await
        };
        if may_answer_elsewhere { posted.or(Ok(Posted::Done)) } else { posted }
    }

    async fn read_body(&self, response: Response, id: u64) -> Result<Posted, ServerError> {
        let is_anothers =
            |named: Json| own_id(named).is_some_and(|other| other != id && self.connection.peer.is_waiting_for(other));
        match events::parse_body(events::whole_body(response).await?).await {
            // The body answers this POST, even if the server has got the id wrong.
            Incoming::One(Message::Response { id: named, outcome }) if !is_anothers(named.as_json()) => {
                Ok(Posted::Answered(outcome))
            }
            incoming => self.take_reply(incoming, id).ok_or_else(|| {
                ServerError::after_sending(ServerErrorKind::BadReply, "Its reply is no answer in MCP; check the url.")
            }),
        }
    }

    pub(super) async fn read_refusal(&self, response: Response, outgoing: &Outgoing) -> Refusal {
        let status = response.status();
        let body = events::start_of_body(response).await;
        let mut refusal =
            Refusal { status, names_request: false, rpc_error: None, error: self.http_error(status, &body) };
        if status.is_client_error()
            && let Incoming::One(Message::Response { id, outcome: Err(error) }) = events::parse_body(body).await
        {
            refusal.names_request = outgoing.request_id.is_some() && own_id(id.as_json()) == outgoing.request_id;
            refusal.rpc_error = Some(error);
        }
        refusal
    }

    async fn judge_refusal(
        &self,
        refusal: Refusal,
        session: &Session,
        outgoing: &Outgoing,
    ) -> Result<Posted, ServerError> {
        // A notification is not sent again, so the cause of its refusal is not worth a request.
        if outgoing.request_id.is_some() && self.is_session_lost(session, &refusal).await {
            let mut error = refusal.error;
            error.kind = ServerErrorKind::SessionLost;
            return Ok(Posted::SessionLost(error));
        }
        let is_answer = refusal.names_request && outgoing.method != "initialize"
            || outgoing.is_stateless()
            || refusal.code() == Some(RpcError::UNSUPPORTED_VERSION);
        match refusal.rpc_error {
            Some(error) if is_answer => Ok(Posted::Answered(Err(error))),
            _ => Err(refusal.error),
        }
    }

    /// Returns the reply to request `id`, and hands anything else to the connection.
    fn take_reply(&self, incoming: Incoming, id: u64) -> Option<Posted> {
        let mut posted = None;
        for message in incoming {
            match message {
                Message::Response { id: answered, outcome }
                    if own_id(answered.as_json()) == Some(id) || answered.as_json().is_null() && outcome.is_err() =>
                {
                    posted = Some(Posted::Answered(outcome));
                }
                other => {
                    if matches!(&other, Message::Broken { id: Some(named), has_method: false, .. } if own_id(named.as_json()) == Some(id))
                    {
                        posted = Some(Posted::Done);
                    }
                    self.receive(other, Some(id));
                }
            }
        }
        posted
    }

    /// Reads a request's stream up to its reply. A stream that breaks is resumed, and the request is never repeated.
    async fn follow_stream(&self, response: Response, id: u64, outgoing: &Outgoing) -> Result<Posted, ServerError> {
        let mut stream = Some(EventStream::of(response));
        let mut position = StreamPosition::default();
        let mut fruitless = 0;
        loop {
            let id_before = position.last_event_id.clone();
            if let Some(stream) = &mut stream {
                while let Some(incoming) = stream.next_message(&mut position).await {
                    if let Some(posted) = self.take_reply(incoming, id) {
                        return Ok(posted);
                    }
                    self.connection.clients.wait_for_room(false).await;
                }
            }
            fruitless = if position.last_event_id == id_before { fruitless + 1 } else { 0 };
            let can_resume = !outgoing.is_stateless() && position.last_event_id.is_some();
            if !can_resume || fruitless == MOST_FRUITLESS_RESUMPTIONS {
                return Err(ServerError::after_sending(
                    ServerErrorKind::BadReply,
                    "Its stream ended before the reply.",
                ));
            }
            sleep(position.retry.unwrap_or(USUAL_RETRY).min(LONGEST_RETRY)).await;
            stream = self.get_stream(&self.session(), &position).await.ok();
        }
    }

    pub(super) async fn get_stream(
        &self,
        session: &Session,
        position: &StreamPosition,
    ) -> Result<EventStream, ServerError> {
        let build = || {
            let request = self.request(Method::GET, self.remote.url.clone(), session);
            match &position.last_event_id {
                Some(id) => request.header("last-event-id", id),
                None => request,
            }
        };
        let response = self.send(build).await?;
        if !response.status().is_success() {
            return Err(self.http_error(response.status(), &[]));
        }
        if !events::is_event_stream(&response) {
            return Err(ServerError::new(ServerErrorKind::BadReply, "It opened no event stream; check the url."));
        }
        Ok(EventStream::of(response))
    }

    /// Opens the stream for messages that belong to no request. A server need not have one.
    pub(super) fn open_standalone_stream(self: &Arc<Self>) {
        let session = self.session();
        if session.sse_endpoint.is_none() {
            self.spawn(self.clone().follow_standalone_stream(session));
        }
    }

    async fn follow_standalone_stream(self: Arc<Self>, session: Session) {
        let mut position = StreamPosition::default();
        let mut pause = USUAL_RETRY;
        let mut has_opened = false;
        while self.session().number == session.number {
            match self.get_stream(&self.session(), &position).await {
                Ok(stream) => {
                    has_opened = true;
                    if self.receive_all(stream, &mut position).await > 0 {
                        pause = USUAL_RETRY;
                    }
                }
                // Without a new session, subscriptions would be lost until the next call.
                Err(error) if has_opened && session.id.is_some() && error.http_status == Some(404) => {
                    let _ = self.renew_session(&session).await;
                    return;
                }
                Err(error) if may_pass(&error) => {}
                Err(_) => return,
            }
            sleep(position.retry.unwrap_or_default().max(pause)).await;
            pause = LONGEST_RETRY.min(2 * pause);
        }
    }

    /// Hands every message of a stream to the connection. Returns how many events there were.
    pub(super) async fn receive_all(&self, mut stream: EventStream, position: &mut StreamPosition) -> usize {
        let mut count = 0;
        while let Some(incoming) = stream.next_message(position).await {
            count += 1;
            let is_response = incoming.is_response();
            for message in incoming {
                self.receive(message, None);
            }
            self.connection.clients.wait_for_room(is_response).await;
        }
        count
    }
}

/// Returns whether asking for the stream again may succeed. A server that has answered and declined is not asked again.
fn may_pass(error: &ServerError) -> bool {
    match error.kind {
        ServerErrorKind::Unreachable | ServerErrorKind::TokenNotRefreshed => true,
        ServerErrorKind::HttpRefusal => !matches!(error.http_status, Some(400..=499)),
        _ => false,
    }
}
