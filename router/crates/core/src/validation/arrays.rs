//! The keywords for an array.

use std::collections::HashSet;

use serde_json::Value;

use super::{FaultKind, Findings, Node, Validator};
use crate::budget::PastBound;

impl<'a> Validator<'a> {
    pub(super) fn check_array(
        &mut self,
        schema: &'a Value,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let items = node.children(self.budget)?;
        // Older drafts list the positions of a tuple in `items`, and servers do so whichever draft they declare.
        let (positions, rest) = match (&schema["prefixItems"], &schema["items"]) {
            (Value::Array(positions), rest) => (positions.as_slice(), rest),
            (_, Value::Array(positions)) => (positions.as_slice(), &schema["additionalItems"]),
            (_, rest) => (&[][..], rest),
        };
        for (position, item) in items.iter().enumerate() {
            match positions.get(position).unwrap_or(rest) {
                Value::Null => break,
                Value::Bool(false) if position > 0 => {
                    self.report(item, FaultKind::Limit { keyword: "items", limit: rest }, found)?;
                }
                of_item => self.check(of_item, item, found)?,
            }
        }
        self.check_count(schema, ["minItems", "maxItems"], items.len(), node, found)?;
        if schema["uniqueItems"] == true && self.has_repeats(items)? {
            self.report(node, FaultKind::Limit { keyword: "uniqueItems", limit: &schema["uniqueItems"] }, found)?;
        }
        if let Some(wanted) = schema.get("contains") {
            self.check_contains(schema, wanted, node, found)?;
        }
        Ok(())
    }

    /// The keywords name the least and the most that `count` may be.
    pub(super) fn check_count(
        &self,
        schema: &'a Value,
        [least, most]: [&'static str; 2],
        count: usize,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let keyword = if schema[least].as_f64().is_some_and(|limit| limit > count as f64) {
            least
        } else if schema[most].as_f64().is_some_and(|limit| limit < count as f64) {
            most
        } else {
            return Ok(());
        };
        self.report(node, FaultKind::Limit { keyword, limit: &schema[keyword] }, found)
    }

    fn has_repeats(&self, items: &[Node]) -> Result<bool, PastBound> {
        let mut seen = HashSet::new();
        for item in items {
            if !seen.insert(item.fingerprint(self.budget)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn check_contains(
        &mut self,
        schema: &'a Value,
        wanted: &'a Value,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let mut count = 0;
        for item in node.children(self.budget)? {
            match self.holds(wanted, item)? {
                Some(holds) => count += usize::from(holds),
                None => {
                    found.is_partial = true;
                    return Ok(());
                }
            }
        }
        if count == 0 && schema.get("minContains").is_none() {
            return self.report(node, FaultKind::Limit { keyword: "contains", limit: wanted }, found);
        }
        self.check_count(schema, ["minContains", "maxContains"], count, node, found)
    }
}
