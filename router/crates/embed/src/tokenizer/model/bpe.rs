//! Byte-pair encoding. A word starts as its characters, and neighbours are merged in the order of a list.

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use super::{Vocabulary, damaged, no_unknown_token, unsupported};
use crate::EmbedError;
use crate::folder::TOKENIZER;
use crate::json::Field;

pub(crate) struct Bpe {
    pub(super) vocabulary: Vocabulary,
    merges: FxHashMap<(u32, u32), Merge>,
    /// Without it, unknown characters are left out.
    unknown_token: Option<String>,
    /// It marks each character but a word's first.
    continuation: String,
    /// It marks a word's last character.
    ending: String,
    joins_unknown: bool,
    spells_unknown_as_bytes: bool,
    prefers_whole_words: bool,
}

#[derive(Clone, Copy)]
struct Merge {
    /// Its place in the list. The lowest goes first.
    rank: usize,
    id: u32,
}

impl Bpe {
    pub(super) fn parse(settings: Field, vocabulary: Vocabulary, merges: &str) -> Result<Self, EmbedError> {
        if settings.optional("dropout").map_or(Ok(0.0), Field::number)? != 0.0 {
            return Err(unsupported("dropout (a random choice of tokens)"));
        }
        let continuation = settings.get("continuing_subword_prefix").text_or("")?;
        Ok(Self {
            merges: parse_merges(merges, &vocabulary, continuation)?,
            unknown_token: settings.optional("unk_token").map(Field::text).transpose()?.map(str::to_owned),
            continuation: continuation.to_owned(),
            ending: settings.get("end_of_word_suffix").text_or("")?.to_owned(),
            joins_unknown: settings.get("fuse_unk").flag_or(false)?,
            spells_unknown_as_bytes: settings.get("byte_fallback").flag_or(false)?,
            prefers_whole_words: settings.get("ignore_merges").flag_or(false)?,
            vocabulary,
        })
    }

    pub(super) fn encode(&self, word: &str, ids: &mut Vec<u32>) -> Result<(), EmbedError> {
        if self.prefers_whole_words
            && let Some(id) = self.vocabulary.id(word)
        {
            ids.push(id);
            return Ok(());
        }
        let mut tokens = self.character_ids(word)?;
        self.merge(&mut tokens);
        ids.append(&mut tokens);
        Ok(())
    }

    fn character_ids(&self, word: &str) -> Result<Vec<u32>, EmbedError> {
        let mut ids = Vec::new();
        // The unknown token waits for the next known character, so that unknown ones in a row can share it.
        let mut waiting_unknown = None;
        for (start, character) in word.char_indices() {
            let prefix = if start == 0 { "" } else { self.continuation.as_str() };
            let suffix = if start + character.len_utf8() == word.len() { self.ending.as_str() } else { "" };
            let token = format!("{prefix}{character}{suffix}");
            if let Some(id) = self.vocabulary.id(&token) {
                ids.extend(waiting_unknown.take());
                ids.push(id);
            } else if self.spells_unknown_as_bytes
                && let Some(mut bytes) = self.vocabulary.byte_ids(&token)
            {
                ids.append(&mut bytes);
            } else if let Some(unknown) = &self.unknown_token {
                if !self.joins_unknown {
                    ids.extend(waiting_unknown);
                }
                waiting_unknown = Some(self.vocabulary.id(unknown).ok_or_else(no_unknown_token)?);
            }
        }
        ids.extend(waiting_unknown);
        Ok(ids)
    }

    fn merge(&self, tokens: &mut Vec<u32>) {
        let merge_at = |tokens: &[u32], left: usize| self.merges.get(&(tokens[left], tokens[left + 1])).copied();
        // There is one entry for each pair of neighbours.
        let mut candidates: Vec<_> = (1..tokens.len()).map(|right| merge_at(tokens, right - 1)).collect();
        while let Some((left, merge)) = first_of_lowest_rank(&candidates) {
            tokens[left] = merge.id;
            tokens.remove(left + 1);
            candidates.remove(left);
            if left > 0 {
                candidates[left - 1] = merge_at(tokens, left - 1);
            }
            if left < candidates.len() {
                candidates[left] = merge_at(tokens, left);
            }
        }
    }
}

fn first_of_lowest_rank(candidates: &[Option<Merge>]) -> Option<(usize, Merge)> {
    let merges = candidates.iter().enumerate().filter_map(|(index, merge)| Some((index, (*merge)?)));
    merges.min_by_key(|(_, merge)| merge.rank)
}

fn parse_merges(
    json: &str,
    vocabulary: &Vocabulary,
    continuation: &str,
) -> Result<FxHashMap<(u32, u32), Merge>, EmbedError> {
    let id = |token: &str| {
        vocabulary.id(token).ok_or_else(|| damaged(format!("a merge needs {token:?}, which is not in the vocabulary")))
    };
    let entries: Vec<&RawValue> = serde_json::from_str(json).map_err(damaged)?;
    let mut merges = FxHashMap::default();
    for (rank, entry) in entries.into_iter().enumerate() {
        let entry = serde_json::from_str(entry.get()).map_err(damaged)?;
        let entry = Field::new(TOKENIZER, "merges", &entry);
        let Some((left, right)) = parse_pair(entry)? else { continue };
        let ending = right.get(continuation.len()..).ok_or_else(|| entry.is_not("pairs that continue a word"))?;
        merges.insert((id(left)?, id(right)?), Merge { rank, id: id(&format!("{left}{ending}"))? });
    }
    Ok(merges)
}

/// Old files write a pair as one string with a space in it, and may have a line that names a version and is no pair.
fn parse_pair<'a>(entry: Field<'a>) -> Result<Option<(&'a str, &'a str)>, EmbedError> {
    let pair = match entry.value.as_str() {
        Some(line) if line.starts_with("#version") => return Ok(None),
        Some(line) => line.split_once(' '),
        None => match entry.items()?[..] {
            [left, right] => Some((left.text()?, right.text()?)),
            _ => None,
        },
    };
    pair.map(Some).ok_or_else(|| entry.is_not("pairs of tokens"))
}
