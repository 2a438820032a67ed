//! The keywords for an object.

use std::collections::HashMap;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use serde_json::{Map, Value};

use super::fault::Blank;
use super::{FaultKind, Findings, Node, Reading, Validator, leniency};
use crate::budget::PastBound;
use crate::json::{self, Json};
use crate::schema::keys;

/// With no more members than this, going through them is quicker than hashing their keys.
const FEW_MEMBERS: usize = 16;

/// The keys of an object in the arguments.
struct GivenKeys<'a> {
    members: &'a [Node<'a>],
    /// This stays empty for a few members.
    many: std::collections::HashSet<&'a str>,
}

impl<'a> GivenKeys<'a> {
    fn of(members: &'a [Node<'a>]) -> Self {
        let hashed = if members.len() > FEW_MEMBERS { members } else { &[] };
        Self { members, many: hashed.iter().map(|member| &*member.key).collect() }
    }

    fn has(&self, key: &str) -> bool {
        if self.many.is_empty() { self.members.iter().any(|member| member.key == key) } else { self.many.contains(key) }
    }
}

impl<'a> Validator<'a> {
    pub(super) fn check_object(
        &mut self,
        schema: &'a Value,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let members = node.children(self.budget)?;
        let key_bytes: usize = members.iter().map(|member| member.key.len()).sum();
        self.budget.spend(members.len())?;
        self.budget.spend_on_bytes(key_bytes)?;
        let given = GivenKeys::of(members);
        let declared = schema["properties"].as_object();
        let required = names_in(&schema["required"]);
        self.budget.spend(required.len())?;
        let respelt = match declared {
            Some(declared) if self.reading != Reading::Literal => self.other_spellings(schema, declared, &given)?,
            _ => HashMap::new(),
        };

        let meant: FxHashSet<_> = respelt.values().copied().collect();
        for name in required.iter().filter_map(Value::as_str).filter(|name| !given.has(name) && !meant.contains(name)) {
            self.report_missing(schema, name, node, found)?;
        }
        for member in members {
            match respelt.get(&*member.key) {
                Some(name) => self.report(member, FaultKind::OtherSpelling(name), found)?,
                None => self.check_member(schema, declared, member, found)?,
            }
        }
        Ok(())
    }

    fn check_member(
        &mut self,
        schema: &'a Value,
        declared: Option<&'a Map<String, Value>>,
        member: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let property = declared.and_then(|declared| declared.get(&*member.key));
        match property {
            Some(property) if self.reading == Reading::ForRepair && is_blank(member.json) => {
                self.check_blank(schema, property, member, found)?;
            }
            Some(property) => self.check(property, member, found)?,
            None => {}
        }
        let mut is_covered = property.is_some();
        for (pattern, of_match) in schema["patternProperties"].as_object().into_iter().flatten() {
            self.budget.spend(1)?;
            let is_match = self.tool.patterns().matches(pattern, &member.key, self.budget)?;
            is_covered |= is_match != Some(false);
            found.is_partial |= is_match.is_none();
            if is_match == Some(true) {
                self.check(of_match, member, found)?;
            }
        }
        if is_covered {
            return Ok(());
        }
        match &schema["additionalProperties"] {
            Value::Bool(false) => self.report(member, FaultKind::UnknownKey(declared), found),
            of_others => self.check(of_others, member, found),
        }
    }

    /// Finds out what repair must know before it leaves a blank value out, or turns it into null.
    fn check_blank(
        &mut self,
        schema: &'a Value,
        property: &'a Value,
        member: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let faults = self.findings(property, member)?.faults;
        let breaks_limit = faults.iter().any(|fault| matches!(fault.kind, FaultKind::Limit { .. }));
        let is_empty_text = member.json.as_str() == r#""""#;
        if faults.is_empty() || is_empty_text && !breaks_limit && leniency::may_allow_empty_text(&self.view(property)?)
        {
            return Ok(());
        }
        let required = names_in(&schema["required"]);
        self.budget.spend(required.len())?;
        let blank = Blank {
            schema: property,
            is_required: required.iter().any(|name| name == &*member.key) && !self.is_filled_in_by_server(property)?,
            allows_null: self.findings(property, self.null)?.faults.is_empty(),
            faults,
        };
        self.report(member, FaultKind::Blank(Rc::new(blank)), found)
    }

    fn report_missing(
        &self,
        schema: &'a Value,
        name: &'a str,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        self.budget.spend_on_bytes(name.len())?;
        if self.may_be_missing(schema, name)? {
            return Ok(());
        }
        let is_ruled_out = match schema["properties"].get(name) {
            Some(property) => property == false,
            None => schema["additionalProperties"] == false && schema.get("patternProperties").is_none(),
        };
        self.report(node, if is_ruled_out { FaultKind::Unsatisfiable } else { FaultKind::Missing(name) }, found)
    }

