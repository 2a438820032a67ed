//! `toolGuardian.semantic`: whether search also ranks by meaning, and with which model.

use std::path::PathBuf;

use super::environment::Environment;
use super::reader::{SWITCH, SettingsReader, TEXT, ValueKind};

const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// This threshold was chosen for the default model.
const LEAST_FIT: f32 = 0.24;
const FRACTION: ValueKind<f32> = ValueKind {
    parse: |text| text.trim().parse().ok().filter(|number| (0.0..=1.0).contains(number)),
    expected: "a number from 0 to 1",
};

#[derive(Clone)]
pub struct SemanticSettings {
    pub is_on: bool,
    pub source: ModelSource,
    /// A query that no tool fits this well has no match.
    pub least_fit: f32,
}

#[derive(Clone, PartialEq)]
pub enum ModelSource {
    Folder(PathBuf),
    Hub(HubModel),
    Endpoint { url: String, model: Option<String>, key: Option<String> },
}

#[derive(Clone, PartialEq)]
pub struct HubModel {
    /// The name on the hub, in the form `owner/name`.
    pub name: String,
    pub cache: PathBuf,
    pub origin: String,
    pub token: Option<String>,
    /// `hf auth login` keeps its token in this file, which counts if there is no `token`.
    pub token_file: PathBuf,
}

impl SemanticSettings {
    pub(super) fn resolve(
        reader: &mut SettingsReader,
        environment: &Environment,
        folder: Option<&std::path::Path>,
    ) -> Self {
        let block = reader.take("semantic");
        let is_configured = block.is_some();
        let mut reader = reader.within("semantic", block);
        let is_on = reader.get("TOOL_GUARDIAN_SEMANTIC", "enabled", SWITCH).unwrap_or(is_configured);
        let model = reader.get("TOOL_GUARDIAN_SEMANTIC_MODEL", "model", TEXT);
        let url = reader.get("TOOL_GUARDIAN_SEMANTIC_URL", "url", TEXT).filter(|url| !url.is_empty());
        let least_fit = reader.key("minSimilarity", &FRACTION).unwrap_or(LEAST_FIT);
        reader.warn_of_unknown_keys();
        Self { is_on, source: ModelSource::of(model, url, environment, folder), least_fit }
    }
}

impl ModelSource {
    /// A relative path starts from `folder`, or else from the current folder.
    pub fn of(
        model: Option<String>,
        url: Option<String>,
        environment: &Environment,
        folder: Option<&std::path::Path>,
    ) -> Self {
        let variable = |name| environment.filled(name).map(str::to_owned);
        if let Some(url) = url {
            return Self::Endpoint { url, model, key: variable("TOOL_GUARDIAN_SEMANTIC_KEY") };
        }
        let name = model.filter(|model| !model.is_empty()).unwrap_or_else(|| DEFAULT_MODEL.to_owned());
        let path = folder.unwrap_or(&environment.current_dir).join(environment.expand_home(&name));
        let is_part = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let name = match name.split('/').collect::<Vec<_>>()[..] {
            _ if path.is_dir() => return Self::Folder(path),
            [owner, model] if is_part(owner) && is_part(model) => name,
            [model] if is_part(model) => format!("sentence-transformers/{model}"),
            _ => return Self::Folder(path),
        };
        let named = |name| environment.filled(name).map(|path| environment.absolute(path));
        let caches = named("XDG_CACHE_HOME").unwrap_or_else(|| environment.home().join(".cache"));
        let home = named("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        Self::Hub(HubModel {
            name,
            cache: named("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            origin: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned()),
            token: variable("HF_TOKEN"),
            token_file: named("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token")),
        })
    }
}
