//! Shows one place in a schema as if its `$ref`s and `allOf`s had been merged into it.
//!
//! The places inside it are resolved only when they are asked for, so a recursive schema needs no special care here.

use std::collections::HashSet;

use serde_json::{Map, Value};

/// This bounds the work on a schema whose references multiply.
const MOST_PARTS: usize = 64;
const MOST_ALTERNATIVES: usize = 256;
const LONGEST_REFERENCE: usize = 1_024;

/// Follows a `$ref` that is a JSON pointer into `root`. Nothing is ever fetched.
pub(crate) fn target_of<'s>(root: &'s Value, reference: &str) -> Option<&'s Value> {
    let pointer = reference.strip_prefix('#').filter(|pointer| pointer.len() <= LONGEST_REFERENCE)?;
    root.pointer(pointer).or_else(|| root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8().ok()?))
}

#[derive(Clone)]
pub(crate) struct View<'s> {
    root: &'s Value,
    /// These subschemas all apply here.
    parts: Vec<&'s Map<String, Value>>,
    /// Alternatives are taken from this many of the first parts.
    own_parts: usize,
    /// These references were followed to collect them.
    references: Vec<&'s str>,
    /// This is false if a reference led nowhere, or there were too many parts.
    is_complete: bool,
}

impl<'s> View<'s> {
    pub(crate) fn of_root(root: &'s Value) -> Self {
        let mut view =
            Self { root, parts: Vec::new(), own_parts: usize::MAX, references: vec!["#"], is_complete: true };
        view.add_part(root);
        view
    }

    /// Returns the view of the place where `node` applies, whose references start from `root`.
    pub(crate) fn within(root: &'s Value, node: &'s Value) -> Self {
        Self { root, parts: Vec::new(), own_parts: usize::MAX, references: Vec::new(), is_complete: true }.at([node])
    }

    /// Returns the view of another place in the same schema, at which all of `nodes` apply.
    fn at(&self, nodes: impl IntoIterator<Item = &'s Value>) -> Self {
        let mut view = Self {
            root: self.root,
            parts: Vec::new(),
            own_parts: usize::MAX,
            references: Vec::new(),
            is_complete: true,
        };
        for node in nodes {
            view.add_part(node);
        }
        view
    }

    /// Adds the node, and the nodes that its `$ref` and its `allOf` lead to.
    fn add_part(&mut self, node: &'s Value) {
        let Some(part) = node.as_object() else { return };
        if self.parts.len() >= MOST_PARTS {
            self.is_complete = false;
            return;
        }
        self.parts.push(part);
        if let Some(reference) = node["$ref"].as_str()
            && !self.references.contains(&reference)
        {
            match target_of(self.root, reference) {
                Some(target) => {
                    self.references.push(reference);
                    self.add_part(target);
                }
                None => self.is_complete = false,
            }
        }
        if let Some(members) = node["allOf"].as_array() {
            for member in members.iter().take(MOST_PARTS) {
                self.add_part(member);
            }
        }
    }

    /// Returns this place as it is once one of its alternatives has been chosen.
    pub(crate) fn narrowed_to(&self, alternative: &Self) -> Self {
        Self { parts: [&alternative.parts[..], &self.parts].concat(), ..alternative.clone() }
    }

    /// Does the same, but the result has only the alternatives of `alternative`, and not those of this place again.
    pub(super) fn with_alternative(&self, alternative: &Self) -> Self {
        Self { own_parts: alternative.parts.len(), ..self.narrowed_to(alternative) }
    }

    pub(crate) fn references(&self) -> &[&'s str] {
        &self.references
    }

