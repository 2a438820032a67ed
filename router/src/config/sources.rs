//! Reads one setting at a time from the variables and the config's block. A wrong value gets a warning and is ignored.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value};

use super::document::Document;
use super::environment::{Environment, switch};

/// How to read one kind of value, and what to ask for when that fails.
pub(super) struct Kind<T>(pub(super) fn(&str) -> Option<T>, pub(super) &'static str);

pub(super) const SWITCH: Kind<bool> = Kind(switch, "true or false (1 or 0)");
pub(super) const TEXT: Kind<String> = Kind(|text| Some(text.to_owned()), "text");
pub(super) const COUNT: Kind<usize> = Kind(count, "a whole number");
pub(super) const SECONDS: Kind<Duration> = Kind(seconds, "a number of seconds above 0");

pub(super) struct Sources<'a> {
    /// The block's path in the file, for warnings.
    name: String,
    /// Keys are taken out as they are read, which leaves the unknown ones.
    block: Map<String, Value>,
    document: Option<&'a Document>,
    environment: &'a Environment,
    notes: &'a mut Vec<String>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(
        document: Option<&'a Document>,
        environment: &'a Environment,
        notes: &'a mut Vec<String>,
    ) -> Self {
        let block = document.map(|document| document.settings.clone()).unwrap_or_default();
        Self { name: "toolGuardian".to_owned(), block, document, environment, notes }
    }

    /// For a block inside this one. `false` is short for `{"enabled": false}`.
    pub(super) fn within(&mut self, key: &str, value: Option<Value>) -> Sources<'_> {
        let block = match value {
            Some(Value::Object(block)) => block,
            other => other.into_iter().map(|value| ("enabled".to_owned(), value)).collect(),
        };
        Sources {
            name: format!("{}.{key}", self.name),
            block,
            document: self.document,
            environment: self.environment,
            notes: self.notes,
        }
    }

    pub(super) fn members(&mut self, key: &str) -> Map<String, Value> {
        let Some(value) = self.take(key) else { return Map::new() };
        self.or_warn(value.as_object().cloned(), &format!("{}.{key}", self.name), "an object").unwrap_or_default()
    }

    pub(super) fn list(&mut self, key: &str) -> Vec<String> {
        let Some(value) = self.take(key) else { return Vec::new() };
        self.or_warn(texts(&value), &format!("{}.{key}", self.name), "a list of names").unwrap_or_default()
    }

    /// Each group's name and selectors.
    pub(super) fn groups(&mut self, key: &str) -> Vec<(String, Vec<String>)> {
        let Some(groups) = self.take(key) else { return Vec::new() };
        let groups = groups
            .as_object()
            .and_then(|groups| groups.iter().map(|(name, value)| Some((name.clone(), texts(value)?))).collect());
        let expected = r#"an object such as {"web": ["playwright", "github.search_*"]}"#;
        self.or_warn(groups, &format!("{}.{key}", self.name), expected).unwrap_or_default()
    }

    pub(super) fn note(&mut self, key: &str, remark: &str) {
        self.notes.push(format!("{}.{key} {remark}", self.name));
    }

    pub(super) fn warn_of_the_rest(&mut self) {
        for key in std::mem::take(&mut self.block).keys() {
            self.notes
                .push(format!("warning: {}.{key} is not a setting and is ignored; check its spelling", self.name));
        }
    }

    pub(super) fn get<T>(&mut self, variable: &str, key: &str, kind: Kind<T>) -> Option<T> {
        let from_file = self.key(key, &kind);
        self.variable(variable, &kind).or(from_file)
    }

    pub(super) fn variable<T>(&mut self, name: &str, kind: &Kind<T>) -> Option<T> {
        let value = kind.0(self.environment.filled(name)?);
        self.or_warn(value, name, kind.1)
    }

    pub(super) fn key<T>(&mut self, key: &str, kind: &Kind<T>) -> Option<T> {
        let value = scalar(&self.take(key)?).and_then(|text| kind.0(&text));
        self.or_warn(value, &format!("{}.{key}", self.name), kind.1)
    }

    pub(super) fn take(&mut self, key: &str) -> Option<Value> {
        self.block.shift_remove(key).filter(|value| !value.is_null())
    }

    pub(super) fn or_warn<T>(&mut self, value: Option<T>, name: &str, expected: &str) -> Option<T> {
        if value.is_none() {
            self.notes.push(format!("warning: {name} is ignored: it must be {expected}"));
        }
        value
    }

    /// `None` where the user switched the file off with an empty value.
    pub(super) fn path(&mut self, variable: &str, key: &str, default_name: Option<&str>) -> Option<PathBuf> {
        let from_file = self.key(key, &Kind(|text| Some(text.to_owned()), "a path"));
        match (self.environment.get(variable), from_file.as_deref(), self.document) {
            (Some(""), ..) | (None, Some("" | "false"), _) => None,
            (Some(path), ..) => Some(self.environment.absolute(path)),
            (None, Some(path), Some(document)) => Some(document.folder().join(self.environment.expand_home(path))),
            _ => Some(self.environment.data_dir().join(default_name?)),
        }
    }
}

/// People write `8080` for `"8080"`, and the reverse.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub(super) fn seconds(text: &str) -> Option<Duration> {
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

/// A list, or one item written without the brackets.
pub(super) fn texts(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => items.iter().map(scalar).collect(),
        one => scalar(one).map(|text| vec![text]),
    }
}
