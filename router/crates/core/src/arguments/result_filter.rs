//! Tells `call_tool`'s own `select`, `grep` and `max_chars` from a tool's arguments of the same names.

use super::references::REFERENCE_KEY;
use super::unwrap::wrapped_arguments;
use crate::catalogue::Tool;
use crate::json::{Json, JsonBuf, Object};
use crate::schema::{View, keys};
use crate::text;

const SELECT: &str = "select";
const FILTER_KEYS: [&str; 3] = [SELECT, "grep", "max_chars"];

/// Returns the documented spelling of a filter's key.
pub(super) fn filter_key(key: &str) -> Option<&'static str> {
    let plain = keys::without_style(text::prefix(key, 20));
    FILTER_KEYS.into_iter().find(|own| keys::without_style(own) == plain)
}

/// Splits a call into its filter, if it asks for one, and its other members. `call` lacks the tool's name.
pub(super) fn split(call: &Object, tool: &Tool) -> (Option<JsonBuf>, JsonBuf) {
    let wrapped = wrapped_arguments(call);
    let (mut filter, mut rest) = (Object::default(), Object::default());
    for (key, value) in call.iter() {
        let is_of_reference = key == SELECT && call.get(REFERENCE_KEY).is_some();
        match filter_key(key) {
            Some(own) if !is_of_reference && !is_the_tools(own, value, wrapped.as_ref(), tool) => {
                if !is_blank(value) {
                    filter.set(own, value);
                }
            }
            _ => rest.push(key, value),
        }
    }
    ((!filter.is_empty()).then(|| filter.to_json()), rest.to_json())
}

/// `wrapped` holds the arguments that stand in their own object. A declared key that stands beside them joins them.
fn is_the_tools(key: &str, value: Json, wrapped: Option<&JsonBuf>, tool: &Tool) -> bool {
    if !tool.declared_keys().has_in_any_style(key) {
        // A `select` that is no jq is of no use to the router, so in a flattened call it goes to a tool that takes any key.
        let is_invited = wrapped.is_none() && View::of_root(tool.schema()).invites_others();
        return is_invited && key == SELECT && !is_blank(value) && !is_jq(value);
    }
    let Some(wrapped) = wrapped else { return true };
    let is_this_key = |other: &str| filter_key(other) == Some(key);
    if let Some((_, inner)) = wrapped.as_json().entries().find(|(other, _)| is_this_key(other)) {
        return inner == value && wrapped.as_json().get(key).is_some();
    }
    View::of_root(tool.schema()).required().any(is_this_key) || !(is_blank(value) || key == SELECT && is_jq(value))
}

/// Some models fill every argument, with these for those that they do not need.
fn is_blank(value: Json) -> bool {
    matches!(value.as_str(), "null" | r#""""# | "0")
}

/// Nearly every jq filter has a path that starts with a dot, and a list of columns has none.
fn is_jq(value: Json) -> bool {
    value.string().is_some_and(|filter| {
        let starts_path = |at: usize| at == 0 || filter[..at].ends_with(['(', '[', '|', ' ', ':']);
        matches!(&*filter, "length" | "keys") || filter.match_indices('.').any(|(at, _)| starts_path(at))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::arguments::Envelope;
    use crate::json::JsonBuf;
    use crate::testing::{catalogue_of_names, tool_with_schema};

    /// Returns the arguments, and then the filter.
    fn opened(schema: &Value, call: Value) -> (Value, Value) {
        let tool = tool_with_schema(schema.clone());
        let call = JsonBuf::from(call);
        let mut envelope = Envelope::open(&call.as_json().members(), &catalogue_of_names(&[("s", &["t"])]));
        let filter = envelope.take_result_filter(&tool).and_then(|filter| filter.as_json().to_tree());
        (envelope.into_arguments(&tool).unwrap().as_json().to_tree().unwrap(), filter.unwrap_or_default())
    }

    #[test]
    fn a_filter_never_reaches_a_tool_that_has_no_argument_of_its_name() {
        let (args, filter) = (json!({"q": 1}), json!({"select": ".a", "max_chars": 9}));
        for schema in [json!({"properties": {"q": {}}}), json!({"additionalProperties": true}), json!({})] {
            for call in [
                json!({"tool": "t", "args": args, "select": ".a", "max_chars": 9, "grep": ""}),
                json!({"tool_ref": "t", "arguments": args.to_string(), "select": ".a", "maxChars": 9, "grep": null}),
                json!({"tool": "t", "q": 1, "select": ".a", "max_chars": 9}),
                json!({"args": {"tool": "t", "args": args, "select": ".a"}, "max_chars": 9}),
            ] {
                assert_eq!(opened(&schema, call.clone()), (args.clone(), filter.clone()), "{call}");
            }
        }
    }

    #[test]
    fn a_tool_keeps_its_own_argument_of_that_name() {
        let schema = json!({"properties": {"q": {}, "select": {}, "maxChars": {}}});
        for (beside_tool, args, filter) in [
            (json!({"select": ".a", "grep": "x"}), json!({"select": ".a"}), json!({"grep": "x"})),
            (json!({"max_chars": 0}), json!({"max_chars": 0}), Value::Null),
            (
                json!({"args": {"select": "id"}, "select": "length"}),
                json!({"select": "id"}),
                json!({"select": "length"}),
            ),
            (json!({"args": {"select": "id"}, "select": "id"}), json!({"select": "id"}), Value::Null),
            (json!({"args": {"maxChars": 5}, "max_chars": 5}), json!({"maxChars": 5}), json!({"max_chars": 5})),
            (json!({"args": {"q": 1}, "select": "t.id, name"}), json!({"q": 1, "select": "t.id, name"}), Value::Null),
            (json!({"args": {"q": 1}, "select": "map(.id)"}), json!({"q": 1}), json!({"select": "map(.id)"})),
            (json!({"args": {"q": 1}, "select": "", "max_chars": 0}), json!({"q": 1}), Value::Null),
        ] {
            let mut call = beside_tool.clone();
            call["tool"] = json!("t");
            assert_eq!(opened(&schema, call), (args, filter), "{beside_tool}");
        }
        let open = json!({"additionalProperties": true});
        assert_eq!(opened(&open, json!({"tool": "t", "select": "id"})), (json!({"select": "id"}), Value::Null));
        let required = json!({"properties": {"q": {}, "select": {}}, "required": ["select"]});
        let call = json!({"tool": "t", "args": {"q": 1}, "select": ".price"});
        assert_eq!(opened(&required, call), (json!({"q": 1, "select": ".price"}), Value::Null));
    }
}
