//! A value in the arguments. Its members or items are found when a schema first asks for them.
//!
//! Values stay text, so a lone surrogate, `1e999` and a repeated key are judged like anything else.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::budget::{Budget, PastBound};
use crate::json::Json;

const STEPS_PER_NODE: usize = 4;

pub(crate) struct Node<'a> {
    pub(crate) json: Json<'a>,
    /// This is empty unless the value is a member of an object.
    pub(crate) key: Cow<'a, str>,
    pub(crate) is_one_of_several_items: bool,
    children: OnceCell<Vec<Node<'a>>>,
}

/// One step from a value to a value inside it.
#[derive(Clone, PartialEq)]
pub(crate) enum Segment<'a> {
    Key(&'a str),
    Position(usize),
}

impl<'a> Node<'a> {
    pub(crate) fn new(json: Json<'a>) -> Self {
        Self { json, key: Cow::Borrowed(""), is_one_of_several_items: false, children: OnceCell::new() }
    }

    /// Returns the members or the items. A key that is given twice is there twice, since servers differ in which they take.
    pub(crate) fn children(&self, budget: &Budget) -> Result<&[Self], PastBound> {
        if let Some(children) = self.children.get() {
            return Ok(children);
        }
        budget.spend_on_bytes(self.json.byte_len())?;
        let members = self.json.entries().map(|(key, value)| Self { key, ..Self::new(value) });
        let items = self.json.items().into_iter().flatten().map(Self::new);
        let mut children = Vec::new();
        for child in members.chain(items) {
            budget.spend(STEPS_PER_NODE)?;
            children.push(child);
        }
        if self.json.is_array() && children.len() > 1 {
            for item in &mut children {
                item.is_one_of_several_items = true;
            }
        }
        Ok(self.children.get_or_init(|| children))
    }

    /// Returns the way to a node that was found inside this one.
    pub(crate) fn path_to(&self, inner: &Self) -> Vec<Segment<'_>> {
        let mut path = Vec::new();
        let mut here = self;
        while here.address() != inner.address() {
            let children = here.children.get().map_or(&[][..], Vec::as_slice);
            let after = children.partition_point(|child| child.address() <= inner.address());
            let Some(position) = after.checked_sub(1) else { break };
            let child = &children[position];
            path.push(if here.json.is_array() { Segment::Position(position) } else { Segment::Key(&child.key) });
            here = child;
        }
        path
    }

    /// No two values of one text start at the same address.
    pub(crate) fn address(&self) -> usize {
        self.json.as_str().as_ptr() as usize
    }

    /// A number past the range of a float is infinite, as it is in JavaScript and Python.
    pub(crate) fn number(&self) -> Option<f64> {
        self.json.is_number().then(|| self.json.as_str().parse().ok())?
    }

    /// Compares with a value of the schema. `1.0` equals `1`, and the order of keys does not count.
    pub(super) fn equals(&self, value: &Value, budget: &Budget) -> Result<bool, PastBound> {
        budget.spend(1)?;
        match value {
            Value::Null => Ok(self.json.is_null()),
            Value::Bool(flag) => Ok(self.json.as_str() == if *flag { "true" } else { "false" }),
            Value::Number(number) => {
                budget.spend_on_bytes(self.json.byte_len())?;
                Ok(self.number() == number.as_f64())
            }
            // An escape makes at most six bytes of one, so longer text cannot be equal and is not decoded.
            Value::String(text) if self.json.byte_len() > 6 * text.len() + 2 => Ok(false),
            Value::String(text) => {
                budget.spend_on_bytes(self.json.byte_len())?;
                Ok(self.json.string().is_some_and(|given| given == *text))
            }
            Value::Array(items) if self.json.is_array() => {
                self.has_children(items.len(), budget, |at, _| items.get(at))
            }
            Value::Object(members) if self.json.is_object() => {
                self.has_children(members.len(), budget, |_, key| members.get(key))
            }
            Value::Array(_) | Value::Object(_) => Ok(false),
        }
    }

    fn has_children<'v>(
        &self,
        count: usize,
        budget: &Budget,
        expected: impl Fn(usize, &str) -> Option<&'v Value>,
    ) -> Result<bool, PastBound> {
        let children = self.children(budget)?;
        if children.len() != count {
            return Ok(false);
        }
        for (position, child) in children.iter().enumerate() {
            budget.spend_on_bytes(child.key.len())?;
            match expected(position, &child.key) {
                Some(value) if child.equals(value, budget)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Returns a hash that is the same for equal values.
    pub(super) fn fingerprint(&self, budget: &Budget) -> Result<u64, PastBound> {
        budget.spend_on_bytes(self.json.byte_len())?;
        let hash = |value: &dyn Fn(&mut DefaultHasher)| {
            let mut hasher = DefaultHasher::new();
            value(&mut hasher);
            hasher.finish()
        };
        let text = self.json.as_str();
        if self.json.is_object() || self.json.is_array() {
            let mut sum = u64::from(self.json.is_array());
            for (position, child) in self.children(budget)?.iter().enumerate() {
                let place = (&child.key, self.json.is_array().then_some(position));
                let inner = child.fingerprint(budget)?;
                sum = sum.wrapping_add(hash(&|hasher| (place, inner).hash(hasher)));
            }
            return Ok(sum);
        }
        Ok(match self.number() {
            // Long ids differ in digits that a float does not hold.
            Some(number) if number.abs() < 1e15 => hash(&|hasher| (number + 0.0).to_bits().hash(hasher)),
            _ => hash(&|hasher| (self.json.is_string(), self.json.string().as_deref().unwrap_or(text)).hash(hasher)),
        })
    }
}
