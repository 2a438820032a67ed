//! `setup semantic`: gets the model, tries it, and only then switches it on.

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;

use crate::catalogue::Catalogue;
use crate::cli::args::Args;
use crate::cli::{self, print};
use crate::config::{self, Config, Environment, ModelSource};
use crate::semantic::{Semantic, hub};
use crate::setup::draft::{self, Draft};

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
    let block = draft::reach(&mut file.value, &["toolGuardian"], json!({}))?;
    let block =
        block.as_object_mut().context("\"toolGuardian\" must be an object")?.entry("semantic").or_insert(json!({}));
    let mut members = block.as_object().cloned().unwrap_or_default();
    members.insert("enabled".to_owned(), json!(!choice.off));

    let mut settings = cli::settings(args)?;
    if let Some(model) = &choice.model {
        let source =
            ModelSource::of(Some(model.clone()), choice.url.clone(), &environment.with_dotenv_near(&file.path), None);
        members.insert(
            "model".to_owned(),
            if let ModelSource::Folder(path) = &source { json!(environment.absolute(path)) } else { json!(model) },
        );
        members.shift_remove("url");
        members.extend(choice.url.as_ref().map(|url| ("url".to_owned(), json!(url))));
        settings.semantic.source = source;
    }
    if !choice.off {
        if let ModelSource::Hub(model) = &settings.semantic.source {
            print(&format!("{} is in {}.", model.name, hub::download(model)?.display()))?;
        }
        Semantic::new(&settings).check(&Catalogue::default()).context("nothing was changed")?;
    }
    *block = members.into();
    let saved = if file.is_changed() { super::servers::save(&file, &environment)? } else { String::new() };
    let said = if choice.off {
        "Search is by words alone."
    } else {
        "Search is by words and meaning; `tool-guardian index` prepares it ahead of time."
    };
    print(format!("{said} {saved}").trim_end())?;
    if Config::load(&args.flags(), environment).settings.semantic.is_on == choice.off {
        print("warning: TOOL_GUARDIAN_SEMANTIC is set, and overrides this.")?;
    }
    Ok(ExitCode::SUCCESS)
}
