//! `/metrics`, in Prometheus's text format. It holds only names and counts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use tool_guardian_engine::status::Status;
use tool_guardian_engine::store::call_log::Totals;
use tool_guardian_engine::tasks::lock;

use super::{HttpServer, responses};

const BUCKET_SECONDS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 5.0, 15.0, f64::INFINITY];

#[derive(Default)]
pub(super) struct Traffic(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    by_status: BTreeMap<u16, u64>,
    /// How many responses began within each bucket's time.
    within_bucket: [u64; BUCKET_SECONDS.len()],
    seconds: f64,
}

impl Traffic {
    pub(super) fn record(&self, status: StatusCode, time: Duration) {
        let seconds = time.as_secs_f64();
        let mut counts = lock(&self.0);
        *counts.by_status.entry(status.as_u16()).or_default() += 1;
        counts.seconds += seconds;
        for (count, limit) in counts.within_bucket.iter_mut().zip(BUCKET_SECONDS) {
            if seconds <= limit {
                *count += 1;
            }
        }
    }
}

pub(super) async fn answer(State(server): State<Arc<HttpServer>>) -> Response {
    let page = [
        traffic_metrics(&lock(&server.traffic.0)),
        engine_metrics(&server.router.surface().engine().status()),
        gauge("requests_in_flight", "MCP requests being answered.", server.router.requests_in_flight()),
        gauge("sessions", "Open sessions.", server.sessions.len()),
    ];
    responses::text(StatusCode::OK, page.concat())
}

fn traffic_metrics(counts: &Counts) -> String {
    let by_status = counts.by_status.iter().map(|(status, count)| (format!(r#"{{status="{status}"}}"#), *count as f64));
    let buckets = BUCKET_SECONDS.iter().zip(counts.within_bucket).map(|(limit, count)| {
        let limit = if limit.is_finite() { limit.to_string() } else { "+Inf".to_owned() };
        (format!(r#"_bucket{{le="{limit}"}}"#), count as f64)
    });
    let total: u64 = counts.by_status.values().sum();
    let times = buckets.chain([("_sum".to_owned(), counts.seconds), ("_count".to_owned(), total as f64)]);
    metric("http_requests_total", "counter", "HTTP requests.", by_status)
        + &metric("http_response_seconds", "histogram", "Time until a response begins.", times)
}

fn engine_metrics(status: &Status) -> String {
    let counter = |name: &str, help: &str, value: fn(&Totals) -> f64| {
        metric(name, "counter", help, status.calls.iter().map(|(server, totals)| (server_label(server), value(totals))))
    };
    let is_up = status.servers.iter().map(|server| (server_label(&server.name), f64::from(!server.state.is_failed())));
    [
        counter("calls_total", "Tool calls; the router's own have no server.", |totals| totals.calls as f64),
        counter("call_failures_total", "Tool calls that failed.", |totals| totals.failures as f64),
        counter("call_seconds_total", "Time spent in tool calls.", |totals| totals.ms as f64 / 1e3),
        counter("chars_saved_total", "Characters left out of results.", |totals| totals.chars_saved as f64),
        metric("server_up", "gauge", "Whether the server takes calls.", is_up),
    ]
    .concat()
}

fn gauge(name: &str, help: &str, value: usize) -> String {
    metric(name, "gauge", help, [(String::new(), value as f64)])
}

/// Each sample is what follows the metric's name on its line, and its value.
fn metric(name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let mut text = format!("# HELP tool_guardian_{name} {help}\n# TYPE tool_guardian_{name} {kind}\n");
    for (suffix, value) in samples {
        text += &format!("tool_guardian_{name}{suffix} {value}\n");
    }
    text
}

fn server_label(name: &str) -> String {
    format!(r#"{{server="{}"}}"#, name.replace('\\', r"\\").replace('"', "\\\""))
}
