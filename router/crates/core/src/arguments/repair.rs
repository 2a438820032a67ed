//! Validates arguments, and repairs each mistake that has only one meaning.
//!
//! The validator's own errors say where the mistakes are, so repair follows `$ref` and `anyOf` exactly as it does.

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

/// Both forms are needed, because the validator's errors point into the tree and the edits apply to the text.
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
        // An empty value may be dropped only if it is optional. Validating without it shows whether it is.
        let tree = repaired.as_json().to_tree_of_bounded_depth()?;
        let missing: HashSet<_> =
            validator.iter_errors(&tree).filter_map(|error| problems::missing_path(&error)).collect();
        edits.retain(|edit| edit.replacement.is_some() || !missing.contains(&edit.path));
        if edits.is_empty() { None } else { edit::apply(self.text, &edits) }
    }

    /// Returns `None` if the error has no repair, or has several that disagree.
    fn edits_for(&self, error: &ValidationError) -> Option<Vec<Edit>> {
        let pointer = error.instance_path().as_str();
        let path = edit::path_of_pointer(pointer);
        let value = self.tree.pointer(pointer)?;
        if stands_for_nothing(value) {
            let (parent, _) = pointer.rsplit_once('/')?;
            let is_member = self.tree.pointer(parent)?.is_object();
            return if is_member { Some(vec![Edit { path, replacement: None }]) } else { None };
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
        let replacement = sole_candidate(candidates)?;
        Some(vec![Edit { path, replacement: Some(replacement) }])
    }

    /// An alternative counts only if every one of its errors can be repaired.
    fn edits_for_alternatives(&self, alternatives: &[Vec<ValidationError>]) -> Option<Vec<Edit>> {
        sole_candidate(alternatives.iter().filter_map(|errors| self.edits_for_all(errors)).collect())
    }

    fn edits_for_all(&self, errors: &[ValidationError]) -> Option<Vec<Edit>> {
        let mut edits = Vec::new();
        for error in errors {
            edits.extend(self.edits_for(error)?);
        }
        Some(edits)
    }

    /// Returns the value as it was written. Printing it from the tree is quicker than finding it in the text, but would
    /// turn `1.10` into `1.1`, so only strings and whole numbers are printed.
    fn text_of(&self, value: &Value, path: &[String]) -> Option<JsonBuf> {
        if value.is_string() || value.is_u64() {
            Some(value.clone().into())
        } else {
            edit::value_at(self.text, path).map(Json::to_buf)
        }
    }
}

/// Models write these for an optional argument that they mean to leave out.
fn stands_for_nothing(value: &Value) -> bool {
    value.is_null() || matches!(value.as_str(), Some("" | "null" | "None"))
}

/// Returns `None` if there are no candidates, or if they differ.
fn sole_candidate<T: PartialEq>(mut candidates: Vec<T>) -> Option<T> {
    candidates.dedup();
    if candidates.len() == 1 { candidates.pop() } else { None }
}

fn convert(given: Json, wanted: JsonType) -> Option<JsonBuf> {
    let string = given.string();
    match (wanted, string.as_deref().map(str::trim)) {
        (JsonType::String, None) if given.is_number() => Some(json::quote(given.as_str())),
        (JsonType::Number, Some(text)) => parse_number(text).map(Json::to_buf),
        (JsonType::Integer, Some(text)) => parse_number(text).filter(|number| is_whole(*number)).map(Json::to_buf),
        (JsonType::Boolean, Some(text)) => {
            let word = ["true", "false"].into_iter().find(|word| text.eq_ignore_ascii_case(word))?;
            Some(Json::literal(word).to_buf())
        }
        (JsonType::Object, Some(text)) if text.starts_with('{') => lenient::parse(text),
        // Text that starts like a list and does not parse may be cut off, so it is not wrapped as a lone item.
        (JsonType::Array, Some(text)) if text.starts_with('[') => lenient::parse(text),
        (JsonType::Array, _) => Some(JsonBuf::array([given])),
        _ => None,
    }
}

fn parse_number(text: &str) -> Option<Json<'_>> {
    Json::parse(text).filter(|value| value.is_number())
}

fn is_whole(number: Json) -> bool {
    number.as_str().parse::<f64>().is_ok_and(|number| number.fract() == 0.0)
}

/// Finds `2` for `"2"` where the choices are numbers, and `"2"` for `2` where they are strings.
fn matching_choices(given: Json, choices: &[Value]) -> Vec<JsonBuf> {
    let mut matching = Vec::new();
    for wanted in [JsonType::String, JsonType::Number, JsonType::Boolean] {
        if let Some(converted) = convert(given, wanted)
            && converted.as_json().to_tree().is_some_and(|tree| choices.contains(&tree))
        {
            matching.push(converted);
        }
    }
    matching
}

#[cfg(test)]
mod tests;
