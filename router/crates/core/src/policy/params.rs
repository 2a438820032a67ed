//! `tools.param_restrictions`: what one argument of a tool must be.

use regex::Regex;

use crate::breach::{Breach, Rule};
use crate::catalogue::Selector;
use crate::json::Json;

pub struct Restriction {
    pub tools: Selector,
    /// With dots for one inside an object.
    pub argument: String,
    pub is_required: bool,
    pub max_length: Option<usize>,
    pub pattern: Option<Regex>,
}

impl Restriction {
    pub(super) fn check(&self, arguments: Json) -> Option<Breach> {
        let mut values = Vec::new();
        collect(arguments, &self.argument, &mut values);
        let texts = || values.iter().map(|value| value.string_or_text());
        let problem = if self.is_required && values.is_empty() {
            "is required".to_owned()
        } else if let Some(most) = self.max_length.filter(|most| texts().any(|text| text.chars().count() > *most)) {
            format!("is longer than its max_length of {most}")
        } else {
            let pattern = self.pattern.as_ref().filter(|pattern| texts().any(|text| !pattern.is_match(&text)))?;
            format!("does not match its pattern {pattern}")
        };
        Some(Breach::blocking(Rule::ParamRestrictions, format!("{} {problem}", self.argument)))
    }
}

/// Collects every value at `path`. Each item of a list counts, and so does each value of a key that is given twice.
fn collect<'a>(value: Json<'a>, path: &str, values: &mut Vec<Json<'a>>) {
    if let Some(items) = value.items() {
        for item in items {
            collect(item, path, values);
        }
    } else if path.is_empty() {
        if !value.is_null() {
            values.push(value);
        }
    } else {
        for (key, member) in value.entries() {
            if path == key {
                collect(member, "", values);
            } else if let Some(inner_path) = path.strip_prefix(&*key).and_then(|rest| rest.strip_prefix('.')) {
                collect(member, inner_path, values);
            }
        }
    }
}
