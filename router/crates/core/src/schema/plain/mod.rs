//! Rewrites a schema with only the keywords that every model server passes on.
//!
//! Ollama drops `$ref`, `oneOf`, `allOf`, defaults and bounds, and refuses a boolean schema. llama.cpp fails to make a
//! grammar of some patterns and bounds. So references are written out, and the other rules become words in a
//! description. Where that cannot be exact, the result allows more than the original, and the tool judges the call.

mod words;

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::View;

/// This many places are written out, which bounds the work on a schema whose references multiply.
const MOST_WORK: usize = 600;
const CHOICES_PER_PLACE: usize = 20;
const MOST_NESTING: usize = 12;

#[derive(Clone, Copy)]
pub struct Limits {
    /// A longer list of choices becomes a few examples in the description.
    pub choices: usize,
    /// These two give the most characters that are kept of an argument's own description.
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

pub fn rewrite(schema: &Value, limits: Limits) -> Plain {
    let root = View::of_root(schema);
    let mut writer = Writer { limits, work: 0, open_references: root.references().to_vec() };
    let mut plain = members(json!({"type": "object", "properties": {}}));
    writer.add_members(&mut plain, &root, 0);
    let mut forms: Vec<_> =
        root.alternatives().iter().map(|form| form.required().collect::<Vec<_>>().join(" + ")).collect();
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

fn add_alternative(known: &mut Value, other: Value) {
    if known.is_null() {
        *known = other;
    } else if let Some(alternatives) = known.get_mut("anyOf").and_then(Value::as_array_mut) {
        if !alternatives.contains(&other) {
            alternatives.push(other);
        }
    } else if *known != other {
        *known = json!({"anyOf": [known.take(), other]});
    }
}

/// Says where a place stands in the schema.
#[derive(Clone, Copy)]
struct Position<'a> {
    name: &'a str,
    is_required: bool,
    /// The argument is `null` by default, so leaving it out does the job of sending that.
    may_drop_null: bool,
    nesting: usize,
}

impl<'a> Position<'a> {
    fn of_required(name: &'a str, nesting: usize) -> Self {
        Self { name, is_required: true, may_drop_null: false, nesting }
    }
}

struct Writer<'s> {
    limits: Limits,
    work: usize,
    /// The targets of these are being written. Meeting one of them again means that the schema is recursive.
    open_references: Vec<&'s str>,
}

impl<'s> Writer<'s> {
    /// Writes a place with its description.
    fn place(&mut self, view: &View<'s>, position: Position) -> Value {
        let mut rules = Vec::new();
        let may_drop_null = !position.is_required && view.get("default").is_some_and(Value::is_null);
        let mut plain = self.shape(view, Position { may_drop_null, ..position }, &mut rules);
        let limit = if position.is_required { Some(self.limits.required) } else { self.limits.optional };
        let description = limit.map(|limit| words::description(view, position.name, limit, rules)).unwrap_or_default();
        if !description.is_empty() {
            plain.insert("description".to_owned(), description.into());
        }
        plain.into()
    }

