//! Holds calls back until a server has taken in the client's roots, because until then it refuses paths in them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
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
/// A server that was started for a call is sure to get it at once, and may still be warming up.
const TIME_TO_APPLY_ON_DEMAND: Duration = Duration::from_millis(300);

/// Nothing in the protocol says whether a server will ask for roots, so that is learned from its runs.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum AsksForRoots {
    AtStart,
    Never,
    /// It asked once a call had been sent. It may have been slow to start, or may ask for each call.
    AfterCall,
    /// It has since been given a long time, and did not ask.
    OnlyInCalls,
}

impl AsksForRoots {
    /// Returns how long a first call waits for the question.
    fn patience(known: Option<Self>) -> Duration {
        match known {
            None => USUAL_WAIT,
            Some(Self::AtStart) => WAIT_BEFORE_CALL,
            Some(Self::Never) => Duration::ZERO,
            Some(Self::AfterCall) => Duration::from_secs(3),
            Some(Self::OnlyInCalls) => Duration::from_millis(250),
        }
    }

    /// `seen` is `Never` if the wait has run out.
    pub(super) fn learned(known: Option<Self>, seen: Self) -> Self {
        match (known, seen) {
            (Some(Self::AfterCall | Self::OnlyInCalls), Self::Never) | (Some(Self::OnlyInCalls), Self::AfterCall) => {
                Self::OnlyInCalls
            }
            _ => seen,
        }
    }
}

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
        let is_on_demand = server.last_run.is_some() && server.has_calls();
        wait_until_applied(connection, if is_on_demand { TIME_TO_APPLY_ON_DEMAND } else { TIME_TO_APPLY_ROOTS }).await;
    }
}

/// Waits for the server to ask for the roots again, after it has been told that they changed.
pub(super) async fn wait_until_fetched(connection: &Connection) {
    let before = lock(&connection.activity).last_answer;
    wait_until(USUAL_WAIT, || lock(&connection.activity).last_answer != before).await;
    wait_until_applied(connection, TIME_TO_APPLY_ROOTS).await;
}

async fn wait_for_question(server: &ManagedServer, connection: &Connection) {
    let Some(last_run) = &server.last_run else { return };
    let question = connection.wait_for_upkeep(|upkeep| upkeep.asked_for_roots.is_some());
    if timeout(AsksForRoots::patience(last_run.asks_for_roots()), question).await.is_err() {
        last_run.note_roots(AsksForRoots::Never).await;
    }
}

/// The answer to a ping shows that the server has read the roots, however busy the machine is.
async fn wait_until_applied(connection: &Connection, pause: Duration) {
    let _ = timeout(WAIT_FOR_PING, connection.peer.ask("ping", Json::EMPTY_OBJECT)).await;
    sleep(pause).await;
}

async fn wait_until(patience: Duration, is_done: impl Fn() -> bool) {
    let deadline = Instant::now() + patience;
    while !is_done() && Instant::now() < deadline {
        sleep(POLL_INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes the millisecond at which the server asks in each run, or `None` if it asks only in its call. Returns how
    /// long each first call waits.
    fn waits(runs: &[Option<u128>]) -> Vec<u128> {
        let mut known = None;
        let run = |asks_at: &Option<u128>| {
            let patience = AsksForRoots::patience(known).as_millis();
            let in_time = asks_at.filter(|at| *at <= patience);
            let seen: &[_] = if in_time.is_some() {
                &[AsksForRoots::AtStart]
            } else {
                &[AsksForRoots::Never, AsksForRoots::AfterCall]
            };
            for seen in seen {
                known = Some(AsksForRoots::learned(known, *seen));
            }
            in_time.unwrap_or(patience)
        };
        runs.iter().map(run).collect()
    }

    #[test]
    fn one_slow_start_is_made_up_for_and_a_server_that_asks_in_its_calls_is_not_waited_for_long() {
        assert_eq!(waits(&[Some(1_500), Some(1_500), Some(50), Some(5_000)]), [1_000, 1_500, 50, 5_000]);
        assert_eq!(waits(&[None, None, None, None, Some(50), Some(900)]), [1_000, 3_000, 250, 250, 50, 900]);
    }
}
