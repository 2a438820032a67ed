//! Writes a schema as one line that is enough for a correct call.
//!
//! An example is `path: string, depth?: integer(1..5) = 2, tags?: [string]`. If the line is too long, it is written
//! again with fewer levels of nesting and fewer values of each enum.

use std::collections::HashSet;

use serde_json::Value;

use super::View;
use crate::catalogue::Tool;
use crate::{limits, text};

/// Says how much of a schema is written.
#[derive(Clone, Copy)]
struct Detail {
    /// Objects that are nested deeper are written as `{…}`.
    depth: usize,
    /// An enum shows this many of its values.
    choices: usize,
}

/// These are tried in order until the line fits.
const DETAILS: [Detail; 7] = [
    Detail { depth: 24, choices: usize::MAX },
    Detail { depth: 24, choices: 20 },
    Detail { depth: 6, choices: 12 },
    Detail { depth: 4, choices: 8 },
    Detail { depth: 3, choices: 8 },
    Detail { depth: 2, choices: 6 },
    Detail { depth: 1, choices: 3 },
];
/// This bounds the work on a schema whose references multiply.
const MOST_WORK: usize = 50_000;
const MOST_TYPES: usize = 7;
const MOST_NESTING: usize = 100;
const MOST_DESCRIPTIONS: usize = 1_000;
const MOST_OPEN_REFERENCES: usize = 64;

/// Returns the signature in at most `chars` characters. If anything had to be left out, a note after it says so.
pub fn render(schema: &Value, chars: usize) -> String {
    if !schema.is_object() {
        return "not declared".to_owned();
    }
    let (line, is_whole) = most_detailed(chars, |writer| writer.arguments(&View::of_root(schema)));
    if is_whole {
        return line;
    }
    format!("{} (cut for size; the full definition has the rest)", text::clip(&line, chars))
}

/// Returns the shape of the result that a tool declares, if it declares any fields.
pub fn render_result(tool: &Tool, chars: usize) -> Option<String> {
    let declared =
        tool.definition.as_json().get("outputSchema").filter(|schema| schema.byte_len() <= limits::SCHEMA_BYTES);
    let schema = declared?.to_tree().filter(Value::is_object)?;
    let (line, _) = most_detailed(chars, |writer| writer.shape(&View::of_root(&schema), 0));
    (line != "object" && line != "any").then(|| text::clip(&line, chars).into_owned())
}

/// Returns the first line that fits in `chars`, or else the least detailed, and whether it fits with nothing left out.
fn most_detailed<'s>(chars: usize, write: impl Fn(&mut Writer<'s>) -> String) -> (String, bool) {
    let mut line = String::new();
    for detail in DETAILS {
        let mut writer = Writer::new(detail);
        line = write(&mut writer);
        if line.chars().count() <= chars {
            return (line, !writer.was_cut);
        }
    }
    (line, false)
}

/// Returns the path and the description of each argument that has one. A nested path looks like `edits[].oldText`.
pub fn descriptions(schema: &Value) -> Vec<(String, String)> {
    let mut collector = Descriptions::default();
    collector.collect(&View::of_root(schema), "", 0);
    collector.found
}

#[derive(Default)]
struct Descriptions<'s> {
    found: Vec<(String, String)>,
    seen_references: HashSet<&'s str>,
    work: usize,
}

impl<'s> Descriptions<'s> {
    fn collect(&mut self, view: &View<'s>, path: &str, nesting: usize) {
        if self.work > MOST_WORK || nesting > MOST_NESTING || self.found.len() == MOST_DESCRIPTIONS {
            return;
        }
        self.work += view.size_with_alternatives() + path.len() / 32;
        if !path.is_empty()
            && let Some(description) = view.description()
            && !self.found.iter().any(|(known, _)| known == path)
        {
            self.found.push((path.to_owned(), text::one_line(description)));
        }
        // The members of a shared definition are described only where it is first used.
        let is_described = view.references().first().is_some_and(|reference| !self.seen_references.insert(reference));
        if view.is_unconstrained() || is_described {
            return;
        }
        let mut descend = |inner: &View<'s>, path: &str| self.collect(inner, path, nesting + 1);
        let dot = if path.is_empty() { "" } else { "." };
        for (name, property) in view.properties() {
            descend(&property, &format!("{path}{dot}{}", key(name)));
        }
        for alternative in view.alternatives() {
            descend(&alternative, path);
        }
        for item in view.tuple() {
            descend(&item, &format!("{path}[]"));
        }
        descend(&view.items(), &format!("{path}[]"));
        if let Some(values) = view.other_values() {
            descend(&values, &format!("{path}.*"));
        }
    }
}

