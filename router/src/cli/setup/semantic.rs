//! `setup semantic` gets the embedding model, tries it, and only then switches it on.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use tool_guardian_core::catalogue::Catalogue;
use tool_guardian_engine::config::{self, Environment, HubModel, ModelSource};
use tool_guardian_engine::semantic::Semantic;
use tool_guardian_engine::semantic::hub::{self, DownloadEvent};

use crate::cli::args::Args;
use crate::cli::configuration::load_quietly;
use crate::cli::runtime::block_on;
use crate::cli::terminal::print;
use crate::load;
use crate::setup::draft::{Draft, EditLock};
use crate::setup::values;

#[derive(clap::Args)]
pub(in crate::cli) struct Choice {
    /// The embedding model: a BERT model's name on Hugging Face, a local folder, or with --url one of the endpoint's
    /// models [default: the configured one, else sentence-transformers/all-MiniLM-L6-v2]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Use this OpenAI-compatible embeddings endpoint. Its API key is read from $TOOL_GUARDIAN_SEMANTIC_KEY
    #[arg(long, requires = "model")]
    url: Option<String>,
    /// Switch search by meaning off, and search by words alone
    #[arg(long, conflicts_with = "model")]
    off: bool,
}

pub(super) fn run(choice: &Choice, args: &Args) -> Result<ExitCode> {
    let environment = Environment::of_process();
    let mut file = Draft::open(&config::location(&args.flags(), &environment)?)?;
    let block = values::container_at(&mut file.value, &["toolGuardian"], json!({}))?;
    let block =
        block.as_object_mut().context("\"toolGuardian\" must be an object")?.entry("semantic").or_insert(json!({}));
    let mut members = block.as_object().cloned().unwrap_or_default();
    members.insert("enabled".to_owned(), json!(!choice.off));

    let mut settings = load_quietly(args)?.settings;
    if let Some(model) = &choice.model {
        let source =
            ModelSource::of(Some(model.clone()), choice.url.clone(), &environment.with_dotenv_near(&file.path), None);
        let stored_name = match &source {
            ModelSource::Folder(path) => json!(environment.absolute(path)),
            _ => json!(model),
        };
        members.insert("model".to_owned(), stored_name);
        members.shift_remove("url");
        if let Some(url) = &choice.url {
            members.insert("url".to_owned(), json!(url));
        }
        settings.semantic.source = source;
    }
    if !choice.off {
        if let ModelSource::Hub(model) = &settings.semantic.source {
            print(&format!("{} is in {}.", model.name, download(model)?.display()))?;
        }
        block_on(Semantic::new(&settings).check(&Catalogue::default()))?.context("nothing was changed")?;
    }
    *block = members.into();
    let saved = if file.is_changed() {
        let lock = EditLock::acquire(&environment)?;
        super::servers::save(&file.refreshed()?, &lock, &environment)?
    } else {
        String::new()
    };
    let outcome = if choice.off {
        "Search is by words alone."
    } else {
        "Search is by words and meaning; `tool-guardian index` prepares it ahead of time."
    };
    print(format!("{outcome} {saved}").trim_end())?;
    if load::config(&args.flags(), environment).settings.semantic.is_on == choice.off {
        print("warning: TOOL_GUARDIAN_SEMANTIC is set, and overrides this.")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Downloads the model with a progress bar for each file, and returns its folder.
fn download(model: &HubModel) -> Result<PathBuf> {
    let style = ProgressStyle::with_template("{msg:26} {bar:30} {bytes}/{total_bytes}")?;
    let mut bar = ProgressBar::hidden();
    let report = move |event| match event {
        DownloadEvent::Started { file, total_bytes } => {
            bar = ProgressBar::new(total_bytes.unwrap_or(0)).with_style(style.clone()).with_message(file);
        }
        DownloadEvent::Received { bytes } => bar.inc(bytes),
        DownloadEvent::Finished => bar.finish(),
    };
    Ok(block_on(hub::download(model, report))??)
}
