use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::{seeded, tool_with_schema};

fn tool() -> Tool {
    tool_with_schema(json!({
        "type": "object",
        "additionalProperties": false,
        "$defs": {"filter": {"type": "object", "required": ["op"], "properties": {
            "op": {"enum": ["eq", "lt", "gt"]}, "value": {"type": "number"}
        }}},
        "properties": {
            "n": {"type": "integer", "maximum": 1e30},
            "s": {"type": "string"},
            "b": {"type": "boolean"},
            "level": {"enum": [1, 2]},
            "ids": {"type": "array", "items": {"type": "integer"}},
            "tags": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]},
            "either": {"anyOf": [{"type": "integer"}, {"type": "array"}]},
            "params": {"type": "object", "properties": {"filters": {"type": "array", "items": {"$ref": "#/$defs/filter"}}}},
            "maybe": {"anyOf": [{"$ref": "#/$defs/filter"}, {"type": "null"}]},
            "free": {}
        }
    }))
}

fn outcome(tool: &Tool, raw: &str) -> String {
    check(tool, Json::parse(raw).unwrap().to_buf())
        .map_or_else(|problems| problems.lines.join("; "), JsonBuf::into_string)
}

#[test]
fn what_has_one_meaning_is_repaired_and_the_rest_keeps_its_text() {
    for (sent, repaired) in [
        (r#"{"free":[1.10,18446744073709551617],"n":"2"}"#, r#"{"free":[1.10,18446744073709551617],"n":2}"#),
        (r#"{"n":"18446744073709551617","b":"true","s":1.10}"#, r#"{"n":18446744073709551617,"b":true,"s":"1.10"}"#),
        (r#"{"level":"2","ids":"7","tags":"a"}"#, r#"{"level":2,"ids":[7],"tags":["a"]}"#),
        (r#"{"ids":"[\"1\", 2]","tags":null}"#, r#"{"ids":[1,2],"tags":null}"#),
        (r#"{"s":null,"n":"","ids":"","b":false}"#, r#"{"b":false}"#),
        (
            r#"{"params":"{\"filters\":{\"op\":\"eq\",\"value\":\"1.50\"}}"}"#,
            r#"{"params":{"filters":[{"op":"eq","value":1.50}]}}"#,
        ),
        (r#"{"maybe":{"op":"eq","value":"3"}}"#, r#"{"maybe":{"op":"eq","value":3}}"#),
    ] {
        assert_eq!(outcome(&tool(), sent), repaired);
    }
}

#[test]
fn anything_else_is_named_by_its_path() {
    for (sent, problem) in [
        (r#"{"n":"2.5"}"#, "n must be an integer"),
        (r#"{"n":"007"}"#, "n must be an integer"),
        (r#"{"b":"yes"}"#, "b must be a boolean"),
        (r#"{"ids":"[1, 2"}"#, "ids must be an array"),
        (r#"{"ids":[1,null]}"#, "ids[1] must be an integer"),
        (r#"{"either":"2"}"#, "either must be an integer or an array"),
        (
            r#"{"params":{"filters":[{"op":"eq"},{},{"op":"ne"}]}}"#,
            "params.filters[1].op is required; params.filters[2].op must be one of: eq, lt, gt",
        ),
        (r#"{"params":{"filters":[{"op":null}]}}"#, "params.filters[0].op must be one of: eq, lt, gt"),
        (r#"{"maybe":{"op":"ne"}}"#, "maybe.op must be one of: eq, lt, gt"),
        (r#"{"n":"2","param":1}"#, "param is not a known argument (did you mean params?)"),
    ] {
        assert_eq!(outcome(&tool(), sent), problem);
    }
}

#[test]
fn the_declared_draft_is_honoured() {
    let tuple = json!({"properties": {"p": {"items": [{"type": "boolean"}]}}, "$schema": "http://json-schema.org/draft-07/schema#"});
    assert_eq!(outcome(&tool_with_schema(tuple), r#"{"p":[1]}"#), "p[0] must be a boolean");
    let tuple = json!({"properties": {"p": {"prefixItems": [{"type": "boolean"}]}}});
    assert_eq!(outcome(&tool_with_schema(tuple), r#"{"p":[1]}"#), "p[0] must be a boolean");
}

#[test]
fn a_schema_that_does_not_compile_lets_the_call_through() {
    for schema in
        [json!({"type": "wibble"}), json!({"$ref": "http://127.0.0.1:9/schema"}), json!({"$ref": "#"}), Value::Null]
    {
        assert_eq!(outcome(&tool_with_schema(schema), r#"{"a": 1.10}"#), r#"{"a": 1.10}"#);
    }
}

fn any_arguments() -> impl Strategy<Value = String> {
    let scalars = json!([
        null,
        true,
        2,
        2.5,
        "",
        "2",
        "true",
        "eq",
        "[1]",
        "{\"op\":\"eq\"}",
        "[1",
        "SECRET",
        ["SECRET"],
        987654
    ]);
    let leaf = prop::sample::select(scalars.as_array().cloned().unwrap_or_default());
    let object = |keys: &'static [&str], value| {
        prop::collection::vec((prop::sample::select(keys), value), 0..4).prop_map(Value::from_iter)
    };
    let value = leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            object(&["op", "value", "filters"], inner)
        ]
    });
    object(&["n", "s", "b", "level", "ids", "tags", "either", "params", "maybe", "free"], value.boxed())
        .prop_map(|tree| format!("{tree:#}"))
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn repair_keeps_the_valid_sends_only_the_valid_and_echoes_nothing(raw in any_arguments()) {
        let tool = tool();
        let is_valid = |raw: &str| tool.validator().unwrap().is_valid(&serde_json::from_str(raw).unwrap());
        match check(&tool, Json::parse(&raw).unwrap().to_buf()) {
            Ok(sent) => {
                prop_assert!(is_valid(sent.as_str()));
                prop_assert_eq!(is_valid(&raw), sent.as_str() == raw);
            }
            Err(problems) => {
                let text = problems.lines.concat();
                prop_assert!(!is_valid(&raw) && !text.is_empty());
                prop_assert!(!text.contains("SECRET") && !text.contains("987654"), "{}", text);
            }
        }
    }

    #[test]
    fn any_text_in_place_of_args_is_an_object_or_an_error(text in r#"([{}\[\]'",:\\ a1é\n]|True){0,24}"#) {
        if let Ok(object) = lenient::parse_object(json::quote(&text).as_json()) {
            prop_assert!(json::Object::parse(object.as_str()).is_some() && !object.as_str().contains('\n'));
        }
    }
}
