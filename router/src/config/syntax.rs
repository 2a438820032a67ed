//! From the text of a config, JSON with comments or YAML, to its top-level members.

use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};

/// A line, and what is wrong there.
type Mistake = (usize, String);

pub(super) fn value(text: &str, is_yaml: bool) -> Result<Value, Mistake> {
    if let Some(offset) = text.find([char::REPLACEMENT_CHARACTER, '\0']) {
        return Err((line_at(text, offset), "the text is not UTF-8. Save the file as UTF-8.".to_owned()));
    }
    if is_yaml { yaml(text) } else { json(text) }
}

pub(crate) fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["yml", "yaml"].iter().any(|yaml| extension.eq_ignore_ascii_case(yaml)))
}

pub(super) fn members(text: &str, is_yaml: bool) -> Result<Map<String, Value>, Mistake> {
    match value(text, is_yaml)? {
        Value::Object(members) => Ok(members),
        _ if is_yaml => Err((1, "the file must hold keys and values, such as servers: {…}.".to_owned())),
        _ => Err((1, r#"the file must hold a JSON object, such as {"mcpServers": {…}}."#.to_owned())),
    }
}

/// The first line that has `key` before a colon.
pub(super) fn line_of_key(text: &str, key: &str) -> usize {
    let is_key = |at: &usize| text[at + key.len()..].trim_start_matches(['"', '\'', ' ']).starts_with(':');
    line_at(text, text.match_indices(key).map(|(at, _)| at).find(is_key).unwrap_or(0))
}

pub(super) fn defined_twice(name: &str) -> String {
    format!("\"{name}\" is defined twice, differently. Rename or remove one.")
}

fn yaml(text: &str) -> Result<Value, Mistake> {
    // `mode: off` must stay a word, and a snippet of the file could show a secret.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line() as usize);
        let cause = match error.to_string().split_once(", set DuplicateKeyPolicy") {
            Some((repeated, _)) => format!("{repeated}. Merge the two."),
            None => format!("{error}. Correct the YAML there; quote a value that starts with * or has a colon."),
        };
        (line, cause)
    })
}

fn json(text: &str) -> Result<Value, Mistake> {
    // A missing comma or a stray backslash changes what a command line means, so neither is guessed at.
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
        let cause = error.kind().to_string();
        let fix = if cause.contains("escape") { "Write each backslash twice." } else { "Correct the JSON there." };
        (line_at(text, error.range().start), format!("{cause} (column {}). {fix}", error.column_display()))
    })?;
    parsed.value.map_or(Ok(Value::Null), |value| without_repeats(value, text))
}

/// Of a key given twice the last would win, and the first might be a rule.
fn without_repeats(value: ast::Value, text: &str) -> Result<Value, Mistake> {
    let ast::Value::Object(object) = value else { return Ok(value.into()) };
    let mut members = Map::new();
    for property in object.properties {
        let (start, name) = (property.start(), property.name.into_string());
        let value = without_repeats(property.value, text)?;
        // A key such as "//" is how JSON's users write comments.
        if name.contains(char::is_alphanumeric)
            && !name.contains("comment")
            && members.get(&name).is_some_and(|earlier| *earlier != value)
        {
            return Err((line_at(text, start), defined_twice(&name)));
        }
        members.insert(name, value);
    }
    Ok(members.into())
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
