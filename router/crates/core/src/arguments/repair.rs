//! Validates arguments, and repairs what would fail and has one meaning. The validator's own errors say where, so
//! repair follows `$ref` and `anyOf` exactly as validation does.

use std::collections::HashSet;

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{JsonType, ValidationError, Validator};
use serde_json::Value;

use super::edit::{self, Edit};
use super::lenient;
use super::problems::{self, Problems};
use crate::catalogue::Tool;
use crate::json::{self, Json, JsonBuf};
use crate::limits;

/// A repair can uncover the need for another, as in a JSON string that holds an array of quoted numbers.
const MOST_ROUNDS: usize = 6;

/// Returns the arguments to send. `arguments` must be an object within the depth limit.
///
/// Valid arguments come back untouched. So do those that cannot be judged, because the schema does not compile or a
/// number is past the range of a float.
pub fn check(tool: &Tool, arguments: JsonBuf) -> Result<JsonBuf, Problems> {
    let Some(validator) = tool.validator() else { return Ok(arguments) };
    let mut current = arguments;
    let mut problems = Problems::default();
    for round in 0..=MOST_ROUNDS {
        let Some(tree) = current.as_json().to_tree_of_bounded_depth() else {
            return if round == 0 { Ok(current) } else { Err(problems) };
        };
        if validator.is_valid(&tree) {
            return Ok(current);
        }
        let errors: Vec<_> = validator.iter_errors(&tree).collect();
        problems = Problems::of(&errors, &tree, tool);
        let invalid = InvalidArguments { text: current.as_json(), tree: &tree };
        match invalid.repaired(&errors, validator) {
            Some(repaired) => current = repaired,
            None => break,
        }
    }
    Err(problems)
}

/// The same arguments twice: the validator's errors point into the tree, and the edits apply to the text.
struct InvalidArguments<'a> {
    text: Json<'a>,
    tree: &'a Value,
}

impl InvalidArguments<'_> {
    /// Makes one round of repairs. Returns `None` if there is none to make.
    fn repaired(&self, errors: &[ValidationError], validator: &Validator) -> Option<JsonBuf> {
        let mut edits: Vec<_> = errors.iter().filter_map(|error| self.edits_for(error)).flatten().collect();
        let repaired = edit::apply(self.text, &edits)?;
        if edits.is_empty() || repaired.as_json().is_deeper_than(limits::ARGUMENT_DEPTH) {
            return None;
        }
        if edits.iter().all(|edit| edit.replacement.is_some()) {
            return Some(repaired);
        }
        // An empty value is dropped only if it is optional, which shows once it is gone.
        let tree = repaired.as_json().to_tree_of_bounded_depth()?;
        let missing: HashSet<_> =
            validator.iter_errors(&tree).filter_map(|error| problems::missing_path(&error)).collect();
        edits.retain(|edit| edit.replacement.is_some() || !missing.contains(&edit.path));
        if edits.is_empty() { None } else { edit::apply(self.text, &edits) }
    }

    fn edits_for(&self, error: &ValidationError) -> Option<Vec<Edit>> {
        let pointer = error.instance_path().as_str();
        let path = edit::path_of_pointer(pointer);
        let value = self.tree.pointer(pointer)?;
        if value.is_null() || matches!(value.as_str(), Some("" | "null" | "None")) {
            let (parent, _) = pointer.rsplit_once('/')?;
            let is_member = self.tree.pointer(parent)?.is_object();
            return is_member.then(|| vec![Edit { path, replacement: None }]);
        }
        let given = || self.text_of(value, &path);
        let candidates = match error.kind() {
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => return self.edits_for_alternatives(context),
            _ if path.is_empty() => return None,
            Kind::Type { kind: TypeKind::Single(wanted) } => Vec::from_iter(convert(given()?.as_json(), *wanted)),
            Kind::Type { kind: TypeKind::Multiple(wanted) } => {
                let given = given()?;
                wanted.iter().filter_map(|wanted| convert(given.as_json(), wanted)).collect()
            }
            Kind::Enum { options } => matching_choices(given()?.as_json(), options.as_array()?),
            Kind::Constant { expected_value } => {
                matching_choices(given()?.as_json(), std::slice::from_ref(expected_value))
            }
            _ => return None,
        };
        Some(vec![Edit { replacement: Some(the_one_meaning(candidates)?), path }])
    }

    /// An alternative counts only if every one of its errors can be repaired.
    fn edits_for_alternatives(&self, alternatives: &[Vec<ValidationError>]) -> Option<Vec<Edit>> {
        let edits_for_all = |errors: &Vec<ValidationError>| {
            let edits: Option<Vec<_>> = errors.iter().map(|error| self.edits_for(error)).collect();
            edits.map(|edits| edits.concat())
        };
        the_one_meaning(alternatives.iter().filter_map(edits_for_all).collect())
    }

    /// Printing the tree would turn `1.10` into `1.1`, so only strings and whole numbers take that short way.
    fn text_of(&self, value: &Value, path: &[String]) -> Option<JsonBuf> {
        if value.is_string() || value.is_u64() {
            Some(value.clone().into())
        } else {
            edit::value_at(self.text, path).map(Json::to_buf)
        }
    }
}

/// Returns the candidate that all of them agree on.
fn the_one_meaning<T: PartialEq>(mut candidates: Vec<T>) -> Option<T> {
    candidates.dedup();
    if candidates.len() == 1 { candidates.pop() } else { None }
}

fn convert(given: Json, wanted: JsonType) -> Option<JsonBuf> {
    let string = given.string();
    match (wanted, string.as_deref().map(str::trim)) {
        (JsonType::String, None) => given.is_number().then(|| json::quote(given.as_str())),
        (JsonType::Number, Some(text)) => Json::parse(text).filter(|value| value.is_number()).map(Json::to_buf),
        (JsonType::Integer, Some(_)) => convert(given, JsonType::Number)
            .filter(|number| number.as_str().parse::<f64>().is_ok_and(|number| number.fract() == 0.0)),
        (JsonType::Boolean, Some(text)) => {
            let word = ["true", "false"].into_iter().find(|word| text.eq_ignore_ascii_case(word))?;
            Some(Json::literal(word).to_buf())
        }
        (JsonType::Object, Some(text)) if text.starts_with('{') => lenient::parse(text),
        // Text that starts like a list and is none may be a cut-off list, so it is not wrapped as a lone item.
        (JsonType::Array, Some(text)) if text.starts_with('[') => lenient::parse(text),
        (JsonType::Array, _) => Some(JsonBuf::array([given])),
        _ => None,
    }
}

/// Finds `2` for `"2"` where the choices are numbers, and `"2"` for `2` where they are strings.
fn matching_choices(given: Json, choices: &[Value]) -> Vec<JsonBuf> {
    let converted =
        [JsonType::String, JsonType::Number, JsonType::Boolean].into_iter().filter_map(|wanted| convert(given, wanted));
    converted.filter(|value| value.as_json().to_tree().is_some_and(|tree| choices.contains(&tree))).collect()
}

#[cfg(test)]
mod tests;
