//! Rewrites a schema with only the keywords that every model server passes on.
//!
//! Ollama drops `$ref`, `oneOf`, `allOf`, defaults and bounds, and refuses a boolean schema. llama.cpp fails to make a
//! grammar of some patterns and bounds. So references are written out, and the other rules become words in a
//! description. The result never refuses arguments that the original takes.

use serde_json::{Map, Value, json};

use super::View;
use crate::text;

/// This bounds the work on a schema whose references multiply.
const MOST_PLACES: usize = 600;
const MOST_NESTING: usize = 12;
const LONGEST_RULE: usize = 80;
/// Each keyword stands with the words that go before its value.
const RULES: [(&str, &str); 12] = [
    ("default", "default"),
    ("format", "format"),
    ("pattern", "pattern"),
    ("minimum", "min"),
    ("maximum", "max"),
    ("exclusiveMinimum", "above"),
    ("exclusiveMaximum", "below"),
    ("multipleOf", "multiple of"),
    ("minLength", "min length"),
    ("maxLength", "max length"),
    ("minItems", "min items"),
    ("maxItems", "max items"),
];

/// The most characters that are kept of an argument's own description.
#[derive(Clone, Copy)]
pub struct DescriptionLimits {
    pub required: usize,
    /// With `None`, an optional argument is not even told its rules.
    pub optional: Option<usize>,
}

pub struct Plain {
    pub schema: Value,
    /// This says what the top level's alternatives ask for. It belongs in the tool's description, since endpoints drop
    /// the schema's own.
    pub note: Option<String>,
}

pub fn rewrite(schema: &Value, limits: DescriptionLimits) -> Plain {
    let root = View::of_root(schema);
    let mut writer = Writer { limits, places: 0, open_references: root.references().to_vec() };
    let mut plain = Map::from_iter([("type".to_owned(), json!("object")), ("properties".to_owned(), json!({}))]);
    writer.add_members(&mut plain, &root, 0);

    // Endpoints want one object at the top, so it gets the properties of all its alternatives.
    let mut forms = Vec::new();
    for alternative in root.with_all_alternatives().iter().skip(1) {
        let mut members = Map::new();
        writer.add_members(&mut members, alternative, 0);
        let properties = members.get("properties").and_then(Value::as_object).into_iter().flatten();
        for (name, property) in properties.filter(|(name, _)| root.properties().iter().all(|(own, _)| own != name)) {
            add_alternative(&mut plain["properties"][name], property);
        }
        forms.push(alternative.required().collect::<Vec<_>>().join(" + "));
    }
    forms.dedup();
    let is_choice = forms.len() > 1 && forms.iter().all(|form| !form.is_empty());
    Plain { schema: plain.into(), note: is_choice.then(|| format!("Give {}.", forms.join(", or "))) }
}

/// Returns whether an endpoint would refuse the schema as it is, or lose a whole argument of it.
pub fn is_needed(schema: &Value) -> bool {
    schema["type"].is_array() || schema.get("anyOf").is_some() || has_unreadable_place(schema)
}

fn has_unreadable_place(place: &Value) -> bool {
    let properties = place["properties"].as_object().into_iter().flat_map(Map::values);
    let alternatives = place["anyOf"].as_array().into_iter().flatten();
    place.is_boolean()
        || place["required"].is_boolean()
        || ["$ref", "oneOf", "allOf"].iter().any(|keyword| place.get(keyword).is_some())
        || properties.chain(alternatives).chain(place.get("items")).any(has_unreadable_place)
}

fn add_alternative(known: &mut Value, other: &Value) {
    if known.is_null() {
        *known = other.clone();
    } else if let Some(alternatives) = known.get_mut("anyOf").and_then(Value::as_array_mut) {
        if !alternatives.contains(other) {
            alternatives.push(other.clone());
        }
    } else if known != other {
        *known = json!({"anyOf": [known.take(), other]});
    }
}

/// Says where a place stands in the schema.
#[derive(Clone, Copy)]
struct Position<'a> {
    name: &'a str,
    is_required: bool,
    nesting: usize,
}

struct Writer<'s> {
    limits: DescriptionLimits,
    places: usize,
    /// The targets of these are being written. Meeting one of them again means that the schema is recursive.
    open_references: Vec<&'s str>,
}

impl<'s> Writer<'s> {
    /// Writes a place with its description.
    fn place(&mut self, view: &View<'s>, position: Position) -> Value {
        let mut rules = Vec::new();
        let mut plain = self.shape(view, position, &mut rules);
        let limit = if position.is_required { Some(self.limits.required) } else { self.limits.optional };
        let Some(limit) = limit else { return plain.into() };
        let own = view.description().filter(|own| limit > 0 && !only_repeats(position.name, own));
        let mut description = own.map(|own| text::first_sentences(own, limit)).unwrap_or_default();
        rules.dedup();
        rules.retain(|rule| !description.contains(rule));
        if !rules.is_empty() {
            description = format!("{description} ({})", rules.join(", ")).trim_start().to_owned();
        }
        if !description.is_empty() {
            plain.insert("description".to_owned(), description.into());
        }
        plain.into()
    }

