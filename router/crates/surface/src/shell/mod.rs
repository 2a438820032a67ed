//! The words for a model, or a person, that reaches the router through a shell.

mod output;
mod result;

use tool_guardian_core::catalogue::{Catalogue, Located};
use tool_guardian_core::json::Object;
use tool_guardian_engine::config::{Detail, Settings};
use tool_guardian_engine::store::call_log::CallRow;

use crate::reply::{self, SHORT_SIGNATURE};
use crate::returns::Returns;
use crate::{lookups, retrieval};
pub use output::{OutputDetails, OutputShortener, Summary};
pub use result::{Part, parts_of};

const DESCRIPTION_WORDS: usize = 16;

/// A part of an archived original.
pub struct Retrieved {
    pub text: String,
    /// Says where the part stands, and how to go on.
    pub closing: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RetrievalError(String);

/// `given` has the arguments that `read_result` or `retrieve_spill` would get.
pub async fn retrieve(settings: &Settings, given: &Object<'_>, row: &mut CallRow) -> Result<Retrieved, RetrievalError> {
    let settings = &mut settings.clone();
    settings.hints = false;
    let result = match given.get("query") {
        Some(_) => retrieval::read_result(settings, given, row).await,
        None => retrieval::retrieve(settings, given, row).await,
    };
    let result = result.map_err(|reply| RetrievalError(with_flags(&reply.text)))?;
    result.record_in(row);
    let mut texts = result.texts();
    Ok(Retrieved { text: texts.next().unwrap_or_default(), closing: texts.next().as_deref().map(with_flags) })
}

/// Spells the arguments of a retrieval as the flags of `spill show`.
fn with_flags(words: &str) -> String {
    ["start_line", "max_lines", "max_chars"].iter().fold(words.to_owned(), |words, key| {
        let flag = format!("--{}", key.replace('_', "-"));
        words.replace(&format!("{key}="), &format!("{flag} ")).replace(key, &flag)
    })
}

pub fn tool_line(catalogue: &Catalogue, located: &Located) -> String {
    lookups::tool_line(catalogue, located, DESCRIPTION_WORDS)
}

pub fn tool_with_arguments(catalogue: &Catalogue, located: &Located) -> String {
    format!("{}\n{}", tool_line(catalogue, located), reply::args_line(&located.tool, SHORT_SIGNATURE))
}

pub fn tool_in_full(catalogue: &Catalogue, located: &Located) -> String {
    let name = catalogue.full_name(located);
    lookups::description_lines(&name, &located.tool, &Returns::default(), Detail::Compact).join("\n")
}
