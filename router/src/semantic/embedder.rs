//! Either kind of model, as something that turns texts into vectors of length one.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::encoder::{self, Encoder};
use super::endpoint::Endpoint;
use super::hub;
use crate::config::ModelSource;
use crate::store::vectors::Vector;

pub(super) enum Embedder {
    Local(Box<Encoder>),
    Remote(Endpoint),
}

impl Embedder {
    /// With a text that changes when the model does. Nothing is downloaded.
    pub(super) fn open(source: &ModelSource) -> Result<(Self, String)> {
        match source {
            ModelSource::Folder(folder) => Self::load(folder),
            ModelSource::Hub(model) => {
                let folder = hub::cached(model).with_context(|| format!("{} has not been downloaded", model.name))?;
                Self::load(&folder).map_err(|error| {
                    anyhow!("{error:#}; remove {} to download it again", hub::repository(model).display())
                })
            }
            ModelSource::Endpoint { url, model, key } => {
                let model = model.as_deref().context("an embeddings endpoint needs the name of a model")?;
                Ok((Self::Remote(Endpoint::new(url, model, key.clone())?), format!("{url} {model}")))
            }
        }
    }

    fn load(folder: &Path) -> Result<(Self, String)> {
        let encoder =
            Encoder::load(folder).with_context(|| format!("the model in {} cannot be used", folder.display()))?;
        let weights = folder.join(encoder::WEIGHTS).metadata()?;
        Ok((
            Self::Local(encoder.into()),
            format!("{} {} {:?}", folder.display(), weights.len(), weights.modified().ok()),
        ))
    }

    /// `patience` is for an endpoint.
    pub(super) fn embed(&self, texts: &[&str], patience: Duration) -> Result<Vec<Vector>> {
        let vectors = match self {
            // One at a time: padding would make a text's vector depend on its neighbours.
            Self::Local(encoder) => texts.iter().map(|text| encoder.encode(text)).collect::<Result<_>>()?,
            Self::Remote(endpoint) => endpoint.embed(texts, patience)?,
        };
        let normalised = |vector: Vec<f32>| {
            let length = super::dot(&vector, &vector).sqrt();
            ensure!(length.is_normal(), "the model gave an empty vector");
            Ok(vector.iter().map(|number| number / length).collect())
        };
        vectors.into_iter().map(normalised).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Environment;

    #[test]
    #[ignore = "downloads the real model"]
    fn the_real_model_gives_the_vectors_of_sentence_transformers() {
        let source = ModelSource::of(None, None, &Environment::of_process(), None);
        let ModelSource::Hub(model) = &source else { panic!("the default is a hub model") };
        hub::download(model).unwrap();
        let (embedder, _) = Embedder::open(&source).unwrap();
        let reference: serde_json::Value = serde_json::from_str(include_str!("reference.json")).unwrap();
        assert_eq!(reference["model"], model.name);
        for example in reference["examples"].as_array().unwrap() {
            let ours = embedder.embed(&[example["text"].as_str().unwrap()], Duration::ZERO).unwrap().remove(0);
            let theirs: Vec<f32> = serde_json::from_value(example["vector"].clone()).unwrap();
            let widest = ours.iter().zip(&theirs).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            assert!(ours.len() == theirs.len() && widest < 5e-5, "{widest} for {}", example["text"]);
        }
    }
}
