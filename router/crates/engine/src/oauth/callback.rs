//! The server on loopback to which the browser brings the authorization server's answer.

use std::io;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use url::{Url, form_urlencoded};

use super::authorization::Answer;
use crate::config::OAuth;

const WAIT_FOR_USER: Duration = Duration::from_secs(600);
/// Gives the last page time to reach the browser. A connection with half a request must not hold up the login.
const WAIT_FOR_LAST_PAGE: Duration = Duration::from_secs(1);

pub(super) struct Callback {
    listener: TcpListener,
    pub(super) redirect_uri: String,
}

#[derive(Debug, thiserror::Error)]
pub enum CallbackError {
    #[error("oauth.redirectUri is no URL: {0}")]
    MalformedRedirectUri(url::ParseError),
    #[error("cannot listen on port {port} for the browser: {cause}")]
    CannotListen { port: u16, cause: io::Error },
    #[error("the login was not finished within 10 minutes")]
    TimedOut,
}

#[derive(Clone)]
struct PendingLogin {
    state: String,
    answers: mpsc::Sender<Answer>,
}

impl Callback {
    pub(super) async fn listen(settings: &OAuth) -> Result<Self, CallbackError> {
        let configured = settings.redirect_uri.as_deref().map(Url::parse).transpose();
        let configured = configured.map_err(CallbackError::MalformedRedirectUri)?;
        let port = configured.as_ref().and_then(Url::port).or(settings.callback_port).unwrap_or(0);
        let cannot_listen = |cause| CallbackError::CannotListen { port, cause };
        let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(cannot_listen)?;
        // Other MCP clients that take a `callbackPort` have it registered under the name `localhost`.
        let host = if settings.callback_port.is_some() { "localhost" } else { "127.0.0.1" };
        let own = format!("http://{host}:{}/callback", listener.local_addr().map_err(cannot_listen)?.port());
        Ok(Self { listener, redirect_uri: settings.redirect_uri.clone().unwrap_or(own) })
    }

    /// Waits for a request that has this `state`. Its path does not matter, since a proxy in front may change that.
    pub(super) async fn answer(self, state: &str) -> Result<Answer, CallbackError> {
        let (answers, mut received) = mpsc::channel(1);
        let routes = Router::new().fallback(receive).with_state(PendingLogin { state: state.to_owned(), answers });
        // The server also stops if this future is dropped, because that drops `stop`.
        let (stop, stopped) = oneshot::channel();
        let server = axum::serve(self.listener, routes).with_graceful_shutdown(async {
            let _ = stopped.await;
        });
        let serving = tokio::spawn(server.into_future());

        let answer = timeout(WAIT_FOR_USER, received.recv()).await;
        let _ = stop.send(());
        let _ = timeout(WAIT_FOR_LAST_PAGE, serving).await;
        answer.ok().flatten().ok_or(CallbackError::TimedOut)
    }
}

/// A browser also asks for an icon, and any web page can send a request here. Neither ends the login.
async fn receive(State(login): State<PendingLogin>, uri: Uri) -> (StatusCode, &'static str) {
    let answer: Answer = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    if answer.get("state") != Some(&login.state) {
        return (StatusCode::BAD_REQUEST, "This is not the login that was started.");
    }
    // Only the first answer counts.
    let _ = login.answers.try_send(answer);
    (StatusCode::OK, "You can close this page. The terminal shows the result.")
}
