//! Unigram, SentencePiece's usual model. Each token has a score, and the split with the highest total wins.

use super::{Vocabulary, damaged, no_unknown_token};
use crate::EmbedError;
use crate::json::Field;

/// An unknown character scores this much less than the rarest token.
const UNKNOWN_PENALTY: f64 = 10.0;

pub(crate) struct Unigram {
    pub(super) vocabulary: Vocabulary,
    /// A token's id is its index here.
    scores: Vec<f64>,
    unknown: Option<u32>,
    unknown_score: f64,
    spells_unknown_as_bytes: bool,
}

/// The last token of the best split of a word up to some position.
#[derive(Clone, Copy)]
struct LastToken {
    start: usize,
    /// It is `None` for a character that is no token.
    id: Option<u32>,
    total_score: f64,
}

impl Unigram {
    pub(super) fn parse(settings: Field, tokens: &str) -> Result<Self, EmbedError> {
        let tokens: Vec<(String, f64)> = serde_json::from_str(tokens).map_err(damaged)?;
        let mut vocabulary = Vocabulary::default();
        let mut scores = Vec::with_capacity(tokens.len());
        for (token, score) in tokens {
            vocabulary.insert(token, scores.len() as u32);
            scores.push(score);
        }
        let unknown = settings.optional("unk_id").map(Field::token_id).transpose()?;
        if unknown.is_some_and(|id| id as usize >= scores.len()) {
            return Err(settings.get("unk_id").is_not("the id of a token"));
        }
        Ok(Self {
            unknown_score: scores.iter().copied().fold(f64::INFINITY, f64::min) - UNKNOWN_PENALTY,
            spells_unknown_as_bytes: settings.get("byte_fallback").flag_or(false)?,
            vocabulary,
            scores,
            unknown,
        })
    }

    pub(super) fn encode(&self, word: &str, ids: &mut Vec<u32>) -> Result<(), EmbedError> {
        for piece in self.split(word).into_iter().rev() {
            if let Some(id) = self.vocabulary.id(piece) {
                ids.push(id);
            } else if self.spells_unknown_as_bytes
                && let Some(mut bytes) = self.vocabulary.byte_ids(piece)
            {
                ids.append(&mut bytes);
            } else {
                ids.push(self.unknown.ok_or_else(no_unknown_token)?);
            }
        }
        Ok(())
    }

    /// Returns the pieces of the best split, the last one first. Unknown characters in a row make one piece.
    fn split<'a>(&self, word: &'a str) -> Vec<&'a str> {
        let best = self.best_last_tokens(word);
        let is_unknown = |token: LastToken| token.id.is_none() || token.id == self.unknown;
        let mut pieces = Vec::new();
        let mut position = word.len();
        let mut piece_end = word.len();
        while let Some(token) = best[position] {
            position = token.start;
            let joins_previous = is_unknown(token) && best[position].is_some_and(is_unknown);
            if !joins_previous {
                pieces.push(&word[position..piece_end]);
                piece_end = position;
            }
        }
        pieces
    }

    /// Returns, for each byte position, how the best split up to there ends. This is the Viterbi algorithm.
    fn best_last_tokens(&self, word: &str) -> Vec<Option<LastToken>> {
        let mut best: Vec<Option<LastToken>> = vec![None; word.len() + 1];
        for (start, first) in word.char_indices() {
            let score_before = best[start].map_or(0.0, |token| token.total_score);
            let mut offer = |length: usize, id: Option<u32>, score: f64| {
                let total_score = score_before + score;
                if best[start + length].is_none_or(|rival| total_score > rival.total_score) {
                    best[start + length] = Some(LastToken { start, id, total_score });
                }
            };
            let rest = &word[start..];
            for (offset, last) in self.vocabulary.reach(rest).char_indices() {
                let length = offset + last.len_utf8();
                if let Some(id) = self.vocabulary.id(&rest[..length]) {
                    offer(length, Some(id), self.scores[id as usize]);
                }
            }
            if self.vocabulary.id(&rest[..first.len_utf8()]).is_none() {
                offer(first.len_utf8(), None, self.unknown_score);
            }
        }
        best
    }
}
