//! Searches the current catalogue, and keeps its index and its vectors up to date.

use std::sync::Arc;
use std::time::Duration;

use tool_guardian_core::catalogue::Catalogue;
use tool_guardian_core::search::{Index, Matches, Query};
use tool_guardian_core::text;

use crate::backend::ServerSet;
use crate::config::Settings;
use crate::semantic::{IndexEvent, Semantic};
use crate::{diagnostics, tasks};

/// A catalogue this large is indexed before the first search asks for it.
const EAGER_INDEX_TOOLS: usize = 1_000;
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(120);

pub struct Search {
    servers: Arc<ServerSet>,
    semantic: Option<Arc<Semantic>>,
    indexed: tokio::sync::Mutex<Option<Indexed>>,
}

/// An index with the catalogue that it was built from.
#[derive(Clone)]
pub struct Indexed {
    pub catalogue: Arc<Catalogue>,
    pub index: Arc<Index>,
}

impl Search {
    pub(crate) fn new(servers: Arc<ServerSet>, settings: &Settings) -> Self {
        let semantic = settings.semantic.is_on.then(|| Arc::new(Semantic::new(settings)));
        Self { servers, semantic, indexed: tokio::sync::Mutex::default() }
    }

    /// Returns the search by meaning, if it is switched on.
    pub fn semantic(&self) -> Option<&Arc<Semantic>> {
        self.semantic.as_ref()
    }

    /// Ranks by words, and by meaning too if the vectors are ready.
    pub async fn rank(&self, query: Query<'_>) -> (Indexed, Matches) {
        let indexed = self.current_index().await;
        let mut meaning = None;
        if let Some(semantic) = &self.semantic {
            match semantic.meaning(&indexed.catalogue, query.text).await {
                Ok(found) => meaning = found,
                // The error is not shown, because it may quote the query.
                Err(_) => diagnostics::warn(
                    "the model failed on a query, so that search was by words; run `tool-guardian doctor`",
                ),
            }
        }
        let matches = indexed.index.search(query, meaning.as_ref());
        (indexed, matches)
    }

    pub async fn rank_by_words(&self, query: Query<'_>) -> (Indexed, Matches) {
        let indexed = self.current_index().await;
        let matches = indexed.index.search(query, None);
        (indexed, matches)
    }

    /// Does the slow work ahead of the first search. Run it in the background after each change of the catalogue.
    pub async fn prepare(&self) {
        if self.servers.catalogue().tool_count() < EAGER_INDEX_TOOLS && self.semantic.is_none() {
            return;
        }
        self.servers.wait_until_current(None).await;
        let Indexed { catalogue, .. } = self.current_index().await;
        let Some(semantic) = &self.semantic else { return };
        // An embeddings endpoint may be started after the client, so it is tried until it answers.
        let mut pause = FIRST_RETRY;
        while let Err(error) = semantic.index(&catalogue, warn_if_not_cached).await {
            if pause == FIRST_RETRY {
                diagnostics::warn(format_args!("search is by words alone: {error}; run `tool-guardian doctor`"));
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_RETRY.min(2 * pause);
        }
        let tools = text::counted(catalogue.tool_count(), "tool");
        diagnostics::note(format_args!("search: by words and meaning, in {tools}"));
    }

    async fn current_index(&self) -> Indexed {
        let mut cached = self.indexed.lock().await;
        let catalogue = self.servers.catalogue();
        if let Some(indexed) = cached.as_ref().filter(|indexed| Arc::ptr_eq(&indexed.catalogue, &catalogue)) {
            return indexed.clone();
        }
        let source = catalogue.clone();
        let index = Arc::new(tasks::blocking(move || Index::build(&source)).await);
        cached.insert(Indexed { catalogue, index }).clone()
    }
}

pub fn warn_if_not_cached(event: IndexEvent) {
    if let IndexEvent::NotCached(error) = event {
        diagnostics::warn(format_args!("the tools' vectors are not cached: {error}"));
    }
}
