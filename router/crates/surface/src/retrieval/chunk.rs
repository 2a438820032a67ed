//! Reads an original from a cursor, which is a byte offset.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use tool_guardian_core::text;
use tool_guardian_ladder::recovery::Size;

pub(super) struct Chunk {
    pub(super) text: String,
    pub(super) next_cursor: Option<u64>,
}

/// Returns `None` if `start` is past the end or inside a character.
pub(super) fn at(mut original: File, start: u64, size: Size) -> io::Result<Option<Chunk>> {
    let (most_bytes, most_chars) = match size {
        Size::Bytes(bytes) => (bytes, bytes),
        Size::Chars(chars) => (chars * char::MAX.len_utf8(), chars),
    };
    let length = original.metadata()?.len();
    let mut bytes = Vec::new();
    original.seek(SeekFrom::Start(start))?;
    original.take(most_bytes as u64).read_to_end(&mut bytes)?;
    let text = text::prefix(bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()), most_chars);
    if text.is_empty() {
        return Ok(None);
    }
    let end = start + text.len() as u64;
    Ok(Some(Chunk { text: text.to_owned(), next_cursor: (end < length).then_some(end) }))
}
