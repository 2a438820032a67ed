//! Turns the validator's errors into sentences for the model.
//!
//! Each names a path and a rule, as in `filters[1].op is required`. None repeats a submitted value, which may be secret.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value;

use super::edit::{Path, path_of_pointer};
use crate::catalogue::{Tool, names};
use crate::text;

const MOST_LINES: usize = 20;
const MOST_ALTERNATIVES: usize = 8;

#[derive(Debug, Default)]
pub struct Problems {
    /// One sentence for each of the first problems.
    pub lines: Vec<String>,
    /// How many more problems there are.
    pub omitted: usize,
    /// The keys on the way to each problem, which an example should show.
    pub keys: Vec<String>,
    /// The arguments were an empty object.
    pub were_none_given: bool,
}

struct Problem {
    path: Path,
    /// The rest of the sentence, such as `must be an integer`.
    rule: String,
    lists_choices: bool,
}

impl Problem {
    fn new(path: Path, rule: impl Into<String>) -> Self {
        Self { path, rule: rule.into(), lists_choices: false }
    }
}

impl Problems {
    pub(super) fn of(errors: &[ValidationError], tree: &Value, tool: &Tool) -> Self {
        let mut found = without_repeats(explain_all(errors, tool));
        let omitted = found.len().saturating_sub(MOST_LINES);
        found.truncate(MOST_LINES);
        let lines = found.iter().map(|problem| format!("{} {}", display(&problem.path, tree), problem.rule)).collect();
        let mut keys: Vec<_> = found.into_iter().flat_map(|problem| problem.path).collect();
        keys.sort();
        keys.dedup();
        Self { lines, omitted, keys, were_none_given: tree.as_object().is_some_and(serde_json::Map::is_empty) }
    }
}

/// A wrong type and a missed enum at one place are one mistake, and the list of choices explains it better.
fn without_repeats(problems: Vec<Problem>) -> Vec<Problem> {
    let mut kept: Vec<Problem> = Vec::new();
    for problem in problems {
        kept.pop_if(|last| last.path == problem.path && (last.rule == problem.rule || problem.lists_choices));
        kept.push(problem);
    }
    kept
}

/// Returns the path of the missing member, if the error is that a required one is missing.
pub(super) fn missing_path(error: &ValidationError) -> Option<Path> {
    let Kind::Required { property } = error.kind() else { return None };
    Some(path_of_member(error, &unquoted(property)))
}

fn path_of(error: &ValidationError) -> Path {
    path_of_pointer(error.instance_path().as_str())
}

fn path_of_member(error: &ValidationError, key: &str) -> Path {
    let mut path = path_of(error);
    path.push(key.to_owned());
    path
}

fn explain_all(errors: &[ValidationError], tool: &Tool) -> Vec<Problem> {
    errors.iter().flat_map(|error| explain(error, tool)).collect()
}

fn explain(error: &ValidationError, tool: &Tool) -> Vec<Problem> {
    match error.kind() {
        Kind::Required { property } => vec![Problem::new(path_of_member(error, &unquoted(property)), "is required")],
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => unexpected
            .iter()
            .map(|key| Problem::new(path_of_member(error, key), unknown_key(key, error, tool)))
            .collect(),
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => explain_alternatives(error, context, tool),
        kind => vec![Problem {
            path: path_of(error),
            rule: rule_of(error),
            lists_choices: matches!(kind, Kind::Enum { .. }),
        }],
    }
}

