//! The BERT encoder, for one sequence with no padding. The weights' names are those of Hugging Face's checkpoints.

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::{Embedding, LayerNorm, VarBuilder, embedding, layer_norm};
use serde::Deserialize;

const PANEL_WIDTH: usize = 16;

#[derive(Deserialize)]
pub(super) struct Shape {
    model_type: String,
    hidden_act: String,
    vocab_size: usize,
    type_vocab_size: usize,
    pub(super) max_position_embeddings: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f64,
}

impl Shape {
    pub(super) fn is_supported(&self) -> bool {
        self.model_type == "bert" && self.hidden_act == "gelu" && self.num_attention_heads > 0
    }
}

pub(super) struct Bert {
    words: Embedding,
    /// With the first segment's embedding added.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    heads: usize,
    /// Query, key and value, as one product.
    projections: Dense,
    mixing: Dense,
    mixed_norm: LayerNorm,
    widening: Dense,
    narrowing: Dense,
    final_norm: LayerNorm,
}

/// A query has few tokens, so the time goes into reading the weight. It is stored as panels of a few outputs each,
/// which the matrix product reads straight through, in half the time.
struct Dense {
    weight: Tensor,
    bias: Tensor,
}

impl Bert {
    pub(super) fn load(shape: &Shape, weights: &VarBuilder) -> Result<Self> {
        let is_wrapped = weights.contains_tensor("bert.embeddings.word_embeddings.weight");
        let weights = if is_wrapped { weights.pp("bert") } else { weights.clone() };
        let (width, tables) = (shape.hidden_size, weights.pp("embeddings"));
        let segment = tables.get((shape.type_vocab_size, width), "token_type_embeddings.weight")?.get(0)?;
        let layer = |number| Layer::load(shape, &weights.pp(format!("encoder.layer.{number}")));
        Ok(Self {
            words: embedding(shape.vocab_size, width, tables.pp("word_embeddings"))?,
            positions: tables
                .get((shape.max_position_embeddings, width), "position_embeddings.weight")?
                .broadcast_add(&segment)?,
            norm: layer_norm(width, shape.layer_norm_eps, tables.pp("LayerNorm"))?,
            layers: (0..shape.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// A row for each token.
    pub(super) fn forward(&self, tokens: &[u32]) -> Result<Tensor> {
        let embedded =
            self.words.forward(&Tensor::new(tokens, &Device::Cpu)?)? + self.positions.narrow(0, 0, tokens.len())?;
        self.layers.iter().try_fold(self.norm.forward(&embedded?)?, |states, layer| layer.forward(&states))
    }
}

impl Layer {
    fn load(shape: &Shape, weights: &VarBuilder) -> Result<Self> {
        let (width, wide) = (shape.hidden_size, shape.intermediate_size);
        let norm = |name: &str| layer_norm(width, shape.layer_norm_eps, weights.pp(name));
        let attention = ["attention.self.query", "attention.self.key", "attention.self.value"];
        Ok(Self {
            heads: shape.num_attention_heads,
            projections: Dense::load(weights, &attention, width, width)?,
            mixing: Dense::load(weights, &["attention.output.dense"], width, width)?,
            mixed_norm: norm("attention.output.LayerNorm")?,
            widening: Dense::load(weights, &["intermediate.dense"], width, wide)?,
            narrowing: Dense::load(weights, &["output.dense"], wide, width)?,
            final_norm: norm("output.LayerNorm")?,
        })
    }

    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let (tokens, width) = states.dims2()?;
        let head_width = width / self.heads;
        let parts = self.projections.forward(states)?.reshape((tokens, 3, self.heads, head_width))?;
        let parts = parts.permute((1, 2, 0, 3))?.contiguous()?;
        let scores = (parts.get(0)?.matmul(&parts.get(1)?.t()?)? / (head_width as f64).sqrt())?;
        let gathered = candle_nn::ops::softmax_last_dim(&scores)?.matmul(&parts.get(2)?)?;
        let mixed = self.mixing.forward(&gathered.transpose(0, 1)?.reshape((tokens, width))?)?;
        let states = self.mixed_norm.forward(&(mixed + states)?)?;
        let thought = self.narrowing.forward(&self.widening.forward(&states)?.gelu_erf()?)?;
        self.final_norm.forward(&(thought + states)?)
    }
}

impl Dense {
    /// Several layers over one input become one.
    fn load(weights: &VarBuilder, names: &[&str], inputs: usize, outputs: usize) -> Result<Self> {
        let matrices =
            names.iter().map(|name| weights.pp(name).get((outputs, inputs), "weight")).collect::<Result<Vec<_>>>()?;
        let biases = names.iter().map(|name| weights.pp(name).get(outputs, "bias")).collect::<Result<Vec<_>>>()?;
        let width = if outputs.is_multiple_of(PANEL_WIDTH) { PANEL_WIDTH } else { outputs };
        let panels = Tensor::cat(&matrices, 0)?.reshape(((), width, inputs))?;
        Ok(Self { weight: panels.transpose(1, 2)?.contiguous()?, bias: Tensor::cat(&biases, 0)? })
    }

    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let by_panel = input.broadcast_left(self.weight.dim(0)?)?.matmul(&self.weight)?;
        by_panel.transpose(0, 1)?.reshape((input.dim(0)?, ()))?.broadcast_add(&self.bias)
    }
}
