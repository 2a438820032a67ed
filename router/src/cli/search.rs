//! `search` shows what the model would find, and `index` computes the tools' vectors ahead of time.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use tool_guardian_core::catalogue::{Catalogue, names};
use tool_guardian_core::search::{Hit, Query};
use tool_guardian_core::text;
use tool_guardian_engine::clients::Clients;
use tool_guardian_engine::config::{Config, ModelSource, Settings};
use tool_guardian_engine::search::{Indexed, warn_if_not_cached};
use tool_guardian_engine::semantic::{IndexEvent, Semantic};
use tool_guardian_engine::{Engine, diagnostics};
use tool_guardian_surface::{Surface, searching};

use super::args::Search;
use super::runtime::{self, block_on};
use super::success_if;
use super::terminal::print;
use crate::front::signals;

struct Answer {
    text: String,
    is_error: bool,
}

pub(super) fn search(config: Config, search: &Search) -> Result<ExitCode> {
    let answer = block_on(async {
        let terminated = signals::termination();
        let surface = Surface::new(Engine::start(config, Arc::new(Clients::none())));
        let answer = tokio::select! {
            answer = answer(&surface, search) => Some(answer),
            () = terminated => None,
        };
        surface.engine().stop().await;
        answer.context("interrupted")
    })??;
    print(&answer.text)?;
    Ok(success_if(!answer.is_error))
}

async fn answer(surface: &Surface, search: &Search) -> Answer {
    let engine = surface.engine();
    engine.servers().wait_until_started().await;
    if let Some(semantic) = engine.search().semantic()
        && let Err(error) = compute_vectors(semantic, &engine.catalogue()).await
    {
        diagnostics::warn(format_args!("search is by words alone: {error:#}; run `tool-guardian doctor`"));
    }
    let query = search.query.join(" ");
    let result = searching::preview(surface, &query, search.server.as_deref(), search.limit).await;
    let mut text = result.first_text();
    if search.explain && !result.is_error() {
        text = format!("{text}\n\n{}", explain(engine, &query, search).await);
    }
    Answer { text, is_error: result.is_error() }
}

/// Returns a line for each hit, with its score and what the score is made of.
async fn explain(engine: &Engine, query: &str, search: &Search) -> String {
    let server = search.server.as_ref().and_then(|name| names::find_server(&engine.catalogue(), name).ok());
    let limit = searching::hit_limit(search.limit);
    let (indexed, matches) = engine.search().rank(Query { text: query, server, limit }).await;
    if matches.best.is_empty() {
        return "No tool shares a word with the query, or comes near enough in meaning.".to_owned();
    }
    matches.best.iter().map(|hit| explain_hit(hit, query, &indexed)).collect::<Vec<_>>().join("\n")
}

fn explain_hit(hit: &Hit, query: &str, indexed: &Indexed) -> String {
    let mut line = format!("{:6.2}  {}: ", hit.score, indexed.catalogue.full_name(&hit.located));
    if hit.exactness > 0 {
        line += "exact name; ";
    }
    if let Some(similarity) = hit.similarity {
        line += &format!("meaning {similarity:.2}; ");
    }
    line += &format!("words {:.2}", hit.words);
    let words = indexed.index.matched_words(query, hit);
    if hit.words > 0.0 && !words.is_empty() {
        line += &format!(" ({})", words.join(", "));
    }
    line
}

pub(super) fn index(config: Config) -> Result<ExitCode> {
    let settings = config.settings.clone();
    ensure!(
        settings.semantic.is_on,
        "search is by words alone, which needs no index.\nfix: run `tool-guardian setup semantic`"
    );
    ensure!(
        settings.cache_dir.is_some(),
        "there is nowhere to keep the vectors.\nfix: unset TOOL_GUARDIAN_CACHE_DIR, or cacheDir in the config"
    );
    let status = runtime::try_servers(config)?;
    let computed = block_on(compute_vectors(&Arc::new(Semantic::new(&settings)), &status.catalogue))?
        .map_err(|error| anyhow!("{error:#}.\nfix: {}", fix_for_model(&settings)))?;

    let count = text::counted(status.catalogue.tool_count(), "tool");
    print(&format!("Indexed {count}; {} had to be computed.", text::counted(computed, "vector")))?;
    let problems = status.problems();
    for problem in &problems {
        print(&format!("problem: {problem}"))?;
    }
    Ok(success_if(problems.is_empty()))
}

/// Returns what to do about an embedding model that cannot be used.
pub(super) fn fix_for_model(settings: &Settings) -> &'static str {
    match settings.semantic.source {
        ModelSource::Endpoint { .. } => "start that endpoint, or correct url and model under toolGuardian.semantic",
        _ => "run `tool-guardian setup semantic`, with --model to choose another",
    }
}

/// Shows a progress bar, and returns how many vectors were not in the cache.
async fn compute_vectors(semantic: &Arc<Semantic>, catalogue: &Arc<Catalogue>) -> Result<usize> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} tools")?);
    let shown = bar.clone();
    let report = move |event| match event {
        IndexEvent::Progress { done, total } => {
            shown.set_length(total as u64);
            shown.set_position(done as u64);
        }
        other => warn_if_not_cached(other),
    };
    let computed = semantic.index(catalogue, report).await;
    bar.finish_and_clear();
    Ok(computed?)
}
