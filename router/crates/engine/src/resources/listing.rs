//! Fetches every server's resources or prompts, and joins them into one list.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;
use tool_guardian_core::json::JsonBuf;

use super::{Resources, with_string};
use crate::backend::all_pages;
use crate::clients::Requester;
use crate::diagnostics;
use crate::tasks::Turn;
use crate::wire::lists::Kind;

const MOST_ITEMS: usize = 200_000;
/// A server with a larger list is left out.
const MOST_LIST_BYTES: usize = 32 * 1024 * 1024;

impl Resources {
    /// Returns all servers' items in the order of the config. A server that fails costs only its own.
    pub(super) async fn list(&self, kind: Kind, requester: &Arc<dyn Requester>, patience: Duration) -> Vec<JsonBuf> {
        let method = kind.list_method();
        let servers = self.servers_with(|traits| kind.is_offered(*traits)).await;
        let lists =
            join_all(servers.iter().map(|server| timeout(patience, self.pages(server, method, requester)))).await;
        let mut items = Vec::new();
        let mut seen = HashSet::new();
        for (server, pages) in servers.iter().zip(lists) {
            let pages = match pages {
                Ok(pages) => pages.inspect(|pages| self.last_lists.keep(kind, server, pages)),
                Err(_) => self.last_lists.of(kind, server),
            };
            let Some(pages) = pages else {
                diagnostics::warn(format_args!(
                    "server {server} is left out of {method}: it gave no list in time and within 32 MiB"
                ));
                continue;
            };
            let listed = pages.iter().filter_map(|page| page.as_json().get(kind.list_key())?.items()).flatten();
            let listed: Vec<_> = listed.take(MOST_ITEMS).collect();
            let mut turn = Turn::default();
            for item in listed {
                turn.count(item.byte_len() + Turn::BYTES_PER_MESSAGE);
                turn.yield_if_over().await;
                let item = item.members();
                let Some(name) = item.string(kind.name_key()) else { continue };
                let shown = self.directory.enter(kind, server, &name);
                if seen.insert(shown.clone()) {
                    items.push(with_string(&item, kind.name_key(), &shown));
                }
            }
        }
        items
    }

    async fn pages(&self, server: &str, method: &str, requester: &Arc<dyn Requester>) -> Option<Vec<JsonBuf>> {
        if let Some(pages) = self.servers.list_while_idle(self.position(server)?, method) {
            return Some(pages);
        }
        let ask = |params: JsonBuf| async move { self.ask(server, method, params.as_json(), requester).await };
        all_pages(MOST_LIST_BYTES, ask).await
    }
}
