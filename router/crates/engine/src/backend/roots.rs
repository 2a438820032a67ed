//! Holds calls back until a server has taken in the client's roots, because until then it refuses paths in them.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tool_guardian_core::json::Json;

use super::Connection;
use super::handshake::ServerInfo;
use super::managed_server::ManagedServer;
use crate::tasks::lock;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const USUAL_WAIT: Duration = Duration::from_secs(1);
/// While a call waits, a question that is known to come, or its answer, gets this long.
const WAIT_BEFORE_CALL: Duration = Duration::from_secs(10);
const WAIT_FOR_PING: Duration = Duration::from_millis(500);
/// A server needs a moment after it has read the roots before it accepts paths in them.
const TIME_TO_APPLY_ROOTS: Duration = Duration::from_millis(100);

/// Waits for the question that a server may put as it starts, and for the answer.
pub(super) async fn wait_for_first(server: &ManagedServer, connection: &Connection, info: &ServerInfo) {
    let can_ask = !info.is_stateless && info.client_capabilities.allows("roots/list");
    if can_ask && server.has_calls() && connection.clients.sole().is_some() {
        wait_for_question(server, connection).await;
    }
    let began = Instant::now();
    wait_until(WAIT_BEFORE_CALL, || {
        let activity = lock(&connection.activity);
        let is_about_roots = activity.questions.values().any(|question| question.method == "roots/list");
        activity.questions.is_empty() || began.elapsed() >= USUAL_WAIT && !(is_about_roots && server.has_calls())
    })
    .await;
    if lock(&connection.activity).last_answer.is_some() {
        wait_until_applied(connection).await;
    }
}

/// Waits for the server to ask for the roots again, after it has been told that they changed.
pub(super) async fn wait_until_fetched(connection: &Connection) {
    let before = lock(&connection.activity).last_answer;
    wait_until(USUAL_WAIT, || lock(&connection.activity).last_answer != before).await;
    wait_until_applied(connection).await;
}

/// Nothing in the protocol says whether a server will ask, so that is learned once and remembered.
async fn wait_for_question(server: &ManagedServer, connection: &Connection) {
    let Some(last_run) = &server.last_run else { return };
    let patience = match last_run.asks_for_roots() {
        Some(false) => return,
        Some(true) => WAIT_BEFORE_CALL,
        None => USUAL_WAIT,
    };
    let has_asked = timeout(patience, connection.wait_for_upkeep(|upkeep| upkeep.has_asked_for_roots)).await.is_ok();
    last_run.note_roots(has_asked).await;
}

/// The answer to a ping shows that the server has read the roots, however busy the machine is.
async fn wait_until_applied(connection: &Connection) {
    let _ = timeout(WAIT_FOR_PING, connection.peer.ask("ping", Json::EMPTY_OBJECT)).await;
    sleep(TIME_TO_APPLY_ROOTS).await;
}

async fn wait_until(patience: Duration, is_done: impl Fn() -> bool) {
    let deadline = Instant::now() + patience;
    while !is_done() && Instant::now() < deadline {
        sleep(POLL_INTERVAL).await;
    }
}
