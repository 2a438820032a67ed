//! `tools.param_restrictions`: what one argument of a tool must be.

use regex::Regex;

use super::Breach;
use crate::catalogue::Selector;
use crate::json::{self, Object};

pub(crate) struct Restriction {
    pub(crate) tools: Selector,
    /// With dots for one inside an object.
    pub(crate) argument: String,
    pub(crate) is_required: bool,
    pub(crate) max_length: Option<usize>,
    pub(crate) pattern: Option<Regex>,
}

impl Restriction {
    pub(super) fn check(&self, arguments: &str) -> Option<Breach> {
        let mut values = Vec::new();
        collect(arguments, &self.argument, &mut values);
        let texts = || values.iter().map(|raw| json::string(raw).unwrap_or((*raw).into()));
        let problem = if self.is_required && values.is_empty() {
            "is required".to_owned()
        } else if let Some(most) = self.max_length.filter(|most| texts().any(|text| text.chars().count() > *most)) {
            format!("is longer than its max_length of {most}")
        } else {
            let pattern = self.pattern.as_ref().filter(|pattern| texts().any(|text| !pattern.is_match(&text)))?;
            format!("does not match its pattern {pattern}")
        };
        Some(Breach::blocking("tools.param_restrictions", format!("{} {problem}", self.argument)))
    }
}

/// Every value at `path`: each item of a list, and each of a key given twice.
fn collect<'a>(raw: &'a str, path: &str, values: &mut Vec<&'a str>) {
    if let Some(items) = json::items(raw) {
        return items.into_iter().for_each(|item| collect(item, path, values));
    }
    if path.is_empty() {
        return values.extend((raw != "null").then_some(raw));
    }
    for (key, value) in Object::parse(raw).unwrap_or_default().0 {
        let rest =
            path.strip_prefix(&*key).and_then(|rest| if rest.is_empty() { Some("") } else { rest.strip_prefix('.') });
        rest.into_iter().for_each(|rest| collect(value, rest, values));
    }
}
