//! WordPiece, BERT's own model. It takes the longest token that fits, again and again.

use super::{Vocabulary, no_unknown_token};
use crate::EmbedError;
use crate::json::Field;

pub(crate) struct WordPiece {
    pub(super) vocabulary: Vocabulary,
    unknown: Option<u32>,
    /// It marks the tokens that continue a word, and is usually `##`.
    continuation: String,
    max_word_characters: usize,
}

impl WordPiece {
    pub(super) fn parse(settings: Field, vocabulary: Vocabulary) -> Result<Self, EmbedError> {
        Ok(Self {
            unknown: vocabulary.id(settings.get("unk_token").text()?),
            continuation: settings.get("continuing_subword_prefix").text()?.to_owned(),
            max_word_characters: settings.get("max_input_chars_per_word").count()?,
            vocabulary,
        })
    }

    pub(super) fn encode(&self, word: &str, ids: &mut Vec<u32>) -> Result<(), EmbedError> {
        match self.split(word) {
            Some(mut tokens) => ids.append(&mut tokens),
            None => ids.push(self.unknown.ok_or_else(no_unknown_token)?),
        }
        Ok(())
    }

    /// Returns `None` if the word is too long, or if any part of it fits no token.
    fn split(&self, word: &str) -> Option<Vec<u32>> {
        if word.chars().count() > self.max_word_characters {
            return None;
        }
        let mut ids = Vec::new();
        let mut rest = word;
        while !rest.is_empty() {
            let marker = if ids.is_empty() { "" } else { self.continuation.as_str() };
            let marked = format!("{marker}{}", self.vocabulary.reach(rest));
            let (length, id) = self.vocabulary.longest_prefix(&marked, marker.len())?;
            ids.push(id);
            rest = &rest[length - marker.len()..];
        }
        Some(ids)
    }
}
