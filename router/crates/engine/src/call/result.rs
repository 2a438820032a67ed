//! A tool's result. It stays the server's own text, and blocks can be added after the server's without copying it.

use std::borrow::Cow;

use std::ops::Range;

use tool_guardian_core::json::{self, Json, JsonBuf};

/// An object whose `content` is an array.
pub struct ToolResult {
    json: JsonBuf,
    content: Range<usize>,
    structured: Option<Range<usize>>,
    pub is_error: bool,
    /// Whether `structuredContent` is there and is not an object. Null counts.
    pub has_data_that_is_no_object: bool,
    /// The characters in all its text blocks.
    pub chars: usize,
}

impl ToolResult {
    pub const STRUCTURED_KEY: &str = "structuredContent";

    /// Takes whatever a server gave. Clients require `content`, so anything that stood in its place becomes its text.
    pub fn of_json(json: JsonBuf) -> Self {
        if !json.as_json().is_object() {
            return Self::of_text(json.as_str());
        }
        let (mut content, mut structured, mut is_error) = (None, None, false);
        for (key, value) in json.as_json().entries() {
            match &*key {
                "content" => content = Some(value),
                Self::STRUCTURED_KEY => structured = Some(value),
                "isError" => is_error = value.is_true(),
                _ => {}
            }
        }
        let Some(content) = content.filter(|content| content.is_array()) else {
            return Self::of_json(with_content_array(json.as_json()));
        };
        let texts = content.items().into_iter().flatten().filter_map(Self::text_of_block);
        Self {
            chars: texts.filter_map(Json::string_chars).sum(),
            content: content.span_in(json.as_str()),
            structured: structured.filter(|data| !data.is_null()).map(|data| data.span_in(json.as_str())),
            has_data_that_is_no_object: structured.is_some_and(|data| !data.is_object()),
            is_error,
            json,
        }
    }

    pub fn of_text(text: &str) -> Self {
        Self::of_json(JsonBuf::assembled(format!(r#"{{"content":[{}]}}"#, Self::text_block(text))))
    }

    pub fn of_error_text(text: &str) -> Self {
        Self::of_json(JsonBuf::assembled(format!(r#"{{"content":[{}],"isError":true}}"#, Self::text_block(text))))
    }

    pub fn text_block(text: &str) -> JsonBuf {
        const START: &str = r#"{"type":"text","text":"#;
        let mut block = String::with_capacity(START.len() + text.len() + r#"""}"#.len());
        block.push_str(START);
        json::push_quoted(&mut block, text);
        block.push('}');
        JsonBuf::assembled(block)
    }

    pub fn texts(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.blocks().filter_map(|block| Self::text_of_block(block)?.string())
    }

    /// Returns the text of a content block, still as a JSON string, or `None` for another kind of block.
    pub fn text_of_block(block: Json<'_>) -> Option<Json<'_>> {
        let (mut is_text_block, mut text) = (false, None);
        for (key, value) in block.entries() {
            match &*key {
                "type" => is_text_block = value.as_str() == r#""text""#,
                "text" => text = Some(value),
                _ => {}
            }
        }
        text.filter(|text| is_text_block && text.is_string())
    }

    pub fn as_json(&self) -> Json<'_> {
        self.json.as_json()
    }

    pub fn into_json(self) -> JsonBuf {
        self.json
    }

    pub fn content(&self) -> Json<'_> {
        self.json.value_at(self.content.clone())
    }

    pub fn blocks(&self) -> impl Iterator<Item = Json<'_>> {
        self.content().items().into_iter().flatten()
    }

    /// Returns `structuredContent`, unless it is missing or null.
    pub fn structured(&self) -> Option<Json<'_>> {
        self.structured.clone().map(|span| self.json.value_at(span))
    }

    /// Adds a text block at the end.
    pub fn push_text(&mut self, text: &str) {
        let old_end = self.content.end;
        self.content.end = self.json.push_item(old_end - 1, Self::text_block(text).as_json()) + 1;
        let added = self.content.end - old_end;
        if let Some(span) = self.structured.as_mut().filter(|span| span.start >= old_end) {
            *span = span.start + added..span.end + added;
        }
        self.chars += text.chars().count();
    }
}

/// `toolResult` is where the first draft of the protocol had a result.
fn with_content_array(result: Json) -> JsonBuf {
    let mut members = result.members();
    let stray = members.get("content").filter(|content| !content.is_null()).or(members.get("toolResult"));
    let block = stray.map(|stray| ToolResult::text_block(&stray.string_or_text()));
    let content = JsonBuf::array(block.as_ref().map(JsonBuf::as_json));
    members.set("content", content.as_json());
    members.to_json()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_added_without_moving_or_changing_the_rest() {
        let given = r#"{"content":[{"type":"text","text":"é\n"},{"type":"image"} ],"structuredContent":{"n":1.10}}"#;
        let mut result = ToolResult::of_json(Json::literal(given).to_buf());
        result.push_text("more");
        assert_eq!(result.chars, 6);
        assert_eq!(result.structured().unwrap().as_str(), r#"{"n":1.10}"#);
        assert_eq!(result.as_json().as_str(), given.replace(" ]", r#" ,{"type":"text","text":"more"}]"#));
    }
}
