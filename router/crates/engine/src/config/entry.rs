//! Reads the fields of one entry of `mcpServers`. No mistake repeats a value, which may be secret.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::{Map, Value};

use super::environment::{Environment, switch};
use super::expand::Expansion;
use super::reader::{scalar, seconds, texts};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EntryMistake {
    #[error(r#"it must be an object with a "command""#)]
    NotAnObject,
    #[error(r#""{key}" must be {expected}"#)]
    WrongValue { key: String, expected: &'static str },
    #[error("a header's name has characters that HTTP does not allow")]
    HeaderName,
    #[error("the header {name} must be {expected}")]
    HeaderValue { name: String, expected: &'static str },
    #[error(r#""url" is no address while {0} is not set"#)]
    UrlNeedsVariable(String),
    #[error(r#""sandbox" has the key {0}, and takes only "read", "write" and "network""#)]
    SandboxKey(String),
    #[error(r#"a server with a "url" runs elsewhere, and cannot have a "sandbox""#)]
    SandboxForRemote,
    #[error(r#""fixedArgs" has no value while {0} is not set"#)]
    FixedArgumentNeedsVariable(String),
}

impl EntryMistake {
    pub(super) fn wrong_value(key: impl Into<String>, expected: &'static str) -> Self {
        Self::WrongValue { key: key.into(), expected }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a>(pub(super) &'a Map<String, Value>);

impl<'a> Entry<'a> {
    /// A field that is `null` counts as missing.
    pub(super) fn field(self, key: &str) -> Option<&'a Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    pub(super) fn list(self, key: &str) -> Result<Vec<String>, EntryMistake> {
        let Some(value) = self.field(key) else { return Ok(Vec::new()) };
        let items = value.as_array().and_then(|items| items.iter().map(scalar).collect());
        items.ok_or_else(|| EntryMistake::wrong_value(key, r#"a list of strings, such as ["one", "two"]"#))
    }

    /// Reads the first of `keys` that is there.
    pub(super) fn timeout(self, keys: &[&str]) -> Result<Option<Duration>, EntryMistake> {
        let Some((key, value)) = keys.iter().find_map(|key| Some((key, self.field(key)?))) else { return Ok(None) };
        match scalar(value).and_then(|text| seconds(&text)) {
            Some(time) => Ok(Some(time)),
            None => Err(EntryMistake::wrong_value(*key, "a number of seconds above 0")),
        }
    }

    /// Reads `env_vars`, in which a variable is its name, or an object with a `name`.
    pub(super) fn inherited_variables(self) -> impl Iterator<Item = String> {
        let listed = self.field("env_vars").and_then(Value::as_array).into_iter().flatten();
        listed.filter_map(|item| item.as_str().or(item["name"].as_str())).map(str::to_owned)
    }

    /// Reads `env_http_headers`, which gives each header the name of a variable.
    pub(super) fn headers_from_variables(self) -> impl Iterator<Item = (&'a String, &'a str)> {
        let headers = self.field("env_http_headers").and_then(Value::as_object).into_iter().flatten();
        headers.filter_map(|(header, variable)| Some((header, variable.as_str()?)))
    }

    pub(super) fn expansion(self) -> Expansion {
        Expansion { needs_braces: self.0.get("bareVariables") == Some(&Value::Bool(false)), ..Expansion::default() }
    }
}

pub(super) fn flag(entry: &Value, key: &str) -> Option<bool> {
    switch(&scalar(entry.get(key)?)?)
}

pub(super) fn is_disabled(entry: &Value) -> bool {
    flag(entry, "disabled") == Some(true) || flag(entry, "enabled") == Some(false)
}

/// An entry without `clients` is for every client.
pub fn is_for_client(entry: &Value, client: &str) -> bool {
    texts(&entry["clients"]).is_none_or(|clients| clients.iter().any(|listed| listed == client))
}

/// Returns the variables that an entry refers to. A name that is not set and may be no variable at all, such as one
/// of a shell script's own, is left out.
pub fn variables_in(entry: &Value, environment: &Environment) -> Vec<String> {
    let Some(fields) = entry.as_object() else { return Vec::new() };
    let keys = ["command", "args", "env", "cwd", "url", "headers", "oauth", "sandbox", "fixedArgs"];
    let text = keys.map(|key| entry[key].to_string()).join(" ");
    let names = RefCell::new(Vec::new());
    Entry(fields).expansion().expand(&text, &|name| {
        names.borrow_mut().push(name.trim_start_matches("env:").to_owned());
        None
    });
    let is_variable = |name: &String| {
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_always_given = ["HOME", "PATH"].contains(&name.as_str()) && !text.contains(&format!("env:{name}"));
        let has_braces = text.contains(&format!("{{{name}")) || text.contains(&format!("env:{name}"));
        let is_in_capitals = name.len() > 2 && *name == name.to_uppercase();
        is_name && !is_always_given && (environment.get(name).is_some() || has_braces || is_in_capitals)
    };
    let mut variables: Vec<_> = names.into_inner().into_iter().filter(is_variable).collect();
    variables.extend(Entry(fields).inherited_variables());
    variables.extend(Entry(fields).headers_from_variables().map(|(_, variable)| variable.to_owned()));
    variables
}
