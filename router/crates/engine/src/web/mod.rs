//! The one place that builds an HTTP client, and the one name resolver.

mod addresses;
mod proxies;
mod redirects;
mod resolver;

use std::error::Error;
use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use url::Url;

pub use addresses::AddressFilter;
pub use redirects::{Redirects, new_address, send_following};
pub use resolver::resolve;

const USER_AGENT: &str = concat!("tool-guardian/", env!("CARGO_PKG_VERSION"));
const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(15);
const CLOSE_IDLE_AFTER: Duration = Duration::from_secs(30);

/// What differs between clients. The time limit for a whole request is set on that request.
pub struct ClientOptions {
    pub redirects: Redirects,
    pub connect_timeout: Option<Duration>,
    /// Limits each wait for more of a response, however long the whole takes.
    pub read_timeout: Option<Duration>,
    /// Applies to resolved names and to redirects. The caller checks the first URL with [`AddressFilter::allows_url`].
    pub addresses: Option<AddressFilter>,
    /// A redirect from this URL is returned as the response, so that the caller sees its cookies.
    pub redirects_left_to_caller: Option<Url>,
}

impl ClientOptions {
    /// Returns options with no time limit and no filter.
    pub fn new(redirects: Redirects) -> Self {
        Self { redirects, connect_timeout: None, read_timeout: None, addresses: None, redirects_left_to_caller: None }
    }

    /// Returns the options for a remote MCP server and its token endpoint, where any header may be a credential.
    pub fn for_remote_server() -> Self {
        Self { connect_timeout: Some(WAIT_FOR_CONNECTION), ..Self::new(Redirects::WithinOriginKeepingMethod) }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("No HTTP client could be set up: {0}.")]
pub struct ClientError(RequestError);

/// A request that got no complete response. It is shown as its innermost cause, and never with its URL.
#[derive(Debug, thiserror::Error)]
#[error("{}", innermost(.0))]
pub struct RequestError(reqwest::Error);

impl From<reqwest::Error> for RequestError {
    fn from(error: reqwest::Error) -> Self {
        Self(error.without_url())
    }
}

/// Returns a client that takes proxies from the environment and certificates from the system.
pub fn client(options: ClientOptions) -> Result<reqwest::Client, ClientError> {
    build(reqwest::Client::builder().user_agent(USER_AGENT), options)
}

/// Returns a client for other programs' requests. It names no user agent, follows no redirect and unpacks no response.
pub fn relay_client() -> Result<reqwest::Client, ClientError> {
    let options = ClientOptions { connect_timeout: Some(WAIT_FOR_CONNECTION), ..ClientOptions::new(Redirects::Never) };
    // A model server may close an idle connection at any moment, and a request that is lost so cannot be repeated.
    build(reqwest::Client::builder().no_gzip().no_deflate().pool_max_idle_per_host(0), options)
}

fn build(builder: reqwest::ClientBuilder, options: ClientOptions) -> Result<reqwest::Client, ClientError> {
    let mut builder = builder
        .redirect(options.redirects.policy(options.addresses, options.redirects_left_to_caller))
        .dns_resolver(resolver::Resolver::new(options.addresses))
        .referer(false)
        .no_proxy()
        .pool_idle_timeout(CLOSE_IDLE_AFTER);
    for proxy in proxies::of_environment() {
        builder = builder.proxy(proxy);
    }
    if let Some(timeout) = options.connect_timeout {
        builder = builder.connect_timeout(timeout);
    }
    if let Some(timeout) = options.read_timeout {
        builder = builder.read_timeout(timeout);
    }
    builder.build().map_err(|error| ClientError(error.into()))
}

/// Returns the innermost cause of an error, which never holds the URL.
pub fn cause(error: reqwest::Error) -> String {
    RequestError::from(error).to_string()
}

/// Returns how long a response says to wait before the request is made again.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let at_date = || {
        let date = SystemTime::from(chrono::DateTime::parse_from_rfc2822(value).ok()?);
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(at_date)
}

/// Returns the part of a URL that is safe to show. Its path and query may hold a key.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn innermost(error: &reqwest::Error) -> &dyn Error {
    let mut error: &dyn Error = error;
    while let Some(source) = error.source() {
        error = source;
    }
    error
}
