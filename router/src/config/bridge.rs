//! The DeepSeek Harness bundle's settings, which lie over the config file's and under the variables.

use serde_json::{Map, Value};

use super::document::Document;
use super::environment::Environment;
use super::sources::{Kind, SWITCH, Sources, TEXT, texts};
use super::{Config, ConfigError, Flags, Mode};

#[derive(Clone)]
pub(crate) struct BridgeSettings {
    pub(crate) active_groups: Vec<String>,
    /// Each group's name, and patterns for the host's own tools.
    pub(crate) builtin_groups: Vec<(String, Vec<String>)>,
    pub(crate) allows_activation: bool,
    /// `log`, `nudge` or `deny`. `None` is off.
    pub(crate) bypass_mode: Option<&'static str>,
    pub(crate) shell_tools: Vec<String>,
    pub(crate) repairs_text_calls: bool,
}

const BYPASS_MODE: Kind<&str> = Kind(
    |text| ["off", "log", "nudge", "deny"].into_iter().find(|mode| text.trim().eq_ignore_ascii_case(mode)),
    "off, log, nudge or deny",
);

impl BridgeSettings {
    pub(super) fn resolve(from: &mut Sources) -> Self {
        let from_file = from.list("activeGroups");
        let listed = |text: String| text.split(',').map(str::trim).map(str::to_owned).collect();
        let block = from.take("bypass");
        let mut bypass = from.within("bypass", block);
        let bypass_mode = bypass.get("TOOL_GUARDIAN_BYPASS_MODE", "mode", BYPASS_MODE).unwrap_or("nudge");
        let shell_tools = Some(bypass.list("shellTools")).filter(|tools| !tools.is_empty());
        bypass.warn_of_the_rest();
        Self {
            active_groups: from.variable("TOOL_GUARDIAN_ACTIVE_GROUPS", &TEXT).map_or(from_file, listed),
            builtin_groups: from.groups("builtinGroups"),
            allows_activation: from.key("allowRuntimeActivation", &SWITCH).unwrap_or(true),
            bypass_mode: Some(bypass_mode).filter(|mode| *mode != "off"),
            shell_tools: shell_tools.unwrap_or_else(|| vec!["bash".to_owned(), "pwsh".to_owned()]),
            repairs_text_calls: from.get("TOOL_GUARDIAN_TEXT_CALLS", "textCalls", SWITCH).unwrap_or(true),
        }
    }
}

impl Config {
    /// Having no servers is no error here: the host's own tools still have results to shorten.
    pub(crate) fn of_bridge(mut typed: Map<String, Value>, mut environment: Environment) -> Self {
        typed.retain(|_, value| !is_blank(value));
        let named = typed.shift_remove("configPath").filter(|_| environment.filled("TOOL_GUARDIAN_CONFIG").is_none());
        let config = named.as_ref().and_then(Value::as_str).map(Into::into);
        let (flags, mut notes) = (Flags { config, mode: Some(Mode::Router), ..Flags::default() }, Vec::new());
        if let Some(folders) = typed.shift_remove("skillsDirs").as_ref().and_then(texts) {
            let joined = std::env::join_paths(folders).unwrap_or_default().to_string_lossy().into_owned();
            environment.add_defaults(vec![("TOOL_GUARDIAN_SKILLS".to_owned(), joined)]);
        }
        // The settings that can be read hold even if the rest cannot.
        let (mut document, unreadable) = match super::read_files(&flags, &mut environment, &mut notes) {
            Ok(document) => (document, None),
            Err(ConfigError::NoServers(path)) => (Document::empty(&path), None),
            Err(error) => (Document::empty(&environment.own_config()), Some(error)),
        };
        let servers = typed.shift_remove("mcpServers").map(|servers| ("mcpServers".to_owned(), servers));
        let settings = in_our_keys(typed);
        let members = servers.into_iter().chain([("toolGuardian".to_owned(), settings.clone().into())]);
        let error = match Document::of_members("the tool-guardian settings of DSH".as_ref(), members.collect(), "") {
            Ok(overlay) if !overlay.servers.is_empty() => {
                document.servers = overlay.servers;
                unreadable
            }
            checked => unreadable.or(checked.err()),
        };
        if error.is_some() {
            document.servers.clear();
        }
        let mut config = Self::of_document(&flags, Ok(overlaid(document, settings)), &environment, notes);
        config.error = error.or(config.error.filter(|error| !matches!(error, ConfigError::NoServers(_))));
        config
    }
}

fn overlaid(mut document: Document, settings: Map<String, Value>) -> Document {
    for (key, value) in settings {
        match (document.settings.get_mut(&key), value) {
            (Some(Value::Object(under)), Value::Object(over)) => under.extend(over),
            (_, value) => drop(document.settings.insert(key, value)),
        }
    }
    document
}

/// The bundle of the Python tool-guardian has its own names for some settings.
fn in_our_keys(mut typed: Map<String, Value>) -> Map<String, Value> {
    typed.retain(|key, _| !["python", "eagerStart"].contains(&key.as_str()));
    for (theirs, ours) in [("startTimeoutMs", "startTimeout"), ("callTimeoutMs", "callTimeout"), ("logPath", "log")] {
        if let Some(value) = typed.shift_remove(theirs) {
            typed.insert(ours.to_owned(), value.as_f64().map_or(value, |milliseconds| (milliseconds / 1e3).into()));
        }
    }
    if let Some(Value::Object(ladder)) = typed.get_mut("ladder") {
        if let Some(Value::Object(options)) = ladder.shift_remove("options") {
            ladder.extend(options);
        }
        let skipped = ladder.shift_remove("skipTools").as_ref().and_then(texts).unwrap_or_default();
        let skipped = skipped.iter().map(|tool| ("tools", format!("dsh.{tool}")));
        let all = (ladder.shift_remove("allTools") == Some(false.into())).then(|| ("servers", "dsh".to_owned()));
        for (block, name) in skipped.chain(all) {
            if let Value::Object(block) = ladder.entry(block).or_insert_with(|| Map::new().into()) {
                block.insert(name, false.into());
            }
        }
    }
    if let Some(Value::Object(bypass)) = typed.get_mut("bypass") {
        bypass.retain(|key, value| key != "minNameLength" && !is_blank(value));
    }
    typed
}

/// A patch row must restate every key, so one that is left empty says nothing.
fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value == ""
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}
