//! Reads one setting at a time from the variables and the config's block. A wrong value gets a warning and is ignored.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value};

use super::Note;
use super::document::Document;
use super::environment::{Environment, switch};

/// How to read one kind of value, and what to ask for when that fails.
pub struct ValueKind<T> {
    pub parse: fn(&str) -> Option<T>,
    pub expected: &'static str,
}

pub const SWITCH: ValueKind<bool> = ValueKind { parse: switch, expected: "true or false (1 or 0)" };
pub const TEXT: ValueKind<String> = ValueKind { parse: |text| Some(text.to_owned()), expected: "text" };
pub const COUNT: ValueKind<usize> = ValueKind { parse: count, expected: "a whole number" };
pub const SECONDS: ValueKind<Duration> = ValueKind { parse: seconds, expected: "a number of seconds above 0" };
pub(super) const IDLE_TIMEOUT: ValueKind<Option<Duration>> = ValueKind {
    parse: |text| if switch(text) == Some(false) { Some(None) } else { seconds(text).map(Some) },
    expected: "a number of seconds, or 0 for never",
};

pub struct SettingsReader<'a> {
    /// The block's path in the file, for warnings.
    name: String,
    /// Keys are taken out as they are read, which leaves the unknown ones.
    block: Map<String, Value>,
    pub(super) document: Option<&'a Document>,
    pub(super) environment: &'a Environment,
    pub(super) notes: &'a mut Vec<Note>,
}

impl<'a> SettingsReader<'a> {
    pub fn new(document: Option<&'a Document>, environment: &'a Environment, notes: &'a mut Vec<Note>) -> Self {
        let block = document.map(|document| document.settings.clone()).unwrap_or_default();
        Self { name: "toolGuardian".to_owned(), block, document, environment, notes }
    }

    /// Returns the reader for a block inside this one. `false` is short for `{"enabled": false}`.
    pub fn within(&mut self, key: &str, value: Option<Value>) -> SettingsReader<'_> {
        let block = match value {
            Some(Value::Object(block)) => block,
            other => other.into_iter().map(|value| ("enabled".to_owned(), value)).collect(),
        };
        SettingsReader {
            name: format!("{}.{key}", self.name),
            block,
            document: self.document,
            environment: self.environment,
            notes: self.notes,
        }
    }

    pub fn members(&mut self, key: &str) -> Map<String, Value> {
        let Some(value) = self.take(key) else { return Map::new() };
        self.or_warn(value.as_object().cloned(), &format!("{}.{key}", self.name), "an object").unwrap_or_default()
    }

    pub fn list(&mut self, key: &str) -> Vec<String> {
        let Some(value) = self.take(key) else { return Vec::new() };
        self.or_warn(texts(&value), &format!("{}.{key}", self.name), "a list of names").unwrap_or_default()
    }

    /// Reads each group's name and selectors.
    pub fn groups(&mut self, key: &str) -> Vec<(String, Vec<String>)> {
        let Some(groups) = self.take(key) else { return Vec::new() };
        let groups = groups
            .as_object()
            .and_then(|groups| groups.iter().map(|(name, value)| Some((name.clone(), texts(value)?))).collect());
        let expected = r#"an object such as {"web": ["playwright", "github.search_*"]}"#;
        self.or_warn(groups, &format!("{}.{key}", self.name), expected).unwrap_or_default()
    }

    pub fn note(&mut self, key: &str, remark: &str) {
        self.notes.push(Note::Info(format!("{}.{key} {remark}", self.name)));
    }

    pub(super) fn unread(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.block.iter()
    }

    pub fn warn_of_unknown_keys(&mut self) {
        for key in std::mem::take(&mut self.block).keys() {
            let problem = format!("{}.{key} is not a setting and is ignored", self.name);
            self.notes.push(Note::warning_with_fix(problem, "check its spelling"));
        }
    }

    /// Reads a setting that has both a variable and a key. The variable wins.
    pub fn get<T>(&mut self, variable: &str, key: &str, kind: ValueKind<T>) -> Option<T> {
        let from_file = self.key(key, &kind);
        self.variable(variable, &kind).or(from_file)
    }

    pub fn variable<T>(&mut self, name: &str, kind: &ValueKind<T>) -> Option<T> {
        let value = (kind.parse)(self.environment.filled(name)?);
        self.or_warn(value, name, kind.expected)
    }

    pub fn key<T>(&mut self, key: &str, kind: &ValueKind<T>) -> Option<T> {
        let value = scalar(&self.take(key)?).and_then(|text| (kind.parse)(&text));
        self.or_warn(value, &format!("{}.{key}", self.name), kind.expected)
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.block.shift_remove(key).filter(|value| !value.is_null())
    }

    fn or_warn<T>(&mut self, value: Option<T>, name: &str, expected: &str) -> Option<T> {
        if value.is_none() {
            self.notes.push(Note::warning(format!("{name} is ignored: it must be {expected}")));
        }
        value
    }

    /// Returns `None` where the user switched the file off with an empty value.
    pub fn path(&mut self, variable: &str, key: &str, default_name: Option<&str>) -> Option<PathBuf> {
        let from_file = self.key(key, &ValueKind { expected: "a path", ..TEXT });
        match (self.environment.get(variable), from_file.as_deref(), self.document) {
            (Some(""), ..) | (None, Some("" | "false"), _) => None,
            (Some(path), ..) => Some(self.environment.absolute(path)),
            (None, Some(path), Some(document)) => Some(document.folder().join(self.environment.expand_home(path))),
            _ => Some(self.environment.data_dir().join(default_name?)),
        }
    }
}

/// People write `8080` for `"8080"`, and the reverse.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn seconds(text: &str) -> Option<Duration> {
    // Ten years stands for "no limit", and still fits in an `Instant`.
    const LONGEST: f64 = 10.0 * 365.0 * 86_400.0;
    let seconds = text.trim().parse::<f64>().ok().filter(|seconds| *seconds > 0.0)?;
    Some(Duration::from_secs_f64(seconds.min(LONGEST)))
}

fn count(text: &str) -> Option<usize> {
    text.trim()
        .parse::<f64>()
        .ok()
        .filter(|number| *number >= 0.0 && number.fract() == 0.0)
        .map(|number| number as usize)
}

/// Reads a list, or one item written without the brackets.
pub fn texts(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => items.iter().map(scalar).collect(),
        one => scalar(one).map(|text| vec![text]),
    }
}
