//! Reads the output of `git log --oneline` and the like, in which each line is a commit's hash and some words.

use tool_guardian_core::json::{self, JsonBuf, Object};

use super::LONGEST_MARGIN_BYTES;

pub(super) fn to_json(text: &str) -> Option<String> {
    let mut rows = Vec::new();
    let mut rest = text;
    while let Some(line) = rest.split_inclusive('\n').next()
        && let Some((hash, message)) = line.trim_end().split_once(' ').filter(|(hash, _)| is_hash(hash))
        // A checksum has two spaces after it.
        && !message.starts_with(' ')
    {
        let [hash, message] = [hash, message].map(json::quote);
        rows.push(Object::from_iter([("commit", hash.as_json()), ("message", message.as_json())]).to_json());
        rest = &rest[line.len()..];
    }
    // A log's lines may start with a number of that length.
    let has_letters = text.lines().take(5).any(|line| line.bytes().take(7).any(|byte| byte.is_ascii_alphabetic()));
    let rows = JsonBuf::array(rows.iter().map(JsonBuf::as_json));
    (rest.len() < LONGEST_MARGIN_BYTES.min(text.len() / 2) && has_letters).then(|| format!("{rows}\n{rest}"))
}

fn is_hash(word: &str) -> bool {
    matches!(word.len(), 7..=12 | 40) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}
