//! Runs the rounds with the model for one chat request, and gives the client their replies as one.
//!
//! No task is spawned for them. So when the client hangs up, they are dropped, and with them the request to the model.

use std::sync::Arc;

use axum::body::Body;
use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream;
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::{limits, text};
use tool_guardian_engine::{diagnostics, tasks};

use super::Proxy;
use super::api::Api;
use super::events::{Framing, Splitter};
use super::plan::Plan;
use super::reply::{self, Editor, Finished, Round};
use super::request::ChatRequest;
use super::upstream::{self, NoAnswer};

const CHARS_OF_QUOTED_ERROR: usize = 500;

pub(super) struct Exchange {
    proxy: Arc<Proxy>,
    head: Parts,
    plan: Plan,
    /// This is the next request to the model.
    body: Bytes,
}

/// A reply that is coming in.
struct Incoming {
    response: reqwest::Response,
    framing: Framing,
    splitter: Splitter,
    editor: Box<dyn Editor>,
}

enum Stream {
    Open(Box<(Exchange, Incoming)>),
    /// The model server broke the stream off, and so does the proxy once the withheld text has gone out.
    Broken(NoAnswer),
    Ended,
}

impl Exchange {
    /// Returns `None` if the request is to pass as it is.
    pub(super) async fn prepare(proxy: Arc<Proxy>, api: Api, mut head: Parts, body: Bytes) -> Option<Self> {
        let (bytes, shared) = (body.len(), proxy.clone());
        let read = move || ChatRequest::read(api, body, |list| shared.offered_tools(api, list));
        let plan = Plan::first(tasks::sized(bytes, read).await?, proxy.budget).await;
        head.headers.remove(CONTENT_LENGTH);
        // The reply has to be read, so it must not come compressed.
        head.headers.remove(ACCEPT_ENCODING);
        Some(Self { proxy, head, body: plan.body(), plan })
    }

    pub(super) async fn run(mut self) -> Result<Response, NoAnswer> {
        // Asking again after an empty reply is the proxy's idea, so its failure must not become the client's.
        let mut empty_reply = None;
        loop {
            let sent = self.send().await;
            if let Some(reply) =
                empty_reply.take().filter(|_| !sent.as_ref().is_ok_and(|sent| sent.status().is_success()))
            {
                return Ok(reply);
            }
            let response = sent?;
            let Some(framing) = framing_of(&response) else { return Ok(upstream::relayed(response)) };
            let mut head = upstream::head_of(&response);
            head.headers_mut().remove(CONTENT_LENGTH);
            let mut incoming = self.receive(response, framing, None);
            if framing != Framing::Whole {
                let pieces = stream::unfold(Stream::Open(Box::new((self, incoming))), Stream::next_piece);
                return Ok(head.map(|()| Body::from_stream(pieces)));
            }
            let mut body = Vec::new();
            while let Some(piece) = incoming.read().await.map_err(|error| self.proxy.upstream.no_answer(error))? {
                body.extend(piece);
            }
            let (rest, Finished { heard, ending, .. }) = incoming.finish();
            let reply = head.map(|()| [body, rest, ending].concat().into());
            if !self.goes_on_after(&heard).await {
                return Ok(reply);
            }
            empty_reply = heard.searches.is_empty().then_some(reply);
        }
    }

    async fn send(&self) -> Result<reqwest::Response, NoAnswer> {
        self.proxy.upstream.send(&self.head, Some(self.body.clone().into())).await
    }

    async fn goes_on_after(&mut self, heard: &reply::Heard) -> bool {
        let goes_on = self.plan.goes_on_after(heard).await;
        if goes_on {
            self.body = self.plan.body();
        }
        goes_on
    }

    fn receive(&self, response: reqwest::Response, framing: Framing, earlier_parts: Option<Vec<JsonBuf>>) -> Incoming {
        let request = &self.plan.request;
        let round = Round {
            tools: request.tools.clone(),
            framing,
            answers_searches: self.plan.leaves_tools_out(),
            expects_calls: request.expects_calls,
            codes: self.plan.codes(),
            earlier_parts,
        };
        Incoming { response, framing, splitter: Splitter::new(framing), editor: reply::editor(request.api, round) }
    }

