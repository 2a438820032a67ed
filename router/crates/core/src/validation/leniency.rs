//! Recognises the places where a schema, read to the letter, refuses what its server accepts.

use serde_json::Value;

use super::scalars::type_names;
use crate::budget::{Budget, PastBound};
use crate::schema::View;

const NULLABLE_KEYS: [&str; 3] = ["nullable", "x-nullable", "x-isnullable"];
const OPPOSITE_BOUNDS: [(&str, &str); 4] =
    [("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems"), ("minProperties", "maxProperties")];
const OPEN_BOUNDS: [(&str, &str); 3] =
    [("exclusiveMinimum", "exclusiveMaximum"), ("exclusiveMinimum", "maximum"), ("minimum", "exclusiveMaximum")];
const WORDS_FOR_CLEARING: [&str; 13] = [
    "clear",
    "delete",
    "erase",
    "remove",
    "reset",
    "skip",
    "unassign",
    "unset",
    "清空",
    "清除",
    "删除",
    "削除",
    "クリア",
];
const DENIALS_OF_NULL: [&str; 4] = ["not be null", "not null", "non-null", "never null"];

/// Returns whether the place, or one of its forms, says in any way that null is a value here.
pub(super) fn may_allow_null(view: &View, budget: &Budget) -> Result<bool, PastBound> {
    for part in view.parts().chain(view.forms().filter_map(Value::as_object)) {
        for (keyword, value) in part {
            budget.spend(1 + value.as_array().map_or(0, Vec::len) + value.as_str().map_or(0, str::len) / 16)?;
            let allows = match keyword.as_str() {
                "type" => type_names(value).any(|name| name == "null"),
                "default" | "const" | "example" => value.is_null(),
                "enum" | "examples" => value.as_array().is_some_and(|listed| listed.contains(&Value::Null)),
                "description" => value.as_str().is_some_and(mentions_null),
                other => NULLABLE_KEYS.contains(&other) && (value == true || value == "true"),
            };
            if allows {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// A description of more than one argument may mention null for any reason, so it must speak of clearing too.
pub(super) fn says_that_null_clears(description: &str) -> bool {
    mentions_null(description) && WORDS_FOR_CLEARING.iter().any(|word| description.to_lowercase().contains(word))
}

/// Servers in Python spell it `None`, and those in Go or Ruby `nil`. Chinese and Japanese put no space around it.
fn mentions_null(description: &str) -> bool {
    let is_null =
        |word: &&str| *word == "None" || ["null", "nullable", "nil"].iter().any(|null| word.eq_ignore_ascii_case(null));
    let mentions = description.split(|c: char| !c.is_ascii_alphanumeric()).filter(is_null).count();
    let denials = || DENIALS_OF_NULL.iter().map(|denial| description.to_lowercase().matches(denial).count()).sum();
    mentions > 0 && mentions > denials()
}

pub(super) fn may_allow_empty_text(view: &View) -> bool {
    view.description().is_some_and(|description| description.to_lowercase().contains("empty string"))
}

/// Returns whether the types, choices or bounds of one place rule each other out.
pub(super) fn is_unsatisfiable(view: &View, budget: &Budget) -> Result<bool, PastBound> {
    let lists: Vec<_> = view.every_list_of_choices().collect();
    let types: Vec<_> = view.every("type").collect();
    let type_count: usize = types.iter().map(|types| type_names(types).count()).sum();
    budget.spend(6 * type_count)?;
    let possible: Vec<_> = ["null", "boolean", "number", "string", "array", "object"]
        .into_iter()
        .filter(|kind| types.iter().all(|types| has_kind(types, kind)))
        .collect();

    let numbers = |keyword| view.every(keyword).filter_map(Value::as_f64);
    let cross = |low, high, is_inclusive: bool| {
        let (low, high) = (numbers(low).reduce(f64::max), numbers(high).reduce(f64::min));
        low.zip(high).is_some_and(|(low, high)| low > high || low == high && !is_inclusive)
    };
    let bounds_cross = OPPOSITE_BOUNDS.iter().any(|(low, high)| cross(*low, *high, true))
        || OPEN_BOUNDS.iter().any(|(low, high)| cross(*low, *high, false));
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
