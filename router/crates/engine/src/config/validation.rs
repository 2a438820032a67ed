//! `validateArgs`, which can be set for all calls, for a server or for a tool.

use serde_json::Value;
use tool_guardian_core::catalogue::Selector;

use super::Note;
use super::environment::switch;
use super::reader::{SettingsReader, ValueKind, scalar};

const KEY: &str = "validateArgs";
const EXPECTED: &str = r#"true, false or "strict""#;
const VALIDATION: ValueKind<Validation> = ValueKind { parse: Validation::parse, expected: EXPECTED };

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Validation {
    Off,
    /// A call that only the server can judge is passed on when it is made again.
    On,
    /// No call that fails validation is passed on.
    Strict,
}

#[derive(Clone, Default)]
pub struct ValidationSettings {
    from_variable: Option<Validation>,
    general: Option<Validation>,
    /// Each of these comes from a server's entry, and has that server's name.
    of_servers: Vec<(String, Selector, Validation)>,
    /// These come from the `toolGuardian` block.
    of_tools: Vec<(Selector, Validation)>,
    pub(super) has_policy: bool,
}

impl Validation {
    fn parse(text: &str) -> Option<Self> {
        let plain = || switch(text).map(|is_on| if is_on { Self::On } else { Self::Off });
        if text.trim().eq_ignore_ascii_case("strict") { Some(Self::Strict) } else { plain() }
    }
}

impl ValidationSettings {
    pub(super) fn resolve(reader: &mut SettingsReader) -> Self {
        let mut settings = Self { from_variable: reader.variable("TG_VALIDATE_ARGS", &VALIDATION), ..Self::default() };
        match reader.take(KEY) {
            Some(value @ Value::Object(_)) => settings.of_tools = by_selector(&value, "toolGuardian.", reader.notes),
            Some(value) => settings.general = one(&value, &format!("toolGuardian.{KEY}"), reader.notes),
            None => {}
        }
        for (server, entry) in reader.document.iter().flat_map(|document| &document.servers) {
            let place = format!("server {server}: ");
            let rules = match &entry[KEY] {
                Value::Null => Vec::new(),
                by_tool @ Value::Object(_) => by_selector(by_tool, &place, reader.notes),
                value => Vec::from_iter(
                    one(value, &format!("{place}{KEY}"), reader.notes).map(|all| (Selector::new("*"), all)),
                ),
            };
            settings
                .of_servers
                .extend(rules.into_iter().map(|(tools, validation)| (server.clone(), tools, validation)));
        }
        settings
    }

    /// The variable beats a server's entry, which beats the `toolGuardian` block.
    pub fn for_tool(&self, server: &str, tool: &str) -> Validation {
        let of_server = || {
            let rule =
                self.of_servers.iter().find(|(name, tools, _)| name == server && tools.matches_loosely(server, tool));
            rule.map(|(.., validation)| *validation)
        };
        let of_tool = || {
            self.of_tools
                .iter()
                .find(|(tools, _)| tools.matches_loosely(server, tool))
                .map(|(_, validation)| *validation)
        };
        let default = if self.has_policy { Validation::Strict } else { Validation::On };
        self.from_variable.or_else(of_server).or_else(of_tool).or(self.general).unwrap_or(default)
    }
}

/// Returns the rules with the longest selector first, since that is the most particular, as `db.query` is beside `db`.
fn by_selector(members: &Value, place: &str, notes: &mut Vec<Note>) -> Vec<(Selector, Validation)> {
    let mut rules = Vec::new();
    for (typed, value) in members.as_object().into_iter().flatten() {
        rules.extend(
            one(value, &format!("{place}{KEY}.{typed}"), notes).map(|validation| (Selector::new(typed), validation)),
        );
    }
    rules.sort_by_key(|(selector, _)| std::cmp::Reverse(selector.typed().replace(['*', '?'], "").len()));
    rules
}

fn one(value: &Value, name: &str, notes: &mut Vec<Note>) -> Option<Validation> {
    let validation = scalar(value).and_then(|text| Validation::parse(&text));
    if validation.is_none() {
        notes.push(Note::warning(format!("{name} is ignored: it must be {EXPECTED}")));
    }
    validation
}
