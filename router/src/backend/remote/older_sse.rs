//! The HTTP+SSE transport of revision 2024-11-05: one stream brings every message, and names where to post ours.

use std::sync::Arc;

use reqwest::StatusCode;
use url::Url;

use super::events::{self, Bookmark};
use super::{Failure, Link, Outgoing, Session};

impl Link {
    /// Gives the endpoint. The link lasts as long as the stream.
    pub(super) async fn open_event_stream(self: &Arc<Self>) -> Result<Url, Failure> {
        let mut bookmark = Bookmark::default();
        let mut events = self.get(&Session::default(), &bookmark).await?;
        let named = events.next(&mut bookmark).await.filter(|(name, _)| name == "endpoint");
        let endpoint = named.and_then(|(_, address)| self.remote.url.join(address.trim()).ok());
        let endpoint = endpoint.ok_or_else(|| Failure::before_running("Its event stream named no endpoint."))?;
        if endpoint.origin() != self.remote.url.origin() {
            return Err(Failure::before_running(
                "Its event stream named an endpoint at another origin, where its credentials must not go.",
            ));
        }
        self.session.send_replace(Session { endpoint: Some(endpoint.clone()), ..Session::default() });
        let link = self.clone();
        self.spawn(async move {
            while let Some(incoming) = events.next_message(&mut bookmark).await {
                link.hand_on(incoming, None);
                link.connection.audience.room().await;
            }
            link.ending.send_replace(Some("Its event stream ended.".to_owned()));
        });
        Ok(endpoint)
    }

    pub(super) async fn post_to_endpoint(&self, endpoint: Url, outgoing: &Outgoing) -> Result<(), Failure> {
        let response = self.send(|| self.posting(endpoint.clone(), &Session::default(), outgoing)).await?;
        let status = response.status();
        let body = events::whole(response).await.unwrap_or_default();
        if status == StatusCode::NOT_FOUND {
            self.ending.send_replace(Some("Its session has expired.".to_owned()));
        }
        if status.is_success() { Ok(()) } else { Err(self.refusal(status, &body)) }
    }
}