struct Writer<'s> {
    detail: Detail,
    work: usize,
    nesting: usize,
    /// The targets of these are being written. Meeting one of them again means that the schema is recursive.
    open_references: Vec<&'s str>,
    /// These open references have been met again, and so need a name.
    recursive_references: HashSet<&'s str>,
    was_cut: bool,
}

impl<'s> Writer<'s> {
    fn new(detail: Detail) -> Self {
        Self {
            detail,
            work: 0,
            nesting: 0,
            open_references: Vec::new(),
            recursive_references: HashSet::new(),
            was_cut: false,
        }
    }

    /// Writes the top level, which needs no braces.
    fn arguments(&mut self, root: &View<'s>) -> String {
        let shape = self.shape(root, 0);
        if shape == "object" || shape == "any" {
            let takes_any_keys = root.get("additionalProperties").is_some_and(|allowed| allowed != false);
            return if takes_any_keys { "any keys" } else { "none" }.to_owned();
        }
        match shape.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            Some(members) if root.alternatives().is_empty() => members.to_owned(),
            _ => shape,
        }
    }

    /// Writes one place. A recursive shape is given a name where it begins, as in `Node={children?: [Node]}`.
    fn shape(&mut self, view: &View<'s>, depth: usize) -> String {
        if let Some(reference) = view.references().iter().find(|reference| self.open_references.contains(reference)) {
            self.recursive_references.insert(reference);
            return type_name(reference);
        }
        if self.work > MOST_WORK || self.nesting > MOST_NESTING || self.open_references.len() > MOST_OPEN_REFERENCES {
            self.was_cut = true;
            return "…".to_owned();
        }
        self.work += view.size();
        let open_before = self.open_references.len();
        self.open_references.extend(view.references());
        self.nesting += 1;
        let shape = self.unnamed_shape(view, depth);
        self.nesting -= 1;
        self.open_references.truncate(open_before);
        for reference in view.references() {
            if self.recursive_references.remove(reference) {
                return format!("{}={shape}", type_name(reference));
            }
        }
        shape
    }

    fn unnamed_shape(&mut self, view: &View<'s>, depth: usize) -> String {
        if let Some(choices) = view.choices() {
            return self.choices(choices);
        }
        let own = union(view.types().into_iter().take(MOST_TYPES).map(|name| self.shape_of_type(name, view, depth)));
        let alternatives = union(view.alternatives().iter().map(|alternative| self.shape(alternative, depth)));
        match (own.as_str(), alternatives.as_str()) {
            ("", "") => "any".to_owned(),
            (_, "" | "any") if !own.is_empty() => own,
            // A bare type adds nothing to alternatives that spell it out.
            ("" | "object" | "string", _) => alternatives,
            _ => format!("{own} with {alternatives}"),
        }
    }

    fn choices(&mut self, choices: &[Value]) -> String {
        let mut shown: Vec<_> = choices.iter().take(self.detail.choices).map(|choice| self.value(choice)).collect();
        if shown.len() < choices.len() {
            self.was_cut = true;
            shown.push(format!("…{} more", choices.len() - shown.len()));
        }
        shown.join("|")
    }

    fn value(&mut self, value: &Value) -> String {
        let text = value.to_string();
        self.work += text.len() / 16;
        text::printable(&text).into_owned()
    }

    fn shape_of_type(&mut self, name: &str, view: &View<'s>, depth: usize) -> String {
        if self.work > MOST_WORK {
            self.was_cut = true;
            return "…".to_owned();
        }
        match name {
            "object" => self.object(view, depth),
            "array" => self.array(view, depth),
            "string" => with_constraints(name, &string_constraints(view)),
            "integer" | "number" => with_constraints(name, &number_constraints(view)),
            other => text::one_line(other),
        }
    }

    fn array(&mut self, view: &View<'s>, depth: usize) -> String {
        let tuple: Vec<_> = view.tuple().iter().map(|item| self.shape(item, depth)).collect();
        let items = if tuple.is_empty() { self.shape(&view.items(), depth) } else { tuple.join(", ") };
        match range(view, "minItems", "maxItems") {
            Some(length) => format!("[{items}]({length} items)"),
            None => format!("[{items}]"),
        }
    }

    fn object(&mut self, view: &View<'s>, depth: usize) -> String {
        let mut properties = view.properties();
        let other_values = view.other_values();
        if properties.is_empty() && other_values.is_none() {
            return "object".to_owned();
        }
        if depth >= self.detail.depth {
            self.was_cut = true;
            return "{…}".to_owned();
        }
        // The required ones go first, so that they survive if the end of the line is cut off.
        let required: HashSet<_> = view.required().collect();
        properties.sort_by_cached_key(|(name, _)| !required.contains(name));
        let mut members = Vec::new();
        for (name, property) in &properties {
            self.work += 1 + name.len() / 16;
            members.push(self.member(name, required.contains(name), property, depth));
        }
        if let Some(values) = other_values {
            let shape = self.shape(&values, depth + 1);
            if shape != "any" {
                members.push(format!("<any key>: {shape}"));
            }
        }
        if members.is_empty() { "object".to_owned() } else { format!("{{{}}}", members.join(", ")) }
    }

    fn member(&mut self, name: &str, is_required: bool, property: &View<'s>, depth: usize) -> String {
        let mut member = key(name);
        if !is_required {
            member.push('?');
        }
        if !property.is_unconstrained() {
            member += &format!(": {}", self.shape(property, depth + 1));
        }
        if let Some(default) = property.get("default")
            && !default.is_null()
            && self.work <= MOST_WORK
        {
            member += &format!(" = {}", text::clip(&self.value(default), 60));
        }
        member
    }
}

