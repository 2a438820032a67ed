//! The sizes of the network, from `config.json`.

use crate::EmbedError;
use crate::json::Field;

/// All sizes but `layers` are above zero, and `heads` divides `width`.
pub(crate) struct Shape {
    pub(crate) positions: usize,
    pub(super) words: usize,
    pub(super) segments: usize,
    /// The length of a token's vector.
    pub(super) width: usize,
    /// The length of a token's vector within a layer's feed-forward step.
    pub(super) inner_width: usize,
    pub(super) heads: usize,
    pub(super) layers: usize,
    pub(super) norm_epsilon: f32,
}

impl Shape {
    pub(crate) fn parse(config: Field) -> Result<Self, EmbedError> {
        if config.get("model_type").value != "bert" || config.get("hidden_act").value != "gelu" {
            return Err(EmbedError::NotBert);
        }
        let shape = Self {
            positions: config.get("max_position_embeddings").positive_count()?,
            words: config.get("vocab_size").positive_count()?,
            segments: config.get("type_vocab_size").positive_count()?,
            width: config.get("hidden_size").positive_count()?,
            inner_width: config.get("intermediate_size").positive_count()?,
            heads: config.get("num_attention_heads").positive_count()?,
            layers: config.get("num_hidden_layers").count()?,
            norm_epsilon: config.get("layer_norm_eps").number()? as f32,
        };
        if !shape.width.is_multiple_of(shape.heads) {
            return Err(config.get("hidden_size").is_not("a multiple of \"num_attention_heads\""));
        }
        Ok(shape)
    }
}
