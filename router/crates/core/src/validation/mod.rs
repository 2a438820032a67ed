//! Checks arguments against a JSON Schema of any draft, within a [`Budget`].
//!
//! It exists to spare a model a failed call, and the server has the last word. So it never reports a fault that it is
//! not sure of: a rule that it cannot apply counts as kept. Those are `format`, the `content` keywords,
//! `unevaluatedItems`, a pattern with look-around, and a reference that is no JSON pointer into the same schema.

mod arrays;
mod fault;
mod leniency;
mod node;
mod objects;
mod patterns;
mod scalars;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use serde_json::Value;

pub(crate) use fault::{Blank, Fault, FaultKind, Findings};
pub(crate) use node::{Node, Segment};
pub(crate) use objects::is_blank;
pub(crate) use patterns::{Patterns, is_applicable};
pub(crate) use scalars::{is_whole, type_names};

use crate::budget::{Budget, PastBound};
use crate::catalogue::Tool;
use crate::schema::{self, View};

/// This many schemas may apply inside one another, which is three for each level that arguments may have.
const DEEPEST: usize = 400;
const STEPS_PER_VIEW: usize = 10;
const STEPS_PER_FAULT: usize = 4;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum Reading {
    /// The schema means what it says. Conditions are read so, because allowing more under `not` would refuse more.
    Literal,
    /// What servers commonly accept against their schema is valid. A key in another case style is a fault even where the
    /// schema allows it, since the server would ignore it.
    Lenient,
    /// As `Lenient`, and the faults carry what repair needs.
    ForRepair,
}

pub(crate) struct Validator<'a> {
    /// The schema that references start from. That is the root, or the nearest schema with an `$id`.
    base: &'a Value,
    tool: &'a Tool,
    budget: &'a Budget,
    /// A node that holds null, with which to try whether a schema allows that.
    null: &'a Node<'a>,
    reading: Reading,
    depth: usize,
    /// The description of a value around the current one says that null clears what is inside it.
    null_clears: bool,
    /// What each reference's target gave for each value, by their addresses. Without this, a recursive `anyOf` would
    /// check the innermost value once for every way that leads there.
    known: FxHashMap<(usize, usize, Reading, bool), Findings<'a>>,
}

impl<'a> Validator<'a> {
    pub(crate) fn new(tool: &'a Tool, budget: &'a Budget, null: &'a Node<'a>, reading: Reading) -> Self {
        Self {
            base: tool.schema(),
            tool,
            budget,
            null,
            reading,
            depth: 0,
            null_clears: false,
            known: FxHashMap::default(),
        }
    }

