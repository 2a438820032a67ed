//! A result as the model gets it: a server's or the router's own, perhaps shortened, and with the router's notes.

use serde_json::Value;
use tool_guardian_core::json::{Json, JsonBuf, Object};
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::store::archive::SpillId;
use tool_guardian_engine::store::call_log::CallRow;

/// Only a text this short can say that nothing was found.
const LONGEST_EMPTY: usize = 200;
/// A longer text is not decoded just to see whether it is all white space.
const LONGEST_DECODED: usize = 16 * 1024;

pub struct ModelResult {
    result: ToolResult,
    /// The characters of text that there were before anything was left out or added.
    original_chars: usize,
    shortening: Option<Shortening>,
}

/// How a result was shortened, and where its original is.
pub(crate) struct Shortening {
    pub(crate) rule: &'static str,
    /// This is `None` if only white space is gone, so that nothing was archived.
    pub(crate) id: Option<SpillId>,
    /// Whether a jq filter can run on the original.
    pub(crate) can_select: bool,
}

impl From<ToolResult> for ModelResult {
    fn from(result: ToolResult) -> Self {
        Self { original_chars: result.chars, result, shortening: None }
    }
}

impl ModelResult {
    /// Takes a server's result that is not shortened.
    pub(crate) fn whole(result: ToolResult) -> Self {
        let data = data_missing_from_text(&result).map(Json::to_buf);
        let mut whole = Self::from(result);
        if let Some(data) = data {
            whole.push_text(data.as_str());
        }
        whole
    }

    pub(crate) fn shortened(result: ToolResult, original_chars: usize, shortening: Shortening) -> Self {
        Self { result, original_chars, shortening: Some(shortening) }
    }

    pub fn is_error(&self) -> bool {
        self.result.is_error
    }

    pub fn is_changed(&self) -> bool {
        self.shortening.is_some()
    }

    /// Returns whether the archive has more of it.
    pub(crate) fn is_shortened(&self) -> bool {
        self.shortening.as_ref().is_some_and(|shortening| shortening.id.is_some())
    }

    pub(crate) fn can_be_selected_from(&self) -> bool {
        self.is_shortened() && self.shortening.as_ref().is_some_and(|shortening| shortening.can_select)
    }

    pub fn first_text(&self) -> String {
        self.texts().next().unwrap_or_default()
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = String> {
        self.result.texts().map(String::from)
    }

    pub fn into_json(self) -> JsonBuf {
        self.result.into_json()
    }

    pub fn record_in(&self, row: &mut CallRow) {
        row.ok = !self.result.is_error;
        row.original_chars = self.original_chars;
        row.final_chars = self.result.chars;
        if let Some(Shortening { rule, id, .. }) = &self.shortening {
            row.rule = rule;
            row.spill_id = id.as_ref().map(|id| id.as_str().to_owned()).unwrap_or_default();
        }
    }

    pub(crate) fn push_text(&mut self, text: &str) {
        self.result.push_text(text);
    }

    pub(crate) fn mark_as_error(&mut self) {
        let mut json = self.result.as_json().to_buf();
        json.set("isError", Json::literal("true"));
        self.result = ToolResult::of_json(json);
    }

    /// Revision 2026-07-28 allows any value as `structuredContent`, and an older client refuses a result for that. It
    /// gets the value under `result`, where the official SDKs put it too.
    pub(crate) fn make_structured_data_an_object(&mut self) {
        if !self.result.has_data_that_is_no_object {
            return;
        }
        let wrapped = self.result.structured().map(|data| Object::from_iter([("result", data)]).to_json());
        let mut members = self.result.as_json().members();
        members.remove(ToolResult::STRUCTURED_KEY);
        if let Some(wrapped) = &wrapped {
            members.push(ToolResult::STRUCTURED_KEY, wrapped.as_json());
        }
        self.result = ToolResult::of_json(members.to_json());
    }

    /// Claude Code and Codex show only `structuredContent` when it is there, which would hide a warning.
    pub(crate) fn move_structured_data_into_text(&mut self) {
        let Some(data) = self.result.structured() else { return };
        let is_in_text = self.result.texts().any(|text| is_copy_of(data, &text));
        let mut members = self.result.as_json().members();
        members.remove(ToolResult::STRUCTURED_KEY);
        let mut result = ToolResult::of_json(members.to_json());
        if !is_in_text {
            result.push_text(data.as_str());
        }
        self.result = result;
    }
}

/// Returns `structuredContent` if the text blocks cannot hold a copy of it. Several clients show only those blocks.
pub(crate) fn data_missing_from_text(result: &ToolResult) -> Option<Json<'_>> {
    let data = result.structured()?;
    let longest_copy = 2 * result.content().byte_len() + 64;
    (result.blocks().next().is_none() || data.byte_len() > longest_copy).then_some(data)
}

