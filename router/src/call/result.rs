//! A tool's result. It stays the server's raw text, and the router's own blocks are spliced in after the server's.

use std::borrow::Cow;

use serde_json::Value;

use super::loop_guard;
use super::shortening::{Fate, Record, Shortener};
use crate::json::{self, Object};
use crate::wire::message::{Outcome, describe_error};

const STRUCTURED: &str = "structuredContent";
/// Only a result this short is examined for being empty.
const LONGEST_EMPTY: usize = 200;

pub(crate) struct ToolResult {
    raw: String,
    /// Where the `]` of `content` stands in `raw`.
    content_end: usize,
    pub(crate) is_error: bool,
    /// It says that nothing was found, or says nothing.
    pub(crate) is_empty: bool,
    /// Characters of text as the server gave it, and as it stands now.
    pub(crate) original_chars: usize,
    pub(crate) chars: usize,
    pub(crate) shortened: Option<Record>,
    /// Equal for equal results, whatever their `_meta`.
    pub(super) fingerprint: u64,
}

/// A result read one level deep.
struct Parts<'a> {
    members: Object<'a>,
    /// Each content block, raw, with its text if it is a text block.
    blocks: Vec<(&'a str, Option<Cow<'a, str>>)>,
}

impl Shortener {
    pub(crate) fn exact_if(self, reads_files: bool) -> Self {
        Self { reads_files: self.reads_files || reads_files, ..self }
    }

    pub(crate) fn shorten(&self, raw: String) -> ToolResult {
        ToolResult::of_raw(raw, Some(self))
    }
}

