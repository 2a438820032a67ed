//! One HTTP request to a remote server: its headers, its credentials, and the refusals that allow another try.

use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use tool_guardian_core::json::Object;
use tool_guardian_core::schema::header_arguments;
use tool_guardian_core::text;
use url::Url;

use super::{HttpTransport, Outgoing, Session};
use crate::backend::{ServerError, ServerErrorKind};
use crate::oauth::Challenge;
use crate::web;
use crate::wire::{headers, stateless};

const MOST_REDIRECTS: usize = 5;
const MOST_BODY_BYTES_SHOWN: usize = 64 * 1024;
const MOST_WAITS: usize = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

impl HttpTransport {
    /// Returns the headers that repeat parts of the request. Only revision 2026-07-28 has them.
    pub(super) fn stateless_headers(&self, method: &str, params: &Object) -> Vec<(String, String)> {
        let Some(version) = stateless::meta_of(params).string(stateless::VERSION_KEY) else { return Vec::new() };
        let listing = self.server.unfiltered_listing().filter(|_| method == "tools/call");
        let tool = listing.as_ref().and_then(|listing| listing.find(&params.string("name")?));
        let marked = tool.and_then(|tool| header_arguments::of_tool(tool).ok()).unwrap_or_default();
        let mut repeated = headers::repeated(method, params, &marked);
        repeated.push((headers::VERSION.to_owned(), version.into_owned()));
        repeated
    }

    pub(super) fn request(&self, method: Method, url: Url, session: &Session) -> RequestBuilder {
        let accepted = if method == Method::GET { "text/event-stream" } else { "application/json, text/event-stream" };
        let mut request =
            self.client.request(method, url).header(ACCEPT, accepted).headers(self.remote.headers.clone());
        if let Some(id) = &session.id {
            request = request.header(headers::SESSION, id);
        }
        if let Some(revision) = &session.revision {
            request = request.header(headers::VERSION, revision);
        }
        request
    }

    pub(super) fn post_request(&self, url: Url, session: &Session, outgoing: &Outgoing) -> RequestBuilder {
        let mut request = self.request(Method::POST, url, session).header(CONTENT_TYPE, "application/json");
        for (name, value) in &outgoing.stateless_headers {
            request = request.header(name, headers::encode(value));
        }
        request.body(outgoing.body.clone())
    }

    /// Sends a request with the server's credentials. It is sent again only after 401 and 429, which say that nothing ran.
    pub(super) async fn send(&self, build: impl Fn() -> RequestBuilder) -> Result<Response, ServerError> {
        let uses_oauth = !self.remote.headers.contains_key(AUTHORIZATION);
        let mut refused_token = None;
        let mut waits = 0;
        loop {
            let token = if uses_oauth { self.access_token(refused_token.as_deref()).await? } else { None };
            let request = match &token {
                Some(token) => build().bearer_auth(token),
                None => build(),
            };
            let response = self.send_following_redirects(request).await.map_err(|error| self.unreachable(error))?;
            let status = response.status();
            let challenge = Challenge::of(response.headers());
            let lacks_scope = challenge.as_ref().is_some_and(Challenge::is_insufficient_scope);
            match status {
                StatusCode::UNAUTHORIZED if !uses_oauth => {
                    let message = "It refused the credentials in its headers (HTTP 401).";
                    return Err(ServerError::new(ServerErrorKind::CredentialsRefused, message).with_status(status));
                }
                StatusCode::UNAUTHORIZED if token.is_some() && refused_token.is_none() => refused_token = token,
                StatusCode::UNAUTHORIZED => return Err(self.login_required(status, challenge).await),
                StatusCode::FORBIDDEN if lacks_scope && uses_oauth => {
                    return Err(self.login_required(status, challenge).await);
                }
                StatusCode::TOO_MANY_REQUESTS => {
                    let wait = web::retry_after(response.headers()).unwrap_or(Duration::from_secs(1 << waits));
                    if waits == MOST_WAITS || wait > LONGEST_WAIT {
                        let seconds = wait.as_secs();
                        let message = format!("It limits the rate of requests (HTTP 429); try again in {seconds} s.");
                        return Err(ServerError::new(ServerErrorKind::RateLimited, message).with_status(status));
                    }
                    waits += 1;
                    tokio::time::sleep(wait).await;
                }
                _ => return Ok(response),
            }
        }
    }

    /// Sends one request with the server's cookies, and again wherever a redirect says that it belongs.
    async fn send_following_redirects(&self, request: RequestBuilder) -> reqwest::Result<Response> {
        let mut request = request.build()?;
        let mut redirects = 0;
        loop {
            let next = request.try_clone();
            self.cookies.add_to(&mut request);
            let method = request.method().clone();
            let response = self.client.execute(request).await?;
            self.cookies.keep_from(&response);
            match next.zip(web::new_address(&method, &response)) {
                Some((next, url)) if redirects < MOST_REDIRECTS => {
                    request = next;
                    *request.url_mut() = url;
                    redirects += 1;
                }
                _ => return Ok(response),
            }
        }
    }

    async fn access_token(&self, refused: Option<&str>) -> Result<Option<String>, ServerError> {
        self.bearer.token(&self.client, refused).await.map_err(|cause| {
            let mut error = ServerError::new(ServerErrorKind::TokenNotRefreshed, &cause);
            error.http_status = cause.status().map(|status| status.as_u16());
            error
        })
    }

    fn unreachable(&self, error: reqwest::Error) -> ServerError {
        let may_have_run = !(error.is_connect() || error.is_builder());
        let message = format!("The request to {} failed: {}.", web::origin(&self.remote.url), web::cause(error));
        ServerError::new(ServerErrorKind::Unreachable, message).with_may_have_run(may_have_run)
    }

    async fn login_required(&self, status: StatusCode, challenge: Option<Challenge>) -> ServerError {
        if !self.bearer.is_oauth_on() {
            let message = format!("It answered HTTP {status}; check its headers.");
            return ServerError::new(ServerErrorKind::CredentialsRefused, message).with_status(status);
        }
        // A login asks the server for a challenge too, so it can do without this one.
        let _ = self.bearer.store_challenge(challenge.as_ref()).await;
        let name = shlex::try_quote(self.server.name()).unwrap_or_default();
        let message = format!(
            r#"It needs a login (HTTP {status}): run `tool-guardian login {name}`, or put its key in "headers"."#
        );
        ServerError::new(ServerErrorKind::LoginRequired, message).with_status(status)
    }

    /// Makes the error for a status other than success. Only a 4xx says that nothing ran.
    pub(super) fn http_error(&self, status: StatusCode, body: &[u8]) -> ServerError {
        let said =
            text::one_line(&self.masked(&String::from_utf8_lossy(&body[..body.len().min(MOST_BODY_BYTES_SHOWN)])));
        let is_html = said.starts_with('<');
        let detail = if status.is_redirection() {
            r#". A redirect is followed only within its origin, and if it says that nothing ran; put the new address in "url""#
                .to_owned()
        } else if said.is_empty() || is_html {
            String::new()
        } else {
            format!(": {}", text::clip(said.trim_end_matches('.'), 300))
        };
        ServerError::new(ServerErrorKind::HttpRefusal, format_args!("It answered HTTP {status}{detail}."))
            .with_status(status)
            .with_may_have_run(!status.is_client_error())
    }
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
