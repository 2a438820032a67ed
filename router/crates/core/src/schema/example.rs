//! Makes example arguments for a tool from its schema alone.
//!
//! Building a value that satisfies any schema is hard, so this makes a few simple attempts, and returns the first that
//! passes validation.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::{View, pattern};
use crate::budget::Budget;
use crate::catalogue::Tool;
use crate::json::JsonBuf;
use crate::{arguments, limits, text};

/// This bounds the work on a recursive schema.
const MOST_WORK: usize = 30_000;
const WORK_PER_VALUE: usize = 100;
const WORK_PER_PATTERN: usize = 1_000;
const LONGEST_EXAMPLE: usize = 8_000;
const ATTEMPTS: usize = 4;
/// No string, array or object is made longer than this, whatever the schema asks for.
const LONGEST: usize = 200;

/// Returns the required arguments and, if possible, the optional ones named in `wanted`. Returns `None` rather than an
/// example that the tool would refuse.
pub fn arguments(tool: &Tool, wanted: &[String]) -> Option<Value> {
    tool.schema().as_object()?;
    let budget = Budget::full();
    let is_valid = |example: &Value| {
        let checked = arguments::check(tool, JsonBuf::from(example.clone()).as_json(), &budget);
        checked.is_ok_and(|checked| checked.repaired.is_none() && checked.problems.is_none())
    };
    let root = View::of_root(tool.schema());
    for wanted in [wanted, &[]] {
        for number in 0..ATTEMPTS {
            let example = Attempt { number, wanted: wanted.to_vec(), work: 0 }.value(&root, "text", 0);
            if example.is_object() && !is_too_large(&example) && is_valid(&example) {
                return Some(example);
            }
        }
    }
    None
}

fn is_too_large(example: &Value) -> bool {
    let text = JsonBuf::from(example.clone());
    text.byte_len() > LONGEST_EXAMPLE || text.as_json().is_deeper_than(limits::ARGUMENT_DEPTH)
}

struct Attempt {
    /// This counts from 0, and decides which alternative is taken wherever there are several.
    number: usize,
    /// A name is taken out once it is used, so that an optional property that contains itself is shown only once.
    wanted: Vec<String>,
    work: usize,
}

impl Attempt {
    /// `name` goes into placeholder strings. `position` is the value's place in its array, and makes the items differ.
    fn value(&mut self, view: &View, name: &str, position: usize) -> Value {
        if self.work > MOST_WORK {
            return Value::Null;
        }
        self.work += WORK_PER_VALUE + view.size_with_alternatives() + name.len() / 16;
        let mut alternatives = view.alternatives();
        if alternatives.is_empty() {
            return self.value_without_alternatives(view, name, position);
        }
        // `null` teaches the model nothing, so it is tried last.
        alternatives.sort_by_key(|alternative| alternative.types() == ["null"]);
        let chosen = &alternatives[self.number % alternatives.len()];
        if chosen.alternatives().is_empty() {
            self.value_without_alternatives(&view.narrowed_to(chosen), name, position)
        } else {
            self.value(chosen, name, position)
        }
    }

    fn value_without_alternatives(&mut self, view: &View, name: &str, position: usize) -> Value {
        if let Some(choices) = view.choices()
            && let Some(choice) = choices.get(position).or(choices.first())
        {
            self.work += choice.to_string().len() / 16;
            return choice.clone();
        }
        // A schema's own example or default may break that schema, so only the first attempt uses it.
        let suggested = view.get("examples").and_then(|examples| examples.get(0)).or(view.get("default"));
        if self.number == 0
            && position == 0
            && let Some(suggested @ (Value::String(_) | Value::Number(_))) = suggested
        {
            self.work += suggested.as_str().map_or(0, str::len) / 16;
            return suggested.clone();
        }
        let types = view.types();
        let chosen_type = types.iter().find(|name| **name != "null").or(types.first());
        match chosen_type.copied() {
            Some("object") => self.object(view),
            Some("array") => self.array(view, name),
            Some("integer") => json!(number(view, position) as i64),
            Some("number") => {
                let number = number(view, position);
                if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
            }
            Some("boolean") => json!(true),
            Some("null") => Value::Null,
            _ => {
                self.work += view.get("pattern").map_or(0, |_| WORK_PER_PATTERN);
                json!(string(view, name, position))
            }
        }
    }

    fn object(&mut self, view: &View) -> Value {
        let fewest = length_bound(view, "minProperties").unwrap_or(0);
        let required: HashSet<_> = view.required().collect();
        let mut object = Map::new();
        for (name, property) in view.properties() {
            let is_wanted = self.take_wanted(name);
            if is_wanted || required.contains(name) || object.len() < fewest {
                object.insert(name.to_owned(), self.value(&property, name, 0));
            }
        }
        if object.len() < fewest
            && let Some(values) = view.other_values()
        {
            object.insert("key".to_owned(), self.value(&values, "text", 0));
        }
        Value::Object(object)
    }

