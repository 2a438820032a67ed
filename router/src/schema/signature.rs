//! A schema as one line that is enough for a right call: `path: string, depth?: integer(1..5) = 2, tags?: [string]`.

use std::collections::HashSet;

use serde_json::Value;

use super::View;
use crate::text;

/// How far a rendering goes: levels of nesting, and values of one enum.
#[derive(Clone, Copy)]
struct Extent {
    depth: usize,
    choices: usize,
}

/// Tried in order until one fits.
const EXTENTS: [Extent; 7] = [
    Extent { depth: 24, choices: usize::MAX },
    Extent { depth: 24, choices: 20 },
    Extent { depth: 6, choices: 12 },
    Extent { depth: 4, choices: 8 },
    Extent { depth: 3, choices: 8 },
    Extent { depth: 2, choices: 6 },
    Extent { depth: 1, choices: 3 },
];
/// Bounds the work on a schema whose references multiply.
const MOST_NODES: usize = 5_000;

/// At most about `chars` characters. One that had to be cut says so.
pub(crate) fn render(schema: &Value, chars: usize) -> String {
    if !schema.is_object() {
        return "not declared".to_owned();
    }
    let mut line = String::new();
    for extent in EXTENTS {
        let mut writer = Writer { extent, nodes: 0, open: Vec::new(), recursive: HashSet::new(), was_cut: false };
        line = writer.arguments(&View::of_root(schema));
        if line.chars().count() <= chars {
            if !writer.was_cut {
                return line;
            }
            break;
        }
    }
    format!("{} (cut for size; the full definition has the rest)", text::clip(&line, chars))
}

/// Each described argument, nested ones too, with its path: `edits[].oldText`.
pub(crate) fn descriptions(schema: &Value) -> Vec<(String, String)> {
    fn walk<'s>(view: &View<'s>, path: &str, seen: &mut HashSet<&'s str>, found: &mut Vec<(String, String)>) {
        if let Some(description) = view.description().filter(|_| !path.is_empty())
            && !found.iter().any(|(known, _)| known == path)
        {
            found.push((path.to_owned(), text::one_line(description)));
        }
        // A definition's members are explained where it is first used.
        if view.is_unconstrained() || view.references().first().is_some_and(|reference| !seen.insert(reference)) {
            return;
        }
        for (name, property) in view.properties() {
            walk(&property, &format!("{path}{}{}", if path.is_empty() { "" } else { "." }, key(name)), seen, found);
        }
        view.alternatives().iter().for_each(|alternative| walk(alternative, path, seen, found));
        view.tuple().iter().chain([&view.items()]).for_each(|item| walk(item, &format!("{path}[]"), seen, found));
        view.other_values().iter().for_each(|values| walk(values, &format!("{path}.*"), seen, found));
    }
    let mut found = Vec::new();
    walk(&View::of_root(schema), "", &mut HashSet::new(), &mut found);
    found
}

struct Writer<'s> {
    extent: Extent,
    nodes: usize,
    /// References being written; meeting one again is recursion.
    open: Vec<&'s str>,
    recursive: HashSet<&'s str>,
    was_cut: bool,
}

