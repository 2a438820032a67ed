//! GPT-2's way to spell any text with 256 printable characters, one for each byte.

/// It splits a text into words, each with the space before it.
pub(super) const WORD_PATTERN: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";

pub(super) fn spell(text: &str) -> String {
    text.bytes().map(character_for).collect()
}

/// A byte that is printable in Latin-1 stands for itself. The others take the characters from U+0100 on, in order.
fn character_for(byte: u8) -> char {
    let place = match byte {
        0x00..=0x20 => byte,
        0x7f..=0xa0 => byte - 0x7f + 0x21,
        0xad => 0x43,
        _ => return char::from(byte),
    };
    char::from_u32(0x100 + u32::from(place)).unwrap_or(char::REPLACEMENT_CHARACTER)
}
