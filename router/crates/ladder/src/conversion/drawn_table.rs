//! Reads a table that is drawn with bars, as Markdown, `psql` and `mysql` do.

use tool_guardian_core::json::JsonBuf;

use super::{LONGEST_MARGIN_BYTES, records};
use crate::structure;

/// Returns the rows as JSON with the text around them, or `None` unless the text is one such table.
pub(super) fn to_json(text: &str) -> Option<String> {
    let mut lines = records::with_starts(text).filter(|(_, line)| !line.starts_with("+-")).peekable();
    let (start, header) = lines.find(|(start, line)| *start > LONGEST_MARGIN_BYTES || line.contains('|'))?;
    let rule = text[start + header.len()..].lines().next()?;
    if !is_rule(rule) || !header.contains('|') {
        return None;
    }
    lines.next_if(|(_, line)| is_rule(line));
    let has_frame = header.trim_start().starts_with('|');
    let names = structure::distinct(&cells(header, has_frame));
    let mut rows = Vec::new();
    while let Some((_, line)) = lines.next_if(|(_, line)| line.contains('|')) {
        let values = cells(line, has_frame);
        // A bar inside a value would move the later values into the wrong columns.
        if values.len() != names.len() {
            return None;
        }
        rows.push(records::object_of(names.iter().map(String::as_str).zip(values.iter().map(String::as_str))));
    }
    let after = lines.next().map_or("", |(start, _)| &text[start..]);
    let rows = JsonBuf::array(rows.iter().map(JsonBuf::as_json));
    (after.len() < LONGEST_MARGIN_BYTES).then(|| format!("{}{rows}\n{after}", &text[..start]))
}

fn is_rule(line: &str) -> bool {
    line.contains("--") && line.chars().all(|c| "|+-: \r\n".contains(c))
}

fn cells(line: &str, has_frame: bool) -> Vec<String> {
    let unframed = line.trim().strip_prefix('|').and_then(|rest| rest.strip_suffix('|')).filter(|_| has_frame);
    // Markdown escapes a bar inside a value.
    let marked = unframed.unwrap_or(line).replace("\\|", "\0");
    marked.split('|').map(|cell| cell.trim().replace('\0', "|")).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn three_ways_to_draw_a_table_give_the_same_rows() {
        let tables = [
            "| id | name |\n|---:|------|\n| 7  | Ann  |\n",
            " id | name\n----+------\n  7 | Ann\n",
            "+----+------+\n| id | name |\n+----+------+\n|  7 | Ann  |\n+----+------+\n",
        ];
        let escaped = super::to_json("| a | a |\n|--|--|\n| x \\| y | 2 |\n").unwrap();
        assert_eq!(escaped, "[{\"a\":\"x | y\",\"a (column 2)\":2}]\n");
        for table in tables {
            assert!(super::to_json(table).unwrap().ends_with("[{\"id\":7,\"name\":\"Ann\"}]\n"), "{table}");
        }
    }
}