impl ToolResult {
    pub(crate) fn of_text(text: &str, is_error: bool) -> Self {
        let flag = if is_error { r#","isError":true"# } else { "" };
        Self::of_raw(format!(r#"{{"content":[{}]{flag}}}"#, text_block(text)), None)
    }

    /// A JSON-RPC error becomes a failed result, which is the kind that a model gets to see.
    pub(super) fn of_outcome(outcome: Outcome, shortener: Option<&Shortener>) -> Self {
        let failed = |error: String| {
            Self::of_text(&format!("The server answered with an error: {}", describe_error(&error)), true).raw
        };
        Self::of_raw(outcome.unwrap_or_else(failed), shortener)
    }

    fn of_raw(raw: String, shortener: Option<&Shortener>) -> Self {
        let Some(members) = Object::of_raw(&raw) else {
            return Self::of_raw(Self::of_text(&raw, false).raw, shortener);
        };
        let Some((parts, content)) = Parts::of(members.clone()) else {
            return Self::of_raw(with_content_array(members), shortener);
        };
        let structured = parts.structured();
        let chars = parts.texts().map(|text| text.chars().count()).sum();
        let mut result = Self {
            raw: String::new(),
            content_end: json::span(&raw, content).end - 1,
            is_error: parts.members.get("isError") == Some("true"),
            is_empty: parts.blocks.iter().all(|(_, text)| text.as_deref().is_some_and(says_nothing))
                && structured.is_none_or(says_nothing_in_json),
            original_chars: chars,
            chars,
            shortened: None,
            fingerprint: loop_guard::hash((content, structured)),
        };
        // Several clients show only `content`. A copy of the text is never this much longer than the text.
        let hidden = structured.filter(|data| parts.blocks.is_empty() || data.len() > 2 * content.len() + 64);
        if let Some((short, record)) =
            shortener.and_then(|shortener| parts.shortened(hidden, shortener, result.is_error))
        {
            let original_chars = chars + hidden.map_or(0, |data| data.chars().count());
            return Self {
                original_chars,
                shortened: Some(record),
                fingerprint: result.fingerprint,
                ..Self::of_raw(short, None)
            };
        }
        let hidden = hidden.map(str::to_owned);
        result.raw = raw;
        if let Some(data) = hidden {
            result.push_text(&data);
        }
        result
    }

    pub(crate) fn push_text(&mut self, text: &str) {
        let separator = if self.raw[..self.content_end].trim_end().ends_with('[') { "" } else { "," };
        let block = [separator, &text_block(text)].concat();
        self.raw.reserve_exact(block.len());
        self.raw.insert_str(self.content_end, &block);
        self.content_end += block.len();
        self.chars += text.chars().count();
    }

    /// Claude Code and Codex show only `structuredContent` when it is there, so its data becomes text instead.
    pub(crate) fn push_warning(&mut self, warning: &str) {
        if let Some((mut parts, _)) = Object::of_raw(&self.raw).and_then(Parts::of)
            && let Some(data) = parts.members.remove(STRUCTURED).filter(|data| *data != "null")
        {
            let missing = (!parts.texts().any(|text| is_copy_of(data, text))).then(|| data.to_owned());
            *self = Self { original_chars: self.original_chars, ..Self::of_raw(parts.members.to_raw(), None) };
            missing.iter().for_each(|data| self.push_text(data));
            self.is_empty &= missing.is_none_or(|data| says_nothing_in_json(&data));
        }
        self.push_text(warning);
    }

    /// For the router's own results, which have none yet.
    pub(crate) fn with_structured(self, data: &Value) -> Self {
        let open = self.raw.strip_suffix('}').unwrap_or_default();
        Self { raw: format!(r#"{open},"{STRUCTURED}":{data}}}"#), ..self }
    }

    pub(crate) fn into_raw(self) -> String {
        self.raw
    }
}

impl<'a> Parts<'a> {
    /// With the raw `content`. `None` if that is not an array.
    fn of(members: Object<'a>) -> Option<(Self, &'a str)> {
        let content = members.get("content")?;
        let text_of =
            |block| Object::of_raw(block).filter(|block| block.get("type") == Some("\"text\""))?.string("text");
        let blocks = json::items_of_raw(content)?.map(|block| (block, text_of(block))).collect();
        Some((Self { members, blocks }, content))
    }

    /// The raw result with its long texts shortened, and without `structuredContent`, which some clients would show
    /// in their place. `hidden` is that data where the text lacks it.
    fn shortened(&self, hidden: Option<&str>, shortener: &Shortener, is_error: bool) -> Option<(String, Record)> {
        let texts: Vec<_> = self.texts().chain(hidden).collect();
        let shortening = shortener.apply(&texts, self.structured(), is_error)?;
        let mut fates = shortening.fates.into_iter();
        let mut blocks = Vec::new();
        for (raw, text) in &self.blocks {
            match text.as_ref().and_then(|_| fates.next()) {
                None | Some(Fate::Kept) => blocks.push((*raw).to_owned()),
                Some(Fate::Joined) => {}
                Some(Fate::Replaced(text)) => {
                    let (mut block, text) = (Object::of_raw(raw)?, json::quote(&text));
                    block.set("text", &text);
                    blocks.push(block.to_raw());
                }
            }
        }
        match fates.next() {
            Some(Fate::Replaced(text)) => blocks.push(text_block(&text)),
            Some(Fate::Kept) => blocks.extend(hidden.map(text_block)),
            Some(Fate::Joined) | None => {}
        }
        let (mut members, content) = (self.members.clone(), format!("[{}]", blocks.join(",")));
        members.remove(STRUCTURED);
        members.set("content", &content);
        Some((members.to_raw(), shortening.record))
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter_map(|(_, text)| text.as_deref())
    }

    fn structured(&self) -> Option<&'a str> {
        self.members.get(STRUCTURED).filter(|data| *data != "null")
    }
}

/// Clients require `content`. Whatever stood in its place becomes its text.
fn with_content_array(members: Object) -> String {
    let stray = members.get("content").filter(|content| *content != "null").or(members.get("toolResult"));
    let content =
        format!("[{}]", stray.map(|raw| text_block(json::string(raw).as_deref().unwrap_or(raw))).unwrap_or_default());
    let mut members = members;
    members.set("content", &content);
    members.to_raw()
}

fn text_block(text: &str) -> String {
    [r#"{"type":"text","text":"#, &json::quote(text), "}"].concat()
}

/// Whether `text` is the structured data, or the one value that it wraps, as in `{"result": …}`.
fn is_copy_of(data: &str, text: &str) -> bool {
    let wrapped = Object::of_raw(data).filter(|members| members.0.len() == 1).map(|members| members.0[0].1);
    let is_same = |raw: &str| match json::string(raw) {
        Some(string) => string == text,
        None => json::validated(text).is_some_and(|text| json::compact(text) == json::compact(raw)),
    };
    is_same(data) || wrapped.is_some_and(is_same)
}

fn says_nothing(text: &str) -> bool {
    let text = text.trim();
    let is_no_match_message = || {
        let lower = text.trim_end_matches('.').to_lowercase();
        lower.starts_with("no ")
            && !lower.contains('\n')
            && [" found", " matches", " results"].iter().any(|end| lower.ends_with(end))
    };
    text.is_empty() || text.len() <= LONGEST_EMPTY && (is_no_match_message() || says_nothing_in_json(text))
}

/// `[]`, `{}`, `null`, or empty lists with only their counters, as in `{"total": 0, "items": []}`.
fn says_nothing_in_json(raw: &str) -> bool {
    fn is_empty(value: &Value) -> bool {
        match value {
            Value::Null => true,
            Value::String(text) => text.is_empty() || text.starts_with(['N', 'n']) && says_nothing(text),
            Value::Array(items) => items.is_empty(),
            Value::Object(members) => {
                // `{"ok": true, "errors": []}` reports a deed, and must not invite its repetition.
                let is_report = |key: &String| ["errors", "warnings", "error", "failures"].contains(&key.as_str());
                let has_list = members.iter().any(|(key, member)| member.is_array() && !is_report(key));
                (has_list || !members.keys().any(is_report))
                    && members
                        .values()
                        .all(|member| is_empty(member) || has_list && (member == 0 || member.is_boolean()))
            }
            Value::Bool(_) | Value::Number(_) => false,
        }
    }
    raw.len() <= LONGEST_EMPTY
        && raw.starts_with(['{', '[', '"', 'n'])
        && serde_json::from_str(raw).is_ok_and(|value| is_empty(&value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warned(raw: &str) -> String {
        let mut result = ToolResult::of_raw(raw.to_owned(), None);
        result.push_warning("!");
        result.into_raw().replace(r#""type":"text","text":"#, "")
    }

    #[test]
    fn a_warning_moves_structured_data_into_text_once() {
        assert_eq!(
            warned(r#"{"content":[{"type":"text","text":"ok"}],"structuredContent":{"n":1.10}}"#),
            r#"{"content":[{"ok"},{"{\"n\":1.10}"},{"!"}]}"#
        );
        assert_eq!(
            warned(r#"{"content":[{"type":"text","text":"ok"}],"structuredContent":{"result":"ok"}}"#),
            r#"{"content":[{"ok"},{"!"}]}"#
        );
        assert_eq!(
            warned(r#"{"structuredContent":{"n":1},"_meta":{}}"#),
            r#"{"_meta":{},"content":[{"{\"n\":1}"},{"!"}]}"#
        );
    }

    #[test]
    fn results_of_the_wrong_shape_lose_nothing() {
        assert_eq!(warned(r#"{"content":"plain","x":1}"#), r#"{"content":[{"plain"},{"!"}],"x":1}"#);
        assert_eq!(warned("[1]"), r#"{"content":[{"[1]"},{"!"}]}"#);
        assert_eq!(warned(r#"{"content":[ ]}"#), r#"{"content":[ {"!"}]}"#);
    }

    #[test]
    fn emptiness_is_told_from_a_short_answer() {
        for text in ["", " \n", "[]", "null", "No matches found.", r#"{"total_count":0,"incomplete":false,"items":[]}"#]
        {
            assert!(ToolResult::of_text(text, false).is_empty, "{text}");
        }
        for text in ["0", "false", "No.", r#"{"count":0}"#, r#"{"errors":[],"id":3}"#, "[0]"] {
            assert!(!ToolResult::of_text(text, false).is_empty, "{text}");
        }
    }
}
