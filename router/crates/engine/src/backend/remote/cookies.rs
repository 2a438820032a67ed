//! The cookies of one server. A load balancer uses them to keep a session on one node. They are never stored on disk.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::sync::Mutex;

use cookie_store::{CookieExpiration, CookieStore};
use reqwest::header::{COOKIE, HeaderValue, SET_COOKIE};
use reqwest::{Request, Response};

use crate::tasks::lock;

/// These are the least that RFC 6265 asks a client to keep for one host.
const MOST_COOKIES: usize = 50;
const LONGEST_COOKIE: usize = 4_096;

#[derive(Default)]
pub(super) struct Cookies(Mutex<CookieStore>);

impl Cookies {
    /// Adds the cookies to those of the entry's own `Cookie` header, and in place of any with the same name.
    pub(super) fn add_to(&self, request: &mut Request) {
        let configured = request.headers().get(COOKIE).and_then(|value| value.to_str().ok());
        let store = lock(&self.0);
        let kept: Vec<_> = store.get_request_values(request.url()).collect();
        let is_replaced = |pair: &str| kept.iter().any(|(name, _)| pair.split('=').next() == Some(name));
        let configured =
            configured.into_iter().flat_map(|all| all.split(';')).map(str::trim).filter(|pair| !is_replaced(pair));
        let pairs: Vec<_> =
            configured.map(str::to_owned).chain(kept.iter().map(|(name, value)| format!("{name}={value}"))).collect();
        if !kept.is_empty()
            && let Ok(mut value) = HeaderValue::from_str(&pairs.join("; "))
        {
            value.set_sensitive(true);
            request.headers_mut().insert(COOKIE, value);
        }
    }

    pub(super) fn keep_from(&self, response: &Response) {
        let mut store = lock(&self.0);
        for header in response.headers().get_all(SET_COOKIE).iter().filter(|header| header.len() <= LONGEST_COOKIE) {
            let Ok(text) = header.to_str() else { continue };
            let _ = store.parse(text, response.url());
            if store.iter_any().count() > MOST_COOKIES {
                *store = with_room(&store);
            }
        }
    }
}

/// Keeps half as many cookies as the limit allows, and of them those that last longest.
fn with_room(store: &CookieStore) -> CookieStore {
    let mut cookies: Vec<_> = store.iter_unexpired().cloned().collect();
    cookies.sort_by_key(|cookie| match cookie.expires {
        CookieExpiration::SessionEnd => None,
        CookieExpiration::AtUtc(at) => Some(Reverse(at)),
    });
    let kept = cookies.into_iter().take(MOST_COOKIES / 2).map(Ok::<_, Infallible>);
    let Ok(store) = CookieStore::from_cookies(kept, false);
    store
}
