//! Keeps a server subscribed to what its clients want to hear of, across restarts and in either revision.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::Connection;
use super::member::Member;
use crate::tasks::lock;

const WAIT_FOR_SERVER: Duration = Duration::from_secs(3);
const PAUSE_BEFORE_LISTENING_AGAIN: Duration = Duration::from_secs(1);

/// How many clients want each resource.
pub(super) type Wanted = BTreeMap<String, usize>;

/// Ends when dropped.
pub(crate) struct Subscription {
    member: Arc<Member>,
    pub(crate) uri: String,
}

impl Subscription {
    /// Returns once the server has been told.
    pub(super) async fn open(member: Arc<Member>, uri: String) -> Self {
        *lock(&member.subscriptions).entry(uri.clone()).or_default() += 1;
        let subscription = Self { member, uri };
        if let Some(connection) = subscription.tell_supervisor() {
            let wanted = connection.chores.borrow().subscriptions_wanted;
            let _ =
                timeout(WAIT_FOR_SERVER, connection.chores_until(|chores| chores.subscriptions_done >= wanted)).await;
        }
        subscription
    }

    pub(crate) fn server(&self) -> &str {
        &self.member.name
    }

    fn tell_supervisor(&self) -> Option<Arc<Connection>> {
        self.member
            .connection()
            .inspect(|connection| connection.chores.send_modify(|chores| chores.subscriptions_wanted += 1))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        lock(&self.member.subscriptions).retain(|uri, clients| {
            *clients -= usize::from(*uri == self.uri);
            *clients > 0
        });
        self.tell_supervisor();
    }
}

pub(super) async fn follow(member: &Member, connection: &Connection) -> Infallible {
    let (mut told, mut told_since) = (BTreeSet::new(), None::<Instant>);
    loop {
        let (round, restarted_at) = {
            let chores = connection.chores.borrow();
            (chores.subscriptions_wanted, chores.restarted_at)
        };
        let wanted: BTreeSet<_> = lock(&member.subscriptions).keys().cloned().collect();
        if std::mem::replace(&mut told_since, restarted_at) != restarted_at {
            told.clear();
        }
        if !connection.is_stateless() {
            let added = wanted.difference(&told).map(|uri| ("resources/subscribe", uri));
            let changes: Vec<_> =
                added.chain(told.difference(&wanted).map(|uri| ("resources/unsubscribe", uri))).collect();
            for (method, uri) in changes {
                let _ = timeout(WAIT_FOR_SERVER, connection.peer.ask(method, &json!({"uri": uri}).to_string())).await;
            }
        }
        told = wanted;
        let next_change = async {
            connection.chores.send_modify(|chores| chores.subscriptions_done = round);
            connection.chores_until(|chores| chores.subscriptions_wanted > round).await;
        };
        tokio::select! {
            biased;
            never = listen(connection, &told) => match never {},
            () = next_change => {}
        }
    }
}

/// A server of revision 2026-07-28 announces nothing unless a `subscriptions/listen` is open.
async fn listen(connection: &Connection, uris: &BTreeSet<String>) -> Infallible {
    if connection.terms.get().is_some_and(|terms| terms.is_stateless && (terms.announces_changes || !uris.is_empty())) {
        let filter = json!({"notifications": {
            "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true, "resourceSubscriptions": uris,
        }});
        let params = connection.own_params(filter.to_string());
        let mut pause = PAUSE_BEFORE_LISTENING_AGAIN;
        while !matches!(connection.peer.ask("subscriptions/listen", &params).await, Ok(Err(_))) {
            sleep(pause).await;
            pause = (2 * pause).min(30 * PAUSE_BEFORE_LISTENING_AGAIN);
            // A change may have gone unheard.
            connection.want_listing();
        }
    }
    pending().await
}
