//! Cuts, joins and formats text, and never splits a character.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// Decodes UTF-8. Invalid bytes become U+FFFD, and valid text is not copied.
pub fn of_bytes(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned())
}

/// Returns the first `chars` characters.
pub fn prefix(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// Returns at most `chars` characters. The last of them is `…` if any were dropped.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    if text.len() <= chars || prefix(text, chars).len() == text.len() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", prefix(text, chars.saturating_sub(1))))
}

/// Joins the words with single spaces, so that outside text cannot start a line of its own in a reply.
pub fn one_line(text: &str) -> String {
    words(text).collect::<Vec<_>>().join(" ")
}

/// Writes each control character but a line end or a tab as its JSON escape, so that a terminal shows it and does not
/// obey it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_obeyed = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(is_obeyed) {
        return Cow::Borrowed(text);
    }
    let shown = |c: char| if is_obeyed(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

/// Does what [`printable`] does, also for the characters that a terminal shows as nothing or that reorder its text.
/// JSON stays JSON, with the same meaning.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in printable(text).chars() {
        if is_hidden(c) {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// These are Unicode's default ignorable code points, its line and paragraph separators, and its annotation marks.
fn is_hidden(c: char) -> bool {
    matches!(
        u32::from(c),
        0xad | 0x34f | 0x61c | 0x115f..=0x1160 | 0x17b4..=0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f | 0x2028..=0x202e
            | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb | 0x1bca0..=0x1bca3
            | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff
    )
}

/// Returns the first `count` words, with `…` after them if that cuts a sentence short.
pub fn first_words(text: &str, count: usize) -> String {
    // Chinese and Japanese put no spaces between words, so the length is bounded too.
    const CHARS_PER_WORD: usize = 12;
    let mut words = words(text);
    let mut kept = words.by_ref().take(count).collect::<Vec<_>>().join(" ");
    if words.next().is_some() && !kept.ends_with(['.', '!', '?']) {
        kept.push('…');
    }
    clip(&kept, count.saturating_mul(CHARS_PER_WORD)).into_owned()
}

/// Splits after a full stop or a colon that white space follows, and at line ends where the text is not merely wrapped.
pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let is_abbreviation = |before: &str| ["e.g.", "i.e.", "etc.", "vs."].iter().any(|short| before.ends_with(short));
    let ends = text.match_indices(['.', '!', '?', ':', '\n', '。']).filter_map(move |(at, mark)| {
        let (before, after) = text.split_at(at + mark.len());
        let is_end = match mark {
            "\n" => !after.trim_start_matches([' ', '\t']).starts_with(char::is_lowercase),
            "。" => true,
            _ => after.starts_with(char::is_whitespace) && !is_abbreviation(before),
        };
        is_end.then_some(before.len())
    });
    let pieces = ends.chain([text.len()]).scan(0, |start, end| Some(text[std::mem::replace(start, end)..end].trim()));
    pieces.filter(|sentence| !sentence.is_empty())
}

/// Returns as many whole sentences as fit in `chars` characters, or else the start of the first. A text that fits is
/// left as it is.
pub fn first_sentences(text: &str, chars: usize) -> String {
    if text.chars().count() <= chars {
        return text.to_owned();
    }
    let mut kept = String::new();
    for sentence in sentences(text) {
        let longer = one_line(&format!("{kept} {sentence}"));
        if longer.chars().count() <= chars {
            kept = longer;
        } else if kept.ends_with(':') || kept.chars().count() < chars / 4 {
            let start = prefix(&longer, chars.saturating_sub(1));
            return format!("{}…", start.rsplit_once(' ').map_or(start, |(whole_words, _)| whole_words));
        } else {
            break;
        }
    }
    kept
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty())
}

/// Returns a count with its noun, such as `1 tool` or `2 tools`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(count), if count == 1 { "" } else { "s" })
}

/// Writes a number with commas, as in `13,647`.
pub fn thousands(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", thousands(number / 1000), number % 1000) }
}

/// Lists as many of `items` as fit in `chars` characters, and then says how many were left out.
pub fn list_within<S: AsRef<str>>(items: impl IntoIterator<Item = S>, chars: usize) -> String {
    let mut items = items.into_iter();
    let mut listed = String::new();
    let mut used = 0;
    while let Some(item) = items.next() {
        let separator = if listed.is_empty() { "" } else { ", " };
        used += separator.len() + item.as_ref().chars().count();
        if used > chars {
            return format!("{listed}{separator}+{} more", items.count() + 1);
        }
        listed.extend([separator, item.as_ref()]);
    }
    listed
}

/// Returns the first `digits` hex digits of the SHA-256 of `text`.
pub fn digest(text: &str, digits: usize) -> String {
    digest_of_bytes(text.as_bytes(), digits)
}

pub fn digest_of_bytes(bytes: &[u8], digits: usize) -> String {
    let hex: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    prefix(&hex, digits).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelled_out_and_json_keeps_its_meaning() {
        let text = "a\u{1b}[2J\u{9b}\u{202e}\u{200b}\u{3164}\u{e0041}é語";
        assert_eq!(visible(text), r"a\u001b[2J\u009b\u202e\u200b\u3164\udb40\udc41é語");
        let json = visible(&serde_json::to_string(text).unwrap());
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }

    #[test]
    fn cuts_fall_between_characters_and_are_marked() {
        assert_eq!(clip("日本語です", 3), "日本…");
        assert_eq!(clip("日本語", 3), "日本語");
        assert_eq!(first_words("one\ntwo  three", 2), "one two…");
        assert_eq!(first_words(&"語".repeat(100), 2).chars().count(), 24);
        let description = "Reads a file, e.g. a.txt.\nIt must exist. Modes: text, binary and more";
        assert_eq!(first_sentences(description, 30), "Reads a file, e.g. a.txt.");
        assert_eq!(first_sentences(description, 55), "Reads a file, e.g. a.txt. It must exist. Modes: text,…");
        assert_eq!(list_within(["ab", "cd", "ef", "gh"], 7), "ab, cd, +2 more");
    }
}
