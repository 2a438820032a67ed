//! Turns texts into vectors of length one, with a local model or through an endpoint.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tool_guardian_embed::{EmbedError, Encoder, WEIGHTS};

use super::endpoint::{Endpoint, EndpointError};
use super::hub;
use crate::config::ModelSource;
use crate::store::vectors::Vector;
use crate::tasks;

pub(super) enum Embedder {
    Local(Arc<Encoder>),
    Remote(Endpoint),
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("{name} has not been downloaded")]
    NotDownloaded { name: String },
    #[error("{cause}; remove {} to download it again", .repository.display())]
    DamagedDownload { repository: PathBuf, cause: Box<Self> },
    #[error("the model in {} cannot be used: {cause}", .folder.display())]
    Unusable { folder: PathBuf, cause: EmbedError },
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Encoding(EmbedError),
    #[error("an embeddings endpoint needs the name of a model")]
    NoModelName,
    #[error(transparent)]
    Endpoint(#[from] EndpointError),
    #[error("the model gave no vector")]
    NoVector,
    #[error("the model gave an empty vector")]
    EmptyVector,
}

impl Embedder {
    /// Returns the embedder, and a text that changes when its model does. It blocks on files, and downloads nothing.
    pub(super) fn open(source: &ModelSource) -> Result<(Self, String), ModelError> {
        match source {
            ModelSource::Folder(folder) => Self::load(folder),
            ModelSource::Hub(model) => {
                let folder =
                    hub::cached(model).ok_or_else(|| ModelError::NotDownloaded { name: model.name.clone() })?;
                let repository = hub::repository(model);
                Self::load(&folder).map_err(|cause| ModelError::DamagedDownload { repository, cause: Box::new(cause) })
            }
            ModelSource::Endpoint { url, model, key } => {
                let model = model.as_deref().ok_or(ModelError::NoModelName)?;
                Ok((Self::Remote(Endpoint::new(url, model, key.clone())?), format!("{url} {model}")))
            }
        }
    }

    fn load(folder: &Path) -> Result<(Self, String), ModelError> {
        let encoder =
            Encoder::load(folder).map_err(|cause| ModelError::Unusable { folder: folder.to_owned(), cause })?;
        let path = folder.join(WEIGHTS);
        let weights = path.metadata().map_err(|cause| ModelError::Unreadable { path, cause })?;
        let identity = format!("{} {} {:?}", folder.display(), weights.len(), weights.modified().ok());
        Ok((Self::Local(Arc::new(encoder)), identity))
    }

    /// Returns a vector for each text. `timeout` applies only to an endpoint.
    pub(super) async fn embed(&self, texts: &[String], timeout: Duration) -> Result<Vec<Vector>, ModelError> {
        let vectors = match self {
            Self::Local(encoder) => {
                let encoder = encoder.clone();
                let texts = texts.to_vec();
                tasks::blocking(move || encode_each(&encoder, &texts)).await.map_err(ModelError::Encoding)?
            }
            Self::Remote(endpoint) => endpoint.embed(texts, timeout).await?,
        };
        vectors.iter().map(|vector| normalised(vector)).collect()
    }

    pub(super) async fn embed_one(&self, text: &str, timeout: Duration) -> Result<Vector, ModelError> {
        self.embed(&[text.to_owned()], timeout).await?.pop().ok_or(ModelError::NoVector)
    }
}

/// Texts are encoded one at a time, because padding would make a text's vector depend on its neighbours.
fn encode_each(encoder: &Encoder, texts: &[String]) -> Result<Vec<Vec<f32>>, EmbedError> {
    let mut vectors = Vec::new();
    for text in texts {
        vectors.push(encoder.encode(text)?);
    }
    Ok(vectors)
}

fn normalised(vector: &[f32]) -> Result<Vector, ModelError> {
    let length = super::dot(vector, vector).sqrt();
    if !length.is_normal() {
        return Err(ModelError::EmptyVector);
    }
    Ok(vector.iter().map(|number| number / length).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Environment;

    #[tokio::test]
    #[ignore = "downloads the real model"]
    async fn the_real_model_gives_the_vectors_of_sentence_transformers() {
        let source = ModelSource::of(None, None, &Environment::of_process(), None);
        let ModelSource::Hub(model) = &source else { panic!("the default is a hub model") };
        hub::download(model, |_| {}).await.unwrap();
        let (embedder, _) = Embedder::open(&source).unwrap();
        let reference: serde_json::Value = serde_json::from_str(include_str!("reference.json")).unwrap();
        assert_eq!(reference["model"], model.name);
        for example in reference["examples"].as_array().unwrap() {
            let ours = embedder.embed_one(example["text"].as_str().unwrap(), Duration::ZERO).await.unwrap();
            let theirs: Vec<f32> = serde_json::from_value(example["vector"].clone()).unwrap();
            let widest = ours.iter().zip(&theirs).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            assert!(ours.len() == theirs.len() && widest < 5e-5, "{widest} for {}", example["text"]);
        }
    }
}
