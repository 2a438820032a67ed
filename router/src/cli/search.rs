//! `search` and `index`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::args::Search;
use crate::backend::{Audience, Fleet};
use crate::catalogue::Catalogue;
use crate::config::Config;
use crate::semantic::Semantic;
use crate::surface::Surface;
use crate::{diagnostics, front, tasks, text};

pub(super) fn search(config: Config, search: &Search) -> Result<ExitCode> {
    let (query, server, limit) = (search.query.join(" "), search.server.as_deref(), search.limit);
    let (text, is_answered) = super::block_on(async {
        let terminated = front::termination();
        let fleet = Fleet::start(config.servers, &config.settings, Arc::new(Audience::absent()));
        let surface = Surface::new(fleet, config.settings, None);
        let answer = async {
            surface.fleet.all_started().await;
            if let Some((semantic, catalogue)) =
                surface.semantic.clone().map(|semantic| (semantic, surface.fleet.catalogue()))
                && let Err(error) = tasks::blocking(move || fill(&semantic, &catalogue)).await
            {
                diagnostics::warn(format_args!("search is by words alone: {error:#}; run `tool-guardian doctor`"));
            }
            let (text, is_answered) = surface.preview(&query, server, limit).await;
            match search.explain && is_answered {
                true => (format!("{text}\n\n{}", surface.explain(&query, server, limit).await), true),
                false => (text, is_answered),
            }
        };
        let answer = tokio::select! {
            answer = answer => Some(answer),
            () = terminated => None,
        };
        surface.fleet.stop().await;
        answer.context("interrupted")
    })??;
    super::print(&text)?;
    Ok(ExitCode::from(if is_answered { 0 } else { super::FAILED }))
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
    let (catalogue, failed) =
        super::with_started(config, |fleet| (fleet.catalogue(), super::validate::failed_servers(fleet)))?;
    let computed = fill(&Semantic::new(&settings), &catalogue)
        .map_err(|error| anyhow::anyhow!("{error:#}.\nfix: {}", fix(&settings)))?;
    let count = text::counted(catalogue.tool_count(), "tool");
    super::print(&format!("Indexed {count}; {} had to be computed.", text::counted(computed, "vector")))?;
    failed.iter().try_for_each(|problem| super::print(&format!("problem: {problem}")))?;
    Ok(ExitCode::from(if failed.is_empty() { 0 } else { super::FAILED }))
}

/// For a model that cannot be used.
pub(super) fn fix(settings: &crate::config::Settings) -> &'static str {
    match settings.semantic.source {
        crate::config::ModelSource::Endpoint { .. } => {
            "start that endpoint, or correct url and model under toolGuardian.semantic"
        }
        _ => "run `tool-guardian setup semantic`, with --model to choose another",
    }
}

fn fill(semantic: &Semantic, catalogue: &Arc<Catalogue>) -> Result<usize> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} tools")?);
    let computed = semantic.index(catalogue, |done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    computed
}
