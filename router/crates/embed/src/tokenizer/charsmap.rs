//! SentencePiece's table of replacements, which the `Precompiled` normalizer holds in Base64.
//!
//! It consists of a length in four bytes, a double-array trie of that length, and the replacements, each ended by a
//! zero byte. The trie maps a text to the offset of its replacement.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use unicode_segmentation::UnicodeSegmentation;

use super::{GrowthLimit, damaged};
use crate::EmbedError;

/// Hugging Face's tokenizers look up a longer grapheme only character by character.
const MAX_GRAPHEME_BYTES: usize = 5;

pub(super) struct Charsmap {
    nodes: Vec<Node>,
    replacements: String,
}

#[derive(Clone, Copy)]
struct Node(u32);

impl Charsmap {
    pub(super) fn parse(base64: &str) -> Result<Self, EmbedError> {
        let bytes = STANDARD_NO_PAD.decode(base64.trim_end_matches('=')).map_err(|_| malformed())?;
        let (length, rest) = bytes.split_first_chunk().ok_or_else(malformed)?;
        let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or_else(malformed)?;
        let (nodes, _) = trie.as_chunks();
        Ok(Self {
            nodes: nodes.iter().map(|node| Node(u32::from_le_bytes(*node))).collect(),
            replacements: str::from_utf8(replacements).map_err(|_| malformed())?.to_owned(),
        })
    }

    pub(super) fn apply(&self, text: &str, limit: GrowthLimit) -> Result<String, EmbedError> {
        let mut output = String::with_capacity(text.len());
        for grapheme in text.graphemes(true) {
            if grapheme.len() <= MAX_GRAPHEME_BYTES
                && let Some(replacement) = self.replacement(grapheme)?
            {
                output.push_str(replacement);
                limit.check(output.len())?;
                continue;
            }
            for (start, character) in grapheme.char_indices() {
                let character = &grapheme[start..start + character.len_utf8()];
                output.push_str(self.replacement(character)?.unwrap_or(character));
                limit.check(output.len())?;
            }
        }
        Ok(output)
    }

    /// Returns the replacement for the shortest start of `text` that has one. It stands for all of `text`, as it does
    /// in Hugging Face's tokenizers.
    fn replacement(&self, text: &str) -> Result<Option<&str>, EmbedError> {
        let mut position = self.node(0)?.offset();
        for byte in text.bytes() {
            if byte == 0 {
                break;
            }
            position ^= usize::from(byte);
            let node = self.node(position)?;
            if !node.is_reached_by(byte) {
                break;
            }
            position ^= node.offset();
            if node.ends_key() {
                let rest = self.replacements.get(self.node(position)?.value()..).ok_or_else(malformed)?;
                return Ok(rest.split('\0').next());
            }
        }
        Ok(None)
    }

    fn node(&self, position: usize) -> Result<Node, EmbedError> {
        self.nodes.get(position).copied().ok_or_else(malformed)
    }
}

impl Node {
    /// A node with this bit holds a value in its other bits, and is no step of a key.
    const IS_VALUE: u32 = 1 << 31;
    const ENDS_KEY: u32 = 1 << 8;
    const HAS_LARGE_OFFSET: u32 = 1 << 9;

    fn is_reached_by(self, byte: u8) -> bool {
        self.0 & (Self::IS_VALUE | 0xff) == u32::from(byte)
    }

    fn ends_key(self) -> bool {
        self.0 & Self::ENDS_KEY != 0
    }

    /// Returns what is XORed with the node's position to find its children.
    fn offset(self) -> usize {
        let offset = (self.0 >> 10) as usize;
        if self.0 & Self::HAS_LARGE_OFFSET == 0 { offset } else { offset << 8 }
    }

    fn value(self) -> usize {
        (self.0 & !Self::IS_VALUE) as usize
    }
}

fn malformed() -> EmbedError {
    damaged("\"precompiled_charsmap\" is no table of replacements")
}
