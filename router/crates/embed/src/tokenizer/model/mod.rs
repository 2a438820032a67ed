//! The four ways to split a word into tokens of a vocabulary.

mod bpe;
mod unigram;
mod vocabulary;
mod word_piece;

use super::{damaged, parse_object, unsupported};
use crate::EmbedError;
use crate::folder::TOKENIZER;
use crate::json::Field;
use bpe::Bpe;
use unigram::Unigram;
pub(super) use vocabulary::Vocabulary;
use word_piece::WordPiece;

pub(super) enum Model {
    WordPiece(WordPiece),
    Unigram(Unigram),
    Bpe(Bpe),
    /// A word is one token, or is unknown.
    WordLevel {
        vocabulary: Vocabulary,
        unknown: Option<u32>,
    },
}

impl Model {
    pub(super) fn parse(json: &str) -> Result<Self, EmbedError> {
        let (settings, [tokens, merges]) = parse_object(json, ["vocab", "merges"])?;
        let settings = Field::new(TOKENIZER, "model", &settings);
        let tokens = tokens.ok_or_else(|| damaged("it has no \"vocab\""))?;
        // Old files name no type.
        let implied_kind = if merges.is_some() {
            "BPE"
        } else if tokens.starts_with('[') {
            "Unigram"
        } else if settings.has("max_input_chars_per_word") {
            "WordPiece"
        } else {
            "WordLevel"
        };
        match settings.get("type").text_or(implied_kind)? {
            "WordPiece" => Ok(Self::WordPiece(WordPiece::parse(settings, Vocabulary::parse(tokens)?)?)),
            "Unigram" => Ok(Self::Unigram(Unigram::parse(settings, tokens)?)),
            "BPE" => {
                let merges = merges.ok_or_else(|| damaged("it has no \"merges\""))?;
                Ok(Self::Bpe(Bpe::parse(settings, Vocabulary::parse(tokens)?, merges)?))
            }
            "WordLevel" => {
                let vocabulary = Vocabulary::parse(tokens)?;
                let unknown = vocabulary.id(settings.get("unk_token").text()?);
                Ok(Self::WordLevel { vocabulary, unknown })
            }
            other => Err(unsupported(format!("the model {other}"))),
        }
    }

    pub(super) fn vocabulary(&self) -> &Vocabulary {
        match self {
            Self::WordPiece(model) => &model.vocabulary,
            Self::Unigram(model) => &model.vocabulary,
            Self::Bpe(model) => &model.vocabulary,
            Self::WordLevel { vocabulary, .. } => vocabulary,
        }
    }

    /// Adds the tokens of `word` to `ids`.
    pub(super) fn encode(&self, word: &str, ids: &mut Vec<u32>) -> Result<(), EmbedError> {
        match self {
            Self::WordPiece(model) => model.encode(word, ids),
            Self::Unigram(model) => model.encode(word, ids),
            Self::Bpe(model) => model.encode(word, ids),
            Self::WordLevel { vocabulary, unknown } => {
                ids.push(vocabulary.id(word).or(*unknown).ok_or_else(no_unknown_token)?);
                Ok(())
            }
        }
    }
}

/// A model that lacks this token works for as long as no text needs it.
fn no_unknown_token() -> EmbedError {
    damaged("it has no token for unknown text")
}
