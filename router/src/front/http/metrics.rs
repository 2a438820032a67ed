//! `/metrics`, in Prometheus's text format. Names and counts only.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use hyper::StatusCode;

use super::Server;
use crate::limits;
use crate::tasks::lock;

const BUCKET_SECONDS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 5.0, 15.0, f64::INFINITY];

#[derive(Default)]
pub(super) struct Traffic(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    by_status: BTreeMap<u16, u64>,
    within: [u64; BUCKET_SECONDS.len()],
    seconds: f64,
}

impl Traffic {
    pub(super) fn record(&self, status: StatusCode, time: Duration) {
        let (mut counts, seconds) = (lock(&self.0), time.as_secs_f64());
        *counts.by_status.entry(status.as_u16()).or_default() += 1;
        counts.within.iter_mut().zip(BUCKET_SECONDS).for_each(|(count, limit)| *count += u64::from(seconds <= limit));
        counts.seconds += seconds;
    }
}

pub(super) fn render(server: &Server) -> String {
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, f64)>| {
        text += &format!("# HELP tool_guardian_{name} {help}\n# TYPE tool_guardian_{name} {kind}\n");
        text.extend(samples.iter().map(|(rest, value)| format!("tool_guardian_{name}{rest} {value}\n")));
    };
    let (counts, calls, fleet) = (lock(&server.traffic.0), server.hub.log.totals(), server.hub.surface().fleet.clone());

    let by_status = counts.by_status.iter().map(|(status, count)| (format!(r#"{{status="{status}"}}"#), *count as f64));
    family("http_requests_total", "counter", "HTTP requests.", by_status.collect());
    let bucket =
        |(limit, count): (&f64, u64)| (format!(r#"_bucket{{le="{limit}"}}"#).replace("inf", "+Inf"), count as f64);
    let totals =
        [("_sum".to_owned(), counts.seconds), ("_count".to_owned(), counts.by_status.values().sum::<u64>() as f64)];
    let times = BUCKET_SECONDS.iter().zip(counts.within).map(bucket).chain(totals).collect();
    family("http_response_seconds", "histogram", "Time until a response begins.", times);

    let by_server = |value: fn(&crate::store::call_log::Totals) -> f64| {
        calls.iter().map(|(name, totals)| (server_label(name), value(totals))).collect()
    };
    family(
        "calls_total",
        "counter",
        "Tool calls; the router's own have no server.",
        by_server(|totals| totals.calls as f64),
    );
    family("call_failures_total", "counter", "Tool calls that failed.", by_server(|totals| totals.failures as f64));
    family("call_seconds_total", "counter", "Time spent in tool calls.", by_server(|totals| totals.ms as f64 / 1e3));
    family(
        "chars_saved_total",
        "counter",
        "Characters left out of results.",
        by_server(|totals| totals.chars_saved as f64),
    );

    let catalogue = fleet.catalogue();
    let up = catalogue
        .servers
        .iter()
        .enumerate()
        .map(|(at, known)| (server_label(&known.name), f64::from(!fleet.status(at).is_failed())));
    family("server_up", "gauge", "Whether the server takes calls.", up.collect());
    let in_flight = limits::CALLS_IN_FLIGHT - server.hub.places.available_permits();
    family("requests_in_flight", "gauge", "MCP requests being answered.", vec![(String::new(), in_flight as f64)]);
    family("sessions", "gauge", "Open sessions.", vec![(String::new(), server.sessions.len() as f64)]);
    text
}

fn server_label(name: &str) -> String {
    format!(r#"{{server="{}"}}"#, name.replace('\\', r"\\").replace('"', "\\\""))
}
