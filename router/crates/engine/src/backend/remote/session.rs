//! The session that the revisions before 2026-07-28 keep between requests, and its renewal when the server loses it.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, StatusCode};
use tokio::time::{Instant, timeout};
use tool_guardian_core::json::Json;
use url::Url;

use super::streamable::{Posted, Refusal};
use super::{HttpTransport, Outgoing};
use crate::backend::{ServerError, ServerErrorKind};
use crate::tasks::lock;
use crate::wire::{RpcError, message};

const WAIT_FOR_CLOSE: Duration = Duration::from_millis(500);
const WAIT_FOR_CHECK: Duration = Duration::from_secs(10);
/// The SDKs' transports refuse a request with these codes, before it reaches a tool.
const TRANSPORT_CODES: [i32; 3] = [-32000, -32001, RpcError::INVALID_REQUEST];

#[derive(Clone, Default)]
pub(super) struct Session {
    /// This counts the sessions of the connection. The id cannot tell them apart, since a server may change it.
    pub(super) number: u64,
    pub(super) id: Option<String>,
    pub(super) revision: Option<String>,
    /// The request that opened the session, which can open the next one too.
    pub(super) initialize: Option<Arc<Outgoing>>,
    /// Where messages go on the HTTP+SSE transport.
    pub(super) sse_endpoint: Option<Url>,
}

impl HttpTransport {
    pub(super) fn session(&self) -> Session {
        lock(&self.session).clone()
    }

    /// Returns the session once no renewal is under way.
    pub(super) async fn session_after_renewal(&self) -> Session {
        let _no_renewal = self.renewal.lock().await;
        self.session()
    }

    /// Decides whether a request was refused because the server no longer knows the session.
    ///
    /// The specification says 404 for that, but many servers say 400, which can mean anything. So a harmless request
    /// that has worked in this session is sent again. If it is refused in the same way, the session is the cause.
    pub(super) async fn is_session_lost(&self, session: &Session, refusal: &Refusal) -> bool {
        if session.id.is_none() || ![StatusCode::BAD_REQUEST, StatusCode::NOT_FOUND].contains(&refusal.status) {
            return false;
        }
        if refusal.status == StatusCode::NOT_FOUND && !refusal.names_request {
            return true;
        }
        // An answer to this very request may come from a tool that has run.
        if refusal.names_request && !refusal.code().is_some_and(|code| TRANSPORT_CODES.contains(&code)) {
            return false;
        }
        let id = self.connection.peer.next_id();
        let body = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/list","params":{{}}}}"#).into();
        let check =
            Outgoing { request_id: Some(id), method: "tools/list".to_owned(), body, stateless_headers: Vec::new() };
        let is_refused_alike = async {
            match self.send(|| self.post_request(self.remote.url.clone(), session, &check)).await {
                Ok(response) if response.status() == refusal.status => {
                    self.read_refusal(response, &check).await.code() == refusal.code()
                }
                _ => false,
            }
        };
        timeout(WAIT_FOR_CHECK, is_refused_alike).await.unwrap_or(false)
    }

    /// Opens a session in place of `lost`, unless another request has done so.
    pub(super) async fn renew_session(self: &Arc<Self>, lost: &Session) -> Result<(), ServerError> {
        let _renewing = self.renewal.lock().await;
        let Some(initialize) = lost.initialize.as_ref().filter(|_| self.session().number == lost.number) else {
            return Ok(());
        };
        let opened = self.post_in_session(&Session::default(), initialize).await.map_err(not_renewed)?;
        if !matches!(opened, Posted::Answered(Ok(_))) {
            let error = not_renewed(ServerError::new(ServerErrorKind::SessionLost, "It refused initialize."));
            self.end(error.clone());
            return Err(error);
        }
        let initialized = Arc::new(Outgoing {
            request_id: None,
            method: "notifications/initialized".to_owned(),
            body: message::notification("notifications/initialized", Json::EMPTY_OBJECT).into_string().into(),
            stateless_headers: Vec::new(),
        });
        self.announce_initialized(initialized).await;
        // To the server this is a new client, so it must be told everything again.
        lock(&self.connection.activity).log_level = None;
        self.connection.upkeep.send_modify(|upkeep| {
            upkeep.restarted_at = Some(Instant::now());
            upkeep.want_listing();
            upkeep.subscriptions_wanted += 1;
        });
        Ok(())
    }

    pub(super) async fn close_session(&self) {
        let session = self.session();
        if session.id.is_some() {
            let closing = self.send(|| self.request(Method::DELETE, self.remote.url.clone(), &session));
            let _ = timeout(WAIT_FOR_CLOSE, closing).await;
        }
    }
}

/// The request that found the session lost has not run, whatever became of the renewal.
fn not_renewed(cause: ServerError) -> ServerError {
    cause
        .with_may_have_run(false)
        .reworded(|message| format!("Its session has expired, and a new one could not be opened. {message}"))
}
