//! Search by meaning: a vector for each tool, made in the background, and one for each query.

mod embedder;
mod endpoint;
pub mod hub;

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::config::{ModelSource, Settings};
use crate::store::vectors::{Vector, VectorCache};
use crate::tasks::{self, lock};
use embedder::{Embedder, ModelError};
use tool_guardian_core::catalogue::{Catalogue, Located};
use tool_guardian_core::search::{self, Meaning};
use tool_guardian_core::text;

const TEXT_CHARS: usize = 1_500;
const BATCH_SIZE: usize = 16;
/// The cache is saved along the way, so that a short session's work on a large catalogue is not lost.
const SAVE_EVERY: Duration = Duration::from_secs(5);
/// A search by words alone is better than a long wait for an endpoint.
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
const BATCH_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Semantic {
    source: ModelSource,
    least_fit: f32,
    cache_dir: Option<PathBuf>,
    /// Filled by the first run of `index`, and locked for the whole of each run.
    embedder_and_cache: tokio::sync::Mutex<Option<EmbedderAndCache>>,
    /// Counts the runs of `index`, so that a run can stop when a later one is waiting.
    latest_run: AtomicUsize,
    indexed: Mutex<Option<Arc<IndexedCatalogue>>>,
}

/// Each message is whole: it includes that of its cause.
#[derive(Debug, thiserror::Error)]
pub enum SemanticError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("a query must be answered within 2 s: {0}")]
    TrialQuery(ModelError),
    #[error("the model has changed under its name")]
    ModelChanged,
    #[error("the indexing was interrupted")]
    Interrupted,
}

/// What [`Semantic::index`] reports while it runs.
pub enum IndexEvent {
    /// A batch is finished. The numbers count the vectors that were not in the cache.
    Progress { done: usize, total: usize },
    /// The cache could not be saved. The run goes on, and the next router computes these vectors again.
    NotCached(io::Error),
}

struct EmbedderAndCache {
    embedder: Arc<Embedder>,
    cache: Arc<Mutex<VectorCache>>,
}

struct IndexedCatalogue {
    catalogue: Arc<Catalogue>,
    embedder: Arc<Embedder>,
    /// The vectors are in the order of the catalogue's tools.
    vectors: Vec<Vector>,
}

impl Semantic {
    /// Loads nothing: the model is opened at its first use.
    pub fn new(settings: &Settings) -> Self {
        Self {
            source: settings.semantic.source.clone(),
            least_fit: settings.semantic.least_fit,
            cache_dir: settings.cache_dir.clone(),
            embedder_and_cache: tokio::sync::Mutex::default(),
            latest_run: AtomicUsize::new(0),
            indexed: Mutex::default(),
        }
    }

    /// Gives each tool its vector, and returns how many had to be computed.
    ///
    /// The run goes on if this future is dropped, so that a model which is slow to load is loaded only once. It stops
    /// early when `index` is called again.
    pub async fn index(
        self: &Arc<Self>,
        catalogue: &Arc<Catalogue>,
        report: impl FnMut(IndexEvent) + Send + 'static,
    ) -> Result<usize, SemanticError> {
        let run = self.latest_run.fetch_add(1, Ordering::Relaxed) + 1;
        let task = tokio::spawn(self.clone().run_index(run, catalogue.clone(), report));
        task.await.unwrap_or(Err(SemanticError::Interrupted))
    }

    /// Tries the model, and returns how many tools have no vector in the cache yet.
    pub async fn check(&self, catalogue: &Catalogue) -> Result<usize, SemanticError> {
        let opened = self.open().await?;
        opened.embedder.embed_one("a query", QUERY_TIMEOUT).await.map_err(SemanticError::TrialQuery)?;
        let texts = tool_texts(catalogue);
        Ok(opened.with_cache(move |cache| texts.iter().filter(|text| cache.get(text).is_none()).count()).await)
    }

    /// Returns how similar each tool is to the query, or `None` until the vectors of this catalogue are ready.
    pub async fn meaning(&self, catalogue: &Arc<Catalogue>, query: &str) -> Result<Option<Meaning>, SemanticError> {
        let indexed = lock(&self.indexed).clone();
        let Some(indexed) = indexed.filter(|indexed| Arc::ptr_eq(&indexed.catalogue, catalogue)) else {
            return Ok(None);
        };
        let query = indexed.embedder.embed_one(text::prefix(query, TEXT_CHARS), QUERY_TIMEOUT).await?;
        if indexed.vectors.iter().any(|vector| vector.len() != query.len()) {
            return Err(SemanticError::ModelChanged);
        }
        let bytes = indexed.vectors.len() * size_of_val(&*query);
        let compare = move || indexed.vectors.iter().map(|vector| dot(vector, &query)).collect();
        Ok(Some(Meaning { similarities: tasks::sized(bytes, compare).await, least_fit: self.least_fit }))
    }