fn rule_of(error: &ValidationError) -> String {
    match error.kind() {
        Kind::Type { .. } => format!("must be {}", wanted_types(error).join(" or ")),
        Kind::Enum { options } => {
            let choices = options.as_array().into_iter().flatten().map(unquoted);
            format!("must be one of: {}", text::list_within(choices, 600))
        }
        Kind::Constant { expected_value } => format!("must be {expected_value}"),
        Kind::Minimum { limit } => format!("must be at least {limit}"),
        Kind::Maximum { limit } => format!("must be at most {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("must be above {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("must be below {limit}"),
        Kind::MultipleOf { multiple_of } => format!("must be a multiple of {multiple_of}"),
        Kind::MinLength { limit } => length_rule("least", *limit, "character"),
        Kind::MaxLength { limit } => length_rule("most", *limit, "character"),
        Kind::MinItems { limit } => length_rule("least", *limit, "item"),
        Kind::MaxItems { limit } => length_rule("most", *limit, "item"),
        Kind::AdditionalItems { limit } => length_rule("most", *limit as u64, "item"),
        Kind::MinProperties { limit } => length_rule("least", *limit, "key"),
        Kind::MaxProperties { limit } => length_rule("most", *limit, "key"),
        Kind::Pattern { pattern } => format!("must match /{pattern}/"),
        Kind::UniqueItems => "must not repeat an item".to_owned(),
        Kind::OneOfMultipleValid { .. } => "fits several of its forms and must fit exactly one".to_owned(),
        Kind::FalseSchema => "is not allowed".to_owned(),
        Kind::Not { schema } => format!("must not match {}", text::clip(&schema.to_string(), 200)),
        other => format!("breaks the schema's \"{}\" rule", other.keyword()),
    }
}

/// Explains the form that the value comes closest to, since "fits none" gives a model nothing to correct.
fn explain_alternatives(error: &ValidationError, forms: &[Vec<ValidationError>], tool: &Tool) -> Vec<Problem> {
    let path = path_of(error);
    let types_missed = |form: &[ValidationError]| -> Vec<_> {
        form.iter().filter(|inner| inner.instance_path() == error.instance_path()).flat_map(wanted_types).collect()
    };
    let mut closest = closest_forms(forms.iter().filter(|form| types_missed(form).is_empty()), tool);
    let rule = match closest.len() {
        0 => {
            let mut types: Vec<_> = forms.iter().flat_map(|form| types_missed(form)).collect();
            types.dedup();
            format!("must be {}", types.join(" or "))
        }
        1 => return closest.remove(0),
        _ => {
            let forms: Vec<_> =
                closest.iter().take(MOST_ALTERNATIVES).map(|form| summarise(form, path.len())).collect();
            format!("fits none of its forms: {}", forms.join("; or "))
        }
    };
    vec![Problem::new(path, rule)]
}

/// Returns the problems of the forms that have the fewest. A wrong constant counts most, because it is usually a tag
/// that says which form is meant.
fn closest_forms<'a, 'b: 'a>(
    forms: impl Iterator<Item = &'a Vec<ValidationError<'b>>>,
    tool: &Tool,
) -> Vec<Vec<Problem>> {
    let mut measured = Vec::new();
    for form in forms {
        let wrong_constants = form.iter().filter(|error| matches!(error.kind(), Kind::Constant { .. })).count();
        let problems = explain_all(form, tool);
        measured.push(((wrong_constants, problems.len()), problems));
    }
    let least = measured.iter().map(|(distance, _)| *distance).min();
    measured.into_iter().filter(|(distance, _)| Some(*distance) == least).map(|(_, problems)| problems).collect()
}

/// Joins one form's problems into a phrase, leaving out the first `depth` keys of each path.
fn summarise(problems: &[Problem], depth: usize) -> String {
    let phrase = |problem: &Problem| format!("{} {}", problem.path[depth..].join("."), problem.rule).trim().to_owned();
    problems.iter().map(phrase).collect::<Vec<_>>().join(" and ")
}

fn wanted_types(error: &ValidationError) -> Vec<String> {
    let types = match error.kind() {
        Kind::Type { kind: TypeKind::Single(one) } => vec![*one],
        Kind::Type { kind: TypeKind::Multiple(several) } => several.iter().collect(),
        _ => Vec::new(),
    };
    let with_article = |name: String| match name.as_str() {
        "null" => name,
        "integer" | "array" | "object" => format!("an {name}"),
        _ => format!("a {name}"),
    };
    types.iter().map(ToString::to_string).map(with_article).collect()
}

fn unknown_key(key: &str, error: &ValidationError, tool: &Tool) -> String {
    let owner = error.schema_path().as_str().rsplit_once('/').and_then(|(owner, _)| tool.schema().pointer(owner));
    let declared =
        owner.and_then(|owner| owner["properties"].as_object()).into_iter().flat_map(|properties| properties.keys());
    match names::nearest(key, declared.map(|name| (name.as_str(), name))).first() {
        Some(near) => format!("is not a known argument (did you mean {near}?)"),
        None => "is not a known argument".to_owned(),
    }
}

fn length_rule(side: &str, limit: u64, noun: &str) -> String {
    format!("must have at {side} {}", text::counted(limit as usize, noun))
}

/// Returns the content of a string, and the JSON text of any other value.
fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Writes a path such as `params.filters[2].op`. The tree tells a position from a key that is a number.
fn display(path: &Path, tree: &Value) -> String {
    let mut shown = String::new();
    let mut here = tree;
    for segment in path {
        if let (Value::Array(_), Ok(position)) = (here, segment.parse::<usize>()) {
            shown = format!("{shown}[{position}]");
            here = &here[position];
        } else {
            shown.extend([if shown.is_empty() { "" } else { "." }, &text::one_line(&text::clip(segment, 80))]);
            here = &here[segment];
        }
    }
    if shown.is_empty() { "args".to_owned() } else { shown }
}
