//! Rewrites lists and dictionaries as Python prints them, such as `[{'id': 1, 'paid': True}]`, as JSON.

use tool_guardian_core::json::{self, Json, JsonBuf};
use tool_guardian_core::string_literal::StringLiteral;

use super::{LONGEST_MARGIN_BYTES, cut_json};

/// Returns the JSON with the text that followed the value, or `None` if `data` does not start with such a value.
pub(super) fn to_json(data: &str) -> Option<String> {
    match rewritten(data)? {
        (json, rest, true) => (rest.len() <= LONGEST_MARGIN_BYTES && Json::parse(&json).is_some()).then(|| json + rest),
        (json, rest, false) => cut_json::closed(&json).filter(|_| rest.len() < json.len()),
    }
}

/// Returns the JSON for a text that is one whole list or dictionary, and nothing else.
pub fn python_data_as_json(text: &str) -> Option<JsonBuf> {
    let (json, rest, _) = rewritten(Some(text.trim()).filter(|data| data.starts_with(['[', '{']))?)?;
    Json::parse(&json).filter(|_| rest.is_empty()).map(Json::to_buf)
}

/// Rewrites the first value, as far as it goes, and returns that, the text that is left, and whether the value ended.
fn rewritten(data: &str) -> Option<(String, &str, bool)> {
    let mut json = String::new();
    let mut depth = 0_usize;
    let mut rest = data;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match first {
            '[' | '(' | '{' => {
                depth += 1;
                json.push(if first == '{' { '{' } else { '[' });
            }
            ']' | ')' | '}' => {
                depth = depth.checked_sub(1)?;
                // A tuple of one item has a comma after it.
                json.truncate(json.trim_end_matches(',').len());
                json.push(if first == '}' { '}' } else { ']' });
            }
            ',' | ':' => json.push(first),
            '\'' | '"' => {
                let literal = StringLiteral::at_start_of(rest);
                let Some(literal_length) = literal.length else { break };
                json::push_quoted(&mut json, &literal.value);
                length = literal_length;
            }
            _ if first.is_whitespace() => {}
            _ => {
                length = atom_length(rest);
                push_atom(&mut json, rest[..length].trim_end(), rest[length..].starts_with(':'))?;
            }
        }
        rest = &rest[length..];
        if depth == 0 {
            return Some((json, rest, true));
        }
    }
    Some((json, rest, false))
}

/// An atom is a number, a constant or an object such as `Decimal('1.5')`. Any other word shows that this is no data.
fn push_atom(json: &mut String, atom: &str, is_key: bool) -> Option<()> {
    let constant = match atom {
        "None" => Some("null"),
        "True" => Some("true"),
        "False" => Some("false"),
        _ => Json::parse(atom).filter(|value| value.is_number()).map(Json::as_str),
    };
    match constant {
        Some(constant) if !is_key => json.push_str(constant),
        None if !atom.ends_with([')', '>', '\'', '"']) && !["nan", "inf", "-inf"].contains(&atom) => return None,
        _ => json::push_quoted(json, atom),
    }
    Some(())
}

/// An atom ends at a comma, a colon or a closing bracket that is not its own.
fn atom_length(source: &str) -> usize {
    let mut depth = 0_usize;
    let mut at = 0;
    while let Some(character) = source[at..].chars().next() {
        match character {
            ',' | ':' | ')' | ']' | '}' if depth == 0 => break,
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth = depth.saturating_sub(1),
            '\'' | '"' => at += StringLiteral::at_start_of(&source[at..]).length.unwrap_or(source.len() - at) - 1,
            _ => {}
        }
        at += character.len_utf8();
    }
    at
}

#[cfg(test)]
mod tests {
    use super::to_json;

    #[test]
    fn values_keep_their_meaning_and_objects_become_their_text() {
        let printed =
            r#"[{'a': "it's", 'b': 'x\n\'\xe9', 1: (None,), 'c': Decimal('1,5)'), 'd': b'\x00', 'e': 1.10}, True] ok"#;
        let json = r#"[{"a":"it's","b":"x\n'é","1":[null],"c":"Decimal('1,5)')","d":"b'\\x00'","e":1.10},true] ok"#;
        assert_eq!(to_json(printed).unwrap(), json);
        assert_eq!(to_json("[INFO] started"), None);
    }
}
