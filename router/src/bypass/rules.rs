//! The user's own rules for the hook, over any tool of the host.

use regex::Regex;
use serde_json::Value;

pub(crate) struct Rules {
    deny: Vec<Rule>,
    allow: Vec<Rule>,
}

pub(crate) enum Verdict {
    Deny(String),
    /// Our check is skipped. Nothing is approved.
    Skip,
}

struct Rule {
    tool: Regex,
    args: Vec<(String, Regex)>,
    reason: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the file must be an object with lists under \"deny\" and \"allow\"")]
pub(crate) struct Malformed;

impl Rules {
    /// A rule that cannot be read costs only itself, with a warning.
    pub(crate) fn of(file: &Value) -> Result<Self, Malformed> {
        let list = |key: &str| {
            let typed = file
                .as_object()
                .ok_or(Malformed)?
                .get(key)
                .map_or(Ok(&[][..]), |list| list.as_array().map(Vec::as_slice).ok_or(Malformed))?;
            let read = |(number, typed): (usize, &Value)| {
                Rule::of(typed).or_else(|| {
                    tool_guardian_engine::diagnostics::warn(format_args!(
                        "{key} rule {number} is ignored: tool and each of args must be a regex, with no look-around"
                    ));
                    None
                })
            };
            Ok((1..).zip(typed).filter_map(read).collect())
        };
        Ok(Self { deny: list("deny")?, allow: list("allow")? })
    }

    pub(crate) fn judge(&self, tool: &str, given: &Value) -> Option<Verdict> {
        let denial =
            self.deny.iter().find(|rule| rule.matches(tool, given)).map(|rule| Verdict::Deny(rule.reason.clone()));
        denial.or_else(|| self.allow.iter().any(|rule| rule.matches(tool, given)).then_some(Verdict::Skip))
    }
}

impl Rule {
    fn of(typed: &Value) -> Option<Self> {
        let args = typed["args"].as_object().into_iter().flatten();
        Some(Self {
            tool: Regex::new(&format!("^(?:{})$", typed["tool"].as_str()?)).ok()?,
            args: args
                .map(|(field, pattern)| Some((field.clone(), Regex::new(pattern.as_str()?).ok()?)))
                .collect::<Option<_>>()?,
            reason: typed["reason"].as_str().unwrap_or("A rule of the user's denies this call.").to_owned(),
        })
    }

    fn matches(&self, tool: &str, given: &Value) -> bool {
        let holds = |value: &Value, pattern: &Regex| {
            value.as_str().map_or_else(|| pattern.is_match(&value.to_string()), |text| pattern.is_match(text))
        };
        self.tool.is_match(tool)
            && self.args.iter().all(|(field, pattern)| given.get(field).is_some_and(|value| holds(value, pattern)))
    }
}
