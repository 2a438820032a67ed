//! Which redirects a client follows.

use std::time::Instant;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use url::Url;

use super::{AddressFilter, RequestError};

const MOST_REDIRECTS: usize = 10;
const MOST_KEEPING_METHOD: usize = 5;

/// reqwest drops `Authorization` for the redirect that leaves an origin, but sends it again if the next redirect stays
/// in the new origin. So a client that may carry credentials never leaves an origin by itself.
#[derive(Clone, Copy)]
pub enum Redirects {
    /// Follows only 307 and 308 within the origin, since the others would turn a POST into a GET. Any other redirect
    /// is returned as the response.
    WithinOriginKeepingMethod,
    /// Follows any redirect within the origin. One that leaves it is an error.
    WithinOrigin,
    /// Follows no redirect, so that [`send_following`] can.
    Never,
    /// Follows any redirect. This is only for requests without credentials.
    Anywhere,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum RedirectError {
    #[error("it redirects to another origin, {0}")]
    OtherOrigin(String),
    #[error("it redirects to {0}, which is a local or reserved address")]
    FilteredAddress(String),
    #[error("too many redirects")]
    TooMany,
}

impl Redirects {
    pub(super) fn policy(self, addresses: Option<AddressFilter>, left_to_caller: Option<Url>) -> Policy {
        Policy::custom(move |attempt| {
            if attempt.previous().first() == left_to_caller.as_ref() {
                return attempt.stop();
            }
            if addresses.is_some_and(|addresses| !addresses.allows_url(attempt.url())) {
                let error = RedirectError::FilteredAddress(super::origin(attempt.url()));
                return attempt.error(error);
            }
            match self.follows(attempt.status(), attempt.previous(), attempt.url()) {
                Ok(true) => attempt.follow(),
                Ok(false) => attempt.stop(),
                Err(error) => attempt.error(error),
            }
        })
    }

    /// `requested` has the URLs that were requested so far, the first one included.
    fn follows(self, status: StatusCode, requested: &[Url], next: &Url) -> Result<bool, RedirectError> {
        let stays = requested.iter().all(|earlier| earlier.origin() == next.origin());
        match self {
            Self::WithinOriginKeepingMethod => {
                Ok(keeps_method(status) && stays && requested.len() <= MOST_KEEPING_METHOD)
            }
            Self::Never => Ok(false),
            Self::WithinOrigin if !stays => Err(RedirectError::OtherOrigin(super::origin(next))),
            Self::WithinOrigin | Self::Anywhere if requested.len() > MOST_REDIRECTS => Err(RedirectError::TooMany),
            Self::WithinOrigin | Self::Anywhere => Ok(true),
        }
    }
}

/// Sends a request of a client with [`Redirects::Never`], and follows each redirect to a URL that `is_wanted`.
/// `Authorization` is dropped for good when the origin changes. After too many redirects, the last is the response.
pub async fn send_following(request: RequestBuilder, is_wanted: fn(&Url) -> bool) -> Result<Response, RequestError> {
    let (client, request) = request.build_split();
    let mut request = request?;
    let started = Instant::now();
    let timeout = request.timeout().copied();
    for _ in 0..MOST_REDIRECTS {
        let Some(copy) = request.try_clone() else { break };
        let response = client.execute(copy).await?;
        let Some(next) = destination(&response).filter(is_wanted) else { return Ok(response) };
        if next.origin() != request.url().origin() {
            request.headers_mut().remove(AUTHORIZATION);
        }
        *request.url_mut() = next;
        *request.timeout_mut() = timeout.map(|timeout| timeout.saturating_sub(started.elapsed()));
        if request.method() == Method::POST && !keeps_method(response.status()) {
            *request.method_mut() = Method::GET;
            *request.body_mut() = None;
            request.headers_mut().remove(CONTENT_TYPE);
        }
    }
    Ok(client.execute(request).await?)
}

/// Returns where to send the same request again after a redirect within the origin. After a POST, a 302 may also mean
/// that the request has run, so it counts only if it does no more than add or drop a final slash.
pub fn new_address(method: &Method, response: &Response) -> Option<Url> {
    let next = destination(response).filter(|next| next.origin() == response.url().origin())?;
    let is_same_place = next.path().trim_end_matches('/') == response.url().path().trim_end_matches('/')
        && next.path() != response.url().path();
    match response.status() {
        status if status == StatusCode::MOVED_PERMANENTLY || keeps_method(status) => Some(next),
        StatusCode::FOUND if method == Method::GET || is_same_place => Some(next),
        _ => None,
    }
}

fn destination(response: &Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    response.url().join(str::from_utf8(response.headers().get(LOCATION)?.as_bytes()).ok()?).ok()
}

fn keeps_method(status: StatusCode) -> bool {
    matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follows(rule: Redirects, status: u16, requests: usize, next: &str) -> Result<bool, RedirectError> {
        let requested = vec![Url::parse("https://a.test/start").unwrap(); requests];
        rule.follows(StatusCode::from_u16(status).unwrap(), &requested, &Url::parse(next).unwrap())
    }

    #[test]
    fn a_request_with_credentials_keeps_its_method_and_origin() {
        let rule = Redirects::WithinOriginKeepingMethod;
        assert_eq!(follows(rule, 307, 1, "https://a.test/next"), Ok(true));
        assert_eq!(follows(rule, 308, 5, "https://a.test/next"), Ok(true));
        assert_eq!(follows(rule, 308, 6, "https://a.test/next"), Ok(false));
        assert_eq!(follows(rule, 302, 1, "https://a.test/next"), Ok(false));
        for elsewhere in ["https://b.test/", "http://a.test/", "https://a.test:8443/"] {
            assert_eq!(follows(rule, 307, 1, elsewhere), Ok(false), "{elsewhere}");
        }
    }

    #[test]
    fn leaving_the_origin_is_an_error_only_where_the_rule_says_so() {
        let refused = Err(RedirectError::OtherOrigin("https://b.test".to_owned()));
        assert_eq!(follows(Redirects::WithinOrigin, 302, 1, "https://a.test/next"), Ok(true));
        assert_eq!(follows(Redirects::WithinOrigin, 302, 1, "https://b.test/key"), refused);
        assert_eq!(follows(Redirects::Never, 302, 1, "https://b.test/"), Ok(false));
        assert_eq!(follows(Redirects::Anywhere, 302, 10, "https://b.test/"), Ok(true));
        assert_eq!(follows(Redirects::Anywhere, 302, 11, "https://b.test/"), Err(RedirectError::TooMany));
    }
}
