//! The BERT network, for one text with no padding. The tensors' names are those of Hugging Face's checkpoints.

mod functions;
mod layer;
mod matrix;
mod parallel;
mod product;
mod shape;

use crate::EmbedError;
use crate::folder::TOKENIZER;
use crate::weights::{Tensor, Weights};
use layer::{Layer, Norm};
use matrix::Matrix;
pub(crate) use shape::Shape;

/// No matrix that is computed for a text may hold more numbers than this, which is 256 MB. It allows 8,192 tokens.
const MAX_MATRIX_NUMBERS: usize = 1 << 26;

pub(crate) struct Bert {
    shape: Shape,
    /// A text needs few rows of these tables, so they stay as the file stores them.
    words: Tensor,
    positions: Tensor,
    /// BERT can take a pair of texts. A lone text is the first segment.
    first_segment: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

impl Bert {
    pub(crate) fn load(shape: Shape, weights: &mut Weights) -> Result<Self, EmbedError> {
        // A checkpoint that has a head for some task keeps the network itself under this prefix.
        let prefix = if weights.contains("bert.embeddings.word_embeddings.weight") { "bert." } else { "" };
        let mut table = |name: &str, rows: usize| {
            weights.tensor(&format!("{prefix}embeddings.{name}_embeddings.weight"), &[rows, shape.width])
        };
        let words = table("word", shape.words)?;
        let positions = table("position", shape.positions)?;
        let first_segment = table("token_type", shape.segments)?.row(0);
        let norm = Norm::load(weights, &format!("{prefix}embeddings.LayerNorm"), &shape)?;
        let mut layers = Vec::new();
        for number in 0..shape.layers {
            layers.push(Layer::load(weights, &format!("{prefix}encoder.layer.{number}"), &shape)?);
        }
        Ok(Self { shape, words, positions, first_segment, norm, layers })
    }

    /// Returns a matrix with a row for each token.
    pub(crate) fn forward(&self, tokens: &[u32]) -> Result<Matrix, EmbedError> {
        self.check_length(tokens.len())?;
        let mut states = self.embed(tokens)?;
        self.norm.apply(&mut states);
        parallel::in_pool(&mut || {
            for layer in &self.layers {
                states = layer.forward(&states);
            }
        });
        Ok(states)
    }

    fn check_length(&self, tokens: usize) -> Result<(), EmbedError> {
        if tokens == 0 {
            return Err(EmbedError::NoTokens);
        }
        let most_columns = tokens.max(self.shape.width).max(self.shape.inner_width);
        if tokens > self.shape.positions || tokens.saturating_mul(most_columns) > MAX_MATRIX_NUMBERS {
            return Err(EmbedError::TooManyTokens { tokens });
        }
        Ok(())
    }

    fn embed(&self, tokens: &[u32]) -> Result<Matrix, EmbedError> {
        let mut states = Matrix::zeros(tokens.len(), self.shape.width);
        for (position, &token) in tokens.iter().enumerate() {
            if token as usize >= self.words.rows() {
                return Err(EmbedError::damaged(TOKENIZER, format!("its token {token} is not among the weights")));
            }
            let word = self.words.row(token as usize);
            let place = self.positions.row(position);
            for (column, segment) in self.first_segment.iter().enumerate() {
                states.set(position, column, word[column] + (place[column] + segment));
            }
        }
        Ok(states)
    }
}
