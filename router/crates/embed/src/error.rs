//! Why a model cannot be loaded, or a text cannot be encoded.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

/// Each message holds its cause, so no variant has a `source`.
#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    #[error("cannot read {}: {cause}; check the path, or download the model again", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("it is no BERT with GELU; serve other kinds through an embeddings endpoint")]
    NotBert,
    #[error("{file} is damaged: {problem}; get a new copy of the model")]
    Damaged { file: &'static str, problem: String },
    #[error("{file} uses {feature}, which is not supported; serve this model through an embeddings endpoint")]
    Unsupported { file: &'static str, feature: String },
    #[error("{file} is too large to load; choose a smaller model, or serve this one through an embeddings endpoint")]
    TooLarge { file: &'static str },
    #[error("the text has no tokens in this model; give a text with a word in it")]
    NoTokens,
    #[error("the text has {tokens} tokens, too many for this model; lower max_seq_length in sentence_bert_config.json")]
    TooManyTokens { tokens: usize },
}

impl EmbedError {
    pub(crate) fn damaged(file: &'static str, problem: impl Display) -> Self {
        Self::Damaged { file, problem: problem.to_string() }
    }

    pub(crate) fn unsupported(file: &'static str, feature: impl Display) -> Self {
        Self::Unsupported { file, feature: feature.to_string() }
    }
}
