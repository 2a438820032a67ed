//! Reads a response's body, whole or as server-sent events, within the limit on a message.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};
use tool_guardian_core::limits;

use super::request::header;
use crate::backend::{ServerError, ServerErrorKind};
use crate::wire::message::{Fault, Incoming};
use crate::{tasks, web};

pub(super) struct EventStream {
    events: Pin<Box<dyn Stream<Item = Result<Sse, sse_stream::Error>> + Send>>,
    /// This is counted here because the parser has no bound of its own.
    bytes_since_last_event: Arc<AtomicUsize>,
}

pub(super) struct Event {
    pub(super) name: String,
    pub(super) data: String,
}

/// What is needed to resume a stream where it broke off.
#[derive(Default)]
pub(super) struct StreamPosition {
    pub(super) last_event_id: Option<String>,
    /// The pause that the server has asked for.
    pub(super) retry: Option<Duration>,
}

impl EventStream {
    pub(super) fn of(response: Response) -> Self {
        let bytes_since_last_event = Arc::<AtomicUsize>::default();
        let count = bytes_since_last_event.clone();
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            let is_within_limit = count.fetch_add(chunk.len(), Ordering::Relaxed) <= limits::MESSAGE_BYTES;
            if is_within_limit { Ok(chunk) } else { Err(io::Error::from(io::ErrorKind::FileTooLarge)) }
        });
        Self { events: Box::pin(SseByteStream::new(chunks)), bytes_since_last_event }
    }

    /// Returns the next event that has data, or `None` once the stream has ended or broken.
    pub(super) async fn next_event(&mut self, position: &mut StreamPosition) -> Option<Event> {
        loop {
            let event = self.events.next().await?.ok()?;
            self.bytes_since_last_event.store(0, Ordering::Relaxed);
            position.last_event_id = event.id.or(position.last_event_id.take());
            position.retry = event.retry.map(Duration::from_millis).or(position.retry);
            if let Some(data) = event.data.filter(|data| !data.trim().is_empty()) {
                return Some(Event { name: event.event.unwrap_or_else(|| "message".to_owned()), data });
            }
        }
    }

    pub(super) async fn next_message(&mut self, position: &mut StreamPosition) -> Option<Incoming> {
        loop {
            let event = self.next_event(position).await?;
            if event.name == "message" {
                return Some(parse_body(event.data.into_bytes()).await);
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

pub(super) async fn whole_body(mut response: Response) -> Result<Vec<u8>, ServerError> {
    let bad_reply = |message| ServerError::after_sending(ServerErrorKind::BadReply, message);
    let broke_off = |error| bad_reply(format!("Its reply broke off: {}.", web::cause(error)));
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
        body.extend_from_slice(&chunk);
        if body.len() > limits::MESSAGE_BYTES {
            return Err(bad_reply(format!("Its reply {}.", Fault::TooLarge)));
        }
    }
    Ok(body)
}