    /// One part of an `allOf` may require a key to which another part gives a default.
    pub(super) fn excuse_missing_keys(
        &self,
        schema: &'a Value,
        node: &'a Node<'a>,
        faults_before: usize,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        self.budget.spend((found.faults.len() - faults_before) / 4)?;
        for fault in found.faults.split_off(faults_before) {
            match fault.kind {
                FaultKind::Missing(name)
                    if fault.node.address() == node.address() && self.may_be_missing(schema, name)? => {}
                _ => found.faults.push(fault),
            }
        }
        Ok(())
    }

    fn may_be_missing(&self, schema: &'a Value, name: &str) -> Result<bool, PastBound> {
        if self.reading != Reading::Literal {
            for property in self.view(schema)?.every("properties").filter_map(|declared| declared.get(name)) {
                if self.is_filled_in_by_server(property)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Zod lists a field with a default as required, and OpenAPI does so with one that only replies have.
    fn is_filled_in_by_server(&self, property: &'a Value) -> Result<bool, PastBound> {
        let view = self.view(property)?;
        Ok(view.get("default").is_some()
            || view.get("readOnly").is_some_and(|flag| flag == true)
            || view.forms().any(|form| form.get("default").is_some()))
    }

    /// Maps each given key that is a missing property in another case style to that property's name.
    fn other_spellings(
        &self,
        schema: &'a Value,
        declared: &'a Map<String, Value>,
        given: &GivenKeys<'a>,
    ) -> Result<HashMap<&'a str, &'a str>, PastBound> {
        let undeclared = || given.members.iter().map(|member| &*member.key).filter(|key| !declared.contains_key(*key));
        if undeclared().next().is_none() {
            return Ok(HashMap::new());
        }
        for key in declared.keys().map(String::as_str).chain(undeclared()) {
            self.budget.spend(4 + key.len() / 8)?;
        }
        let mut respelt = keys::other_spellings(undeclared(), declared.keys().map(String::as_str));
        // A schema that invites other keys may mean this one to be such a key, unless the call cannot do without it.
        let invites_others = keys::invites_others(|keyword| schema.get(keyword));
        let required: FxHashSet<_> = names_in(&schema["required"]).iter().filter_map(Value::as_str).collect();
        respelt.retain(|key, name| {
            // Another part of the schema may declare the key as it is.
            !given.has(name) && (!invites_others || required.contains(name)) && !self.tool.has_property_anywhere(key)
        });
        Ok(respelt)
    }

    /// `dependencies` is what older drafts have for both `dependentRequired` and `dependentSchemas`.
    pub(super) fn check_dependencies(
        &mut self,
        schema: &'a Value,
        by_key: &'a Value,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let members = node.children(self.budget)?;
        self.budget.spend_on_bytes(node.json.byte_len())?;
        let given = GivenKeys::of(members);
        for (key, dependency) in by_key.as_object().into_iter().flatten() {
            self.budget.spend(1 + names_in(dependency).len())?;
            if given.has(key) {
                self.check(dependency, node, found)?;
                for name in names_in(dependency).iter().filter_map(Value::as_str).filter(|name| !given.has(name)) {
                    self.report_missing(schema, name, node, found)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn check_property_names(
        &self,
        of_names: &'a Value,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        for member in node.children(self.budget)? {
            self.budget.spend_on_bytes(member.key.len())?;
            let quoted = json::quote(&member.key);
            let name = Node::new(quoted.as_json());
            let null = Node::new(Json::NULL);
            let mut of_name = Validator::new(self.tool, self.budget, &null, Reading::Literal);
            (of_name.base, of_name.depth) = (self.base, self.depth);
            match of_name.holds(of_names, &name)? {
                Some(true) => {}
                Some(false) => self.report(member, FaultKind::UnknownKey(None), found)?,
                None => found.is_partial = true,
            }
        }
        Ok(())
    }

    /// A key is refused only if no part of the schema could account for it, whichever parts apply.
    pub(super) fn check_unevaluated(
        &self,
        schema: &'a Value,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        const BEYOND_A_VIEW: [&str; 8] = [
            "additionalProperties",
            "patternProperties",
            "anyOf",
            "oneOf",
            "if",
            "dependentSchemas",
            "$dynamicRef",
            "$recursiveRef",
        ];
        found.is_partial = true;
        let view = self.view(schema)?;
        let is_beyond_view = !view.is_complete()
            || BEYOND_A_VIEW.iter().any(|keyword| view.get(keyword).is_some())
            || view.every("unevaluatedProperties").any(|others| others != false);
        if is_beyond_view {
            return Ok(());
        }
        for member in node.children(self.budget)? {
            self.budget.spend(view.parts().count() * (1 + member.key.len() / 32))?;
            if !view.every("properties").any(|declared| declared.get(&*member.key).is_some()) {
                self.report(member, FaultKind::UnknownKey(schema["properties"].as_object()), found)?;
            }
        }
        Ok(())
    }
}

fn names_in(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn is_blank(value: Json) -> bool {
    matches!(value.as_str(), "null" | r#""""# | r#""null""# | r#""None""#)
}
