//! Applies the user's own rules for the hook, which may be about any tool of the client.

use regex::Regex;
use serde_json::Value;
use tool_guardian_engine::diagnostics;

pub(crate) struct Rules {
    deny: Vec<Rule>,
    allow: Vec<Rule>,
}

pub(crate) enum Verdict {
    Deny(String),
    /// The check for a bypass is skipped. This does not approve the call.
    Skip,
}

struct Rule {
    tool: Regex,
    args: Vec<(String, Regex)>,
    reason: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the file must be an object with lists under \"deny\" and \"allow\"")]
pub(crate) struct MalformedRules;

impl Rules {
    /// A rule that cannot be read costs only itself, with a warning.
    pub(crate) fn of(file: &Value) -> Result<Self, MalformedRules> {
        Ok(Self { deny: parse_list(file, "deny")?, allow: parse_list(file, "allow")? })
    }

    pub(crate) fn judge(&self, tool: &str, input: &Value) -> Option<Verdict> {
        if let Some(rule) = self.deny.iter().find(|rule| rule.matches(tool, input)) {
            Some(Verdict::Deny(rule.reason.clone()))
        } else if self.allow.iter().any(|rule| rule.matches(tool, input)) {
            Some(Verdict::Skip)
        } else {
            None
        }
    }
}

fn parse_list(file: &Value, key: &str) -> Result<Vec<Rule>, MalformedRules> {
    let Some(list) = file.as_object().ok_or(MalformedRules)?.get(key) else { return Ok(Vec::new()) };
    let mut rules = Vec::new();
    for (index, typed) in list.as_array().ok_or(MalformedRules)?.iter().enumerate() {
        match Rule::parse(typed) {
            Some(rule) => rules.push(rule),
            None => diagnostics::warn(format_args!(
                "{key} rule {} is ignored: tool and each of args must be a regex, with no look-around",
                index + 1
            )),
        }
    }
    Ok(rules)
}

impl Rule {
    fn parse(typed: &Value) -> Option<Self> {
        let tool = Regex::new(&format!("^(?:{})$", typed["tool"].as_str()?)).ok()?;
        let mut args = Vec::new();
        for (field, pattern) in typed["args"].as_object().into_iter().flatten() {
            args.push((field.clone(), Regex::new(pattern.as_str()?).ok()?));
        }
        let reason = typed["reason"].as_str().unwrap_or("A rule of the user's denies this call.").to_owned();
        Some(Self { tool, args, reason })
    }

    fn matches(&self, tool: &str, input: &Value) -> bool {
        self.tool.is_match(tool) && self.args.iter().all(|(field, pattern)| field_matches(input, field, pattern))
    }
}

fn field_matches(input: &Value, field: &str, pattern: &Regex) -> bool {
    match input.get(field) {
        Some(Value::String(text)) => pattern.is_match(text),
        Some(other) => pattern.is_match(&other.to_string()),
        None => false,
    }
}
