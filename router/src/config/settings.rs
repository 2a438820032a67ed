//! The router's own settings. A flag beats a variable, which beats the `toolGuardian` block, which beats the preset.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value};

use super::Flags;
use super::document::Document;
use super::environment::{Environment, switch};

#[derive(Clone)]
pub(crate) struct Settings {
    /// Tokens for the whole surface.
    pub(crate) budget: usize,
    /// Whether the surface may spend its budget on tool names.
    pub(crate) names_tools: bool,
    /// Characters for one server in a listing.
    pub(crate) catalogue_chars: usize,
    pub(crate) description_words: usize,
    pub(crate) describe_detail: Detail,
    pub(crate) hints: bool,
    pub(crate) empty_nudge: bool,
    pub(crate) discovery_limit: usize,
    pub(crate) validate_arguments: bool,
    pub(crate) loop_guard: bool,
    /// Each group's name and selectors.
    pub(crate) groups: Vec<(String, Vec<String>)>,
    pub(crate) log: Option<PathBuf>,
    pub(crate) call_log: Option<PathBuf>,
    pub(crate) state: Option<PathBuf>,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(super) start_timeout: Timeout,
    pub(super) call_timeout: Timeout,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Compact,
    Full,
}

impl Detail {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "compact" => Some(Self::Compact),
            "full" => Some(Self::Full),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Timeout {
    pub(super) value: Duration,
    is_from_variable: bool,
}

impl Timeout {
    /// A server's own limit beats the file's general one, but no variable.
    pub(super) fn beside(self, own: Option<Duration>) -> Duration {
        own.filter(|_| !self.is_from_variable).unwrap_or(self.value)
    }
}

/// How to read one kind of value, and what to ask for when that fails.
struct Kind<T>(fn(&str) -> Option<T>, &'static str);

const SWITCH: Kind<bool> = Kind(switch, "true or false (1 or 0)");
const COUNT: Kind<usize> = Kind(count, "a whole number");
const SECONDS: Kind<Duration> = Kind(seconds, "a number of seconds above 0");
const DETAIL: Kind<Detail> = Kind(Detail::parse, "compact or full");
const IS_SMALL: Kind<bool> = Kind(is_small_preset, "default or small");

impl Settings {
    pub(super) fn resolve(
        flags: &Flags,
        document: Option<&Document>,
        environment: &Environment,
        notes: &mut Vec<String>,
    ) -> Self {
        let block = document.map(|document| document.settings.clone()).unwrap_or_default();
        let mut from = Sources { block, document, environment, notes };
        let small = from.get("TOOL_GUARDIAN_PRESET", "preset", IS_SMALL).unwrap_or(false);
        let by_preset = |usual: usize, for_small: usize| if small { for_small } else { usual };
        let raw_results = from.variable("TOOL_GUARDIAN_RAW_RESULTS", &SWITCH).unwrap_or(false);
        let budget = from.get("TOOL_GUARDIAN_BUDGET", "budget", COUNT);
        let catalogue_chars =
            from.get("TOOL_GUARDIAN_CATALOGUE_CHARS", "catalogueChars", COUNT).unwrap_or(by_preset(0, 1500));
        let settings = Self {
            budget: flags.budget.or(budget).unwrap_or(by_preset(680, 400)),
            names_tools: !small,
            catalogue_chars: if catalogue_chars == 0 { usize::MAX } else { catalogue_chars },
            description_words: from
                .get("TOOL_GUARDIAN_DESC_WORDS", "descWords", COUNT)
                .unwrap_or(by_preset(12, 6))
                .max(1),
            describe_detail: from
                .get("TOOL_GUARDIAN_DESCRIBE_DETAIL", "describeDetail", DETAIL)
                .unwrap_or(Detail::Compact),
            hints: from.get("TOOL_GUARDIAN_HINTS", "hints", SWITCH).unwrap_or(!raw_results),
            empty_nudge: from.get("TG_EMPTY_NUDGE", "emptyNudge", SWITCH).unwrap_or(!raw_results),
            discovery_limit: from.key("discoveryLimit", &COUNT).filter(|limit| *limit > 0).unwrap_or(8),
            validate_arguments: from.get("TG_VALIDATE_ARGS", "validateArgs", SWITCH).unwrap_or(true),
            loop_guard: from.get("TG_LOOP_GUARD", "loopGuard", SWITCH).unwrap_or(true),
            groups: from.groups(),
            log: from.path("TOOL_GUARDIAN_LOG", "log", None),
            call_log: from.path("TOOL_GUARDIAN_CALL_LOG", "callLog", Some("calls.jsonl")),
            state: from.path("TOOL_GUARDIAN_STATE", "state", Some("state.json")),
            cache_dir: from.path("TOOL_GUARDIAN_CACHE_DIR", "cacheDir", Some("cache")),
            start_timeout: from.timeout("TOOL_GUARDIAN_START_TIMEOUT", "startTimeout", 90),
            call_timeout: from.timeout("TOOL_GUARDIAN_CALL_TIMEOUT", "callTimeout", 120),
        };
        for key in from.block.keys() {
            from.notes.push(format!("warning: toolGuardian.{key} is not a setting and is ignored; check its spelling"));
        }
        settings
    }
}

struct Sources<'a> {
    /// Keys are taken out as they are read, which leaves the unknown ones.
    block: Map<String, Value>,
    document: Option<&'a Document>,
    environment: &'a Environment,
    notes: &'a mut Vec<String>,
}

impl Sources<'_> {
    fn get<T>(&mut self, variable: &str, key: &str, kind: Kind<T>) -> Option<T> {
        let from_file = self.key(key, &kind);
        self.variable(variable, &kind).or(from_file)
    }

