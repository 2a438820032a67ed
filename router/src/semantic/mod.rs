//! Search by meaning: a vector for each tool, made in the background, and one for each query.

mod bert;
mod embedder;
mod encoder;
mod endpoint;
pub(crate) mod hub;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::catalogue::{Catalogue, Located};
use crate::config::{ModelSource, Settings};
use crate::search::{self, Meaning};
use crate::store::vectors::{Vector, VectorCache};
use crate::tasks::lock;
use crate::{diagnostics, text};
use embedder::Embedder;

const TEXT_CHARS: usize = 1_500;
const BATCH: usize = 16;
/// So that a short session's work on a large catalogue is not lost.
const SAVE_EVERY: Duration = Duration::from_secs(5);
/// A search is better off without a slow endpoint.
const QUERY_PATIENCE: Duration = Duration::from_secs(2);
const BATCH_PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Semantic {
    source: ModelSource,
    least_fit: f32,
    cache_dir: Option<PathBuf>,
    /// Held for a whole run of `index`.
    workshop: Mutex<Option<(Arc<Embedder>, VectorCache)>>,
    /// A run of `index` gives way to a later one.
    runs: AtomicUsize,
    ready: Mutex<Option<Arc<Ready>>>,
}

struct Ready {
    catalogue: Arc<Catalogue>,
    embedder: Arc<Embedder>,
    /// In the order of the catalogue's tools.
    vectors: Vec<Vector>,
}

impl Semantic {
    /// Nothing is loaded yet.
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            source: settings.semantic.source.clone(),
            least_fit: settings.semantic.least_fit,
            cache_dir: settings.cache_dir.clone(),
            workshop: Mutex::default(),
            runs: AtomicUsize::new(0),
            ready: Mutex::default(),
        }
    }

    /// Blocks until each tool has its vector, and gives how many had to be computed. `progress` hears of each batch,
    /// with the number done and the number to do.
    pub(crate) fn index(&self, catalogue: &Arc<Catalogue>, progress: impl Fn(usize, usize)) -> Result<usize> {
        let run = self.runs.fetch_add(1, Ordering::Relaxed) + 1;
        let mut workshop = lock(&self.workshop);
        let (embedder, cache) = match &mut *workshop {
            Some(opened) => opened,
            unopened => unopened.insert(self.open()?),
        };
        let texts = texts(catalogue);
        let mut seen = HashSet::new();
        let missing: Vec<_> =
            texts.iter().map(String::as_str).filter(|text| cache.get(text).is_none() && seen.insert(*text)).collect();
        let mut saved = Instant::now();
        for (number, batch) in missing.chunks(BATCH).enumerate() {
            if self.runs.load(Ordering::Relaxed) != run {
                return Ok(number * BATCH);
            }
            batch
                .iter()
                .zip(embedder.embed(batch, BATCH_PATIENCE)?)
                .for_each(|(text, vector)| cache.insert(text, vector));
            let done = number * BATCH + batch.len();
            progress(done, missing.len());
            if done == missing.len() || saved.elapsed() > SAVE_EVERY {
                cache.save(&texts).unwrap_or_else(|error| {
                    diagnostics::warn(format_args!("the tools' vectors are not cached: {error}"))
                });
                saved = Instant::now();
            }
        }
        let vectors = texts.iter().filter_map(|text| cache.get(text)).collect();
        *lock(&self.ready) =
            Some(Arc::new(Ready { catalogue: catalogue.clone(), embedder: embedder.clone(), vectors }));
        Ok(missing.len())
    }

    /// Tries the model, and gives how many tools have no vector in the cache yet. It blocks.
    pub(crate) fn check(&self, catalogue: &Catalogue) -> Result<usize> {
        let (embedder, cache) = self.open()?;
        embedder.embed(&["a query"], QUERY_PATIENCE).context("a query must be answered within 2 s")?;
        Ok(texts(catalogue).iter().filter(|text| cache.get(text).is_none()).count())
    }

    /// `None` until the vectors of this catalogue are ready. It blocks for as long as one query takes.
    pub(crate) fn meaning(&self, catalogue: &Arc<Catalogue>, query: &str) -> Result<Option<Meaning>> {
        let Some(ready) = lock(&self.ready).clone().filter(|ready| Arc::ptr_eq(&ready.catalogue, catalogue)) else {
            return Ok(None);
        };
        let [query] = &ready.embedder.embed(&[text::prefix(query, TEXT_CHARS)], QUERY_PATIENCE)?[..] else {
            bail!("the model gave no vector")
        };
        ensure!(ready.vectors.iter().all(|vector| vector.len() == query.len()), "the model has changed under its name");
        let similarities = ready.vectors.iter().map(|vector| dot(vector, query)).collect();
        Ok(Some(Meaning { similarities, least_fit: self.least_fit }))
    }

    fn open(&self) -> Result<(Arc<Embedder>, VectorCache)> {
        let (embedder, identity) = Embedder::open(&self.source)?;
        // An endpoint may load its model now, and may have another under the same name by now.
        let dimensions = embedder.embed(&["a test"], BATCH_PATIENCE)?.first().map_or(0, |vector| vector.len());
        Ok((Arc::new(embedder), VectorCache::open(self.cache_dir.as_deref(), &format!("{identity} {dimensions}"))))
    }
}

/// What is embedded for each tool. A lone server's name tells no tool from another.
fn texts(catalogue: &Catalogue) -> Vec<String> {
    let text = |Located { server, tool }: Located| {
        let own = &catalogue.servers[server];
        let server = if catalogue.servers.len() > 1 { own.name.as_str() } else { "" };
        let name = search::spelt_out(&format!("{server} {}", tool.name));
        text::prefix(&format!("{name}: {}", text::one_line(&tool.description)), TEXT_CHARS).to_owned()
    };
    catalogue.tools().map(text).collect()
}

/// In eight sums, which the compiler can keep in one register.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums = a
        .iter()
        .zip(b)
        .fold([0.0; 8], |sums: [f32; 8], (a, b)| std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]));
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
