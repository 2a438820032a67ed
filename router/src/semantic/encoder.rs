//! A sentence-transformers folder: its tokenizer, its network, and how it pools tokens into one vector.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use serde_json::Value;
use tokenizers::{Tokenizer, TruncationParams};

use super::bert::{Bert, Shape};
use crate::config;

pub(super) const WEIGHTS: &str = "model.safetensors";
const SHAPE: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const POOLING: &str = "1_Pooling/config.json";
const LENGTH: &str = "sentence_bert_config.json";
/// The weights come last, so that a folder which has them is whole.
pub(super) const FILES: [&str; 5] = [SHAPE, POOLING, LENGTH, TOKENIZER, WEIGHTS];
pub(super) const OPTIONAL: [&str; 2] = [POOLING, LENGTH];

pub(super) struct Encoder {
    tokenizer: Tokenizer,
    network: Bert,
    pools_first_token: bool,
}

impl Encoder {
    pub(super) fn load(folder: &Path) -> Result<Self> {
        let shape = Self::shape(folder)?;
        let optional = |name: &str| config::read_value(&folder.join(name)).unwrap_or(Value::Null);
        let longest = optional(LENGTH)["max_seq_length"].as_u64().map_or(usize::MAX, |tokens| tokens as usize);
        let truncation = TruncationParams {
            max_length: longest.clamp(8, shape.max_position_embeddings.max(8)),
            ..Default::default()
        };
        let mut tokenizer =
            Tokenizer::from_file(folder.join(TOKENIZER)).map_err(|error| anyhow!("{TOKENIZER}: {error}"))?;
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|error| anyhow!(error))?;

        let bytes = std::fs::read(folder.join(WEIGHTS)).context(WEIGHTS)?;
        let weights =
            VarBuilder::from_slice_safetensors(&bytes, DType::F32, &Device::Cpu).map_err(plain).context(WEIGHTS)?;
        let network = Bert::load(&shape, &weights).map_err(plain).context(WEIGHTS)?;
        Ok(Self { tokenizer, network, pools_first_token: optional(POOLING)["pooling_mode_cls_token"] == true })
    }

    pub(super) fn shape(folder: &Path) -> Result<Shape> {
        let shape = serde_json::from_value(config::read_value(&folder.join(SHAPE))?).ok();
        shape
            .filter(Shape::is_supported)
            .context("it is no BERT with GELU; serve other kinds through an embeddings endpoint")
    }

    pub(super) fn encode(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = self.tokenizer.encode(text, true).map_err(|error| anyhow!(error))?;
        let states = self.network.forward(tokens.get_ids()).map_err(plain)?;
        Ok(if self.pools_first_token { states.get(0) } else { states.mean(0) }?.to_vec1()?)
    }
}

/// Without the backtrace that candle may add.
fn plain(error: candle_core::Error) -> anyhow::Error {
    anyhow!("{}", error.to_string().lines().next().unwrap_or_default())
}
