//! A scripted HTTP server on loopback, to stand where a model's endpoint or a remote server would.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::HeaderMap;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::sync::oneshot;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    headers: HeaderMap,
    pub text: String,
    /// `Null` unless the text is JSON.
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
    body: String,
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: String) -> Self {
        Self { status, headers: Vec::new(), body }.with_header("content-type", content_type)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

/// Stops when dropped.
pub struct Server {
    /// Such as `http://127.0.0.1:4711`.
    pub origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _running: oneshot::Sender<()>,
}

impl Server {
    /// Requests are answered one at a time.
    pub fn start(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Result<Self> {
        Self::start_at("127.0.0.1:0", answer)
    }

    pub(crate) fn start_at(address: &str, mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind(address))?;
        let origin = format!("http://{}", listener.local_addr()?);
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let (seen, (running, dropped)) = (requests.clone(), oneshot::channel());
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
        std::thread::spawn(move || drop(runtime.block_on(dropped)));
        Ok(Self { origin, requests, _running: running })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

async fn respond(
    raw: hyper::Request<Incoming>,
    answer: Arc<Mutex<impl FnMut(&Request) -> Reply>>,
) -> Result<hyper::Response<String>> {
    let (head, body) = raw.into_parts();
    let text = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
    let (method, path) = (head.method.to_string(), head.uri.to_string());
    let request =
        Request { method, path, headers: head.headers, body: serde_json::from_str(&text).unwrap_or_default(), text };
    let Reply { status, headers, body } = answer.lock().unwrap_or_else(PoisonError::into_inner)(&request);
    let response =
        headers.iter().fold(hyper::Response::builder(), |response, (name, value)| response.header(name, value));
    Ok(response.status(status).body(body)?)
}
