//! `validateArgs`, which can be set for all calls, for a server or for a tool.

use serde_json::Value;
use tool_guardian_core::catalogue::{Catalogue, Selector};

use super::Note;
use super::environment::switch;
use super::reader::{SettingsReader, ValueKind, scalar};

const KEY: &str = "validateArgs";
const EXPECTED: &str = r#"true, false or "strict""#;
const FIX: &str = r#"to choose tools, write an object such as {"server.tool": false}"#;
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
    /// Returns the value as the config spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "false",
            Self::On => "true",
            Self::Strict => "strict",
        }
    }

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
            if entry.get("validate_args").is_some() {
                reader.notes.push(Note::warning_with_fix(
                    format!("{place}validate_args is ignored"),
                    "did you mean validateArgs?",
                ));
            }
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
        let closest = |rules: &mut dyn Iterator<Item = (&Selector, Validation)>| {
            let matching = rules.filter(|(tools, _)| tools.matches_loosely(server, tool));
            matching.max_by_key(|(tools, _)| tools.closeness(server)).map(|(_, validation)| validation)
        };
        let of_entry = self.of_servers.iter().filter(|(name, ..)| name == server);
        let of_entry = || closest(&mut of_entry.map(|(_, tools, validation)| (tools, *validation)));
        let of_block = || closest(&mut self.of_tools.iter().map(|(tools, validation)| (tools, *validation)));
        self.from_variable.or_else(of_entry).or_else(of_block).unwrap_or_else(|| self.general())
    }

    /// Returns what holds for a tool that has no setting of its own.
    pub fn general(&self) -> Validation {
        self.from_variable.or(self.general).unwrap_or(if self.has_policy { Validation::Strict } else { Validation::On })
    }

    /// Returns a warning for each name that matches no tool, and so is most likely misspelt.
    pub(super) fn unmatched(&self, catalogue: &Catalogue) -> Vec<String> {
        let of_entries = self.of_servers.iter().map(|(server, tools, _)| (Some(server), tools));
        let all = of_entries.chain(self.of_tools.iter().map(|(tools, _)| (None, tools)));
        let matches_any = |(only, tools): &(Option<&String>, &Selector)| {
            catalogue.servers.iter().filter(|server| only.is_none_or(|name| *name == server.name)).any(|server| {
                let mut known = server.tools().iter().chain(server.withheld().iter().map(|held| &held.tool));
                tools.matches_whole_server(&server.name)
                    || known.any(|tool| tools.matches_loosely(&server.name, &tool.name))
            })
        };
        // A disabled server is not in the catalogue.
        let is_in_use = |(only, _): &(Option<&String>, &Selector)| {
            only.is_none_or(|name| catalogue.servers.iter().any(|server| server.name == *name))
        };
        all.filter(|rule| is_in_use(rule) && !matches_any(rule))
            .map(|(_, tools)| format!("\"{}\" in {KEY} matches no tool", tools.typed()))
            .collect()
    }
}

fn by_selector(members: &Value, place: &str, notes: &mut Vec<Note>) -> Vec<(Selector, Validation)> {
    let rule = |(typed, value): (&String, &Value)| {
        Some((Selector::new(typed), one(value, &format!("{place}{KEY}.{typed}"), notes)?))
    };
    members.as_object().into_iter().flatten().filter_map(rule).collect()
}

fn one(value: &Value, name: &str, notes: &mut Vec<Note>) -> Option<Validation> {
    let validation = scalar(value).and_then(|text| Validation::parse(&text));
    if validation.is_none() {
        notes.push(Note::warning_with_fix(format!("{name} is ignored: it must be {EXPECTED}"), FIX));
    }
    validation
}
