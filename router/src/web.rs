//! The HTTP client for everything that carries the user's credentials.

use std::error::Error;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::redirect::{Attempt, Policy};
use url::Url;

const MOST_REDIRECTS: usize = 5;

/// It takes proxies from the environment and certificates from the system. The error is a sentence.
pub(crate) fn client() -> Result<reqwest::Client, String> {
    // Any header may be a credential, and the other kinds of redirect would turn a POST into a GET.
    let redirects = |attempt: Attempt| {
        let keeps_method = [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT].contains(&attempt.status());
        let stays = attempt.previous().iter().all(|before| before.origin() == attempt.url().origin());
        if keeps_method && stays && attempt.previous().len() <= MOST_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    };
    reqwest::Client::builder()
        .user_agent(concat!("tool-guardian/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::custom(redirects))
        .referer(false)
        .connect_timeout(Duration::from_secs(15))
        .pool_idle_timeout(Duration::from_secs(30))
        .build()
        .map_err(|error| format!("No HTTP client could be set up: {}.", cause(error)))
}

/// The innermost cause, which never holds the URL.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

/// A URL's path and query may hold a key.
pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}