/// Joins the different shapes with `|`.
fn union(shapes: impl Iterator<Item = String>) -> String {
    let mut seen = HashSet::new();
    shapes.filter(|shape| seen.insert(shape.clone())).collect::<Vec<_>>().join("|")
}

fn with_constraints(type_name: &str, constraints: &[String]) -> String {
    let listed = constraints.join(", ");
    if listed.is_empty() { type_name.to_owned() } else { format!("{type_name}({listed})") }
}

fn string_constraints(view: &View) -> Vec<String> {
    let mut constraints = Vec::new();
    // A pattern beside a format only spells that format out at length.
    if let Some(format) = view.get("format").and_then(Value::as_str) {
        constraints.push(text::one_line(format));
    } else if let Some(pattern) = view.get("pattern").and_then(Value::as_str) {
        constraints.push(format!("/{}/", text::one_line(pattern)));
    }
    // A model hardly needs to be told that a string must not be empty.
    if let Some(length) = range(view, "minLength", "maxLength")
        && length != "1.."
        && length != "0.."
    {
        constraints.push(format!("{length} chars"));
    }
    constraints
}

fn number_constraints(view: &View) -> Vec<String> {
    let mut constraints = Vec::from_iter(range(view, "minimum", "maximum"));
    for (keyword, prefix) in [("exclusiveMinimum", ">"), ("exclusiveMaximum", "<"), ("multipleOf", "multiple of ")] {
        if let Some(bound) = meaningful_bound(view, keyword) {
            constraints.push(format!("{prefix}{bound}"));
        }
    }
    constraints
}

/// Returns `1..5`, `1..` or `..5`, or `None` if there is neither bound.
fn range(view: &View, low_keyword: &str, high_keyword: &str) -> Option<String> {
    match (meaningful_bound(view, low_keyword), meaningful_bound(view, high_keyword)) {
        (None, None) => None,
        (low, high) => Some(format!("{}..{}", low.unwrap_or_default(), high.unwrap_or_default())),
    }
}

/// Leaves out huge bounds. Schema generators write the limits of the number type itself, which tell a model nothing.
fn meaningful_bound(view: &View, keyword: &str) -> Option<String> {
    let bound = view.get(keyword)?.as_f64()?;
    (bound.abs() < f64::from(i32::MAX)).then(|| bound.to_string())
}

/// Puts a property's name in quotes if it could be misread without them.
fn key(name: &str) -> String {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-$".contains(c));
    if is_plain { name.to_owned() } else { text::printable(crate::json::quote(name).as_str()).into_owned() }
}

/// Returns `Node` for `#/$defs/Node`, and `Args` for the whole schema.
fn type_name(reference: &str) -> String {
    text::one_line(text::prefix(reference.rsplit_once('/').map_or("Args", |(_, last)| last), 80))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
    fn no_escape_code_of_the_schema_reaches_the_line() {
        let node = json!({"$ref": "#/$defs/N\u{1b}]0;x"});
        let schema = json!({"properties": {"\u{9b}": node, "e": {"enum": ["\u{9b}2J"]}}, "$defs": {"N\u{1b}]0;x": {"items": node}}});
        assert_eq!(render(&schema, 500), r#""\u009b"?: N ]0;x=[N ]0;x], e?: "\u009b2J""#);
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