impl<'s> Writer<'s> {
    fn arguments(&mut self, root: &View<'s>) -> String {
        let shape = self.shape(root, 0);
        match shape.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            Some(members) if root.alternatives().is_empty() => members.to_owned(),
            _ if shape != "object" && shape != "any" => shape,
            _ if root.get("additionalProperties").is_some_and(|allowed| allowed != false) => "any keys".to_owned(),
            _ => "none".to_owned(),
        }
    }

    /// A recursive shape is named where it begins: `Node={children?: [Node]}`.
    fn shape(&mut self, view: &View<'s>, depth: usize) -> String {
        if let Some(again) = view.references().iter().find(|reference| self.open.contains(reference)) {
            self.recursive.insert(again);
            return type_name(again).to_owned();
        }
        self.nodes += 1;
        if self.nodes > MOST_NODES || self.open.len() > 64 {
            return self.cut("…");
        }
        let before = self.open.len();
        self.open.extend(view.references());
        let body = self.body(view, depth);
        self.open.truncate(before);
        match view.references().iter().find(|reference| self.recursive.remove(*reference)) {
            Some(reference) => format!("{}={body}", type_name(reference)),
            None => body,
        }
    }

    fn body(&mut self, view: &View<'s>, depth: usize) -> String {
        if let Some(choices) = view.choices() {
            let mut shown: Vec<_> = choices.iter().take(self.extent.choices).map(Value::to_string).collect();
            if shown.len() < choices.len() {
                shown.push(self.cut(&format!("…{} more", choices.len() - shown.len())));
            }
            return shown.join("|");
        }
        let own = union(view.types().into_iter().map(|name| self.of_type(name, view, depth)));
        let alternatives = union(view.alternatives().iter().map(|alternative| self.shape(alternative, depth)));
        match (own.as_str(), alternatives.as_str()) {
            ("", "") => "any".to_owned(),
            (_, "" | "any") if !own.is_empty() => own,
            ("" | "object" | "string", _) => alternatives,
            _ => format!("{own} with {alternatives}"),
        }
    }

    fn of_type(&mut self, name: &str, view: &View<'s>, depth: usize) -> String {
        match name {
            "object" => self.object(view, depth),
            "array" => {
                let tuple: Vec<_> = view.tuple().iter().map(|position| self.shape(position, depth)).collect();
                let items = if tuple.is_empty() { self.shape(&view.items(), depth) } else { tuple.join(", ") };
                format!("[{items}]{}", noted(range(view, "minItems", "maxItems").map(|range| range + " items")))
            }
            "string" => {
                let length = range(view, "minLength", "maxLength").filter(|range| range != "1.." && range != "0..");
                let format = view.get("format").and_then(Value::as_str).map(text::one_line);
                let pattern = view.get("pattern").and_then(Value::as_str).filter(|_| format.is_none());
                let pattern = pattern.map(|pattern| format!("/{}/", text::one_line(pattern)));
                format!(
                    "string{}",
                    noted([format, pattern, length.map(|range| range + " chars")].into_iter().flatten())
                )
            }
            "integer" | "number" => {
                let bound = |keyword, sign| Some(format!("{sign}{}", meaningful_bound(view, keyword)?));
                let strict = [
                    bound("exclusiveMinimum", ">"),
                    bound("exclusiveMaximum", "<"),
                    bound("multipleOf", "multiple of "),
                ];
                format!(
                    "{name}{}",
                    noted(range(view, "minimum", "maximum").into_iter().chain(strict.into_iter().flatten()))
                )
            }
            other => text::one_line(other),
        }
    }

    fn object(&mut self, view: &View<'s>, depth: usize) -> String {
        let (properties, other_values) = (view.properties(), view.other_values());
        if properties.is_empty() && other_values.is_none() {
            return "object".to_owned();
        }
        if depth >= self.extent.depth {
            return self.cut("{…}");
        }
        let mut members: Vec<_> =
            properties.iter().map(|(name, property)| (view.requires(name), *name, property)).collect();
        // Required ones first, so that a cut takes them last.
        members.sort_by_key(|(is_required, ..)| !is_required);
        let mut written: Vec<_> = members
            .into_iter()
            .map(|(is_required, name, property)| self.member(name, is_required, property, depth))
            .collect();
        let other_values = other_values.map(|values| self.shape(&values, depth + 1));
        match other_values {
            Some(shape) if shape == "any" && written.is_empty() => return "object".to_owned(),
            Some(shape) if shape != "any" => written.push(format!("<any key>: {shape}")),
            _ => {}
        }
        format!("{{{}}}", written.join(", "))
    }

    fn member(&mut self, name: &str, is_required: bool, property: &View<'s>, depth: usize) -> String {
        let mut member = key(name) + if is_required { "" } else { "?" };
        if !property.is_unconstrained() {
            member = format!("{member}: {}", self.shape(property, depth + 1));
        }
        match property.get("default").filter(|default| !default.is_null()) {
            Some(default) => format!("{member} = {}", text::clip(&default.to_string(), 60)),
            None => member,
        }
    }

    fn cut(&mut self, mark: &str) -> String {
        self.was_cut = true;
        mark.to_owned()
    }
}

fn union(shapes: impl Iterator<Item = String>) -> String {
    let mut seen = HashSet::new();
    shapes.filter(|shape| seen.insert(shape.clone())).collect::<Vec<_>>().join("|")
}

fn noted(notes: impl IntoIterator<Item = String>) -> String {
    let notes = notes.into_iter().collect::<Vec<_>>().join(", ");
    if notes.is_empty() { notes } else { format!("({notes})") }
}

fn range(view: &View, low: &str, high: &str) -> Option<String> {
    let (low, high) = (meaningful_bound(view, low), meaningful_bound(view, high));
    (low.is_some() || high.is_some()).then(|| format!("{}..{}", low.unwrap_or_default(), high.unwrap_or_default()))
}

/// Generators write the limits of the number type itself, which tell a model nothing.
fn meaningful_bound(view: &View, keyword: &str) -> Option<String> {
    view.get(keyword)?.as_f64().filter(|bound| bound.abs() < f64::from(i32::MAX)).map(|bound| bound.to_string())
}

fn key(name: &str) -> String {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-$".contains(c));
    if is_plain { name.to_owned() } else { crate::json::quote(name) }
}

fn type_name(reference: &str) -> &str {
    reference.rsplit_once('/').map_or("Args", |(_, last)| last)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn recursion_is_named_once() {
        let schema = json!({
            "properties": {"tree": {"$ref": "#/$defs/Node"}},
            "$defs": {"Node": {"properties": {"kids": {"items": {"$ref": "#/$defs/Node"}}, "v": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}, "required": ["v"]}}
        });
        assert_eq!(render(&schema, 500), "tree?: Node={v: integer|null, kids?: [Node]}");
        assert_eq!(render(&json!({"properties": {"next": {"$ref": "#"}}}), 500), "Args={next?: Args}");
    }

    #[test]
    fn combinators_maps_and_tuples_show() {
        let schema = json!({
            "allOf": [{"properties": {"a": {"type": "object", "additionalProperties": {"type": "number"}}}}],
            "properties": {"b c": {"prefixItems": [{"const": 1}, {"type": "string", "format": "uri"}], "default": [1]}},
            "oneOf": [{"required": ["a"]}, {"required": ["b c"]}]
        });
        assert_eq!(
            render(&schema, 500),
            r#"{"b c"?: [1, string(uri)] = [1], a?: {<any key>: number}} with {a}|{"b c"}"#
        );
    }

    #[test]
    fn references_that_multiply_are_cut_and_say_so() {
        let level = |n: usize| {
            let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
            (n.to_string(), json!({"properties": {"a": next, "b": next}, "anyOf": [next, next]}))
        };
        let schema = json!({"$ref": "#/$defs/0", "$defs": (0..60).map(level).collect::<Value>()});
        let signature = render(&schema, 300);
        assert!(signature.chars().count() < 400 && signature.contains("cut for size"), "{signature}");
        assert_eq!(descriptions(&schema), []);
    }
}
