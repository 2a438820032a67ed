//! Shows one place in a schema as if its `$ref`s and `allOf`s had been merged into it.
//!
//! The places inside it are resolved only when they are asked for, so a recursive schema needs no special care here.

use std::collections::HashSet;

use serde_json::{Map, Value};

/// This bounds the work on a schema whose references multiply.
const MOST_PARTS: usize = 64;

#[derive(Clone)]
pub struct View<'s> {
    root: &'s Value,
    /// These subschemas all apply here.
    parts: Vec<&'s Map<String, Value>>,
    /// These references were followed to collect them.
    references: Vec<&'s str>,
}

impl<'s> View<'s> {
    pub fn of_root(root: &'s Value) -> Self {
        let mut view = Self { root, parts: Vec::new(), references: vec!["#"] };
        view.add_part(root);
        view
    }

    /// Returns the view of another place in the same schema, at which all of `nodes` apply.
    fn at(&self, nodes: impl IntoIterator<Item = &'s Value>) -> Self {
        let mut view = Self { root: self.root, parts: Vec::new(), references: Vec::new() };
        for node in nodes {
            view.add_part(node);
        }
        view
    }

    /// Adds the node, and the nodes that its `$ref` and its `allOf` lead to.
    fn add_part(&mut self, node: &'s Value) {
        let Some(part) = node.as_object() else { return };
        if self.parts.len() >= MOST_PARTS {
            return;
        }
        self.parts.push(part);
        if let Some(reference) = node["$ref"].as_str()
            && !self.references.contains(&reference)
            && let Some(pointer) = reference.strip_prefix('#')
            && let Some(target) = self.root.pointer(pointer)
        {
            self.references.push(reference);
            self.add_part(target);
        }
        if let Some(members) = node["allOf"].as_array() {
            for member in members {
                self.add_part(member);
            }
        }
    }

    /// Returns this place as it is once one of its alternatives has been chosen.
    pub(super) fn narrowed_to(&self, alternative: &Self) -> Self {
        Self { parts: [&alternative.parts[..], &self.parts].concat(), ..alternative.clone() }
    }

    pub(super) fn references(&self) -> &[&'s str] {
        &self.references
    }

    pub(super) fn get(&self, keyword: &str) -> Option<&'s Value> {
        self.parts.iter().find_map(|part| part.get(keyword))
    }

    fn every(&self, keyword: &'static str) -> impl Iterator<Item = &'s Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    pub(super) fn is_unconstrained(&self) -> bool {
        self.parts.is_empty()
    }

    /// Returns the declared types, or else the one that the other keywords imply.
    pub(super) fn types(&self) -> Vec<&'s str> {
        match self.get("type") {
            Some(Value::String(name)) => vec![name],
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            _ if self.get("properties").or(self.get("required")).is_some() => vec!["object"],
            _ if self.get("items").or(self.get("prefixItems")).is_some() => vec!["array"],
            _ => Vec::new(),
        }
    }

    /// Returns the values that `const` or `enum` allows, if there is either.
    pub(super) fn choices(&self) -> Option<&'s [Value]> {
        self.get("const").map(std::slice::from_ref).or_else(|| self.get("enum")?.as_array().map(Vec::as_slice))
    }

    /// Returns the branches of `anyOf` or `oneOf`.
    pub(super) fn alternatives(&self) -> Vec<Self> {
        let listed = self.get("anyOf").or(self.get("oneOf")).and_then(Value::as_array);
        listed.into_iter().flatten().map(|node| self.at([node])).collect()
    }

    /// Returns the properties in the schema's order, followed by any that are only named as required.
    pub(super) fn properties(&self) -> Vec<(&'s str, Self)> {
        let declared = || self.every("properties").filter_map(Value::as_object);
        let mut seen = HashSet::new();
        let names = declared().flat_map(|properties| properties.keys().map(String::as_str)).chain(self.required());
        names
            .filter(|name| seen.insert(*name))
            .map(|name| (name, self.at(declared().filter_map(|all| all.get(name)))))
            .collect()
    }

    /// Returns the names of the properties.
    pub fn names(&self) -> impl Iterator<Item = &'s str> {
        self.properties().into_iter().map(|(name, _)| name)
    }

    fn required(&self) -> impl Iterator<Item = &'s str> {
        self.every("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str)
    }

    pub(super) fn requires(&self, name: &str) -> bool {
        self.required().any(|required| required == name)
    }

    /// Returns whether this place, or one of its alternatives, names this key.
    pub fn declares(&self, name: &str) -> bool {
        let has = |view: &Self| view.requires(name) || view.every("properties").any(|all| all.get(name).is_some());
        has(self) || self.alternatives().iter().any(has)
    }

    /// Returns whether keys that are not declared are refused.
    pub fn is_closed(&self) -> bool {
        self.every("additionalProperties").chain(self.every("unevaluatedProperties")).any(|allowed| allowed == false)
    }

    /// Returns the schema of the values under keys that are not declared.
    pub(super) fn other_values(&self) -> Option<Self> {
        let patterned = || self.get("patternProperties")?.as_object()?.values().next();
        let node = self.get("additionalProperties").filter(|node| node.is_object()).or_else(patterned)?;
        Some(self.at([node]))
    }

    pub(super) fn items(&self) -> Self {
        self.at(self.every("items"))
    }

    /// Returns the schema of each position of a tuple. Older drafts list them in `items`, and newer in `prefixItems`.
    pub(super) fn tuple(&self) -> Vec<Self> {
        let positions = self.get("prefixItems").or(self.get("items")).and_then(Value::as_array);
        positions.into_iter().flatten().map(|node| self.at([node])).collect()
    }

    pub(super) fn description(&self) -> Option<&'s str> {
        let own = |view: &Self| view.get("description")?.as_str().filter(|text| !text.trim().is_empty());
        own(self).or_else(|| self.alternatives().iter().find_map(own))
    }
}
