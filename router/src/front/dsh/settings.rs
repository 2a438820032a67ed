//! The bundle's settings. Those that the user gives in DSH beat the config file's, and variables beat both.

use serde_json::{Map, Value};
use tool_guardian_core::choice;
use tool_guardian_engine::config::reader::{COUNT, SWITCH, SettingsReader, TEXT, ValueKind, texts};
use tool_guardian_engine::config::{Config, ConfigError, ConfigFiles, Document, Environment, Flags, Mode};

const BYPASS_MODE: ValueKind<&str> = ValueKind {
    parse: |text| ["off", "log", "nudge", "deny"].into_iter().find(|mode| text.trim().eq_ignore_ascii_case(mode)),
    expected: "off, log, nudge or deny",
};

pub(crate) struct DshSettings {
    /// The groups that are active in every conversation.
    pub(super) active_groups: Vec<String>,
    /// Each group's name, and patterns for the built-ins in it.
    pub(super) builtin_groups: Vec<(String, Vec<String>)>,
    pub(super) allows_activation: bool,
    /// This is `log`, `nudge` or `deny`, or `None` for off.
    pub(super) bypass_mode: Option<&'static str>,
    pub(super) shell_tools: Vec<String>,
    pub(super) repairs_text_calls: bool,
    pub(super) chooses_tools: bool,
    pub(super) choice_budget: usize,
}

impl DshSettings {
    pub(crate) fn read(reader: &mut SettingsReader) -> Self {
        let groups_in_file = reader.list("activeGroups");
        let block = reader.take("bypass");
        let mut bypass = reader.within("bypass", block);
        let bypass_mode = bypass.get("TOOL_GUARDIAN_BYPASS_MODE", "mode", BYPASS_MODE).unwrap_or("nudge");
        let mut shell_tools = bypass.list("shellTools");
        if shell_tools.is_empty() {
            shell_tools = vec!["bash".to_owned(), "pwsh".to_owned()];
        }
        bypass.warn_of_unknown_keys();
        let active_groups = match reader.variable("TOOL_GUARDIAN_ACTIVE_GROUPS", &TEXT) {
            Some(list) => list.split(',').map(|name| name.trim().to_owned()).collect(),
            None => groups_in_file,
        };
        Self {
            active_groups,
            builtin_groups: reader.groups("builtinGroups"),
            allows_activation: reader.key("allowRuntimeActivation", &SWITCH).unwrap_or(true),
            bypass_mode: (bypass_mode != "off").then_some(bypass_mode),
            shell_tools,
            repairs_text_calls: reader.get("TOOL_GUARDIAN_TEXT_CALLS", "textCalls", SWITCH).unwrap_or(true),
            chooses_tools: reader.get("TOOL_GUARDIAN_CHOOSE_TOOLS", "chooseTools", SWITCH).unwrap_or(false),
            choice_budget: reader.key("choiceBudget", &COUNT).unwrap_or(choice::DEFAULT_BUDGET),
        }
    }

    pub(super) fn of_variables(environment: &Environment) -> Self {
        Self::read(&mut SettingsReader::new(None, environment, &mut Vec::new()))
    }
}

/// Loads the config with the settings from DSH laid over it. Having no servers is no error here, because the built-ins
/// still have results to shorten.
pub(super) fn load(mut typed: Map<String, Value>, mut environment: Environment) -> (Config, DshSettings) {
    typed.retain(|_, value| !is_blank(value));
    let named_config =
        typed.shift_remove("configPath").filter(|_| environment.filled("TOOL_GUARDIAN_CONFIG").is_none());
    let config = named_config.as_ref().and_then(Value::as_str).map(Into::into);
    let flags = Flags { config, mode: Some(Mode::Router), ..Flags::default() };
    if let Some(folders) = typed.shift_remove("skillsDirs").as_ref().and_then(texts) {
        let joined = std::env::join_paths(folders).unwrap_or_default().to_string_lossy().into_owned();
        environment.add_defaults(vec![("TOOL_GUARDIAN_SKILLS".to_owned(), joined)]);
    }

    // The settings that can be read hold even if the rest cannot.
    let mut files = ConfigFiles::read(&flags, environment);
    let (mut document, mut error) = match files.document {
        Ok(document) => (document, None),
        Err(ConfigError::NoServers(path)) => (Document::empty(&path), None),
        Err(error) => (Document::empty(&files.environment.own_config()), Some(error)),
    };
    let servers = typed.shift_remove("mcpServers").map(|servers| ("mcpServers".to_owned(), servers));
    let settings = in_our_keys(typed);
    let members = servers.into_iter().chain([("toolGuardian".to_owned(), settings.clone().into())]);
    match Document::of_members("the tool-guardian settings of DSH".as_ref(), members.collect(), "") {
        Ok(from_dsh) if from_dsh.servers.is_empty() => {}
        Ok(from_dsh) => document.servers = from_dsh.servers,
        Err(mistake) => error = error.or(Some(mistake)),
    }
    if error.is_some() {
        document.servers.clear();
    }
    overlay(&mut document.settings, settings);
    files.document = Ok(document);

    let (config, own_settings) = files.resolve(&flags, DshSettings::read);
    let mut config = config.allowing_no_servers();
    config.error = error.or(config.error);
    // The hints speak of `call_tool` and the look-ups, which the model then does not have.
    config.settings.hints &= !own_settings.chooses_tools;
    (config, own_settings)
}

/// Blocks are merged one level deep, and any other value is replaced.
fn overlay(settings: &mut Map<String, Value>, over: Map<String, Value>) {
    for (key, value) in over {
        match (settings.get_mut(&key), value) {
            (Some(Value::Object(block)), Value::Object(over)) => block.extend(over),
            (_, value) => {
                settings.insert(key, value);
            }
        }
    }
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
        ladder_in_our_keys(ladder);
    }
    if let Some(Value::Object(bypass)) = typed.get_mut("bypass") {
        bypass.retain(|key, value| key != "minNameLength" && !is_blank(value));
    }
    typed
}

fn ladder_in_our_keys(ladder: &mut Map<String, Value>) {
    if let Some(Value::Object(options)) = ladder.shift_remove("options") {
        ladder.extend(options);
    }
    for tool in ladder.shift_remove("skipTools").as_ref().and_then(texts).unwrap_or_default() {
        switch_off(ladder, "tools", format!("{}.{tool}", super::NAME));
    }
    if ladder.shift_remove("allTools") == Some(false.into()) {
        switch_off(ladder, "servers", super::NAME.to_owned());
    }
}

fn switch_off(ladder: &mut Map<String, Value>, block: &str, name: String) {
    if let Value::Object(block) = ladder.entry(block).or_insert_with(|| Map::new().into()) {
        block.insert(name, false.into());
    }
}

/// A row of a DSH patch must restate every key, so a key that is left empty says nothing.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
