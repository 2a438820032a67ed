//! Reads CSV that has a title, a sentence or a code fence above it.

use tool_guardian_core::json::JsonBuf;

use super::{LONGEST_MARGIN_BYTES, records};
use crate::structure::Delimited;

const MOST_LINES_ABOVE: usize = 8;

/// The table must follow a blank line, a fence or a colon, so that a row of data is not taken for its header.
pub(super) fn to_json(text: &str) -> Option<String> {
    let introduces = |line: &str| line.trim().is_empty() || line.starts_with("```") || line.trim_end().ends_with(':');
    let above = records::with_starts(text).take(MOST_LINES_ABOVE).filter(|(_, line)| introduces(line));
    let mut starts = above.map(|(start, line)| start + line.len()).take_while(|start| *start < LONGEST_MARGIN_BYTES);
    starts.find_map(|start| {
        let (before, rest) = text.split_at(start);
        let (table, after) = rest.split_at(rest.rfind("\n```").unwrap_or(rest.len()));
        let table = Delimited::of(table)?;
        let mut rows = Vec::new();
        let mut is_regular = true;
        table.for_each_row(|_, record| {
            is_regular &= record.len() == table.header.len();
            rows.push(records::object_of(table.header.iter().map(String::as_str).zip(record)));
        });
        is_regular.then(|| [before, JsonBuf::array(rows.iter().map(JsonBuf::as_json)).as_str(), after].concat())
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_text_around_the_table_stays() {
        let json = super::to_json("Found 2:\n```csv\nid,name\n1,a\n \n2,b\n```\n").unwrap();
        assert_eq!(json, "Found 2:\n```csv\n[{\"id\":1,\"name\":\"a\"},{\"id\":2,\"name\":\"b\"}]\n```\n");
    }
}
