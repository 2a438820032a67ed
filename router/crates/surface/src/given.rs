//! Reads the arguments of the router's own tools, however a model wrote them.

use tool_guardian_core::json::{Json, Object};

/// Returns the first of `keys` that holds something. A number and a list of words count as text.
pub fn first_text(given: &Object, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| as_text(given.get(key)?).filter(|text| !text.is_empty()))
}

/// Returns a number from 1, which may be written as `"1,200"` or `3.0`.
pub(crate) fn count(given: &Object, key: &str) -> Option<usize> {
    let number: f64 = first_text(given, &[key])?.replace(',', "").parse().ok()?;
    (number >= 1.0).then_some(number as usize)
}

fn as_text(value: Json) -> Option<String> {
    if let Some(words) = value.items() {
        Some(words.filter_map(Json::string).collect::<Vec<_>>().join(" "))
    } else if value.is_number() {
        Some(value.as_str().to_owned())
    } else {
        value.string().map(|text| text.trim().to_owned())
    }
}