    pub(crate) fn get(&self, keyword: &str) -> Option<&'s Value> {
        self.parts.iter().find_map(|part| part.get(keyword))
    }

    pub(crate) fn every(&self, keyword: &'static str) -> impl Iterator<Item = &'s Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &'s Map<String, Value>> {
        self.parts.iter().copied()
    }

    /// Returns the branches of `anyOf` or `oneOf` as they are written.
    pub(crate) fn forms(&self) -> impl Iterator<Item = &'s Value> {
        let own = |keyword: &str| self.parts.iter().take(self.own_parts).find_map(|part| part.get(keyword));
        own("anyOf").or_else(|| own("oneOf")).and_then(Value::as_array).into_iter().flatten()
    }

    /// Returns this place, its alternatives and theirs, up to a limit on their number.
    pub(crate) fn with_all_alternatives(&self) -> Vec<Self> {
        let mut all = vec![self.clone()];
        let mut next = 0;
        while next < all.len() && all.len() < MOST_ALTERNATIVES {
            all.extend(all[next].alternatives());
            next += 1;
        }
        all
    }

    /// Returns `first` with all else that may apply here in some case: what follows an `if` or depends on a key, the
    /// branches that [`Self::alternatives`] does not give, and the same for each of those. Their number has a limit.
    pub(super) fn cases(&self, first: Vec<Self>) -> Vec<Self> {
        let further = |view: &Self| {
            let dependent =
                view.every("dependentSchemas").chain(view.every("dependencies")).filter_map(Value::as_object);
            let groups = view.every("anyOf").chain(view.every("oneOf")).filter_map(Value::as_array).skip(1).flatten();
            let nodes =
                view.every("then").chain(view.every("else")).chain(dependent.flat_map(Map::values)).chain(groups);
            nodes.take(MOST_ALTERNATIVES).map(|node| self.at([node])).collect::<Vec<_>>()
        };
        let mut all = [first, further(self)].concat();
        let mut next = 0;
        while next < all.len() && all.len() < MOST_ALTERNATIVES {
            all.extend([all[next].alternatives(), further(&all[next])].concat());
            next += 1;
        }
        all
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Returns a measure of the work to go through this place's own keywords, not counting the places inside it.
    pub(crate) fn size(&self) -> usize {
        let size_of = |value: &Value| match value {
            Value::Array(items) => items.len(),
            Value::Object(members) => members.len(),
            other => other.as_str().map_or(0, str::len) / 32,
        };
        let keywords = self.parts.iter().flat_map(|part| part.iter());
        let own = keywords.filter(|(keyword, _)| !["$defs", "definitions"].contains(&keyword.as_str()));
        1 + own.map(|(_, value)| 1 + size_of(value)).sum::<usize>()
    }

    pub(crate) fn size_with_alternatives(&self) -> usize {
        self.size() + self.alternatives().iter().map(Self::size).sum::<usize>()
    }

    pub(crate) fn is_unconstrained(&self) -> bool {
        self.parts.is_empty()
    }

    /// Returns the declared types, or else the one that the other keywords imply.
    pub(crate) fn types(&self) -> Vec<&'s str> {
        match self.get("type") {
            Some(Value::String(name)) => vec![name],
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            _ if self.get("properties").or(self.get("required")).is_some() => vec!["object"],
            _ if self.get("items").or(self.get("prefixItems")).is_some() => vec!["array"],
            _ => Vec::new(),
        }
    }

    /// Returns the values that `const` or `enum` allows, if there is either.
    pub(crate) fn choices(&self) -> Option<&'s [Value]> {
        self.get("const").map(std::slice::from_ref).or_else(|| self.get("enum")?.as_array().map(Vec::as_slice))
    }

    pub(crate) fn every_list_of_choices(&self) -> impl Iterator<Item = &'s [Value]> {
        let lists = self.every("enum").filter_map(Value::as_array).map(Vec::as_slice);
        self.every("const").map(std::slice::from_ref).chain(lists)
    }

    /// Returns the branches of `anyOf` or `oneOf`.
    pub(crate) fn alternatives(&self) -> Vec<Self> {
        self.forms().take(MOST_ALTERNATIVES).map(|node| self.at([node])).collect()
    }

    /// Returns the properties in the schema's order, followed by any that are only named as required.
    pub(crate) fn properties(&self) -> Vec<(&'s str, Self)> {
        let declared = || self.every("properties").filter_map(Value::as_object);
        let mut seen = HashSet::new();
        let names = declared().flat_map(|properties| properties.keys().map(String::as_str)).chain(self.required());
        names
            .filter(|name| seen.insert(*name))
            .map(|name| (name, self.at(declared().filter_map(|all| all.get(name)))))
            .collect()
    }

    pub(crate) fn property(&self, name: &str) -> Option<Self> {
        let mut nodes = self.every("properties").filter_map(|declared| declared.get(name)).peekable();
        nodes.peek().is_some().then(|| self.at(nodes))
    }

    pub(crate) fn required(&self) -> impl Iterator<Item = &'s str> {
        self.every("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str)
    }

    /// Returns the keys that this place, or one of its alternatives, names.
    pub(super) fn keys_in_any_form(&self) -> Vec<&'s str> {
        let mut seen_parts = HashSet::new();
        let mut all = Self { parts: Vec::new(), ..self.clone() };
        for form in self.alternatives().iter().chain([self]) {
            all.parts.extend(form.parts.iter().filter(|part| seen_parts.insert(std::ptr::from_ref(**part))));
        }
        let declared = all.every("properties").filter_map(Value::as_object).flat_map(Map::keys);
        declared.map(String::as_str).chain(all.required()).collect()
    }

    /// Returns whether keys that are not declared are expressly allowed.
    pub(crate) fn invites_others(&self) -> bool {
        super::keys::invites_others(|keyword| self.get(keyword))
    }

    /// Returns whether keys that are not declared are refused.
    pub(crate) fn is_closed(&self) -> bool {
        self.every("additionalProperties").chain(self.every("unevaluatedProperties")).any(|allowed| allowed == false)
    }

    /// Returns the schema of the values under keys that are not declared.
    pub(crate) fn other_values(&self) -> Option<Self> {
        let patterned = || self.get("patternProperties")?.as_object()?.values().next();
        let node = self.get("additionalProperties").filter(|node| node.is_object()).or_else(patterned)?;
        Some(self.at([node]))
    }

    pub(crate) fn items(&self) -> Self {
        self.at(self.every("items"))
    }

    /// Returns the schema of the items that follow a tuple's positions, or of all items if there is no tuple.
    pub(super) fn items_after_tuple(&self) -> Self {
        if self.get("items").is_some_and(Value::is_array) {
            self.at(self.every("additionalItems"))
        } else {
            self.items()
        }
    }

    /// Returns the schema of each position of a tuple. Older drafts list them in `items`, and newer in `prefixItems`.
    pub(crate) fn tuple(&self) -> Vec<Self> {
        let positions = self.get("prefixItems").or(self.get("items")).and_then(Value::as_array);
        positions.into_iter().flatten().take(MOST_ALTERNATIVES).map(|node| self.at([node])).collect()
    }

    pub(crate) fn description(&self) -> Option<&'s str> {
        let own = |view: &Self| view.get("description")?.as_str().filter(|text| !text.trim().is_empty());
        own(self).or_else(|| self.alternatives().iter().find_map(own))
    }
}
