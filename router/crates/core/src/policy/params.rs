//! Applies `tools.param_restrictions`, each of which says what one argument of a tool must be.

use regex::Regex;

use crate::breach::{Breach, Rule};
use crate::catalogue::Selector;
use crate::json::Json;

pub struct Restriction {
    pub tools: Selector,
    /// An argument inside an object is named with dots, as in `options.path`.
    pub argument: String,
    pub is_required: bool,
    pub max_length: Option<usize>,
    pub pattern: Option<Regex>,
}

impl Restriction {
    pub(super) fn check(&self, arguments: Json) -> Option<Breach> {
        let mut values = Vec::new();
        collect(arguments, &self.argument, &mut values);
        let problem = self.problem_with(&values)?;
        Some(Breach::blocking(Rule::ParamRestrictions, format!("{} {problem}", self.argument)))
    }

    /// Returns the rest of a sentence that begins with the argument's name.
    fn problem_with(&self, values: &[Json]) -> Option<String> {
        if self.is_required && values.is_empty() {
            return Some("is required".to_owned());
        }
        if let Some(most) = self.max_length
            && values.iter().any(|value| value.string_or_text().chars().count() > most)
        {
            return Some(format!("is longer than its max_length of {most}"));
        }
        if let Some(pattern) = &self.pattern
            && values.iter().any(|value| !pattern.is_match(&value.string_or_text()))
        {
            return Some(format!("does not match its pattern {pattern}"));
        }
        None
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
