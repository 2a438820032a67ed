//! Applies `tools.param_restrictions`, each of which says what one argument of a tool must be.

use std::borrow::Cow;
use std::collections::HashMap;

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
        let problem = self.problem_with(&values, arguments)?;
        Some(Breach::blocking(Rule::ParamRestrictions, format!("{} {problem}", self.argument)))
    }

    /// Returns the rest of a sentence that begins with the argument's name.
    fn problem_with(&self, values: &[Json], arguments: Json) -> Option<String> {
        if self.is_required && !is_given(arguments, &self.argument) {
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
/// Keys count in any letter case, because servers in Go read them so.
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
        for (_, member, inner_path) in members_on(path, value, str::eq_ignore_ascii_case) {
            collect(member, inner_path, values);
        }
    }
}

/// Servers differ in which value of a repeated key they take, so each must lead to a value.
fn is_given(value: Json, path: &str) -> bool {
    if let Some(mut items) = value.items() {
        return items.any(|item| is_given(item, path));
    }
    let mut by_key = HashMap::new();
    for (key, member, inner_path) in members_on(path, value, |key, wanted| key == wanted) {
        *by_key.entry(key).or_insert(true) &= is_given(member, inner_path);
    }
    if path.is_empty() { !value.is_null() } else { by_key.into_values().any(|is_given| is_given) }
}

/// Returns the members whose key begins `path`, each with the rest of the path.
fn members_on<'a, 'p>(
    path: &'p str,
    object: Json<'a>,
    is_same: fn(&str, &str) -> bool,
) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>, &'p str)> {
    object.entries().take_while(|_| !path.is_empty()).filter_map(move |(key, member)| {
        let (_, rest) = path.split_at_checked(key.len()).filter(|(start, _)| is_same(&key, start))?;
        let inner_path = if rest.is_empty() { rest } else { rest.strip_prefix('.')? };
        Some((key, member, inner_path))
    })
}