    pub(crate) fn findings(&mut self, schema: &'a Value, node: &'a Node<'a>) -> Result<Findings<'a>, PastBound> {
        let mut found = Findings::default();
        self.check(schema, node, &mut found)?;
        Ok(found)
    }

    /// Returns whether the value meets a condition, or `None` if that cannot be told.
    fn holds(&mut self, schema: &'a Value, node: &'a Node<'a>) -> Result<Option<bool>, PastBound> {
        let outer = std::mem::replace(&mut self.reading, Reading::Literal);
        let found = self.findings(schema, node)?;
        self.reading = outer;
        Ok(if found.faults.is_empty() { (!found.is_partial).then_some(true) } else { Some(false) })
    }

    fn check(&mut self, schema: &'a Value, node: &'a Node<'a>, found: &mut Findings<'a>) -> Result<(), PastBound> {
        self.budget.spend(1)?;
        if !schema.is_object() {
            return if schema == false { self.report(node, FaultKind::Unsatisfiable, found) } else { Ok(()) };
        }
        if node.json.is_null()
            && self.reading != Reading::Literal
            && (self.null_clears
                || self.says_that_null_clears(&self.tool.description)?
                || leniency::may_allow_null(&self.view(schema)?, self.budget)?)
        {
            return Ok(());
        }
        if self.depth == DEEPEST {
            return Err(PastBound);
        }
        let (outer, faults_before) = ((self.base, self.null_clears), found.faults.len());
        if (node.json.is_object() || node.json.is_array())
            && !self.null_clears
            && let Some(description) = schema["description"].as_str()
        {
            self.null_clears = self.says_that_null_clears(description)?;
        }
        self.depth += 1;
        self.check_keywords(schema, node, found)?;
        self.depth -= 1;
        if self.reading == Reading::ForRepair && found.faults.len() > faults_before {
            self.blame_schema_if_unsatisfiable(schema, node, faults_before, found)?;
        }
        (self.base, self.null_clears) = outer;
        Ok(())
    }

    fn says_that_null_clears(&self, description: &str) -> Result<bool, PastBound> {
        self.budget.spend(description.len() / 16)?;
        Ok(leniency::says_that_null_clears(description))
    }

    fn check_keywords(
        &mut self,
        schema: &'a Value,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let Some(keywords) = schema.as_object() else { return Ok(()) };
        self.budget.spend(keywords.len())?;
        if keywords.iter().any(|(key, id)| key == "$id" && id.as_str().is_some_and(|id| !id.starts_with('#'))) {
            self.base = schema;
        }
        // Up to draft 7, whatever stands beside a reference is ignored.
        if let Some((_, Value::String(reference))) = keywords.iter().find(|(key, _)| *key == "$ref")
            && self.base["$schema"].as_str().is_some_and(|draft| draft.starts_with("http://json-schema.org/draft-0"))
        {
            return self.check_reference(reference, node, found);
        }
        let (is_object, is_array) = (node.json.is_object(), node.json.is_array());
        let mut has_rules_for_children = false;
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("type", _) => self.check_type(schema, value, node, found)?,
                ("properties" | "required" | "additionalProperties" | "patternProperties", _) => {
                    has_rules_for_children |= is_object;
                }
                ("items" | "prefixItems" | "minItems" | "maxItems" | "uniqueItems" | "contains", _) => {
                    has_rules_for_children |= is_array;
                }
                ("enum", Value::Array(choices)) => self.check_choices(choices, node, found)?,
                ("const", _) => self.check_choices(std::slice::from_ref(value), node, found)?,
                ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf", _)
                | ("minLength" | "maxLength", _) => self.check_bound(schema, (keyword, value), node, found)?,
                ("pattern", Value::String(pattern)) => self.check_pattern(pattern, node, found)?,
                ("$ref", Value::String(reference)) => self.check_reference(reference, node, found)?,
                ("anyOf" | "oneOf", Value::Array(forms)) => self.check_forms(keyword, forms, node, found)?,
                _ => self.check_rare_keyword(schema, (keyword, value), node, found)?,
            }
        }
        match has_rules_for_children {
            true if is_object => self.check_object(schema, node, found),
            true => self.check_array(schema, node, found),
            false => Ok(()),
        }
    }

    fn check_rare_keyword(
        &mut self,
        schema: &'a Value,
        (keyword, value): (&'a str, &'a Value),
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        match keyword {
            "allOf" => {
                let faults_before = found.faults.len();
                for part in value.as_array().into_iter().flatten() {
                    self.check(part, node, found)?;
                }
                self.excuse_missing_keys(schema, node, faults_before, found)?;
            }
            "not" if value == true || value.as_object().is_some_and(serde_json::Map::is_empty) => {
                self.report(node, FaultKind::Unsatisfiable, found)?;
            }
            "not" if value.is_object() => match self.holds(value, node)? {
                Some(true) => self.report(node, FaultKind::Limit { keyword, limit: value }, found)?,
                Some(false) => {}
                None => found.is_partial = true,
            },
            "if" => match self.holds(value, node)? {
                Some(holds) => self.check(&schema[if holds { "then" } else { "else" }], node, found)?,
                None => found.is_partial = true,
            },
            "$dynamicRef" | "$recursiveRef" | "unevaluatedItems" => found.is_partial = true,
            _ if !node.json.is_object() => {}
            "minProperties" | "maxProperties" if keyword == "minProperties" || schema["minProperties"].is_null() => {
                let count = node.children(self.budget)?.len();
                self.check_count(schema, ["minProperties", "maxProperties"], count, node, found)?;
            }
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                self.check_dependencies(schema, value, node, found)?;
            }
            "propertyNames" => self.check_property_names(value, node, found)?,
            "unevaluatedProperties" => self.check_unevaluated(schema, node, found)?,
            _ => {}
        }
        Ok(())
    }

    fn check_reference(
        &mut self,
        reference: &str,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        self.budget.spend(8 + reference.len() / 8)?;
        let Some(target) = schema::target_of(self.base, reference) else {
            found.is_partial = true;
            return Ok(());
        };
        let key = (std::ptr::from_ref(target) as usize, node.address(), self.reading, self.null_clears);
        if !self.known.contains_key(&key) {
            // A reference that leads back here without a step into the value meets this entry, and adds nothing.
            self.known.insert(key, Findings { faults: Vec::new(), is_partial: true });
            let of_target = self.findings(target, node)?;
            self.known.insert(key, of_target);
        }
        let of_target = &self.known[&key];
        self.budget.spend(STEPS_PER_FAULT * of_target.faults.len())?;
        found.faults.extend_from_slice(&of_target.faults);
        found.is_partial |= of_target.is_partial;
        Ok(())
    }

    fn check_forms(
        &mut self,
        keyword: &str,
        forms: &'a [Value],
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let mut missed = Vec::new();
        let mut fitting = Vec::new();
        for form in forms {
            let of_form = self.findings(form, node)?;
            match &of_form.faults[..] {
                [] if keyword == "anyOf" => {
                    found.is_partial |= of_form.is_partial;
                    return Ok(());
                }
                [] => {
                    found.is_partial |= of_form.is_partial;
                    fitting.push(form);
                }
                // Zod writes an optional value with a form that nothing fits, which says nothing about the others.
                [Fault { kind: FaultKind::Unsatisfiable, node: place }] if place.address() == node.address() => {}
                _ => missed.push(of_form.faults),
            }
        }
        match fitting.len() {
            0 if missed.is_empty() => self.report(node, FaultKind::Unsatisfiable, found),
            0 => self.report(node, FaultKind::NoForm(missed.into()), found),
            1 => Ok(()),
            _ => self.check_only_one_fits(&fitting, node, found),
        }
    }

    fn check_only_one_fits(
        &mut self,
        forms: &[&'a Value],
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let mut certain = 0;
        for form in forms {
            certain += usize::from(self.holds(form, node)? == Some(true));
        }
        if certain > 1 { self.report(node, FaultKind::SeveralForms, found) } else { Ok(()) }
    }

    /// Where no value could be right, the faults are the schema's and not the caller's.
    fn blame_schema_if_unsatisfiable(
        &self,
        schema: &'a Value,
        node: &'a Node<'a>,
        faults_before: usize,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let new_faults = &found.faults[faults_before..];
        self.budget.spend(new_faults.len() / 16)?;
        if new_faults.iter().any(|fault| fault.node.address() == node.address())
            && leniency::is_unsatisfiable(&self.view(schema)?, self.budget)?
        {
            found.faults.truncate(faults_before);
            self.report(node, FaultKind::Unsatisfiable, found)?;
        }
        Ok(())
    }

    fn view(&self, schema: &'a Value) -> Result<View<'a>, PastBound> {
        let view = View::within(self.base, schema);
        self.budget.spend(STEPS_PER_VIEW + 2 * view.size())?;
        Ok(view)
    }

    fn report(&self, node: &'a Node<'a>, kind: FaultKind<'a>, found: &mut Findings<'a>) -> Result<(), PastBound> {
        self.budget.spend(STEPS_PER_FAULT)?;
        found.faults.push(Fault { node, kind });
        Ok(())
    }
}
