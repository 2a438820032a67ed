//! Ends the run of a server that nobody has used for its `idleTimeout`.

use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::managed_server::{Current, ManagedServer};
use super::{Connection, ServerError, ServerErrorKind, ServerState};
use crate::tasks::lock;

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// This looks from time to time, so that a call need not read the clock or set a timer.
pub(super) async fn wait_until_unused(server: &ManagedServer, connection: &Connection) -> ServerError {
    let Some(limit) = server.config.idle_timeout else { return pending().await };
    let mut last_call = None;
    let mut unused_since = None;
    loop {
        let (newest_call, has_questions) = {
            let activity = lock(&connection.activity);
            (activity.newest_call, activity.waits_for_user())
        };
        let is_in_use = server.has_calls() || has_questions || !lock(&server.subscribers).is_empty();
        if is_in_use || std::mem::replace(&mut last_call, newest_call) != newest_call {
            unused_since = None;
        }
        if !is_in_use && unused_since.get_or_insert_with(Instant::now).elapsed() >= limit {
            // No task runs between the check and this, so no call can get a connection that is about to end.
            server.current.send_replace(Current { state: ServerState::Idle, connection: None });
            return ServerError::new(ServerErrorKind::Unused, "It was stopped after its idleTimeout.");
        }
        sleep((limit / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
    }
}
