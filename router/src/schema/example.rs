//! Arguments that a tool would accept, made from its schema alone.

use serde_json::{Value, json};

use super::{View, pattern};
use crate::catalogue::Tool;

const MOST_NODES: usize = 300;
const ATTEMPTS: usize = 4;

/// The required arguments, and the optional ones named in `wanted`. `None` rather than one that would be refused.
pub(crate) fn arguments(tool: &Tool, wanted: &[String]) -> Option<Value> {
    let validator = tool.validator()?;
    let attempts = [wanted, &[]].into_iter().flat_map(|wanted| (0..ATTEMPTS).map(move |attempt| (wanted, attempt)));
    attempts
        .map(|(wanted, attempt)| {
            Maker { wanted: wanted.to_vec(), attempt, nodes: 0 }.value(&View::of_root(tool.schema()), "text", 0)
        })
        .find(|example| example.is_object() && validator.is_valid(example))
}

struct Maker {
    /// Each is used once, which also ends a recursion through it.
    wanted: Vec<String>,
    /// Which alternative to take wherever there are several.
    attempt: usize,
    nodes: usize,
}

impl Maker {
    /// `nth` makes the items of one array differ.
    fn value(&mut self, view: &View, name: &str, nth: usize) -> Value {
        self.nodes += 1;
        if self.nodes > MOST_NODES {
            return Value::Null;
        }
        let mut alternatives = view.alternatives();
        alternatives.sort_by_key(|alternative| alternative.types() == ["null"]);
        match alternatives.get(self.attempt % alternatives.len().max(1)) {
            Some(chosen) if !chosen.alternatives().is_empty() => self.value(chosen, name, nth),
            Some(chosen) => self.plain(&view.narrowed_to(chosen), name, nth),
            None => self.plain(view, name, nth),
        }
    }

    fn plain(&mut self, view: &View, name: &str, nth: usize) -> Value {
        if let Some(choice) = view.choices().and_then(|choices| choices.get(nth).or(choices.first())) {
            return choice.clone();
        }
        let given = view.get("examples").and_then(|examples| examples.get(0)).or(view.get("default"));
        if let Some(given) =
            given.filter(|given| self.attempt == 0 && nth == 0 && (given.is_string() || given.is_number()))
        {
            return given.clone();
        }
        let count = |keyword| view.get(keyword).and_then(Value::as_u64).map(|count| count.min(200) as usize);
        let types = view.types();
        match types.iter().copied().find(|name| *name != "null").or(types.first().copied()) {
            Some("object") => self.object(view, count("minProperties").unwrap_or(0)),
            Some("array") if !view.tuple().is_empty() => {
                view.tuple().iter().map(|position| self.value(position, name, 0)).collect()
            }
            Some("array") => {
                // The last attempt leaves arrays empty, which is what ends a required recursion.
                let length = count("minItems").unwrap_or(0).max(usize::from(self.attempt + 1 < ATTEMPTS));
                (0..length.min(count("maxItems").unwrap_or(length)))
                    .map(|nth| self.value(&view.items(), name, nth))
                    .collect()
            }
            Some(kind @ ("integer" | "number")) => number(view, kind, nth),
            Some("boolean") => json!(true),
            Some("null") => Value::Null,
            _ => json!(string(view, name, nth, count("minLength").unwrap_or(0), count("maxLength").unwrap_or(200))),
        }
    }

    fn object(&mut self, view: &View, least: usize) -> Value {
        let mut object = serde_json::Map::new();
        for (name, property) in view.properties() {
            let wanted = self.wanted.iter().position(|wanted| wanted == name).map(|at| self.wanted.remove(at));
            if wanted.is_some() || view.requires(name) || object.len() < least {
                object.insert(name.to_owned(), self.value(&property, name, 0));
            }
        }
        if let Some(values) = view.other_values().filter(|_| object.len() < least) {
            object.insert("key".to_owned(), self.value(&values, "text", 0));
        }
        Value::Object(object)
    }
}

fn number(view: &View, kind: &str, nth: usize) -> Value {
    let bound = |keyword| view.get(keyword).and_then(Value::as_f64);
    let step = bound("multipleOf").unwrap_or(1.0);
    let low = bound("minimum").or(bound("exclusiveMinimum")).unwrap_or(f64::MIN);
    let high = bound("maximum").or(bound("exclusiveMaximum")).unwrap_or(f64::MAX);
    let fits = |value: &f64| {
        (low..=high).contains(value) && ![bound("exclusiveMinimum"), bound("exclusiveMaximum")].contains(&Some(*value))
    };
    let (above_low, below_high) = ((low / step).ceil() * step, (high / step).floor() * step);
    let shift = step * nth as f64;
    let candidates =
        [step + shift, above_low + shift, above_low + step + shift, below_high - shift, below_high - step - shift];
    let value =
        candidates.into_iter().filter(|value| value.abs() < 1e15).find(fits).unwrap_or(f64::midpoint(low, high));
    if kind == "integer" || value.fract() == 0.0 { json!(value as i64) } else { json!(value) }
}

fn string(view: &View, name: &str, nth: usize, shortest: usize, longest: usize) -> String {
    if let Some(pattern) = view.get("pattern").and_then(Value::as_str) {
        let mut samples = [1, 0, shortest as u32].into_iter().filter_map(|stretch| pattern::sample(pattern, stretch));
        if let Some(sample) = samples.find(|sample| (shortest..=longest).contains(&sample.chars().count())) {
            return sample;
        }
    }
    let text = match view.get("format").and_then(Value::as_str) {
        Some("uri" | "url") => "https://example.com".to_owned(),
        Some("email") => "name@example.com".to_owned(),
        Some("uuid") => "00000000-0000-4000-8000-000000000000".to_owned(),
        Some("date") => "2025-01-31".to_owned(),
        Some("date-time") => "2025-01-31T12:00:00Z".to_owned(),
        _ if nth > 0 => format!("<{name} {}>", nth + 1),
        _ => format!("<{name}>"),
    };
    crate::text::prefix(&format!("{text:x<shortest$}"), longest).to_owned()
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
