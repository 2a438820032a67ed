//! Serves many clients over Streamable HTTP, until a signal comes and the requests in flight are answered.

mod endpoint;
mod guard;
mod metrics;
mod reload;
mod reply;
mod sessions;

use std::convert::Infallible;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::hub::Hub;
use crate::backend::Audience;
use crate::config::Config;
use crate::{diagnostics, limits};
use metrics::Traffic;
use reply::Response;
use sessions::Sessions;

/// Longer than the minute for which load balancers keep an idle connection.
const WAIT_FOR_HEADERS: Duration = Duration::from_secs(75);
/// For a request that is on its way over a connection that is already open.
const LAST_REQUESTS: Duration = Duration::from_millis(500);
/// Within the 30 s that orchestrators allow before they kill.
const DRAIN: Duration = Duration::from_secs(25);

struct Server {
    hub: Arc<Hub>,
    sessions: Sessions,
    traffic: Traffic,
    is_on_loopback: bool,
    is_draining: AtomicBool,
}

/// `load` reads the config anew.
pub(crate) async fn serve(
    typed_address: &str,
    config: Config,
    load: impl Fn() -> Config + Send + 'static,
) -> Result<()> {
    let (terminated, address) = (super::termination(), address(typed_address)?);
    let is_on_loopback = address.ip().is_loopback();
    guard::check_exposure(is_on_loopback, &config.settings.http).map_err(|cause| anyhow!(cause))?;
    let listener = bind(address).with_context(|| format!("cannot listen on {address}"))?;
    diagnostics::note(format_args!("listening on http://{}/mcp", listener.local_addr()?));

    let watched = config.path.clone();
    let hub = Hub::start(config, Audience::of_many());
    let (sessions, traffic, is_draining) = Default::default();
    let server = Arc::new(Server { hub: hub.clone(), sessions, traffic, is_on_loopback, is_draining });
    let reloading = tokio::spawn(reload::follow(server.clone(), watched, load));
    let mut connections = JoinSet::new();
    tokio::select! {
        () = terminated => {}
        never = server.accept(&listener, &mut connections) => match never {},
    }

    server.is_draining.store(true, Ordering::Relaxed);
    reloading.abort();
    // Closing the socket would reset the connections that the system has accepted for us.
    let listener = listener.into_std()?;
    let waiting: Vec<_> = listener.incoming().map_while(Result::ok).collect();
    drop(listener);
    for stream in waiting.into_iter().filter(|stream| stream.set_nonblocking(true).is_ok()) {
        connections.spawn(server.clone().converse(TcpStream::from_std(stream)?));
    }
    let drained = async {
        let _ = timeout(LAST_REQUESTS, async { while connections.join_next().await.is_some() {} }).await;
        hub.audience.is_closing.send_replace(true);
        while connections.join_next().await.is_some() {}
        hub.idle().await;
    };
    tokio::select! {
        _ = timeout(DRAIN, drained) => {}
        () = super::termination() => {}
    }
    // The calls that are left are told that they may have run.
    hub.surface().fleet.stop().await;
    let _ = timeout(LAST_REQUESTS, connections.join_all()).await;
    Ok(())
}

fn address(typed: &str) -> Result<SocketAddr> {
    let port = typed.strip_prefix("localhost").unwrap_or(typed).trim_start_matches(':').parse::<u16>();
    let address = port.map(|port| ([127, 0, 0, 1], port).into()).ok().or_else(|| typed.to_socket_addrs().ok()?.next());
    address.with_context(|| format!("--http needs a port or HOST:PORT, such as 8765 or 127.0.0.1:8765, not {typed}"))
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(limits::HTTP_CONNECTIONS as u32)
}

impl Server {
    async fn accept(self: &Arc<Self>, listener: &TcpListener, connections: &mut JoinSet<()>) -> Infallible {
        loop {
            let accepted = listener.accept().await;
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((mut stream, _)) if connections.len() >= limits::HTTP_CONNECTIONS => {
                    let busy = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
                    let _ = timeout(Duration::from_millis(10), stream.write_all(busy)).await;
                }
                Ok((stream, _)) => drop(connections.spawn(self.clone().converse(stream))),
                // Most likely there is no file descriptor left.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
    }

    async fn converse(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let service = service_fn(|request| async { Ok::<_, Infallible>(self.respond(request).await) });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(WAIT_FOR_HEADERS);
        let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = &mut connection => return,
            () = self.hub.audience.closing() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }

    async fn respond(&self, request: Request<Incoming>) -> Response {
        let (started, surface) = (std::time::Instant::now(), self.hub.surface());
        let settings = &surface.settings.http;
        let is_draining = || self.is_draining.load(Ordering::Relaxed);
        let cors = guard::cors(request.headers(), settings);
        let refusal = guard::check_addressing(request.headers(), self.is_on_loopback, settings).err();
        let mut response = match (request.method(), request.uri().path().trim_end_matches('/'), refusal) {
            // It says nothing private, and a load balancer's check names no host that we know.
            (_, "/healthz", _) if is_draining() => {
                reply::text(StatusCode::SERVICE_UNAVAILABLE, "draining\n".to_owned())
            }
            (_, "/healthz", _) => reply::text(StatusCode::OK, "ok\n".to_owned()),
            (.., Some(why)) => reply::refusal(StatusCode::FORBIDDEN, why),
            (&Method::OPTIONS, ..) => reply::empty(StatusCode::NO_CONTENT),
            _ if !guard::is_authorized(request.headers(), settings) => reply::unauthorized(),
            (_, "/metrics", _) => reply::text(StatusCode::OK, metrics::render(self)),
            (_, "/mcp", _) => self.mcp(request).await,
            _ => reply::refusal(StatusCode::NOT_FOUND, "MCP is served at /mcp."),
        };
        response.headers_mut().extend(cors);
        if is_draining() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        self.traffic.record(response.status(), started.elapsed());
        response
    }
}
