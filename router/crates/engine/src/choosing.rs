//! Chooses tools for a conversation, by words and, if it is switched on, by meaning. The rules are in `core::choice`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tool_guardian_core::catalogue::Catalogue;
use tool_guardian_core::choice::{self, Ranking, Shortlist, Toolbox};
use tool_guardian_core::search::Meaning;

use crate::search::warn_if_not_cached;
use crate::semantic::{Semantic, SemanticError};
use crate::{diagnostics, tasks};

const MOST_REMEMBERED_MESSAGES: usize = 1_024;
/// This is about the size of a tool's definition, by which the work on a toolbox is judged.
const BYTES_PER_TOOL: usize = 400;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

/// One thing that has happened in a conversation, and bears on its tools.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// The user wrote these words.
    Said(String),
    /// The tool of this name was called or asked for.
    Needed(String),
    /// The model searched for tools with this query.
    Searched(String),
}

pub struct Chooser {
    toolbox: Arc<Toolbox>,
    meanings: Option<Arc<Meanings>>,
    /// Each request repeats all earlier messages. This only saves searching for them again.
    rankings_by_words: Mutex<HashMap<String, Arc<[Ranking]>>>,
}

/// Lets several toolboxes use one embedding model, which knows one catalogue at a time.
pub struct Meanings {
    semantic: Arc<Semantic>,
    /// This is locked for the whole of each use.
    last_failure: tokio::sync::Mutex<Option<Instant>>,
}

impl Chooser {
    pub fn new(toolbox: Toolbox, meanings: Option<Arc<Meanings>>) -> Self {
        Self { toolbox: Arc::new(toolbox), meanings, rankings_by_words: Mutex::default() }
    }

    pub fn toolbox(&self) -> &Toolbox {
        &self.toolbox
    }

    pub async fn shortlist(&self, steps: &[Step], budget: usize) -> Shortlist<'_> {
        let mut shortlist = Shortlist::new(&self.toolbox, budget, Vec::new());
        for step in steps {
            match step {
                Step::Said(words) if shortlist.chosen().is_empty() => shortlist.begin(&self.rankings(words).await),
                Step::Said(words) => shortlist.follow(&self.rankings(words).await),
                Step::Needed(name) => {
                    if let Some(position) = self.toolbox.position(name) {
                        shortlist.add(position);
                    }
                }
                Step::Searched(query) => {
                    self.search(&mut shortlist, query).await;
                }
            }
        }
        shortlist
    }

    /// Adds the tools that the model asks for, and returns their positions.
    pub async fn search(&self, shortlist: &mut Shortlist<'_>, query: &str) -> Vec<usize> {
        shortlist.search(&self.rankings(&choice::user_words(query)).await)
    }

    async fn rankings(&self, words: &str) -> Arc<[Ranking]> {
        if let Some(known) = tasks::lock(&self.rankings_by_words).get(words) {
            return known.clone();
        }
        let mut queries = Vec::new();
        for query in choice::queries(words) {
            let meaning = match &self.meanings {
                Some(meanings) => meanings.of(self.toolbox.catalogue(), query).await,
                None => None,
            };
            queries.push((query.to_owned(), meaning));
        }
        let toolbox = self.toolbox.clone();
        let rank = move || queries.iter().map(|(query, meaning)| toolbox.rank(query, meaning.as_ref())).collect();
        let rankings: Arc<[Ranking]> = tasks::sized(BYTES_PER_TOOL * self.toolbox.offered().len(), rank).await;
        let mut remembered = tasks::lock(&self.rankings_by_words);
        if remembered.len() >= MOST_REMEMBERED_MESSAGES {
            remembered.clear();
        }
        remembered.insert(words.to_owned(), rankings.clone());
        rankings
    }
}

impl Meanings {
    pub fn new(semantic: Arc<Semantic>) -> Self {
        Self { semantic, last_failure: tokio::sync::Mutex::default() }
    }

    async fn of(&self, catalogue: &Arc<Catalogue>, query: &str) -> Option<Meaning> {
        let mut last_failure = self.last_failure.lock().await;
        if last_failure.is_some_and(|failed| failed.elapsed() < PAUSE_AFTER_FAILURE) {
            return None;
        }
        self.wait_for_meaning(catalogue, query).await.unwrap_or_else(|_| {
            // The error is not shown, because it may quote the query.
            diagnostics::warn("the embedding model failed, so tools are chosen by words; run `tool-guardian doctor`");
            *last_failure = Some(Instant::now());
            None
        })
    }

    /// Waits for the tools' vectors. A choice that did without them would differ from the same choice after a restart.
    async fn wait_for_meaning(
        &self,
        catalogue: &Arc<Catalogue>,
        query: &str,
    ) -> Result<Option<Meaning>, SemanticError> {
        if let Some(meaning) = self.semantic.meaning(catalogue, query).await? {
            return Ok(Some(meaning));
        }
        self.semantic.index(catalogue, warn_if_not_cached).await?;
        self.semantic.meaning(catalogue, query).await
    }
}
