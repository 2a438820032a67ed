//! Turns a text into a vector with a BERT model, on the CPU.
//!
//! This crate is a part of Tool Guardian and is no public API: anything in it may change in any release.
//!
//! A model is a folder in the layout of sentence-transformers. `tokenizer` turns the text into token ids, `network`
//! computes a vector for each token, and [`Encoder`] pools those into one. Only `folder` and `weights` read files.

mod error;
mod folder;
mod json;
mod network;
#[cfg(test)]
mod tests;
mod tokenizer;
mod weights;

use std::path::Path;

pub use error::EmbedError;
use folder::Pooling;
pub use folder::{FILES, OPTIONAL, WEIGHTS};
use network::Bert;
use tokenizer::Tokenizer;
use weights::Weights;

/// A lower limit on a text's tokens is raised to this, so that the special tokens leave room for some text.
const LOWEST_TOKEN_LIMIT: usize = 8;

/// A loaded model. Several threads may use it at once.
pub struct Encoder {
    tokenizer: Tokenizer,
    network: Bert,
    pooling: Pooling,
}

impl Encoder {
    /// Reads the model in `folder` into memory.
    pub fn load(folder: &Path) -> Result<Self, EmbedError> {
        let shape = folder::read_shape(folder)?;
        let pooling = folder::read_pooling(folder)?;
        let token_limit = folder::read_token_limit(folder)?.unwrap_or(usize::MAX);
        let token_limit = token_limit.min(shape.positions).max(LOWEST_TOKEN_LIMIT);
        let tokenizer = Tokenizer::parse(&folder::read_tokenizer(folder)?, token_limit)?;
        let network = Bert::load(shape, &mut Weights::open(folder)?)?;
        Ok(Self { tokenizer, network, pooling })
    }

    /// Checks that the model is of a kind that can be run. It reads only `config.json`, so that a download can stop
    /// before the large files.
    pub fn check_folder(folder: &Path) -> Result<(), EmbedError> {
        folder::read_shape(folder)?;
        Ok(())
    }

    /// Returns the text's vector, pooled but not normalised. Text beyond the model's limit on tokens is left out.
    pub fn encode(&self, text: &str) -> Result<Vec<f32>, EmbedError> {
        let states = self.network.forward(&self.tokenizer.encode(text)?)?;
        let vector = match self.pooling {
            Pooling::FirstToken => states.row(0),
            Pooling::Mean => states.mean_row(),
        };
        if !vector.iter().all(|number| number.is_finite()) {
            return Err(EmbedError::damaged(WEIGHTS, "its numbers give a vector that is not finite"));
        }
        Ok(vector)
    }
}