    async fn run_index(
        self: Arc<Self>,
        run: usize,
        catalogue: Arc<Catalogue>,
        mut report: impl FnMut(IndexEvent),
    ) -> Result<usize, SemanticError> {
        let mut embedder_and_cache = self.embedder_and_cache.lock().await;
        let opened = match &mut *embedder_and_cache {
            Some(opened) => opened,
            unopened => unopened.insert(self.open().await?),
        };
        let source = catalogue.clone();
        let texts: Arc<[String]> = tasks::blocking(move || tool_texts(&source).into()).await;
        let missing = opened.missing(texts.clone()).await;

        let mut done = 0;
        let mut saved_at = Instant::now();
        for batch in missing.chunks(BATCH_SIZE) {
            if self.latest_run.load(Ordering::Relaxed) != run {
                return Ok(done);
            }
            opened.compute(batch).await?;
            done += batch.len();
            report(IndexEvent::Progress { done, total: missing.len() });
            if done == missing.len() || saved_at.elapsed() > SAVE_EVERY {
                let in_use = texts.clone();
                if let Err(error) = opened.with_cache(move |cache| cache.save(&in_use)).await {
                    report(IndexEvent::NotCached(error));
                }
                saved_at = Instant::now();
            }
        }

        let vectors = opened.with_cache(move |cache| texts.iter().filter_map(|text| cache.get(text)).collect()).await;
        let indexed = IndexedCatalogue { catalogue, embedder: opened.embedder.clone(), vectors };
        *lock(&self.indexed) = Some(Arc::new(indexed));
        Ok(done)
    }

    async fn open(&self) -> Result<EmbedderAndCache, ModelError> {
        let source = self.source.clone();
        let (embedder, identity) = tasks::blocking(move || Embedder::open(&source)).await?;
        // This makes an endpoint load its model. The dimensions show when it has another model under the same name.
        let dimensions = embedder.embed_one("a test", BATCH_TIMEOUT).await?.len();
        let model = format!("{identity} {dimensions}");
        let folder = self.cache_dir.clone();
        let cache = tasks::blocking(move || VectorCache::open(folder.as_deref(), &model)).await;
        Ok(EmbedderAndCache { embedder: Arc::new(embedder), cache: Arc::new(Mutex::new(cache)) })
    }
}

impl EmbedderAndCache {
    /// Returns the texts that have no vector yet, each once.
    async fn missing(&self, texts: Arc<[String]>) -> Vec<String> {
        self.with_cache(move |cache| {
            let mut seen = HashSet::new();
            texts.iter().filter(|text| cache.get(text).is_none() && seen.insert(*text)).cloned().collect()
        })
        .await
    }

    async fn compute(&self, texts: &[String]) -> Result<(), ModelError> {
        let vectors = self.embedder.embed(texts, BATCH_TIMEOUT).await?;
        let mut cache = lock(&self.cache);
        for (text, vector) in texts.iter().zip(vectors) {
            cache.insert(text, vector);
        }
        Ok(())
    }

    /// Runs `work` on another thread, since the cache hashes each text that it is asked for, and writes a file.
    async fn with_cache<T: Send + 'static>(&self, work: impl FnOnce(&VectorCache) -> T + Send + 'static) -> T {
        let cache = self.cache.clone();
        tasks::blocking(move || work(&lock(&cache))).await
    }
}

/// Returns the text that is embedded for each tool. A lone server's name is left out, since all tools would share it.
fn tool_texts(catalogue: &Catalogue) -> Vec<String> {
    let tool_text = |Located { server, tool }: Located| {
        let server_name = if catalogue.servers.len() > 1 { catalogue.servers[server].name.as_str() } else { "" };
        let name = search::spelt_out(&format!("{server_name} {}", tool.name));
        text::prefix(&format!("{name}: {}", text::one_line(&tool.description)), TEXT_CHARS).to_owned()
    };
    catalogue.tools().map(tool_text).collect()
}

/// Returns the dot product. It keeps eight separate sums, which the compiler can hold in one vector register.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a_chunks, a_rest) = a.as_chunks::<8>();
    let (b_chunks, b_rest) = b.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    sums.into_iter().chain(rest).sum()
}
