//! Parses the text of a config, which is YAML or JSON with comments.

use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ParseStringErrorKind, ast};
use serde_json::{Map, Value};

use super::policy::BLOCKS;

/// What is wrong at one place in a config file.
#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    #[error("the text is not UTF-8. Save the file as UTF-8.")]
    NotUtf8,
    #[error("{cause} (column {column}). Correct the JSON there.")]
    Json { cause: String, column: usize },
    #[error("{cause} (column {column}). Write each backslash twice.")]
    JsonEscape { cause: String, column: usize },
    #[error("{0}. Correct the YAML there; quote a value that starts with * or has a colon.")]
    Yaml(String),
    #[error("duplicate mapping key: {0}. Merge the two.")]
    YamlKeyTwice(String),
    #[error("\"{0}\" is defined twice, differently. Rename or remove one.")]
    DefinedTwice(String),
    #[error("the file must hold keys and values, such as servers: {{…}}.")]
    NoYamlMapping,
    #[error("the file must hold a JSON object, such as {{\"mcpServers\": {{…}}}}.")]
    NoJsonObject,
    #[error("\"{0}\" must be an object with a key for each entry.")]
    NotABlock(String),
    #[error("\"{0}\" is not a policy block here. Those stand at the top level: {blocks}. Settings such as validateArgs stand under toolGuardian.", blocks = BLOCKS.join(", "))]
    MisplacedPolicy(String),
    #[error(
        "version 1 is mcp-slim-guard's old format. Write version: 2, remove any compressor block, and choose the \
         tools' form with `tool-guardian start --mode`."
    )]
    OldVersion,
    #[error("this version is not known. Write version: 2.")]
    UnknownVersion,
    #[error(
        "compressor is no longer a setting. Remove the block, and choose the tools' form with `tool-guardian start \
         --mode`."
    )]
    Compressor,
}

/// A mistake with the number of its line.
type Placed = (usize, Mistake);

pub fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["yml", "yaml"].iter().any(|yaml| extension.eq_ignore_ascii_case(yaml)))
}

/// Returns the first line that has `key` before a colon.
pub(super) fn line_of_key(text: &str, key: &str) -> usize {
    let is_key = |at: &usize| text[at + key.len()..].trim_start_matches(['"', '\'', ' ']).starts_with(':');
    line_at(text, text.match_indices(key).map(|(at, _)| at).find(is_key).unwrap_or(0))
}

pub(super) fn yaml(text: &str) -> Result<Value, Placed> {
    require_utf8(text)?;
    // `mode: off` must stay a word, and a snippet of the file could show a secret.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line() as usize);
        match error {
            serde_saphyr::Error::DuplicateMappingKey { key, .. } => {
                (line, Mistake::YamlKeyTwice(key.unwrap_or_default()))
            }
            other => (line, Mistake::Yaml(other.to_string())),
        }
    })
}

pub(super) fn json(text: &str) -> Result<Value, Placed> {
    require_utf8(text)?;
    // A missing comma or a stray backslash changes what a command line means, so neither is guessed at.
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
        let cause = error.kind().to_string();
        let column = error.column_display();
        let mistake = if is_bad_escape(error.kind()) {
            Mistake::JsonEscape { cause, column }
        } else {
            Mistake::Json { cause, column }
        };
        (line_at(text, error.range().start), mistake)
    })?;
    parsed.value.map_or(Ok(Value::Null), |value| without_repeats(value, text))
}

fn is_bad_escape(kind: &ParseErrorKind) -> bool {
    use ParseStringErrorKind::{
        InvalidEscape, InvalidEscapeInDoubleQuoteString, InvalidEscapeInSingleQuoteString, InvalidUnicodeEscapeSequence,
    };
    matches!(
        kind,
        ParseErrorKind::String(
            InvalidEscape
                | InvalidEscapeInSingleQuoteString
                | InvalidEscapeInDoubleQuoteString
                | InvalidUnicodeEscapeSequence(_)
        )
    )
}

fn require_utf8(text: &str) -> Result<(), Placed> {
    match text.find([char::REPLACEMENT_CHARACTER, '\0']) {
        Some(offset) => Err((line_at(text, offset), Mistake::NotUtf8)),
        None => Ok(()),
    }
}

/// Of a key given twice the last would win, and the first might be a rule.
fn without_repeats(value: ast::Value, text: &str) -> Result<Value, Placed> {
    let ast::Value::Object(object) = value else { return Ok(value.into()) };
    let mut members = Map::new();
    for property in object.properties {
        let start = property.start();
        let name = property.name.into_string();
        let value = without_repeats(property.value, text)?;
        let is_lost = |earlier: &Value| *earlier != value && !(is_comment_key(&name) && earlier.is_string());
        if members.get(&name).is_some_and(is_lost) {
            return Err((line_at(text, start), Mistake::DefinedTwice(name)));
        }
        members.insert(name, value);
    }
    Ok(members.into())
}

/// JSON's users write comments under keys such as `//` and `_comment`.
pub fn is_comment_key(key: &str) -> bool {
    let word = key.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    key.starts_with(['/', '#'])
        || ["comment", "comments"].contains(&word.as_str())
        || word.is_empty() && !key.contains('*')
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
