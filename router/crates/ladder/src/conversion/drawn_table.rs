//! Reads a table that is drawn with bars, as Markdown, `psql` and `mysql` do.

use tool_guardian_core::json::{JsonBuf, Object};

use super::{LONGEST_MARGIN_BYTES, records};

/// Returns the rows as JSON with the text around them, or `None` unless the text is one such table.
pub(super) fn to_json(text: &str) -> Option<String> {
    let mut lines = records::with_starts(text).filter(|(_, line)| !line.starts_with("+-")).peekable();
    let (start, header) = lines.find(|(start, line)| *start > LONGEST_MARGIN_BYTES || line.contains('|'))?;
    let rule = text[start + header.len()..].lines().next()?;
    if !is_rule(rule) || !header.contains('|') || text.len() > super::LARGEST_BYTES {
        return None;
    }
    lines.next_if(|(_, line)| is_rule(line));
    let has_frame = header.trim_start().starts_with('|');
    let names = cells(header, has_frame);
    let mut rows = Vec::new();
    while let Some((_, line)) = lines.next_if(|(_, line)| line.contains('|')) {
        let values: Vec<_> = cells(line, has_frame).into_iter().map(records::value_of).collect();
        // A bar inside a value would move the later values into the wrong columns.
        if values.len() != names.len() {
            return None;
        }
        rows.push(names.iter().copied().zip(values.iter().map(JsonBuf::as_json)).collect::<Object>().to_json());
    }
    let after = lines.next().map_or("", |(start, _)| &text[start..]);
    let rows = JsonBuf::array(rows.iter().map(JsonBuf::as_json));
    (after.len() < LONGEST_MARGIN_BYTES).then(|| format!("{}{rows}\n{after}", &text[..start]))
}

fn is_rule(line: &str) -> bool {
    line.contains("--") && line.chars().all(|c| "|+-: \r\n".contains(c))
}

fn cells(line: &str, has_frame: bool) -> Vec<&str> {
    let unframed = line.trim().strip_prefix('|').and_then(|rest| rest.strip_suffix('|')).filter(|_| has_frame);
    unframed.unwrap_or(line).split('|').map(str::trim).collect()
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
        for table in tables {
            assert!(super::to_json(table).unwrap().ends_with("[{\"id\":7,\"name\":\"Ann\"}]\n"), "{table}");
        }
    }
}
