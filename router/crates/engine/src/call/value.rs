//! The one JSON value that a script gets for a result.

use tool_guardian_core::json::{self, Json, JsonBuf};

use super::ToolResult;

impl ToolResult {
    /// Returns `structuredContent`, else the text read as JSON, else the text. It stands on one line.
    pub fn value(&self) -> JsonBuf {
        if let Some(data) = self.structured() {
            return data.compact();
        }
        let text_of = |block| Self::text_of_block(block).or_else(|| block.get("resource")?.get("text"))?.string();
        let texts: Vec<_> = self.blocks().filter_map(text_of).collect();
        if texts.is_empty() && self.blocks().next().is_some() {
            return self.content().compact();
        }
        // Some servers give a list as one block for each item.
        let items = texts.iter().map(|text| Json::parse(text).filter(|item| item.is_object() || item.is_array()));
        if texts.len() > 1
            && let Some(items) = items.collect::<Option<Vec<_>>>()
        {
            return JsonBuf::array(items).as_json().compact();
        }
        value_of_text(&texts.join("\n"))
    }
}

/// Servers that are written in Python often print a list of rows as Python does, and that counts as JSON.
pub fn value_of_text(text: &str) -> JsonBuf {
    let data = text.trim_start_matches('\u{feff}');
    let parsed = Json::parse(data).map(Json::compact).or_else(|| tool_guardian_ladder::python_data_as_json(data));
    parsed.unwrap_or_else(|| json::quote(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_its_data_or_else_its_text() {
        for (blocks, value) in [
            (&["{\n \"n\": 1.10\n}"][..], r#"{"n":1.10}"#),
            (&["[{'id': 1, 'late': True}]"], r#"[{"id":1,"late":true}]"#),
            (&["[{'id': 1}, {'id'"], r#""[{'id': 1}, {'id'""#),
            (&["['a'] is the list"], r#""['a'] is the list""#),
            (&["(1)"], r#""(1)""#),
            (&[r#"{"a": 1}"#, r#"{"a": 2}"#], r#"[{"a":1},{"a":2}]"#),
            (&["Found:", "[1]"], r#""Found:\n[1]""#),
            (&[], r#""""#),
        ] {
            let mut result = ToolResult::of_json(JsonBuf::empty_object());
            for text in blocks {
                result.push_text(text);
            }
            assert_eq!(result.value().as_str(), value);
        }
        let value = |result| ToolResult::of_json(Json::literal(result).to_buf()).value().into_string();
        assert_eq!(value(r#"{"content":[{"type":"text","text":"1"}],"structuredContent":{"n": 2}}"#), r#"{"n":2}"#);
        assert_eq!(value(r#"{"content":[{"type":"resource","resource":{"text":"[1]"}}]}"#), "[1]");
        assert_eq!(value(r#"{"content":[{"type":"image","data":"AA"}]}"#), r#"[{"type":"image","data":"AA"}]"#);
    }
}
