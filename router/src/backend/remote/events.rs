//! A response's body, whole or as server-sent events, within the limit on a message.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};

use super::request::header;
use crate::wire::message::Incoming;
use crate::{limits, tasks, web};

pub(super) struct Events {
    stream: Pin<Box<dyn Stream<Item = Result<Sse, sse_stream::Error>> + Send>>,
    /// Since the last event. The parser has no bound of its own.
    bytes: Arc<AtomicUsize>,
}

/// Where a stream stood, for taking it up again.
#[derive(Default)]
pub(super) struct Bookmark {
    pub(super) last_id: Option<String>,
    pub(super) retry: Option<Duration>,
}

impl Events {
    pub(super) fn are_in(response: &Response) -> bool {
        header(response.headers(), "content-type")
            .is_some_and(|kind| kind.to_ascii_lowercase().starts_with("text/event-stream"))
    }

    pub(super) fn of(response: Response) -> Self {
        let bytes = Arc::<AtomicUsize>::default();
        let count = bytes.clone();
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            let is_within = count.fetch_add(chunk.len(), Ordering::Relaxed) <= limits::MESSAGE_BYTES;
            if is_within { Ok(chunk) } else { Err(io::Error::from(io::ErrorKind::FileTooLarge)) }
        });
        Self { stream: Box::pin(SseByteStream::new(chunks)), bytes }
    }

    /// The next event's name and data. `None` once the stream has ended or broken.
    pub(super) async fn next(&mut self, bookmark: &mut Bookmark) -> Option<(String, String)> {
        loop {
            let event = self.stream.next().await?.ok()?;
            self.bytes.store(0, Ordering::Relaxed);
            bookmark.last_id = event.id.or(bookmark.last_id.take());
            bookmark.retry = event.retry.map(Duration::from_millis).or(bookmark.retry);
            if let Some(data) = event.data.filter(|data| !data.trim().is_empty()) {
                return Some((event.event.unwrap_or_else(|| "message".to_owned()), data));
            }
        }
    }

    pub(super) async fn next_message(&mut self, bookmark: &mut Bookmark) -> Option<Incoming> {
        loop {
            if let (name, data) = self.next(bookmark).await?
                && name == "message"
            {
                return Some(parse(data.into_bytes()).await);
            }
        }
    }
}

pub(super) async fn parse(body: Vec<u8>) -> Incoming {
    tasks::sized(body.len(), || Incoming::parse_body(body)).await
}

/// The error is a sentence.
pub(super) async fn whole(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|error| format!("Its reply broke off: {}.", web::cause(error)))?
    {
        body.extend_from_slice(&chunk);
        if body.len() > limits::MESSAGE_BYTES {
            return Err(format!("Its reply {}.", crate::wire::message::Fault::TooLarge));
        }
    }
    Ok(body)
}
