//! What is remembered of a server that may be idle, besides its tools.
//!
//! Clients list resources and prompts as they connect. Without these lists, that alone would start every lazy server.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::pending;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use tool_guardian_core::catalogue::Traits;
use tool_guardian_core::json::{Json, JsonBuf};

use super::managed_server::ManagedServer;
use super::roots::AsksForRoots;
use super::{Connection, all_pages};
use crate::store::files;
use crate::tasks::{self, lock};
use crate::wire::RpcError;
use crate::wire::lists::Kind;

const VERSION: u32 = 1;
/// A larger or slower list is not remembered, and a client that asks for it starts the server.
const MOST_LIST_BYTES: usize = 1024 * 1024;
const WAIT_FOR_LIST: Duration = Duration::from_secs(3);
/// This keeps a server that announces changes all the time from being listed all the time.
const PAUSE_BETWEEN_UPDATES: Duration = Duration::from_millis(500);

pub(super) struct LastRun {
    file: Option<PathBuf>,
    /// The file is read when it is first needed, so that the router's own start stays quick.
    facts: OnceLock<Mutex<Facts>>,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
struct Facts {
    version: u32,
    /// This is `None` until a client with roots has started it.
    asks_for_roots: Option<AsksForRoots>,
    /// The JSON text of each page, by the method that lists them. This is `None` until the server has been asked.
    lists: Option<BTreeMap<String, Vec<String>>>,
}

impl LastRun {
    pub(super) fn new(file: Option<PathBuf>) -> Self {
        Self { file, facts: OnceLock::new() }
    }

    /// What the file says is then of another entry, and is passed over.
    pub(super) fn of_changed_entry(file: Option<PathBuf>) -> Self {
        Self { file, facts: OnceLock::from(Mutex::default()) }
    }

    pub(super) fn list(&self, method: &str) -> Option<Vec<JsonBuf>> {
        self.facts().lists.as_ref()?.get(method)?.iter().map(|page| Some(Json::parse(page)?.to_buf())).collect()
    }

    pub(super) fn has_lists(&self) -> bool {
        self.facts().lists.is_some()
    }

    pub(super) fn asks_for_roots(&self) -> Option<AsksForRoots> {
        self.facts().asks_for_roots
    }

    /// A missing or damaged file says nothing.
    fn facts(&self) -> MutexGuard<'_, Facts> {
        let read = || serde_json::from_slice::<Facts>(&std::fs::read(self.file.as_ref()?).ok()?).ok();
        lock(self.facts.get_or_init(|| read().filter(|facts| facts.version == VERSION).unwrap_or_default().into()))
    }

    async fn update(&self, change: impl FnOnce(&mut Facts)) {
        let changed = {
            let mut facts = self.facts();
            let before = facts.clone();
            facts.version = VERSION;
            change(&mut facts);
            (*facts != before).then(|| serde_json::to_vec(&*facts))
        };
        if let (Some(file), Some(Ok(content))) = (self.file.clone(), changed) {
            // The cache of tools is in the same folder, and has a warning for one that cannot be written.
            let _ = tasks::blocking(move || files::write_atomically(&file, &content)).await;
        }
    }

    pub(super) async fn note_roots(&self, seen: AsksForRoots) {
        self.update(|facts| facts.asks_for_roots = Some(AsksForRoots::learned(facts.asks_for_roots, seen))).await;
    }

    pub(super) async fn fetch_lists(&self, connection: &Connection, traits: Traits) {
        connection.upkeep.send_modify(|upkeep| upkeep.has_current_lists = true);
        let offered = Kind::ALL.into_iter().filter(|kind| kind.is_offered(traits));
        let fetches = offered.map(|kind| fetch(connection, kind.list_method()));
        let lists = join_all(fetches).await.into_iter().flatten().collect();
        self.update(|facts| facts.lists = Some(lists)).await;
    }
}

/// Keeps what is remembered up to date while the server runs.
pub(super) async fn follow(server: &ManagedServer, connection: &Connection, traits: Traits) -> Infallible {
    let Some(last_run) = &server.last_run else { return pending().await };
    let follow_roots = async {
        connection.wait_for_upkeep(|upkeep| upkeep.asked_for_roots.is_some()).await;
        let seen = connection.upkeep.borrow().asked_for_roots;
        last_run.note_roots(seen.unwrap_or(AsksForRoots::Never)).await;
    };
    let follow_lists = async {
        loop {
            connection.wait_for_upkeep(|upkeep| !upkeep.has_current_lists).await;
            last_run.fetch_lists(connection, traits).await;
            sleep(PAUSE_BETWEEN_UPDATES).await;
        }
    };
    let ((), never) = tokio::join!(follow_roots, follow_lists);
    never
}

async fn fetch(connection: &Connection, method: &str) -> Option<(String, Vec<String>)> {
    let ask = |params| async move {
        let reply = connection.peer.ask(method, connection.own_params(params).as_json()).await;
        reply.unwrap_or_else(|_| Err(RpcError::internal("The server gave no answer.")))
    };
    let pages = timeout(WAIT_FOR_LIST, all_pages(MOST_LIST_BYTES, ask)).await.ok()??;
    // A server that needs input for its list has a question in place of it.
    let is_list = !pages.iter().any(|page| crate::wire::stateless::requires_input(page.as_json()));
    is_list.then(|| (method.to_owned(), pages.into_iter().map(JsonBuf::into_string).collect()))
}
