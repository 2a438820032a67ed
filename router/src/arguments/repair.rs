//! Validates arguments, and repairs what would fail and has one meaning. The validator's own errors say where, so
//! repair follows `$ref` and `anyOf` exactly as validation does.

use std::borrow::Cow;

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{JsonType, ValidationError};
use serde_json::Value;

use super::edit::{self, Edit};
use super::lenient;
use super::problems::Problems;
use crate::catalogue::Tool;
use crate::{json, limits};

/// A repair can uncover another: a JSON string that holds an array of quoted numbers.
const MOST_ROUNDS: usize = 6;

/// `raw` is an object within the depth limit. Valid arguments come back borrowed, and so untouched. So do those that
/// cannot be judged, for a schema that does not compile or a number past the range of a float.
pub(crate) fn check<'a>(tool: &Tool, raw: &'a str) -> Result<Cow<'a, str>, Problems> {
    let Some(validator) = tool.validator() else { return Ok(Cow::Borrowed(raw)) };
    let mut current = Cow::Borrowed(raw);
    let mut problems = Problems::default();
    for round in 0..=MOST_ROUNDS {
        let Some(tree) = json::tree_of_bounded(&current) else {
            return if round == 0 { Ok(current) } else { Err(problems) };
        };
        if validator.is_valid(&tree) {
            return Ok(current);
        }
        let errors: Vec<_> = validator.iter_errors(&tree).collect();
        let repairer = Repairer { raw: &current, tree: &tree };
        let edits: Vec<_> = errors.iter().filter_map(|error| repairer.edits_for(error)).flatten().collect();
        problems = Problems::of(&errors, &tree, tool);
        match edit::apply(&current, &edits) {
            Some(repaired) if !edits.is_empty() && json::depth(&repaired) <= limits::ARGUMENT_DEPTH => {
                current = Cow::Owned(
                    keep_required(&current, edits, &repaired, validator)
                        .ok_or_else(|| std::mem::take(&mut problems))?,
                );
            }
            _ => break,
        }
    }
    Err(problems)
}

/// An empty value is dropped only if it is optional, which shows once it is gone. `None` if no edit is left.
fn keep_required(
    before: &str,
    mut edits: Vec<Edit>,
    repaired: &str,
    validator: &jsonschema::Validator,
) -> Option<String> {
    if edits.iter().all(|edit| edit.raw.is_some()) {
        return Some(repaired.to_owned());
    }
    let tree = json::tree_of_bounded(repaired)?;
    let missing: std::collections::HashSet<_> =
        validator.iter_errors(&tree).filter_map(|error| super::problems::missing_path(&error)).collect();
    edits.retain(|edit| edit.raw.is_some() || !missing.contains(&edit.path));
    edit::apply(before, &edits).filter(|_| !edits.is_empty())
}

struct Repairer<'a> {
    raw: &'a str,
    tree: &'a Value,
}

impl Repairer<'_> {
    fn edits_for(&self, error: &ValidationError) -> Option<Vec<Edit>> {
        let pointer = error.instance_path().as_str();
        let path = edit::path_of_pointer(pointer);
        let value = self.tree.pointer(pointer)?;
        let is_member =
            pointer.rsplit_once('/').and_then(|(parent, _)| self.tree.pointer(parent)).is_some_and(Value::is_object);
        if value.is_null() || matches!(value.as_str(), Some("" | "null" | "None")) {
            return is_member.then(|| vec![Edit { path, raw: None }]);
        }
        // A tree would turn `1.10` into `1.1`.
        let raw = || {
            if value.is_string() || value.is_u64() {
                Some(value.to_string())
            } else {
                edit::value_at(self.raw, &path).map(str::to_owned)
            }
        };
        let candidates = match error.kind() {
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
                let mend_all = |branch: &Vec<ValidationError>| {
                    branch.iter().map(|error| self.edits_for(error)).collect::<Option<Vec<_>>>()
                };
                return only(context.iter().filter_map(mend_all).map(|edits| edits.concat()).collect());
            }
            _ if path.is_empty() => return None,
            Kind::Type { kind: TypeKind::Single(wanted) } => Vec::from_iter(convert(&raw()?, *wanted)),
            Kind::Type { kind: TypeKind::Multiple(wanted) } => {
                let raw = raw()?;
                wanted.iter().filter_map(|wanted| convert(&raw, wanted)).collect()
            }
            Kind::Enum { options } => among(&raw()?, options.as_array()?),
            Kind::Constant { expected_value } => among(&raw()?, std::slice::from_ref(expected_value)),
            _ => return None,
        };
        Some(vec![Edit { raw: Some(only(candidates)?), path }])
    }
}

/// The one meaning, if all candidates agree.
fn only<T: PartialEq>(mut candidates: Vec<T>) -> Option<T> {
    candidates.dedup();
    candidates.pop().filter(|_| candidates.is_empty())
}

fn convert(raw: &str, wanted: JsonType) -> Option<String> {
    let text = json::string(raw);
    let text = text.as_deref().map(str::trim);
    match (wanted, text) {
        (JsonType::String, None) => json::is_number(raw).then(|| json::quote(raw)),
        (JsonType::Number, Some(text)) => json::validated(text).filter(|raw| json::is_number(raw)).map(str::to_owned),
        (JsonType::Integer, Some(_)) => convert(raw, JsonType::Number)
            .filter(|number| number.parse::<f64>().is_ok_and(|number| number.fract() == 0.0)),
        (JsonType::Boolean, Some(text)) => {
            ["true", "false"].into_iter().find(|word| text.eq_ignore_ascii_case(word)).map(str::to_owned)
        }
        (JsonType::Object, Some(text)) if text.starts_with('{') => lenient::parse(text),
        // Text that starts like a list and is none may be a cut-off list, not a lone item.
        (JsonType::Array, Some(text)) if text.starts_with('[') => lenient::parse(text),
        (JsonType::Array, _) => Some(format!("[{raw}]")),
        _ => None,
    }
}

/// `"2"` where the choices are numbers, or `2` where they are strings.
fn among(raw: &str, choices: &[Value]) -> Vec<String> {
    let converted =
        [JsonType::String, JsonType::Number, JsonType::Boolean].into_iter().filter_map(|wanted| convert(raw, wanted));
    converted.filter(|raw| serde_json::from_str(raw).is_ok_and(|value: Value| choices.contains(&value))).collect()
}

#[cfg(test)]
mod tests;
