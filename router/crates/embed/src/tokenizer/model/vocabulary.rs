//! The ids of tokens, by their text.

use rustc_hash::FxHashMap;

use super::damaged;
use crate::EmbedError;

#[derive(Default)]
pub(crate) struct Vocabulary {
    ids: FxHashMap<String, u32>,
    size: usize,
    /// The length of the longest token in bytes. No search needs to look further ahead.
    longest: usize,
}

impl Vocabulary {
    /// Reads a JSON object that maps each token to its id.
    pub(super) fn parse(json: &str) -> Result<Self, EmbedError> {
        let ids: FxHashMap<String, u32> = serde_json::from_str(json).map_err(damaged)?;
        let longest = ids.keys().map(String::len).max().unwrap_or(0);
        Ok(Self { size: ids.len(), ids, longest })
    }

    pub(crate) fn insert(&mut self, token: String, id: u32) {
        self.size += 1;
        self.longest = self.longest.max(token.len());
        self.ids.insert(token, id);
    }

    /// Returns the number of entries. A token that was inserted twice counts twice, because it took two ids.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn id(&self, token: &str) -> Option<u32> {
        self.ids.get(token).copied()
    }

    /// Returns the part of `text` within which any token at its start must end.
    pub(super) fn reach<'a>(&self, text: &'a str) -> &'a str {
        &text[..text.floor_char_boundary(self.longest)]
    }

    /// Returns the length and id of the longest token that starts `text` and has more than `longer_than` bytes.
    pub(crate) fn longest_prefix(&self, text: &str, longer_than: usize) -> Option<(usize, u32)> {
        let mut prefix = self.reach(text);
        while prefix.len() > longer_than {
            if let Some(id) = self.id(prefix) {
                return Some((prefix.len(), id));
            }
            prefix = &prefix[..prefix.floor_char_boundary(prefix.len() - 1)];
        }
        None
    }

    /// Returns a token such as `<0x0A>` for each byte of `text`, if the vocabulary has them all.
    pub(super) fn byte_ids(&self, text: &str) -> Option<Vec<u32>> {
        let mut ids = Vec::new();
        for byte in text.bytes() {
            ids.push(self.id(&format!("<0x{byte:02X}>"))?);
        }
        Some(ids)
    }
}
