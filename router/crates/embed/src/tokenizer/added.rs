//! Added tokens, such as `[SEP]`. Where a text spells one out, it becomes that token and is not split further.

use super::model::Vocabulary;
use super::normalizer::Normalizer;
use crate::EmbedError;
use crate::json::Field;

pub(super) struct AddedTokens {
    /// These are looked for in the text as it was given.
    original: TokenSet,
    /// These are looked for in what the normalizer makes of it.
    normalized: TokenSet,
}

pub(super) enum Segment<'a> {
    Token(u32),
    /// It is never empty.
    Text(&'a str),
}

struct TokenSet {
    /// It maps a token's text to its index in `tokens`.
    indices: Vocabulary,
    tokens: Vec<AddedToken>,
    /// It says of each byte whether a token starts with it, which rules out most places in a text at once.
    is_first_byte: [bool; 256],
}

struct AddedToken {
    id: u32,
    is_whole_word: bool,
    takes_space_before: bool,
    takes_space_after: bool,
}

impl AddedTokens {
    pub(super) fn parse(list: Field, vocabulary: &Vocabulary, normalizer: &Normalizer) -> Result<Self, EmbedError> {
        let mut added = Self { original: TokenSet::new(), normalized: TokenSet::new() };
        if list.value.is_null() {
            return Ok(added);
        }
        // Hugging Face's tokenizers ignore the ids in this list, and number new tokens on from the vocabulary's end.
        let mut new_ids = Vocabulary::default();
        for entry in list.items()? {
            let content = entry.get("content").text()?;
            if content.is_empty() {
                continue;
            }
            let id = vocabulary.id(content).or(new_ids.id(content)).unwrap_or_else(|| {
                let id = (vocabulary.size() + new_ids.size()) as u32;
                new_ids.insert(content.to_owned(), id);
                id
            });
            let token = AddedToken {
                id,
                is_whole_word: entry.get("single_word").flag()?,
                takes_space_before: entry.get("lstrip").flag()?,
                takes_space_after: entry.get("rstrip").flag()?,
            };
            if entry.get("normalized").flag()? {
                added.normalized.insert(normalizer.apply(content)?, token);
            } else {
                added.original.insert(content.to_owned(), token);
            }
        }
        Ok(added)
    }

    pub(super) fn split_original<'a>(&self, text: &'a str) -> Vec<Segment<'a>> {
        self.original.split(text)
    }

    pub(super) fn split_normalized<'a>(&self, text: &'a str) -> Vec<Segment<'a>> {
        self.normalized.split(text)
    }
}

impl TokenSet {
    fn new() -> Self {
        Self { indices: Vocabulary::default(), tokens: Vec::new(), is_first_byte: [false; 256] }
    }

    fn insert(&mut self, content: String, token: AddedToken) {
        if let Some(&first) = content.as_bytes().first() {
            self.is_first_byte[usize::from(first)] = true;
            self.indices.insert(content, self.tokens.len() as u32);
            self.tokens.push(token);
        }
    }

    fn split<'a>(&self, text: &'a str) -> Vec<Segment<'a>> {
        let mut segments = Vec::new();
        let mut used = 0;
        let mut searched = 0;
        while let Some((start, end, token)) = self.find(text, searched) {
            searched = end;
            let before = &text[..start];
            let after = &text[end..];
            let touches_word =
                before.ends_with(regex_syntax::is_word_character) || after.starts_with(regex_syntax::is_word_character);
            if token.is_whole_word && touches_word {
                continue;
            }
            let start = if token.takes_space_before { before.trim_end().len() } else { start };
            if used < start {
                segments.push(Segment::Text(&text[used..start]));
            }
            segments.push(Segment::Token(token.id));
            used = if token.takes_space_after { text.len() - after.trim_start().len() } else { end };
        }
        if used < text.len() {
            segments.push(Segment::Text(&text[used..]));
        }
        segments
    }

    /// Returns the first token at or after `from`, with its start and end. Of those that start there, the longest wins.
    fn find(&self, text: &str, from: usize) -> Option<(usize, usize, &AddedToken)> {
        for (start, byte) in text.bytes().enumerate().skip(from) {
            // A token's first byte starts a character, so `start` is a boundary.
            if self.is_first_byte[usize::from(byte)]
                && let Some((length, index)) = self.indices.longest_prefix(&text[start..], 0)
            {
                return Some((start, start + length, &self.tokens[index as usize]));
            }
        }
        None
    }
}