    /// Writes a place's type and what lies inside it, and adds the rules that cannot stay keywords to `rules`.
    fn shape(&mut self, view: &View<'s>, position: Position, rules: &mut Vec<String>) -> Map<String, Value> {
        self.places += 1;
        let is_recursive = view.references().iter().any(|reference| self.open_references.contains(reference));
        if is_recursive || self.places > MOST_PLACES || position.nesting > MOST_NESTING {
            rules.push(if is_recursive { "nests in the same form" } else { "form not shown" }.to_owned());
            return match view.types()[..] {
                ["object"] => members(json!({"type": "object", "additionalProperties": true})),
                ["array"] => members(json!({"type": "array", "items": {}})),
                [kind] => members(json!({"type": kind})),
                _ => Map::new(),
            };
        }
        let open = self.open_references.len();
        self.open_references.extend(view.references());
        let inner = Position { nesting: position.nesting + 1, ..position };
        let mut forms = Vec::new();
        let alternatives = view.alternatives();
        if alternatives.is_empty() {
            rules.extend(rules_in_words(view));
            forms = self.typed_forms(view, inner);
        } else {
            for alternative in alternatives {
                forms.push(self.shape(&view.with_alternative(&alternative), inner, rules));
            }
        }
        self.open_references.truncate(open);
        one_form(forms, position)
    }

    /// Returns one form for each type that the place allows.
    fn typed_forms(&mut self, view: &View<'s>, position: Position) -> Vec<Map<String, Value>> {
        let types = view.types();
        if let Some(choices) = view.choices() {
            let are_texts = choices.iter().all(Value::is_string);
            return vec![members(match types[..] {
                [kind] => json!({"type": kind, "enum": choices}),
                _ if are_texts => json!({"type": "string", "enum": choices}),
                _ => json!({"enum": choices}),
            })];
        }
        let form = |kind: &str| {
            let mut form = members(json!({"type": kind}));
            if kind == "object" {
                self.add_members(&mut form, view, position.nesting);
            } else if kind == "array" {
                form.insert("items".to_owned(), self.items(view, position));
            }
            form
        };
        types.into_iter().map(form).collect()
    }

    fn items(&mut self, view: &View<'s>, position: Position) -> Value {
        let position = Position { is_required: true, ..position };
        let tuple = view.tuple();
        if tuple.is_empty() {
            return self.place(&view.items(), position);
        }
        let mut items = Value::Null;
        for item in tuple {
            add_alternative(&mut items, &self.place(&item, position));
        }
        items
    }

    fn add_members(&mut self, object: &mut Map<String, Value>, view: &View<'s>, nesting: usize) {
        let listed: Vec<_> = view.required().collect();
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, property) in view.properties() {
            // Draft 3 marks the property itself.
            let is_required = listed.contains(&name) || property.get("required") == Some(&Value::Bool(true));
            properties.insert(name.to_owned(), self.place(&property, Position { name, is_required, nesting }));
            required.extend(is_required.then_some(name));
        }
        // A grammar lets an object have only the keys that its schema allows in so many words.
        let is_open = view.other_values().is_some() || view.get("additionalProperties") == Some(&Value::Bool(true));
        let takes_other_keys = is_open || nesting > 0 && properties.is_empty() && !view.is_closed();
        if !properties.is_empty() {
            object.insert("properties".to_owned(), properties.into());
        }
        if !required.is_empty() {
            object.insert("required".to_owned(), required.into());
        }
        if takes_other_keys {
            let position = Position { name: "", is_required: true, nesting: nesting + 1 };
            let values = view.other_values().map(|values| self.place(&values, position));
            let values = values.filter(|values| *values != json!({}));
            object.insert("additionalProperties".to_owned(), values.unwrap_or(Value::Bool(true)));
        }
    }
}

/// Joins the forms that a place may have. Leaving an optional argument out does the job of `null`.
fn one_form(forms: Vec<Map<String, Value>>, position: Position) -> Map<String, Value> {
    let is_null = |form: &Map<String, Value>| form.get("type").is_some_and(|kind| kind == "null");
    let keeps_null = position.is_required || forms.iter().all(is_null);
    let mut distinct: Vec<Map<String, Value>> = Vec::new();
    for form in forms.into_iter().filter(|form| keeps_null || !is_null(form)) {
        let is_same_enum = |known: &&mut Map<_, _>| known.contains_key("enum") && known.get("type") == form.get("type");
        if let Some(choices) = form.get("enum").and_then(Value::as_array)
            && let Some(Value::Array(known)) = distinct.iter_mut().find(is_same_enum).map(|known| &mut known["enum"])
        {
            known.extend(choices.iter().cloned());
        } else if !distinct.contains(&form) {
            distinct.push(form);
        }
    }
    if distinct.len() > 1 { members(json!({"anyOf": distinct})) } else { distinct.pop().unwrap_or_default() }
}

fn rules_in_words(view: &View) -> Vec<String> {
    // Generators write the bounds of a safe integer, and a default of `null`, where the author gave none.
    let says_nothing = |value: &&Value| value.is_null() || value.as_f64().is_some_and(|number| number.abs() > 9e15);
    let in_words = |(keyword, words): &(&str, &str)| {
        let value = view.get(keyword).filter(|value| !says_nothing(value))?;
        let shown = value.as_str().filter(|_| *keyword != "default").map_or_else(|| value.to_string(), str::to_owned);
        (shown.len() <= LONGEST_RULE).then(|| format!("{words} {shown}"))
    };
    RULES.iter().filter_map(in_words).collect()
}

/// Returns whether a description such as `The file path.` says no more than the name `filePath`.
fn only_repeats(name: &str, description: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    letters(description.strip_prefix("The ").unwrap_or(description)) == letters(name)
}

fn members(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(members) => members,
        _ => Map::new(),
    }
}

#[cfg(test)]
mod tests;
