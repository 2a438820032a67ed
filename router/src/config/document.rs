//! The config file as the user typed it: its blocks, before variables and defaults apply.

use std::path::{Path, PathBuf};

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde_json::{Map, Value};

use super::ConfigError;

pub(super) struct Document {
    pub(super) path: PathBuf,
    pub(super) servers: Map<String, Value>,
    pub(super) settings: Map<String, Value>,
}

/// A byte offset in the file, and what is wrong there.
type Mistake = (usize, String);

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = super::read_text(path)?;
        Self::parse(path, &text).map_err(|(offset, cause)| {
            let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            ConfigError::Broken { path: path.to_owned(), line, cause }
        })
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn parse(path: &Path, text: &str) -> Result<Self, Mistake> {
        if let Some(offset) = text.find([char::REPLACEMENT_CHARACTER, '\0']) {
            return Err((offset, "the text is not UTF-8. Save the file as UTF-8.".to_owned()));
        }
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
            (error.range().start, format!("{cause} (column {}). {fix}", error.column_display()))
        })?;
        let Some(ast::Value::Object(root)) = parsed.value else {
            return Err((0, r#"the file must hold a JSON object, such as {"mcpServers": {…}}."#.to_owned()));
        };
        let mut document = Self { path: path.to_owned(), servers: Map::new(), settings: Map::new() };
        for property in root.properties {
            match property.name.as_str() {
                "mcpServers" | "servers" => add_block(&mut document.servers, property)?,
                "toolGuardian" => add_block(&mut document.settings, property)?,
                "groups" => drop(document.settings.insert("groups".to_owned(), property.value.into())),
                // The file may be a client's, with settings of its own.
                _ => {}
            }
        }
        Ok(document)
    }
}

fn add_block(block: &mut Map<String, Value>, property: ast::ObjectProp) -> Result<(), Mistake> {
    let members = match property.value {
        ast::Value::Object(object) => object.properties,
        ast::Value::NullKeyword(_) => Vec::new(),
        other => {
            return Err((
                other.start(),
                format!("\"{}\" must be an object with a key for each entry.", property.name.as_str()),
            ));
        }
    };
    for member in members {
        let (start, name, value) = (member.start(), member.name.into_string(), Value::from(member.value));
        if block.get(&name).is_some_and(|earlier| *earlier != value) {
            return Err((start, format!("\"{name}\" is defined twice, differently. Rename or remove one.")));
        }
        block.insert(name, value);
    }
    Ok(())
}
