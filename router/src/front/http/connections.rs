//! Accepts connections and gives their requests to the routes.
//!
//! `axum::serve` has no limit on connections or on the time for headers, and resets the connections that are waiting
//! when it stops. So the connections are driven here.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tool_guardian_core::limits;
use tool_guardian_engine::clients::Clients;

/// This is longer than the minute for which load balancers keep an idle connection.
const WAIT_FOR_HEADERS: Duration = Duration::from_secs(75);
const BUSY: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

pub(in crate::front) struct Connections {
    routes: axum::Router,
    clients: Arc<Clients>,
    tasks: JoinSet<()>,
}

pub(in crate::front) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(limits::HTTP_CONNECTIONS as u32)
}

impl Connections {
    pub(in crate::front) fn new(routes: axum::Router, clients: Arc<Clients>) -> Self {
        Self { routes, clients, tasks: JoinSet::new() }
    }

    pub(in crate::front) async fn accept_from(&mut self, listener: &TcpListener) -> Infallible {
        loop {
            let accepted = listener.accept().await;
            while self.tasks.try_join_next().is_some() {}
            match accepted {
                Ok((mut stream, _)) if self.tasks.len() >= limits::HTTP_CONNECTIONS => {
                    let _ = timeout(Duration::from_millis(10), stream.write_all(BUSY)).await;
                }
                Ok((stream, _)) => self.serve(stream),
                // Most likely there is no file descriptor left.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
    }

    /// Just closing the socket would reset the connections that the system has already accepted for us.
    pub(super) fn accept_last_and_close(&mut self, listener: TcpListener) -> io::Result<()> {
        for stream in listener.into_std()?.incoming().map_while(Result::ok) {
            if stream.set_nonblocking(true).is_ok() {
                self.serve(TcpStream::from_std(stream)?);
            }
        }
        Ok(())
    }

    pub(super) async fn wait_until_all_closed(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    fn serve(&mut self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(WAIT_FOR_HEADERS);
        let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(self.routes.clone()));
        let clients = self.clients.clone();
        self.tasks.spawn(async move {
            let mut connection = std::pin::pin!(connection);
            tokio::select! {
                _ = &mut connection => return,
                () = clients.wait_until_closing() => connection.as_mut().graceful_shutdown(),
            }
            let _ = connection.await;
        });
    }
}
