//! Validation errors as sentences that name a path and a rule, and never a submitted value.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value;

use super::edit::{Path, path_of_pointer};
use crate::catalogue::{Tool, names};
use crate::text;

const MOST_LINES: usize = 20;

#[derive(Debug, Default)]
pub(crate) struct Problems {
    pub(crate) lines: Vec<String>,
    /// How many more there are.
    pub(crate) omitted: usize,
    /// The keys on the way to each problem, which an example should show.
    pub(crate) keys: Vec<String>,
    pub(crate) were_none_given: bool,
}

impl Problems {
    pub(super) fn of(errors: &[ValidationError], tree: &Value, tool: &Tool) -> Self {
        let mut found = Vec::new();
        errors.iter().for_each(|error| explain(error, tool, &mut found));
        // A wrong type and a missed enum at one place are one mistake.
        found.dedup_by(|next, kept| {
            let is_same_mistake = next.0 == kept.0 && (next.1 == kept.1 || next.1.starts_with("must be one of"));
            if is_same_mistake {
                std::mem::swap(next, kept);
            }
            is_same_mistake
        });
        let omitted = found.len().saturating_sub(MOST_LINES);
        found.truncate(MOST_LINES);
        let lines = found.iter().map(|(path, rule)| format!("{} {rule}", display(path, tree))).collect();
        let mut keys: Vec<_> = found.into_iter().flat_map(|(path, _)| path).collect();
        keys.sort();
        keys.dedup();
        Self { lines, omitted, keys, were_none_given: tree.as_object().is_some_and(serde_json::Map::is_empty) }
    }
}

/// Where a required member is missing, if that is the error.
pub(super) fn missing_path(error: &ValidationError) -> Option<Path> {
    let Kind::Required { property } = error.kind() else { return None };
    Some([path_of(error), vec![plain(property)]].concat())
}

fn path_of(error: &ValidationError) -> Path {
    path_of_pointer(error.instance_path().as_str())
}

fn explain(error: &ValidationError, tool: &Tool, found: &mut Vec<(Path, String)>) {
    let path = path_of(error);
    let rule = match error.kind() {
        Kind::Required { .. } => return found.extend(missing_path(error).map(|path| (path, "is required".to_owned()))),
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            return found.extend(
                unexpected
                    .iter()
                    .map(|key| ([&path[..], std::slice::from_ref(key)].concat(), unknown_key(key, error, tool))),
            );
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            return explain_alternatives(error, context, tool, found);
        }
        Kind::Type { .. } => format!("must be {}", wanted_types(error).join(" or ")),
        Kind::Enum { options } => {
            format!("must be one of: {}", text::list_within(options.as_array().into_iter().flatten().map(plain), 600))
        }
        Kind::Constant { expected_value } => format!("must be {expected_value}"),
        Kind::Minimum { limit } => format!("must be at least {limit}"),
        Kind::Maximum { limit } => format!("must be at most {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("must be above {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("must be below {limit}"),
        Kind::MultipleOf { multiple_of } => format!("must be a multiple of {multiple_of}"),
        Kind::MinLength { limit } => bound("least", *limit, "character"),
        Kind::MaxLength { limit } => bound("most", *limit, "character"),
        Kind::MinItems { limit } => bound("least", *limit, "item"),
        Kind::MaxItems { limit } => bound("most", *limit, "item"),
        Kind::AdditionalItems { limit } => bound("most", *limit as u64, "item"),
        Kind::MinProperties { limit } => bound("least", *limit, "key"),
        Kind::MaxProperties { limit } => bound("most", *limit, "key"),
        Kind::Pattern { pattern } => format!("must match /{pattern}/"),
        Kind::UniqueItems => "must not repeat an item".to_owned(),
        Kind::OneOfMultipleValid { .. } => "fits several of its forms and must fit exactly one".to_owned(),
        Kind::FalseSchema => "is not allowed".to_owned(),
        Kind::Not { schema } => format!("must not match {}", text::clip(&schema.to_string(), 200)),
        other => format!("breaks the schema's \"{}\" rule", other.keyword()),
    };
    found.push((path, rule));
}

/// Explains the form that the value comes closest to, since "fits none" gives a model nothing to correct.
fn explain_alternatives(
    error: &ValidationError,
    branches: &[Vec<ValidationError>],
    tool: &Tool,
    found: &mut Vec<(Path, String)>,
) {
    let here = |inner: &&ValidationError| inner.instance_path() == error.instance_path();
    let types_missed =
        |branch: &[ValidationError]| branch.iter().filter(here).flat_map(wanted_types).collect::<Vec<_>>();
    let explain_branch = |branch: &Vec<ValidationError>| {
        let mut problems = Vec::new();
        branch.iter().for_each(|inner| explain(inner, tool, &mut problems));
        // A wrong constant is a tag that says: not this form.
        (branch.iter().filter(|inner| matches!(inner.kind(), Kind::Constant { .. })).count(), problems)
    };
    let mut closest: Vec<_> =
        branches.iter().filter(|branch| types_missed(branch).is_empty()).map(explain_branch).collect();
    let least = closest.iter().map(|(tags, problems)| (*tags, problems.len())).min();
    closest.retain(|(tags, problems)| Some((*tags, problems.len())) == least);
    match &closest[..] {
        [] => {
            let mut types: Vec<_> = branches.iter().flat_map(|branch| types_missed(branch)).collect();
            types.dedup();
            found.push((path_of(error), format!("must be {}", types.join(" or "))));
        }
        [(_, problems)] => found.extend_from_slice(problems),
        several => {
            let depth = path_of(error).len();
            let form = |(_, problems): &(usize, Vec<(Path, String)>)| {
                let lines =
                    problems.iter().map(|(path, rule)| format!("{} {rule}", path[depth..].join(".")).trim().to_owned());
                lines.collect::<Vec<_>>().join(" and ")
            };
            let forms = several.iter().take(8).map(form).collect::<Vec<_>>().join("; or ");
            found.push((path_of(error), format!("fits none of its forms: {forms}")));
        }
    }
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

fn bound(side: &str, limit: u64, noun: &str) -> String {
    format!("must have at {side} {}", text::counted(limit as usize, noun))
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// `params.filters[2].op`. The tree tells a position from a key that is a number.
fn display(path: &Path, tree: &Value) -> String {
    let (mut shown, mut here) = (String::new(), tree);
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
