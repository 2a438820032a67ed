//! The HTTP+SSE transport of revision 2024-11-05: one stream brings every message, and names where to post ours.

use std::sync::Arc;

use reqwest::StatusCode;
use url::Url;

use super::events;
use super::{HttpTransport, Outgoing, Session};
use crate::backend::{ServerError, ServerErrorKind};
use crate::tasks::lock;
use crate::wire::event_stream::StreamPosition;

impl HttpTransport {
    /// Returns the endpoint to post to. The connection lasts as long as the stream.
    pub(super) async fn open_sse_stream(self: &Arc<Self>) -> Result<Url, ServerError> {
        let bad_reply = |message| ServerError::new(ServerErrorKind::BadReply, message);
        let mut position = StreamPosition::default();
        let mut stream = self.get_stream(&Session::default(), &position).await?;
        let mut event = stream.next_event(&mut position).await;
        while event.as_ref().is_some_and(|event| event.name != "endpoint") {
            event = stream.next_event(&mut position).await;
        }
        let endpoint = event.and_then(|event| self.remote.url.join(String::from_utf8_lossy(&event.data).trim()).ok());
        let endpoint = endpoint.ok_or_else(|| bad_reply("Its event stream named no endpoint."))?;
        if endpoint.origin() != self.remote.url.origin() {
            return Err(bad_reply(
                "Its event stream named an endpoint at another origin, where its credentials must not go.",
            ));
        }
        *lock(&self.session) = Session { sse_endpoint: Some(endpoint.clone()), ..Session::default() };
        let transport = self.clone();
        self.spawn(async move {
            transport.receive_all(stream, &mut position).await;
            transport.end(ServerError::new(ServerErrorKind::Ended, "Its event stream ended."));
        });
        Ok(endpoint)
    }

    pub(super) async fn post_to_sse_endpoint(&self, endpoint: Url, outgoing: &Outgoing) -> Result<(), ServerError> {
        let response = self.send(|| self.post_request(endpoint.clone(), &Session::default(), outgoing)).await?;
        let status = response.status();
        let body = events::start_of_body(response).await;
        if status == StatusCode::NOT_FOUND {
            self.end(ServerError::new(ServerErrorKind::SessionLost, "Its session has expired.").with_status(status));
        }
        if status.is_success() { Ok(()) } else { Err(self.http_error(status, &body)) }
    }
}
