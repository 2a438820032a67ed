//! Serves many clients over Streamable HTTP, until a signal comes and the requests in flight are answered.

pub(super) mod access;
pub(super) mod connections;
mod endpoint;
mod metrics;
mod reload;
pub(super) mod responses;
mod routes;
mod sessions;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::timeout;
use tool_guardian_engine::clients::Clients;
use tool_guardian_engine::config::Config;
use tool_guardian_engine::{diagnostics, web};

use super::router::Router;
use super::signals;
use connections::Connections;
use metrics::Traffic;
use sessions::Sessions;

/// This is the time for a request that is on its way over a connection that is already open.
const WAIT_FOR_LAST_REQUESTS: Duration = Duration::from_millis(500);
/// This is within the 30 s that orchestrators allow before they kill.
const WAIT_FOR_DRAIN: Duration = Duration::from_secs(25);

struct HttpServer {
    router: Arc<Router>,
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
    let terminated = signals::termination();
    let address = address(typed_address).await.with_context(|| {
        format!("--http needs a port or HOST:PORT, such as 8765 or 127.0.0.1:8765, not {typed_address}")
    })?;
    let is_on_loopback = address.ip().is_loopback();
    access::check_exposure(is_on_loopback, &config.settings.http)?;
    // This comes first, so that an edit cannot be missed once the port is open.
    let config_file = reload::ConfigFile::read(config.path.clone());
    let listener = connections::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    diagnostics::note(format_args!("listening on http://{}/mcp", listener.local_addr()?));

    let clients = Clients::many(&config.settings);
    let router = Router::start(config, clients);
    let server = Arc::new(HttpServer {
        router: router.clone(),
        sessions: Sessions::default(),
        traffic: Traffic::default(),
        is_on_loopback,
        is_draining: AtomicBool::new(false),
    });
    let reloading = tokio::spawn(config_file.follow(server.clone(), load));
    let mut connections = Connections::new(routes::all(server.clone()), router.clients.clone());
    tokio::select! {
        () = terminated => {}
        never = connections.accept_from(&listener) => match never {},
    }

    server.is_draining.store(true, Ordering::Relaxed);
    reloading.abort();
    connections.accept_last_and_close(listener)?;
    let drained = async {
        let _ = timeout(WAIT_FOR_LAST_REQUESTS, connections.wait_until_all_closed()).await;
        router.clients.close();
        connections.wait_until_all_closed().await;
        router.wait_until_idle().await;
    };
    tokio::select! {
        _ = timeout(WAIT_FOR_DRAIN, drained) => {}
        () = signals::termination() => {}
    }
    // Stopping the servers tells the calls that are left that they may have run.
    router.surface().engine().stop().await;
    let _ = timeout(WAIT_FOR_LAST_REQUESTS, connections.wait_until_all_closed()).await;
    Ok(())
}

/// Reads a port on loopback, or `HOST:PORT`.
pub(super) async fn address(typed: &str) -> Option<SocketAddr> {
    if let Ok(port) = typed.strip_prefix("localhost").unwrap_or(typed).trim_start_matches(':').parse() {
        return Some(SocketAddr::from(([127, 0, 0, 1], port)));
    }
    if let Ok(address) = typed.parse() {
        return Some(address);
    }
    let (host, port) = typed.rsplit_once(':')?;
    web::resolve(host, port.parse().ok()?).await.ok()?.into_iter().next()
}

impl HttpServer {
    fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }
}
