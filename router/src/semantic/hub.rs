//! The Hugging Face hub's cache, which other programs share: `refs/main` names a commit, and `snapshots/` has its files.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::redirect::Policy;

use super::encoder::{Encoder, FILES, OPTIONAL};
use crate::config::HubModel;
use crate::store::files;
use crate::web;

/// For each read, not for a whole file.
const PATIENCE: Duration = Duration::from_secs(300);

pub(super) fn repository(model: &HubModel) -> PathBuf {
    model.cache.join(format!("models--{}", model.name.replace('/', "--")))
}

/// The model's folder, if all that is needed is in it.
pub(super) fn cached(model: &HubModel) -> Option<PathBuf> {
    let commit = std::fs::read_to_string(repository(model).join("refs/main")).ok()?;
    let folder = repository(model).join("snapshots").join(commit.trim());
    FILES.iter().all(|file| OPTIONAL.contains(file) || folder.join(file).exists()).then_some(folder)
}

/// Fetches what the cache lacks, and gives the model's folder.
pub(crate) fn download(model: &HubModel) -> Result<PathBuf> {
    if let Some(folder) = cached(model) {
        return Ok(folder);
    }
    let client =
        |redirects: Policy| Client::builder().user_agent("tool-guardian").timeout(PATIENCE).redirect(redirects).build();
    let address = |revision: &str, file: &str| {
        format!("{}/{}/resolve/{revision}/{file}", model.origin.trim_end_matches('/'), model.name)
    };
    // Only the hub's own answer names the commit, so the redirect to a file's storage is not followed.
    let while_renamed = Policy::custom(|to| {
        if to.url().path().contains("/resolve/") && to.previous().len() < 5 { to.follow() } else { to.stop() }
    });
    let head = send(model, client(while_renamed)?.head(address("main", FILES[0])))?;
    let commit = head.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok());
    let commit = commit.filter(|commit| !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let commit = commit.with_context(|| {
        format!("the hub has no model {} (HTTP {}); check its name, or set HF_TOKEN", model.name, head.status())
    })?;

    let (client, folder) = (client(Policy::default())?, repository(model).join("snapshots").join(commit));
    for file in FILES {
        if !folder.join(file).exists() {
            let response = send(model, client.get(address(commit, file)))?;
            match response.status() {
                StatusCode::OK => {
                    save(response, &folder, file).with_context(|| format!("cannot download {file}; run this again"))?
                }
                status if status.is_client_error() && OPTIONAL.contains(&file) => {}
                status => {
                    bail!("the hub gave no {file} for {} (HTTP {status}); choose a model that has one", model.name)
                }
            }
        }
        // Before the large files.
        Encoder::shape(&folder).with_context(|| format!("{} cannot be used", model.name))?;
    }
    files::write_atomically(&repository(model).join("refs/main"), commit.as_bytes())?;
    Ok(folder)
}

fn send(model: &HubModel, request: RequestBuilder) -> Result<Response> {
    let response = model.token.iter().fold(request, RequestBuilder::bearer_auth).send();
    response.map_err(|error| {
        anyhow!(
            "cannot reach {}: {}; without a network, name a local folder with --model",
            model.origin,
            web::cause(error)
        )
    })
}

fn save(response: Response, folder: &std::path::Path, file: &'static str) -> Result<()> {
    let style = ProgressStyle::with_template("{msg:26} {bar:30} {bytes}/{total_bytes}")?;
    let bar = ProgressBar::new(response.content_length().unwrap_or(0)).with_style(style).with_message(file);
    files::copy_atomically(&folder.join(file), bar.wrap_read(response))?;
    bar.finish();
    Ok(())
}
