//! The keywords that judge a value by itself: its type, its choices, and the bounds on numbers and text.

use serde_json::Value;

use super::{FaultKind, Findings, Node, Reading, Validator};
use crate::budget::PastBound;

const FIRST_INEXACT_INTEGER: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Returns the names in the value of `type`.
pub(crate) fn type_names(types: &Value) -> impl Iterator<Item = &str> {
    types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice).iter().filter_map(Value::as_str)
}

pub(crate) fn is_whole(number: f64) -> bool {
    number.is_infinite() || number.fract() == 0.0
}

impl<'a> Validator<'a> {
    pub(super) fn check_type(
        &self,
        schema: &'a Value,
        types: &'a Value,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        let json = node.json;
        let mut has_names = false;
        for name in type_names(types) {
            self.budget.spend_on_bytes(if name == "integer" && json.is_number() { json.byte_len() } else { 0 })?;
            has_names = true;
            let fits = match name {
                "string" => json.is_string(),
                "object" => json.is_object(),
                "array" => json.is_array(),
                "number" => json.is_number(),
                "integer" => node.number().is_some_and(is_whole),
                "boolean" => matches!(json.as_str(), "true" | "false"),
                "null" => json.is_null(),
                _ => {
                    found.is_partial = true;
                    true
                }
            };
            if fits {
                return Ok(());
            }
        }
        if has_names { self.report(node, FaultKind::WrongType(schema), found) } else { Ok(()) }
    }

    pub(super) fn check_choices(
        &self,
        choices: &'a [Value],
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        for choice in choices {
            if node.equals(choice, self.budget)? {
                return Ok(());
            }
        }
        self.report(node, FaultKind::NotAChoice(choices), found)
    }

    /// `keyword` is one of the bounds on a number, or on the length of a string.
    pub(super) fn check_bound(
        &self,
        schema: &'a Value,
        (keyword, limit): (&'a str, &'a Value),
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        self.budget.spend_on_bytes(node.json.byte_len())?;
        let is_length = keyword.ends_with("Length");
        let measure = if is_length { node.json.string_chars().map(|chars| chars as f64) } else { node.number() };
        let (Some(measure), Some(bound)) = (measure, limit.as_f64()) else { return Ok(()) };
        // Draft 4 and OpenAPI 3.0 make a bound exclusive with a flag beside it.
        let keyword = match keyword {
            "minimum" if schema["exclusiveMinimum"] == true => "exclusiveMinimum",
            "maximum" if schema["exclusiveMaximum"] == true => "exclusiveMaximum",
            other => other,
        };
        let is_kept = match keyword {
            // Out here, whole numbers that differ can round to one float.
            _ if measure == bound && bound.abs() >= FIRST_INEXACT_INTEGER => true,
            // Servers in JavaScript and Java count an emoji as two.
            "minLength" if measure < bound && self.reading != Reading::Literal => {
                node.json.string().is_some_and(|text| text.encode_utf16().count() as f64 >= bound)
            }
            "minimum" | "minLength" => measure >= bound,
            "maximum" | "maxLength" => measure <= bound,
            "exclusiveMinimum" => measure > bound,
            "exclusiveMaximum" => measure < bound,
            _ => is_multiple(measure, bound),
        };
        if is_kept { Ok(()) } else { self.report(node, FaultKind::Limit { keyword, limit }, found) }
    }

    pub(super) fn check_pattern(
        &self,
        pattern: &'a str,
        node: &'a Node<'a>,
        found: &mut Findings<'a>,
    ) -> Result<(), PastBound> {
        self.budget.spend_on_bytes(node.json.byte_len())?;
        let Some(text) = node.json.string() else { return Ok(()) };
        match self.tool.patterns().matches(pattern, &text, self.budget)? {
            Some(true) => {}
            Some(false) => self.report(node, FaultKind::Pattern(pattern), found)?,
            None => found.is_partial = true,
        }
        Ok(())
    }
}

/// 19.99 is a multiple of 0.01, though the quotient of their floats is not whole.
fn is_multiple(number: f64, factor: f64) -> bool {
    let quotient = number / factor;
    !quotient.is_finite() || (quotient - quotient.round()).abs() <= 4.0 * f64::EPSILON * quotient.abs()
}