    fn variable<T>(&mut self, name: &str, kind: &Kind<T>) -> Option<T> {
        let value = kind.0(self.environment.filled(name)?);
        self.or_warn(value, name, kind.1)
    }

    fn key<T>(&mut self, key: &str, kind: &Kind<T>) -> Option<T> {
        let value = scalar(&self.take(key)?).and_then(|text| kind.0(&text));
        self.or_warn(value, &format!("toolGuardian.{key}"), kind.1)
    }

    fn take(&mut self, key: &str) -> Option<Value> {
        self.block.shift_remove(key).filter(|value| !value.is_null())
    }

    fn or_warn<T>(&mut self, value: Option<T>, name: &str, expected: &str) -> Option<T> {
        if value.is_none() {
            self.notes.push(format!("warning: {name} is ignored: it must be {expected}"));
        }
        value
    }

    fn timeout(&mut self, variable: &str, key: &str, default_seconds: u64) -> Timeout {
        let from_file = self.key(key, &SECONDS);
        let from_variable = self.variable(variable, &SECONDS);
        let value = from_variable.or(from_file).unwrap_or(Duration::from_secs(default_seconds));
        Timeout { value, is_from_variable: from_variable.is_some() }
    }

    /// `None` where the user switched the file off with an empty value.
    fn path(&mut self, variable: &str, key: &str, default_name: Option<&str>) -> Option<PathBuf> {
        let from_file = self.key(key, &Kind(|text| Some(text.to_owned()), "a path"));
        match (self.environment.get(variable), from_file.as_deref(), self.document) {
            (Some(""), ..) | (None, Some("" | "false"), _) => None,
            (Some(path), ..) => Some(self.environment.absolute(path)),
            (None, Some(path), Some(document)) => Some(document.folder().join(self.environment.expand_home(path))),
            _ => Some(self.environment.data_dir().join(default_name?)),
        }
    }

    fn groups(&mut self) -> Vec<(String, Vec<String>)> {
        let Some(groups) = self.take("groups") else { return Vec::new() };
        let selectors = |value: &Value| match value {
            Value::Array(items) => items.iter().map(scalar).collect(),
            one => scalar(one).map(|selector| vec![selector]),
        };
        let groups = groups
            .as_object()
            .and_then(|groups| groups.iter().map(|(name, value)| Some((name.clone(), selectors(value)?))).collect());
        self.or_warn(groups, "toolGuardian.groups", r#"an object such as {"web": ["playwright", "github.search_*"]}"#)
            .unwrap_or_default()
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

fn is_small_preset(text: &str) -> Option<bool> {
    ["default", "small"].iter().position(|name| text.trim().eq_ignore_ascii_case(name)).map(|index| index == 1)
}
