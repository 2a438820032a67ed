//! A value in `env` or `headers` that a program prints, such as a password manager.

use std::path::PathBuf;

use serde_json::Value;

use super::entry::{Entry, EntryMistake};
use super::{Document, Environment};

const EXPECTED: &str = r#"a string, or {"command": ["program", "argument"]} with an optional "prefix""#;

#[derive(Clone, PartialEq)]
pub struct SecretCommand {
    /// The name of the variable or the header.
    pub name: String,
    pub program: PathBuf,
    pub args: Vec<String>,
    /// This goes before what the program prints, as `Bearer ` does.
    pub prefix: String,
    /// It runs in the config's folder.
    pub folder: PathBuf,
    /// It gets these on top of the router's own variables.
    pub dotenv: Vec<(String, String)>,
}

/// `block` is `env` or `headers`.
pub(super) fn resolve(
    (block, name): (&str, &str),
    typed: &Value,
    expand: &mut impl FnMut(&str) -> String,
    (document, environment): (&Document, &Environment),
) -> Result<SecretCommand, EntryMistake> {
    let mistake = || EntryMistake::wrong_value(format!("{block}.{name}"), EXPECTED);
    let fields = typed.as_object().filter(|fields| fields.keys().all(|key| key == "command" || key == "prefix"));
    let fields = Entry(fields.ok_or_else(mistake)?);
    let words = fields.list("command").map_err(|_| mistake())?;
    let (program, args) = words.split_first().filter(|(program, _)| !program.trim().is_empty()).ok_or_else(mistake)?;
    let prefix = fields.field("prefix").map_or(Some(""), Value::as_str).ok_or_else(mistake)?;
    Ok(SecretCommand {
        name: name.to_owned(),
        program: environment.expand_home(expand(program)),
        args: args.iter().map(|arg| expand(arg)).collect(),
        prefix: expand(prefix),
        folder: environment.absolute(document.folder()),
        dotenv: environment.of_dotenv().clone().into_iter().collect(),
    })
}

impl SecretCommand {
    pub(super) fn words(&self) -> Value {
        serde_json::json!([self.name, self.program.to_string_lossy(), self.args])
    }
}
