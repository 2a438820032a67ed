//! Reads a response's body, whole or as server-sent events, within the limit on a message.

use bytes::{Buf, Bytes};
use reqwest::Response;
use tool_guardian_core::limits;

use super::request::header;
use crate::backend::{ServerError, ServerErrorKind};
use crate::tasks::{self, Turn};
use crate::web;
use crate::wire::event_stream::{Event, EventParser, StreamPosition};
use crate::wire::message::{Fault, Incoming};

pub(super) struct EventStream {
    response: Response,
    /// The part of the last chunk that the parser has yet to get.
    unread: Bytes,
    parser: EventParser,
    turn: Turn,
}

impl EventStream {
    pub(super) fn of(response: Response) -> Self {
        Self { response, unread: Bytes::new(), parser: EventParser::default(), turn: Turn::default() }
    }

    /// Returns the next event that has data, or `None` once the stream has ended or broken.
    pub(super) async fn next_event(&mut self, position: &mut StreamPosition) -> Option<Event> {
        while self.parser.held_bytes() <= limits::MESSAGE_BYTES {
            self.turn.yield_if_over().await;
            if self.unread.is_empty() {
                let Ok(Some(chunk)) = self.response.chunk().await else { return self.parser.finish() };
                self.unread = chunk;
            }
            let (used, event) = self.parser.push(&self.unread, position);
            self.unread.advance(used);
            self.turn.count(used + Turn::BYTES_PER_MESSAGE);
            if event.is_some() {
                return event;
            }
        }
        None
    }

    pub(super) async fn next_message(&mut self, position: &mut StreamPosition) -> Option<Incoming> {
        loop {
            let event = self.next_event(position).await?;
            if event.name == "message" {
                let incoming = parse_body(event.data).await;
                self.turn.count(incoming.message_count() * Turn::BYTES_PER_MESSAGE);
                return Some(incoming);
            }
        }
    }
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    let content_type = header(response.headers(), "content-type").unwrap_or_default();
    content_type.to_ascii_lowercase().starts_with("text/event-stream")
}

pub(super) async fn parse_body(body: Vec<u8>) -> Incoming {
    tasks::sized(body.len(), || Incoming::parse_body(body)).await
}

/// Reads a body that can only explain a refusal. Many may come at once, each from a few compressed bytes.
pub(super) async fn start_of_body(mut response: Response) -> Vec<u8> {
    const MOST_BYTES: usize = 256 * 1024;
    let mut body = Vec::new();
    while body.len() < MOST_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}

pub(super) async fn whole_body(mut response: Response) -> Result<Vec<u8>, ServerError> {
    let bad_reply = |message| ServerError::after_sending(ServerErrorKind::BadReply, message);
    let broke_off = |error| bad_reply(format!("Its reply broke off: {}.", web::cause(error)));
    let (mut body, mut turn) = (Vec::new(), Turn::default());
    while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
        body.extend_from_slice(&chunk);
        // A compressed body can grow a thousandfold without one more read from the socket.
        turn.count(chunk.len());
        turn.yield_if_over().await;
        if body.len() > limits::MESSAGE_BYTES {
            return Err(bad_reply(format!("Its reply {}.", Fault::TooLarge)));
        }
    }
    Ok(body)
}
