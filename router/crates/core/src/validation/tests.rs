//! The keywords, each with values that it must accept and refuse. `arguments/checking` tests what is done about a fault.

use serde_json::json;

use super::*;
use crate::json::Json;
use crate::testing::tool_with_schema;

fn verdict(schema: &Value, value: &str, budget: &Budget) -> Result<bool, PastBound> {
    let (node, null) = (Node::new(Json::parse(value).unwrap()), Node::new(Json::NULL));
    let tool = tool_with_schema(schema.clone());
    let found = Validator::new(&tool, budget, &null, Reading::Lenient).findings(tool.schema(), &node)?;
    Ok(found.faults.is_empty())
}

#[track_caller]
fn assert_judges(schema: Value, valid: &[&str], invalid: &[&str]) {
    for (values, expected) in [(valid, true), (invalid, false)] {
        for value in values {
            assert_eq!(verdict(&schema, value, &Budget::full()), Ok(expected), "{value} under {schema}");
        }
    }
}

#[test]
fn types_and_choices_go_by_value_and_not_by_spelling() {
    assert_judges(json!({"type": "integer"}), &["1", "1.0", "1e2", "1e999"], &["1.5", "\"1\"", "true"]);
    assert_judges(json!({"type": ["string", "boolean"]}), &[r#""\ud83d""#, "false"], &["1", "null", "[]"]);
    let choices = json!({"enum": [1, "é", {"a": [true], "b": null}]});
    assert_judges(
        choices,
        &["1.0", r#""\u00e9""#, r#"{"b":null,"a":[true]}"#],
        &["\"1\"", r#"{"a":[1],"b":null}"#, "{}"],
    );
}

#[test]
fn bounds_hold_in_the_form_of_every_draft() {
    assert_judges(json!({"minimum": 0, "exclusiveMinimum": true, "maximum": 5}), &["5", "\"x\""], &["0", "1e999"]);
    assert_judges(json!({"exclusiveMinimum": 0, "exclusiveMaximum": 5}), &["0.1"], &["0", "5"]);
    assert_judges(json!({"multipleOf": 0.01}), &["19.99", "0.07", "1234567.89"], &["0.005"]);
    assert_judges(json!({"minLength": 2, "maxLength": 2}), &[r#""日\ud83d\ude00""#, "1"], &["\"a\"", "\"abc\""]);
    assert_judges(json!({"maxProperties": 1, "minProperties": 1}), &[r#"{"a":1}"#], &["{}", r#"{"a":1,"b":1}"#]);
}

#[test]
fn a_pattern_knows_unicode_and_one_that_cannot_be_applied_counts_as_kept() {
    assert_judges(json!({"pattern": r"^\w{1,64}$"}), &["\"a_1\"", "\"Zürich\""], &["\"a b\""]);
    assert_judges(json!({"pattern": r"^\p{L}+$"}), &["\"é\"", "\"e\""], &["\"1\"", "\"é1\""]);
    assert_judges(json!({"pattern": "^(a+)+$"}), &[], &[&format!("\"{}!\"", "a".repeat(5_000))]);
    assert_judges(json!({"pattern": r"^(?!\.)x"}), &["\".\""], &[]);
    assert_judges(json!({"pattern": format!("(?i){}", r"\p{Any}".repeat(500))}), &["\"a\""], &[]);
    assert_judges(json!({"not": {"pattern": r"^(?!\.)x"}}), &["\"x\""], &[]);
}

#[test]
fn arrays_take_tuples_in_both_spellings() {
    for tuple in [
        json!({"items": [{"type": "boolean"}], "additionalItems": false}),
        json!({"prefixItems": [{"type": "boolean"}], "items": false}),
    ] {
        assert_judges(tuple, &["[true]", "[]"], &["[1]", "[true,true]"]);
    }
    let unique = json!({"uniqueItems": true});
    assert_judges(
        unique,
        &["[1234567890123456789,1234567890123456788]", r#"[1,"1",[1,2],[2,1]]"#],
        &["[1,1.0]", r#"[{"a":1,"b":2},{"b":2,"a":1}]"#],
    );
    assert_judges(json!({"contains": {"const": 1}, "maxContains": 1}), &["[2,1]"], &["[2]", "[1,1]"]);
}

#[test]
fn objects_judge_every_value_of_a_repeated_key() {
    let schema = json!({"properties": {"a": {"type": "integer"}}, "patternProperties": {"^x-": {"type": "string"}}, "additionalProperties": false, "required": ["a"]});
    assert_judges(
        schema,
        &[r#"{"\u0061":1,"a":2,"x-b":""}"#],
        &["{}", r#"{"a":"z","a":1}"#, r#"{"a":1,"a":"z"}"#, r#"{"a":1,"x-b":1}"#, r#"{"a":1,"b":1}"#],
    );
    assert_judges(
        json!({"dependencies": {"a": ["b"], "c": {"required": ["d"]}}}),
        &[r#"{"b":1}"#],
        &[r#"{"a":1}"#, r#"{"c":1}"#],
    );
    assert_judges(json!({"propertyNames": {"maxLength": 1}}), &[r#"{"a":1}"#], &[r#"{"ab":1}"#]);
    assert_judges(
        json!({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": false}),
        &[r#"{"a":1}"#],
        &[r#"{"b":1}"#],
    );
}

#[test]
fn conditions_read_the_schema_to_the_letter() {
    let if_given = json!({"required": ["a"], "properties": {"a": {"default": 1}}});
    assert_judges(json!({"if": if_given, "then": {"required": ["b"]}}), &["{}", r#"{"a":1,"b":1}"#], &[r#"{"a":1}"#]);
    assert_judges(json!({"not": if_given}), &["{}"], &[r#"{"a":1}"#]);
    assert_judges(json!({"oneOf": [if_given, {"required": ["b"]}]}), &[r#"{"b":1}"#], &[r#"{"a":1,"b":1}"#]);
}

#[test]
fn a_reference_is_followed_only_within_the_schema() {
    assert_judges(json!({"$ref": "#/$defs/a%20b", "$defs": {"a b": {"type": "string"}}}), &["\"\""], &["1"]);
    let mut with_sibling = json!({"$ref": "#/$defs/a", "maxLength": 0, "$defs": {"a": {}}});
    assert_judges(with_sibling.clone(), &[], &["\"a\""]);
    with_sibling["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    assert_judges(with_sibling, &["\"a\""], &[]);
    for unusable in [json!({"$ref": "http://127.0.0.1:9/x"}), json!({"$ref": "#"}), json!({"type": "int"}), Value::Null]
    {
        assert_judges(unusable, &["{}"], &[]);
    }
}

#[test]
fn a_schema_that_a_json_library_dislikes_is_still_read() {
    let definition = r#"{"name":"t","inputSchema":{"description":"\ud83d","maximum":1e999,"type":"number"}}"#;
    let tool = crate::catalogue::Tool::of_definition(Json::literal(definition)).unwrap();
    assert_judges(tool.schema().clone(), &["1"], &["true"]);
}

#[test]
fn references_that_multiply_take_few_steps() {
    let level = |n: usize| (n.to_string(), json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 4]}));
    let mut definitions: Value = (0..40).map(level).collect();
    definitions["40"] = json!({"type": "string"});
    assert_eq!(verdict(&json!({"$ref": "#/$defs/0", "$defs": definitions}), "1", &Budget::small()), Ok(false));
}

#[test]
fn work_depth_and_size_each_have_a_bound() {
    let many = format!("[{}1]", "1,".repeat(2_000));
    let of_integers = json!({"items": {"type": "integer"}});
    assert_eq!(
        [Budget::small(), Budget::full()].map(|budget| verdict(&of_integers, &many, &budget)),
        [Err(PastBound), Ok(true)]
    );

    let link = |n: usize| (n.to_string(), json!({"anyOf": [{"$ref": format!("#/$defs/{}", n + 1)}]}));
    let chain = json!({"$ref": "#/$defs/0", "$defs": (0..5_000).map(link).collect::<Value>()});
    assert_eq!(verdict(&chain, "1", &Budget::full()), Err(PastBound));

    let huge = tool_with_schema(json!({"description": "x".repeat(crate::limits::SCHEMA_BYTES)}));
    assert_eq!(huge.schema_within_bound(), Err(PastBound));
}
