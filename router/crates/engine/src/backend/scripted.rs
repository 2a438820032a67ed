//! A server inside the test's own runtime, so that a paused clock rules it too.

use std::collections::VecDeque;
use std::future::Ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::handshake::Probe;
use super::transport::{Run, RunEnd, Transport};
use super::{Connection, ServerError, ServerErrorKind, serving};
use crate::tasks::lock;
use crate::wire::message::Incoming;

/// How one run of the server goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Behaviour {
    Works,
    ExitsAtOnce,
    NeverAnswers,
    /// It answers nothing once it has been sent `server/discover`.
    HangsOnProbe,
}

/// Its tools are `echo`, `exit`, `hang`, `sleep` and `freeze`. The last two take `seconds`, and report progress `every`
/// so many. While it is frozen, it reads nothing.
pub(super) struct ScriptedServer {
    /// A run that has no entry here works.
    runs: Mutex<VecDeque<Behaviour>>,
    created: Instant,
    starts: Mutex<Vec<Duration>>,
    received: Mutex<Vec<Value>>,
}

impl ScriptedServer {
    pub(super) fn new(runs: &[Behaviour]) -> Arc<Self> {
        let runs = Mutex::new(runs.iter().copied().collect());
        Arc::new(Self { runs, created: Instant::now(), starts: Mutex::default(), received: Mutex::default() })
    }

    /// Returns the second at which each run began.
    pub(super) fn starts(&self) -> Vec<u64> {
        lock(&self.starts).iter().map(Duration::as_secs).collect()
    }

    pub(super) fn count_received(&self, method: &str) -> usize {
        lock(&self.received).iter().filter(|message| message["method"] == method).count()
    }

    /// Returns when the server exits.
    async fn answer_requests(&self, behaviour: Behaviour, connection: &Arc<Connection>) {
        let mut is_hung = behaviour == Behaviour::NeverAnswers;
        let mut sleeping_calls = JoinSet::new();
        while behaviour != Behaviour::ExitsAtOnce
            && let Some(queued) = connection.peer.outbox.next().await
        {
            let request: Value = serde_json::from_str(queued.message.as_str()).unwrap();
            lock(&self.received).push(request.clone());
            let method = request["method"].as_str().unwrap_or_default();
            let tool = request["params"]["name"].as_str().unwrap_or_default();
            is_hung |= tool == "hang" || (behaviour == Behaviour::HangsOnProbe && method == "server/discover");
            if is_hung || request["id"].is_null() {
                continue;
            }
            match (method, tool) {
                ("initialize", _) => reply(connection, &request, json!({"capabilities": {"tools": {}}})),
                ("tools/list", _) => {
                    let tools = ["echo", "exit", "hang", "sleep", "freeze"].map(|name| json!({"name": name}));
                    reply(connection, &request, json!({"tools": tools}));
                }
                ("tools/call", "exit") => return,
                ("tools/call", "freeze") => sleep_then_reply(connection.clone(), request).await,
                ("tools/call", "sleep") => {
                    sleeping_calls.spawn(sleep_then_reply(connection.clone(), request));
                }
                ("tools/call", _) => {
                    let text = request["params"]["arguments"]["text"].clone();
                    reply(connection, &request, json!({"content": [{"type": "text", "text": text}]}));
                }
                _ => send(connection, &json!({"id": request["id"], "error": {"code": -32601, "message": "unknown"}})),
            }
        }
    }
}

impl Transport for ScriptedServer {
    fn run<'a>(&'a self, run: &'a Run) -> BoxFuture<'a, RunEnd> {
        lock(&self.starts).push(self.created.elapsed());
        let behaviour = lock(&self.runs).pop_front().unwrap_or(Behaviour::Works);
        let probe: Option<Probe<Ready<()>>> = (behaviour == Behaviour::HangsOnProbe && run.probes).then(|| Probe {
            has_been_read: std::future::ready(()),
            patience: Duration::from_millis(250),
            can_detect_hang: true,
        });
        Box::pin(async move {
            let may_blame_probe = probe.is_some();
            let error = tokio::select! {
                biased;
                () = run.server.wait_until_stopping() => ServerError::stopped(),
                () = self.answer_requests(behaviour, &run.connection) => ServerError::new(ServerErrorKind::Ended, "It exited."),
                error = serving::serve(run, probe) => error,
            };
            RunEnd { error, may_blame_probe, process: None }
        })
    }
}

async fn sleep_then_reply(connection: Arc<Connection>, request: Value) {
    let arguments = &request["params"]["arguments"];
    let seconds = arguments["seconds"].as_u64().unwrap();
    let step = arguments["every"].as_u64().unwrap_or(seconds);
    for done in 1..=seconds / step {
        sleep(Duration::from_secs(step)).await;
        let params = json!({"progressToken": request["params"]["_meta"]["progressToken"], "progress": done});
        send(&connection, &json!({"method": "notifications/progress", "params": params}));
    }
    reply(&connection, &request, json!({"content": []}));
}

fn reply(connection: &Arc<Connection>, request: &Value, result: Value) {
    send(connection, &json!({"id": request["id"], "result": result}));
}

fn send(connection: &Arc<Connection>, message: &Value) {
    for message in Incoming::parse(message.to_string().into_bytes()) {
        connection.receive(message, None);
    }
}
