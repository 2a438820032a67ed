//! Keeps a server subscribed to what its clients want to hear of, across restarts and in either revision.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};
use tool_guardian_core::json::JsonBuf;

use super::Connection;
use super::managed_server::ManagedServer;
use crate::tasks::lock;

const WAIT_FOR_SERVER: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How many clients want each resource, by its URI.
pub(super) type SubscriberCounts = BTreeMap<String, usize>;

/// One client's subscription to one resource. It ends when it is dropped.
pub struct Subscription {
    server: Arc<ManagedServer>,
    pub uri: String,
}

impl Subscription {
    /// Returns once the server has been told.
    pub(super) async fn open(server: Arc<ManagedServer>, uri: String) -> Self {
        *lock(&server.subscribers).entry(uri.clone()).or_default() += 1;
        let subscription = Self { server, uri };
        if let Some(connection) = subscription.server.connection() {
            want_update(&connection);
            let wanted = connection.upkeep.borrow().subscriptions_wanted;
            let told = connection.wait_for_upkeep(|upkeep| upkeep.subscriptions_done >= wanted);
            let _ = timeout(WAIT_FOR_SERVER, told).await;
        }
        subscription
    }

    pub fn server_name(&self) -> &str {
        self.server.name()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut subscribers = lock(&self.server.subscribers);
        match subscribers.get_mut(&self.uri) {
            Some(count) if *count > 1 => *count -= 1,
            _ => {
                subscribers.remove(&self.uri);
            }
        }
        if let Some(connection) = self.server.connection() {
            want_update(&connection);
        }
    }
}

fn want_update(connection: &Connection) {
    connection.upkeep.send_modify(|upkeep| upkeep.subscriptions_wanted += 1);
}

/// Tells the server of each change in what its clients want.
pub(super) async fn follow(server: &ManagedServer, connection: &Connection) -> Infallible {
    let mut told = BTreeSet::new();
    let mut last_restart = None;
    loop {
        let round = connection.upkeep.borrow().subscriptions_wanted;
        // A renewed HTTP session knows nothing of what the old one was told.
        if connection.restarted_at() != last_restart {
            last_restart = connection.restarted_at();
            told.clear();
        }
        let wanted: BTreeSet<_> = lock(&server.subscribers).keys().cloned().collect();
        if !connection.is_stateless() {
            for uri in wanted.difference(&told) {
                tell(connection, "resources/subscribe", uri).await;
            }
            for uri in told.difference(&wanted) {
                tell(connection, "resources/unsubscribe", uri).await;
            }
        }
        told = wanted;
        let next_change = async {
            connection.upkeep.send_modify(|upkeep| upkeep.subscriptions_done = round);
            connection.wait_for_upkeep(|upkeep| upkeep.subscriptions_wanted > round).await;
        };
        tokio::select! {
            biased;
            never = listen(connection, &told) => match never {},
            () = next_change => {}
        }
    }
}

async fn tell(connection: &Connection, method: &str, uri: &str) {
    let params = JsonBuf::from(json!({"uri": uri}));
    let _ = timeout(WAIT_FOR_SERVER, connection.peer.ask(method, params.as_json())).await;
}

/// A server of revision 2026-07-28 announces nothing unless a `subscriptions/listen` is open.
async fn listen(connection: &Connection, uris: &BTreeSet<String>) -> Infallible {
    let info = connection.server_info.get();
    if info.is_some_and(|info| info.is_stateless && (info.announces_changes || !uris.is_empty())) {
        let wanted = json!({
            "toolsListChanged": true,
            "promptsListChanged": true,
            "resourcesListChanged": true,
            "resourceSubscriptions": uris,
        });
        let params = connection.own_params(json!({"notifications": wanted}).into());
        let mut pause = FIRST_PAUSE;
        loop {
            let is_refused = matches!(connection.peer.ask("subscriptions/listen", params.as_json()).await, Ok(Err(_)));
            if is_refused {
                break;
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
            // A change may have gone unheard.
            connection.want_listing();
        }
    }
    pending().await
}
