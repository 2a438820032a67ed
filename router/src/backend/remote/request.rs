//! One HTTP request to a remote server: its headers, its credentials, and the refusals that allow another try.

use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use url::Url;

use super::{Failure, Link, Outgoing, Session};
use crate::json::Object;
use crate::wire::{mirror, modern};
use crate::{text, web};

const MOST_WAITS: usize = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

impl Link {
    /// Empty unless the request is of revision 2026-07-28.
    pub(super) fn mirrored(&self, method: &str, params: &Object) -> Vec<(String, String)> {
        let Some(version) = modern::meta_of(params).string(modern::VERSION_KEY) else { return Vec::new() };
        let listing = self.member.listing().filter(|_| method == "tools/call");
        let tool = listing.as_ref().zip(params.string("name")).and_then(|(listing, name)| listing.find(&name));
        let mut headers = mirror::headers(method, params, tool.map(|tool| tool.schema()));
        headers.push((mirror::VERSION_HEADER.to_owned(), version.into_owned()));
        headers
    }

    pub(super) fn request(&self, method: Method, url: Url, session: &Session) -> RequestBuilder {
        let accepted = if method == Method::GET { "text/event-stream" } else { "application/json, text/event-stream" };
        let known = [(mirror::SESSION_HEADER, &session.id), (mirror::VERSION_HEADER, &session.revision)];
        let request = self.client.request(method, url).header(ACCEPT, accepted).headers(self.remote.headers.clone());
        known
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?)))
            .fold(request, |request, (name, value)| request.header(name, value))
    }

    pub(super) fn posting(&self, url: Url, session: &Session, outgoing: &Outgoing) -> RequestBuilder {
        let request = self.request(Method::POST, url, session).header(CONTENT_TYPE, "application/json");
        let request = outgoing
            .mirrored
            .iter()
            .fold(request, |request, (name, value)| request.header(name, mirror::encode(value)));
        request.body(outgoing.line.clone())
    }

    /// Sends again only after 401 and 429, which say that nothing ran.
    pub(super) async fn send(&self, build: impl Fn() -> RequestBuilder) -> Result<Response, Failure> {
        let has_own_credentials = self.remote.headers.contains_key(AUTHORIZATION);
        let (mut refused_token, mut waits) = (None, 0);
        loop {
            let token = match has_own_credentials {
                true => None,
                false => {
                    self.bearer.token(&self.client, refused_token.as_deref()).await.map_err(Failure::before_running)?
                }
            };
            let request = token.iter().fold(build(), RequestBuilder::bearer_auth);
            let response = request.send().await.map_err(|error| Failure {
                may_have_run: !(error.is_connect() || error.is_builder()),
                cause: format!("The request to {} failed: {}.", web::origin(&self.remote.url), web::cause(error)),
            })?;
            let challenge = header(response.headers(), WWW_AUTHENTICATE.as_str());
            let lacks_scope = challenge.is_some_and(|challenge| challenge.contains("insufficient_scope"));
            match response.status() {
                StatusCode::UNAUTHORIZED if has_own_credentials => {
                    return Err(Failure::before_running("It refused the credentials in its headers (HTTP 401)."));
                }
                StatusCode::UNAUTHORIZED if token.is_some() && refused_token.is_none() => refused_token = token,
                status
                    if status == StatusCode::UNAUTHORIZED
                        || status == StatusCode::FORBIDDEN && lacks_scope && !has_own_credentials =>
                {
                    return Err(Failure::before_running(self.bearer.demand_login(status, challenge).await));
                }
                StatusCode::TOO_MANY_REQUESTS => {
                    let wait = retry_after(response.headers()).unwrap_or(Duration::from_secs(1 << waits));
                    if waits == MOST_WAITS || wait > LONGEST_WAIT {
                        let cause =
                            format!("It limits the rate of requests (HTTP 429); try again in {} s.", wait.as_secs());
                        return Err(Failure::before_running(cause));
                    }
                    waits += 1;
                    tokio::time::sleep(wait).await;
                }
                _ => return Ok(response),
            }
        }
    }

    /// For a status other than success.
    pub(super) fn refusal(&self, status: StatusCode, body: &[u8]) -> Failure {
        let said = text::one_line(&self.masked(&String::from_utf8_lossy(body)));
        let detail = match () {
            () if status.is_redirection() => {
                ". A redirect is followed only within its origin and with its method; put the new address in \"url\""
                    .to_owned()
            }
            () if said.is_empty() || said.starts_with('<') => String::new(),
            () => format!(": {}", text::clip(said.trim_end_matches('.'), 300)),
        };
        Failure { may_have_run: !status.is_client_error(), cause: format!("It answered HTTP {status}{detail}.") }
    }
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = header(headers, RETRY_AFTER.as_str())?.trim();
    let at_date = || {
        let date = SystemTime::from(chrono::DateTime::parse_from_rfc2822(value).ok()?);
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(at_date)
}