/// Returns whether `text` is the structured data, or the one value that it wraps, as in `{"result": …}`.
pub(crate) fn is_copy_of(data: Json, text: &str) -> bool {
    let is_same = |value: Json| match value.string() {
        Some(string) => string == text,
        None => Json::parse(text).is_some_and(|text| text.compact() == value.compact()),
    };
    let members = data.members();
    is_same(data) || members.len() == 1 && members.iter().any(|(_, wrapped)| is_same(wrapped))
}

/// Returns whether a result says that nothing was found, or says nothing.
pub(crate) fn is_empty(result: &ToolResult) -> bool {
    let is_empty_block = |block| {
        let text = ToolResult::text_of_block(block).filter(|text| text.byte_len() <= LONGEST_DECODED);
        text.and_then(Json::string).is_some_and(|text| says_nothing(&text))
    };
    result.chars <= LONGEST_DECODED
        && result.blocks().all(is_empty_block)
        && result.structured().is_none_or(|data| is_empty_json(data.as_str()))
}

fn says_nothing(text: &str) -> bool {
    let text = text.trim();
    text.is_empty() || text.len() <= LONGEST_EMPTY && (says_no_match(text) || is_empty_json(text))
}

/// Recognises one line such as "No matches found."
fn says_no_match(text: &str) -> bool {
    if !text.starts_with(['N', 'n']) || text.contains('\n') {
        return false;
    }
    let lower = text.trim_end_matches('.').to_lowercase();
    lower.starts_with("no ") && [" found", " matches", " results"].iter().any(|end| lower.ends_with(end))
}

fn is_empty_json(text: &str) -> bool {
    text.len() <= LONGEST_EMPTY
        && text.starts_with(['{', '[', '"', 'n'])
        && serde_json::from_str(text).is_ok_and(|value| is_empty_value(&value))
}

/// Recognises `[]`, `{}`, `null`, and empty lists with only their counters, as in `{"total": 0, "items": []}`.
fn is_empty_value(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty() || text.starts_with(['N', 'n']) && says_nothing(text),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => {
            // `{"ok": true, "errors": []}` reports that something was done, and must not invite doing it again.
            let is_report = |key: &String| ["errors", "warnings", "error", "failures"].contains(&key.as_str());
            let has_list = members.iter().any(|(key, member)| member.is_array() && !is_report(key));
            let is_counter = |member: &Value| has_list && (member == 0 || member.is_boolean());
            (has_list || !members.keys().any(is_report))
                && members.values().all(|member| is_empty_value(member) || is_counter(member))
        }
        Value::Bool(_) | Value::Number(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warned(given: &'static str) -> String {
        let mut result = ModelResult::whole(ToolResult::of_json(Json::literal(given).to_buf()));
        result.move_structured_data_into_text();
        result.push_text("!");
        result.into_json().as_str().replace(r#""type":"text","text":"#, "")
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
            assert!(is_empty(&ToolResult::of_text(text)), "{text}");
        }
        for text in ["0", "false", "No.", r#"{"count":0}"#, r#"{"errors":[],"id":3}"#, "[0]"] {
            assert!(!is_empty(&ToolResult::of_text(text)), "{text}");
        }
    }
}
