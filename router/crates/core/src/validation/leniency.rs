//! Recognises the places where a schema, read to the letter, refuses what its server accepts.

use serde_json::Value;

use super::scalars::type_names;
use crate::budget::{Budget, PastBound};
use crate::schema::View;

const NULLABLE_KEYS: [&str; 3] = ["nullable", "x-nullable", "x-isnullable"];
const OPPOSITE_BOUNDS: [(&str, &str); 4] =
    [("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems"), ("minProperties", "maxProperties")];
pub(super) const STEPS_PER_VIEW: usize = 40;

/// Returns whether the schema, or one of its direct parts, says in any way that null is a value here.
pub(super) fn may_allow_null(schema: &Value, budget: &Budget) -> Result<bool, PastBound> {
    let parts = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    for part in [schema].into_iter().chain(parts) {
        let listed = || ["enum", "examples", "type"].into_iter().filter_map(|key| part[key].as_array());
        let description = part["description"].as_str().unwrap_or_default();
        budget.spend(10 + listed().map(Vec::len).sum::<usize>() + description.len() / 8)?;
        if NULLABLE_KEYS.iter().any(|key| part[key] == true || part[key] == "true")
            || ["default", "const", "example"].iter().any(|key| part.get(key).is_some_and(Value::is_null))
            || listed().flatten().any(Value::is_null)
            || type_names(&part["type"]).any(|name| name == "null")
            || description.split(|c: char| !c.is_alphanumeric()).any(is_word_for_null)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_word_for_null(word: &str) -> bool {
    word.eq_ignore_ascii_case("null") || word.eq_ignore_ascii_case("nullable")
}

/// Returns whether the types, choices or bounds of one place rule each other out.
pub(super) fn is_unsatisfiable(view: &View, budget: &Budget) -> Result<bool, PastBound> {
    let lists: Vec<_> = view.every_list_of_choices().collect();
    let types: Vec<_> = view.every("type").collect();
    let type_count: usize = types.iter().map(|types| type_names(types).count()).sum();
    budget.spend(STEPS_PER_VIEW + type_count)?;
    let possible: Vec<_> = ["null", "boolean", "number", "string", "array", "object"]
        .into_iter()
        .filter(|kind| types.iter().all(|types| has_kind(types, kind)))
        .collect();

    let number = |keyword| view.get(keyword).and_then(Value::as_f64);
    let bounds_cross =
        OPPOSITE_BOUNDS.iter().any(|(low, high)| number(low).zip(number(high)).is_some_and(|(l, h)| l > h));
    let forms = view.get("anyOf").or(view.get("oneOf")).and_then(Value::as_array);
    let mut has_possible_form = forms.is_none();
    for form in forms.into_iter().flatten() {
        budget.spend(1 + type_names(&form["type"]).count())?;
        has_possible_form |= possible.iter().any(|kind| has_kind(&form["type"], kind));
    }
    if possible.is_empty() || bounds_cross || !has_possible_form {
        return Ok(true);
    }
    let Some((choices, other_lists)) = lists.split_first() else { return Ok(false) };
    let other_choices: usize = other_lists.iter().map(|list| list.len()).sum();
    for choice in *choices {
        budget.spend(1 + other_choices)?;
        if possible.contains(&kind_of(choice)) && other_lists.iter().all(|list| list.contains(choice)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A missing `type`, or one that is no name of JSON Schema's, rules nothing out.
fn has_kind(types: &Value, kind: &str) -> bool {
    let mut names = type_names(types).peekable();
    names.peek().is_none()
        || names.any(|name| match name {
            "integer" => kind == "number",
            "null" | "boolean" | "number" | "string" | "array" | "object" => kind == name,
            _ => true,
        })
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