    /// Writes a place's type and what lies inside it, and adds the rules that cannot stay keywords to `rules`.
    fn shape(&mut self, view: &View<'s>, position: Position, rules: &mut Vec<String>) -> Map<String, Value> {
        self.work += 1;
        let is_recursive = view.references().iter().any(|reference| self.open_references.contains(reference));
        if is_recursive || self.work > MOST_WORK || position.nesting > MOST_NESTING {
            rules.push(if is_recursive { "nests in the same form" } else { "form not shown" }.to_owned());
            return match known_types(view)[..] {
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
        if alternatives.is_empty() || alternatives.len() < view.forms().count() {
            rules.extend(words::rules(view));
            forms = self.typed_forms(view, inner, rules);
        } else {
            for alternative in alternatives {
                forms.push(self.shape(&view.with_alternative(&alternative), inner, rules));
            }
        }
        self.open_references.truncate(open);
        one_form(forms, position)
    }

    /// Returns one form for each type that the place allows.
    fn typed_forms(&mut self, view: &View<'s>, position: Position, rules: &mut Vec<String>) -> Vec<Map<String, Value>> {
        let types = known_types(view);
        if let Some(choices) = view.choices() {
            // A tree has rounded such a number, so the list would hold a wrong one.
            if choices.len() <= self.limits.choices && !choices.iter().any(words::is_past_exact_integers) {
                self.work += choices.len() / CHOICES_PER_PLACE;
                return vec![members(match types[..] {
                    [kind] => json!({"type": kind, "enum": choices}),
                    _ if choices.iter().all(Value::is_string) => json!({"type": "string", "enum": choices}),
                    _ => json!({"enum": choices}),
                })];
            }
            rules.push(words::some_choices(choices));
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
        let tuple = view.tuple();
        let rest = Some(view.items_after_tuple()).filter(|rest| tuple.is_empty() || !rest.is_unconstrained());
        let mut items = Value::Null;
        for item in tuple.into_iter().chain(rest) {
            add_alternative(&mut items, self.place(&item, Position::of_required("", position.nesting)));
        }
        items
    }

    fn add_members(&mut self, object: &mut Map<String, Value>, view: &View<'s>, nesting: usize) {
        let listed: HashSet<_> = view.required().collect();
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, property) in view.properties() {
            // Draft 3 marks the property itself.
            let is_required = listed.contains(name) || property.get("required") == Some(&Value::Bool(true));
            let position = Position { is_required, ..Position::of_required(name, nesting) };
            properties.insert(name.to_owned(), self.place(&property, position));
            required.extend(is_required.then_some(name));
        }
        properties.extend(self.conditional_properties(view, &properties, nesting));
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
            let values = view.other_values().filter(|_| view.get("patternProperties").is_none());
            let values = values.map(|values| self.place(&values, Position::of_required("", nesting + 1)));
            let values = values.filter(|values| *values != json!({}));
            object.insert("additionalProperties".to_owned(), values.unwrap_or(Value::Bool(true)));
        }
    }

    /// Returns the properties that the object has only in some cases. They become optional ones.
    fn conditional_properties(
        &mut self,
        view: &View<'s>,
        own: &Map<String, Value>,
        nesting: usize,
    ) -> Map<String, Value> {
        let mut properties = Map::new();
        // Endpoints want one object at the top, so its alternatives are among the cases.
        let alternatives = if nesting == 0 { view.alternatives() } else { Vec::new() };
        for case in view.cases(alternatives) {
            self.work += 1;
            for (name, property) in case.properties().into_iter().filter(|(name, _)| !own.contains_key(*name)) {
                // A case may only require a property that another one declares.
                if !property.is_unconstrained() && (self.work <= MOST_WORK || !properties.contains_key(name)) {
                    let written = self.place(&property, Position::of_required(name, nesting));
                    add_alternative(properties.entry(name).or_insert(Value::Null), written);
                }
            }
        }
        properties
    }
}

/// Schemas from Python name some types as Python does, and endpoints refuse a name that they do not know.
fn known_types<'s>(view: &View<'s>) -> Vec<&'s str> {
    let known = |kind: &'s str| match kind {
        "object" | "array" | "string" | "integer" | "number" | "boolean" | "null" => Some(kind),
        "dict" => Some("object"),
        "list" | "tuple" => Some("array"),
        "float" => Some("number"),
        _ => None,
    };
    view.types().into_iter().map(known).collect::<Option<_>>().unwrap_or_default()
}

/// Joins the forms that a place may have.
fn one_form(forms: Vec<Map<String, Value>>, position: Position) -> Map<String, Value> {
    let is_null = |form: &Map<String, Value>| form.get("type").is_some_and(|kind| kind == "null");
    let keeps_null = !position.may_drop_null || forms.iter().all(is_null);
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

fn members(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(members) => members,
        _ => Map::new(),
    }
}

#[cfg(test)]
mod tests;
