//! The routes, and the checks that stand before them.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{CONNECTION, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any};

use super::responses::{self, Refusal};
use super::{HttpServer, access, endpoint, metrics};

pub(super) fn all(server: Arc<HttpServer>) -> Router {
    let protected = Router::new()
        .merge(with_optional_slash("/mcp", any(endpoint::answer)))
        .merge(with_optional_slash("/metrics", any(metrics::answer)))
        .fallback(async || Refusal(StatusCode::NOT_FOUND, "MCP is served at /mcp."))
        .layer(middleware::from_fn_with_state(server.clone(), check_access));
    // The health check says nothing private, and a load balancer's request names no host that we know.
    protected
        .merge(with_optional_slash("/healthz", any(health)))
        .layer(middleware::from_fn_with_state(server.clone(), finish_response))
        .with_state(server)
}

fn with_optional_slash(path: &str, handler: MethodRouter<Arc<HttpServer>>) -> Router<Arc<HttpServer>> {
    Router::new().route(path, handler.clone()).route(&format!("{path}/"), handler)
}

async fn health(State(server): State<Arc<HttpServer>>) -> Response {
    if server.is_draining() {
        responses::text(StatusCode::SERVICE_UNAVAILABLE, "draining\n".to_owned())
    } else {
        responses::text(StatusCode::OK, "ok\n".to_owned())
    }
}

async fn check_access(State(server): State<Arc<HttpServer>>, request: Request, next: Next) -> Response {
    let surface = server.router.surface();
    let settings = &surface.settings().http;
    if let Err(refusal) = access::check_origin_and_host(request.headers(), server.is_on_loopback, settings) {
        return refusal.into_response();
    }
    // A browser asks first, and without credentials.
    if request.method() == Method::OPTIONS {
        return StatusCode::NO_CONTENT.into_response();
    }
    if !access::is_authorized(request.headers(), settings) {
        return responses::unauthorized();
    }
    next.run(request).await
}

/// Adds the headers that every response may need, and counts it.
async fn finish_response(State(server): State<Arc<HttpServer>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let cors = access::cors_headers(request.headers(), &server.router.surface().settings().http);
    let mut response = next.run(request).await;
    response.headers_mut().extend(cors);
    if server.is_draining() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    server.traffic.record(response.status(), started.elapsed());
    response
}
