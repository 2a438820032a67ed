//! One place in a schema, seen through its `$ref`s and `allOf`s. Lazy, so that recursion costs nothing until followed.

use serde_json::{Map, Value};

/// Bounds schemas whose references multiply.
const MOST_PARTS: usize = 64;

#[derive(Clone)]
pub(crate) struct View<'s> {
    root: &'s Value,
    /// The subschemas that all apply here.
    parts: Vec<&'s Map<String, Value>>,
    /// The references that were followed to collect them.
    references: Vec<&'s str>,
}

impl<'s> View<'s> {
    pub(crate) fn of_root(root: &'s Value) -> Self {
        let mut view = Self { root, parts: Vec::new(), references: vec!["#"] };
        view.absorb(root);
        view
    }

    fn at(&self, nodes: impl IntoIterator<Item = &'s Value>) -> Self {
        let mut view = Self { root: self.root, parts: Vec::new(), references: Vec::new() };
        nodes.into_iter().for_each(|node| view.absorb(node));
        view
    }

    fn absorb(&mut self, node: &'s Value) {
        let Some(part) = node.as_object().filter(|_| self.parts.len() < MOST_PARTS) else { return };
        self.parts.push(part);
        if let Some(reference) = node["$ref"].as_str().filter(|reference| !self.references.contains(reference))
            && let Some(target) = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer))
        {
            self.references.push(reference);
            self.absorb(target);
        }
        node["allOf"].as_array().into_iter().flatten().for_each(|member| self.absorb(member));
    }

    /// This place once one of its alternatives has been chosen.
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

    /// The declared types, or else the one that the other keywords imply.
    pub(super) fn types(&self) -> Vec<&'s str> {
        match self.get("type") {
            Some(Value::String(name)) => vec![name],
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            _ if self.get("properties").or(self.get("required")).is_some() => vec!["object"],
            _ if self.get("items").or(self.get("prefixItems")).is_some() => vec!["array"],
            _ => Vec::new(),
        }
    }

    /// The only values allowed, from `const` or `enum`.
    pub(super) fn choices(&self) -> Option<&'s [Value]> {
        self.get("const").map(std::slice::from_ref).or_else(|| self.get("enum")?.as_array().map(Vec::as_slice))
    }

    pub(super) fn alternatives(&self) -> Vec<Self> {
        let listed = self.get("anyOf").or(self.get("oneOf")).and_then(Value::as_array);
        listed.into_iter().flatten().map(|node| self.at([node])).collect()
    }

    /// In the schema's order, then any that are only named as required.
    pub(super) fn properties(&self) -> Vec<(&'s str, Self)> {
        let declared = || self.every("properties").filter_map(Value::as_object);
        let mut seen = std::collections::HashSet::new();
        let names = declared().flat_map(|properties| properties.keys().map(String::as_str)).chain(self.required());
        names
            .filter(|name| seen.insert(*name))
            .map(|name| (name, self.at(declared().filter_map(|all| all.get(name)))))
            .collect()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'s str> {
        self.properties().into_iter().map(|(name, _)| name)
    }

    fn required(&self) -> impl Iterator<Item = &'s str> {
        self.every("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str)
    }

    pub(super) fn requires(&self, name: &str) -> bool {
        self.required().any(|required| required == name)
    }

    /// Whether an object here, in any of its alternatives, has this key.
    pub(crate) fn declares(&self, name: &str) -> bool {
        let has = |view: &Self| view.requires(name) || view.every("properties").any(|all| all.get(name).is_some());
        has(self) || self.alternatives().iter().any(has)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.every("additionalProperties").chain(self.every("unevaluatedProperties")).any(|allowed| allowed == false)
    }

    /// The schema of the values under keys that are not declared.
    pub(super) fn other_values(&self) -> Option<Self> {
        let patterned = || self.get("patternProperties")?.as_object()?.values().next();
        let node = self.get("additionalProperties").filter(|node| node.is_object()).or_else(patterned)?;
        Some(self.at([node]))
    }

    pub(super) fn items(&self) -> Self {
        self.at(self.every("items"))
    }

    /// The positions of a tuple, in either dialect.
    pub(super) fn tuple(&self) -> Vec<Self> {
        let positions = self.get("prefixItems").or(self.get("items")).and_then(Value::as_array);
        positions.into_iter().flatten().map(|node| self.at([node])).collect()
    }

    pub(super) fn description(&self) -> Option<&'s str> {
        let own = |view: &Self| view.get("description")?.as_str().filter(|text| !text.trim().is_empty());
        own(self).or_else(|| self.alternatives().iter().find_map(own))
    }
}
