//! A scripted HTTP server on loopback, to stand where a model's endpoint would.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use tiny_http::{Header, Response};

#[derive(Clone)]
pub struct Request {
    /// With its query.
    pub path: String,
    pub authorization: Option<String>,
    /// `Null` unless it is JSON.
    pub body: Value,
}

pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Reply {
    pub fn json(status: u16, body: &Value) -> Self {
        Self { status, content_type: "application/json", body: body.to_string() }
    }
}

/// Stops when dropped.
pub struct Server {
    /// Such as `http://127.0.0.1:4711`.
    pub origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
    listener: Arc<tiny_http::Server>,
}

impl Server {
    /// Requests are answered one at a time.
    pub fn start(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Result<Self> {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").map_err(|error| anyhow!(error))?);
        let origin = format!("http://{}", listener.server_addr().to_ip().context("no address")?);
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let (incoming, seen) = (listener.clone(), requests.clone());
        std::thread::spawn(move || {
            for mut raw in incoming.incoming_requests() {
                let authorization = raw.headers().iter().find(|header| header.field.equiv("authorization"));
                let request = Request {
                    path: raw.url().to_owned(),
                    authorization: authorization.map(|header| header.value.to_string()),
                    body: serde_json::from_reader(raw.as_reader()).unwrap_or_default(),
                };
                seen.lock().unwrap_or_else(PoisonError::into_inner).push(request.clone());
                let Reply { status, content_type, body } = answer(&request);
                let headers = Header::from_bytes("content-type", content_type).into_iter();
                let _ = raw
                    .respond(headers.fold(Response::from_string(body).with_status_code(status), Response::with_header));
            }
        });
        Ok(Self { origin, requests, listener })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listener.unblock();
    }
}