    /// Begins a further round of a stream. The client has had its status already, so a failure becomes an event.
    async fn continue_stream(&self, framing: Framing, parts: Vec<JsonBuf>) -> Result<Incoming, Vec<u8>> {
        let api = self.plan.request.api;
        let error = match self.send().await {
            Ok(response) if framing_of(&response) == Some(framing) => {
                return Ok(self.receive(response, framing, Some(parts)));
            }
            Ok(response) => {
                let status = response.status();
                let said = response.text().await.unwrap_or_default();
                let own_error = Json::parse(&said).filter(|said| said.get("error").is_some()).map(Json::to_buf);
                let said = text::clip(&said, CHARS_OF_QUOTED_ERROR);
                own_error.unwrap_or_else(|| api.error(&format!("the model server answered {status}: {said}")))
            }
            Err(no_answer) => api.error(&no_answer.to_string()),
        };
        let name: &[u8] = if matches!(api, Api::Messages | Api::Responses) { b"event: error\n" } else { b"" };
        Err([name, &framing.event(error.as_json())].concat())
    }
}

impl Stream {
    async fn next_piece(self) -> Option<(Result<Vec<u8>, NoAnswer>, Self)> {
        let mut open = match self {
            Self::Open(open) => open,
            Self::Broken(no_answer) => {
                diagnostics::error(&no_answer);
                // This lets the last piece be written before the connection is closed.
                tokio::task::yield_now().await;
                return Some((Err(no_answer), Self::Ended));
            }
            Self::Ended => return None,
        };
        let failure = match open.1.read().await {
            Ok(Some(piece)) => return Some((Ok(piece), Self::Open(open))),
            Ok(None) => None,
            Err(error) => Some(error),
        };
        let (mut exchange, incoming) = *open;
        let framing = incoming.framing;
        let (rest, Finished { heard, ending, parts }) = incoming.finish();
        let (piece, next) = if let Some(error) = failure {
            (ending, Self::Broken(exchange.proxy.upstream.no_answer(error)))
        } else if !exchange.goes_on_after(&heard).await {
            (ending, Self::Ended)
        } else {
            match exchange.continue_stream(framing, parts).await {
                Ok(incoming) => (Vec::new(), Self::Open(Box::new((exchange, incoming)))),
                Err(_) if heard.searches.is_empty() => (ending, Self::Ended),
                Err(error_event) => (error_event, Self::Ended),
            }
        };
        Some((Ok([rest, piece].concat()), next))
    }
}

impl Incoming {
    /// Returns what the client gets for the next bytes of the reply, or `None` at its end.
    async fn read(&mut self) -> reqwest::Result<Option<Vec<u8>>> {
        let Some(bytes) = self.response.chunk().await? else { return Ok(None) };
        let events = self.splitter.push(&bytes);
        let mut piece: Vec<u8> = events.into_iter().flat_map(|event| self.editor.pass(event)).collect();
        // No reply of a model is this long, so it passes unread.
        if self.splitter.pending_bytes() > limits::MESSAGE_BYTES {
            piece.extend(self.splitter.take_rest().map(|event| event.bytes).unwrap_or_default());
        }
        Ok(Some(piece))
    }

    fn finish(mut self) -> (Vec<u8>, Finished) {
        let rest = self.splitter.take_rest().map(|event| self.editor.pass(event)).unwrap_or_default();
        (rest, self.editor.finish())
    }
}

/// Returns `None` for an error, and for any response that cannot be read. Those pass as they are.
fn framing_of(response: &reqwest::Response) -> Option<Framing> {
    let is_readable = response.status().is_success() && !response.headers().contains_key(CONTENT_ENCODING);
    Framing::of_content_type(response.headers().get(CONTENT_TYPE)?.to_str().ok()?).filter(|_| is_readable)
}
