//! The routes, and the checks that stand before them.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{CONNECTION, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::any;

use super::responses::{self, Refusal};
use super::{HttpServer, access, endpoint, metrics};

pub(super) fn all(server: Arc<HttpServer>) -> Router {
    let protected = Router::new()
        .route("/mcp", any(endpoint::answer))
        .route("/metrics", any(metrics::answer))
        .fallback(async || Refusal(StatusCode::NOT_FOUND, "MCP is served at /mcp."))
        .layer(middleware::from_fn_with_state(server.clone(), check_access));
    // The health check says nothing private, and a load balancer's request names no host that we know.
    let routes = protected
        .route("/healthz", any(health))
        .layer(middleware::from_fn_with_state(server.clone(), finish_response))
        .with_state(server);
    // A layer runs after its own router has chosen a route, so the path is changed in an outer one.
    Router::new().fallback_service(routes).layer(middleware::map_request(without_final_slashes))
}

/// Clients that join a base URL and a path may ask for `/mcp/`. Such a request loses its query, which no route reads.
async fn without_final_slashes(mut request: Request) -> Request {
    let path = request.uri().path();
    if path.ends_with('/')
        && let Ok(uri) = path.trim_end_matches('/').parse()
    {
        *request.uri_mut() = uri;
    }
    request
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