    fn take_wanted(&mut self, name: &str) -> bool {
        let Some(position) = self.wanted.iter().position(|wanted| wanted == name) else { return false };
        self.wanted.remove(position);
        true
    }

    fn array(&mut self, view: &View, name: &str) -> Value {
        let tuple = view.tuple();
        if !tuple.is_empty() {
            return tuple.iter().map(|item| self.value(item, name, 0)).collect();
        }
        // The last attempt leaves arrays empty, which ends the recursion in a schema that requires a list of itself.
        let preferred = if self.number + 1 == ATTEMPTS { 0 } else { 1 };
        let fewest = length_bound(view, "minItems").unwrap_or(0);
        let most = length_bound(view, "maxItems").unwrap_or(LONGEST);
        let items = view.items();
        (0..fewest.max(preferred).min(most)).map(|position| self.value(&items, name, position)).collect()
    }
}

fn length_bound(view: &View, keyword: &str) -> Option<usize> {
    let length = view.get(keyword)?.as_u64()?;
    Some(length.min(LONGEST as u64) as usize)
}

/// Tries 1, then the numbers next to the lower bound, then those next to the upper, and falls back on the midpoint.
fn number(view: &View, position: usize) -> f64 {
    let bound = |keyword| view.get(keyword).and_then(Value::as_f64);
    let excluded = [bound("exclusiveMinimum"), bound("exclusiveMaximum")];
    let low = bound("minimum").or(bound("exclusiveMinimum")).unwrap_or(f64::MIN);
    let high = bound("maximum").or(bound("exclusiveMaximum")).unwrap_or(f64::MAX);
    let fits = |value: &f64| value.abs() < 1e15 && (low..=high).contains(value) && !excluded.contains(&Some(*value));

    let step = bound("multipleOf").unwrap_or(1.0);
    let lowest = (low / step).ceil() * step;
    let highest = (high / step).floor() * step;
    let shift = step * position as f64;
    let candidates = [step + shift, lowest + shift, lowest + step + shift, highest - shift, highest - step - shift];
    candidates.into_iter().find(fits).unwrap_or(f64::midpoint(low, high))
}

fn string(view: &View, name: &str, position: usize) -> String {
    let shortest = length_bound(view, "minLength").unwrap_or(0);
    let longest = length_bound(view, "maxLength").unwrap_or(LONGEST);
    if let Some(pattern) = view.get("pattern").and_then(Value::as_str) {
        for repeats in [1, 0, shortest as u32] {
            if let Some(sample) = pattern::sample(pattern, repeats)
                && (shortest..=longest).contains(&sample.chars().count())
            {
                return sample;
            }
        }
    }
    let placeholder = match view.get("format").and_then(Value::as_str) {
        Some("uri" | "url") => "https://example.com".to_owned(),
        Some("email") => "name@example.com".to_owned(),
        Some("uuid") => "00000000-0000-4000-8000-000000000000".to_owned(),
        Some("date") => "2025-01-31".to_owned(),
        Some("date-time") => "2025-01-31T12:00:00Z".to_owned(),
        _ if position > 0 => format!("<{name} {}>", position + 1),
        _ => format!("<{name}>"),
    };
    let padded = format!("{placeholder:x<shortest$}");
    text::prefix(&padded, longest).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{recorded, tool_with_schema};

    #[test]
    fn every_recorded_tool_has_an_example_with_all_its_arguments() {
        for located in recorded(tool_guardian_fixtures::names()).tools() {
            let declared = located.tool.schema()["properties"].as_object().cloned().unwrap_or_default();
            let example = arguments(&located.tool, &declared.keys().cloned().collect::<Vec<_>>());
            assert_eq!(example.unwrap().as_object().unwrap().len(), declared.len(), "{}", located.tool.name);
        }
    }

    #[test]
    fn bounds_patterns_and_recursion_are_respected() {
        let tool = tool_with_schema(json!({"required": ["id", "n", "ratio", "pair", "kids"], "properties": {
            "id": {"type": "string", "pattern": r"^[A-Z]{2}-\d+$"},
            "n": {"type": "integer", "exclusiveMinimum": 10, "multipleOf": 5},
            "ratio": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
            "pair": {"items": {"type": "integer"}, "minItems": 2, "uniqueItems": true},
            "kids": {"type": "array", "items": {"$ref": "#"}}
        }}));
        assert_eq!(
            arguments(&tool, &[]).unwrap(),
            json!({"id": "AA-1", "n": 15, "ratio": 0.5, "pair": [1, 2], "kids": []})
        );
    }

    #[test]
    fn an_impossible_schema_has_no_example() {
        assert_eq!(arguments(&tool_with_schema(json!({"required": ["a"], "properties": {"a": false}})), &[]), None);
    }
}
