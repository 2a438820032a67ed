//! The cookies of one server. A load balancer uses them to keep a session on one node. They are never stored on disk.

use std::sync::Mutex;

use cookie_store::CookieStore;
use reqwest::header::{COOKIE, HeaderValue, SET_COOKIE};
use reqwest::{Request, Response};

use crate::tasks::lock;

/// These are the least that RFC 6265 asks a client to keep for one host.
const MOST_COOKIES: usize = 50;
const LONGEST_COOKIE: usize = 4_096;

#[derive(Default)]
pub(super) struct Cookies(Mutex<CookieStore>);

impl Cookies {
    /// Adds the cookies after any that the entry's own `Cookie` header has.
    pub(super) fn add_to(&self, request: &mut Request) {
        let configured = request.headers().get(COOKIE).and_then(|value| value.to_str().ok());
        let mut pairs: Vec<_> =
            configured.into_iter().flat_map(|all| all.split(';')).map(|pair| pair.trim().to_owned()).collect();
        let count_before = pairs.len();
        for (name, value) in lock(&self.0).get_request_values(request.url()) {
            pairs.push(format!("{name}={value}"));
        }
        if pairs.len() > count_before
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
            // A server that sets ever new cookies loses the earlier ones.
            if store.iter_any().count() > MOST_COOKIES {
                store.clear();
            }
            let _ = store.parse(text, response.url());
        }
    }
}
