//! A scripted HTTP server on loopback, which tests use in place of a model's endpoint or a remote MCP server.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::HeaderMap;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::sync::oneshot;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// The path includes the query string.
    pub path: String,
    headers: HeaderMap,
    pub text: String,
    /// This is `text` parsed as JSON, or `Null` if it is not JSON.
    pub body: Value,
}

impl Request {
    pub fn header(&self, name: &'static str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    is_never_sent: bool,
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: String) -> Self {
        Self { status, headers: Vec::new(), body: body.into_bytes(), is_never_sent: false }
            .with_header("content-type", content_type)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// Returns a reply that keeps its request waiting for ever.
    pub fn never() -> Self {
        Self { is_never_sent: true, ..Self::new(200, "text/plain", String::new()) }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn map_body(self, change: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Self {
        Self { body: change(self.body), ..self }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

/// A running server, which stops when it is dropped.
pub struct Server {
    /// The start of the server's URLs, such as `http://127.0.0.1:4711`.
    pub origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
    /// The server's thread runs until this sender is dropped.
    _stop_on_drop: oneshot::Sender<()>,
}

impl Server {
    /// Starts a server on a free port. It calls `answer` for one request at a time.
    pub fn start(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Result<Self> {
        Self::start_at("127.0.0.1:0", answer)
    }

    pub(crate) fn start_at(address: &str, mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind(address))?;
        let origin = format!("http://{}", listener.local_addr()?);
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let seen = Arc::clone(&requests);
        let answer = Arc::new(Mutex::new(move |request: &Request| {
            seen.lock().unwrap_or_else(PoisonError::into_inner).push(request.clone());
            answer(request)
        }));
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let answer = answer.clone();
                let service = service_fn(move |raw| respond(raw, answer.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        let (stop_on_drop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let _ = runtime.block_on(stopped);
        });
        Ok(Self { origin, requests, _stop_on_drop: stop_on_drop })
    }

    /// Returns every request that has arrived so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

async fn respond(
    raw: hyper::Request<Incoming>,
    answer: Arc<Mutex<impl FnMut(&Request) -> Reply>>,
) -> Result<hyper::Response<Full<Bytes>>> {
    let (head, body) = raw.into_parts();
    let text = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        headers: head.headers,
        body: serde_json::from_str(&text).unwrap_or_default(),
        text,
    };
    let reply = answer.lock().unwrap_or_else(PoisonError::into_inner)(&request);
    if reply.is_never_sent {
        std::future::pending::<()>().await;
    }
    let mut response = hyper::Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    Ok(response.body(reply.body.into())?)
}
