//! Reads indented JSON in whose strings a server left quotes unescaped, as in `"name": "A 65" screen",`.
//!
//! Indented JSON has one member on each line, so the last quote of the line ends the value, and nothing is guessed.

use tool_guardian_core::json::Json;

use super::cut_json;

/// Returns `None` if that is not what is wrong with the text.
pub(super) fn escaped(data: &str) -> Option<String> {
    if !data.get(1..)?.starts_with(['\n', '\r']) {
        return None;
    }
    let json: String =
        data.split_inclusive('\n').map(|line| escaped_line(line).unwrap_or_else(|| line.to_owned())).collect();
    if json.len() == data.len() {
        None
    } else if Json::parse(&json).is_some() {
        Some(json)
    } else {
        cut_json::closed(&json)
    }
}

fn escaped_line(line: &str) -> Option<String> {
    let (key, rest) = line.split_once("\": \"")?;
    let (value, end) = rest.rsplit_once('"').filter(|(_, end)| matches!(end.trim_end(), "" | ","))?;
    // A line with several members has a key among its quotes.
    if !value.contains('"') || value.contains("\", \"") || Json::parse(&format!("\"{value}\"")).is_some() {
        return None;
    }
    Some(format!("{key}\": \"{}\"{end}", value.replace("\\\"", "\"").replace('"', "\\\"")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_quotes_inside_a_value_are_escaped() {
        let json = super::escaped("{\n  \"a\": \"A 65\" screen\",\n  \"b\": \"x \\\"y\\\"\"\n}").unwrap();
        assert_eq!(json, "{\n  \"a\": \"A 65\\\" screen\",\n  \"b\": \"x \\\"y\\\"\"\n}");
    }
}
