use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::arguments::lenient;
use crate::json;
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
            "notify": {"enum": ["all", "none"], "default": "all"},
            "pageSize": {"type": ["integer", "null"]},
            "rows": {"type": "array", "items": {"type": "array", "items": {"type": "string"}}},
            "free": {}
        }
    }))
}

/// Returns the arguments that would be sent, or the problems. Those that the server may judge start with `?`.
fn outcome(tool: &Tool, raw: &str) -> String {
    let Checked { repaired, problems } = check(tool, Json::parse(raw).unwrap(), &Budget::full()).unwrap();
    match problems {
        Some(problems) => {
            format!("{}{}", if problems.is_for_server_to_judge { "? " } else { "" }, problems.lines.join("; "))
        }
        None => repaired.map_or(raw.to_owned(), JsonBuf::into_string),
    }
}

/// Returns the outcome for one optional argument `v`, without the object around it.
fn outcome_of_value(schema: Value, raw: &str) -> String {
    let outcome = outcome(&tool_with_schema(json!({"properties": {"v": schema}})), &format!(r#"{{"v":{raw}}}"#));
    outcome.strip_prefix(r#"{"v":"#).and_then(|rest| rest.strip_suffix('}')).unwrap_or(&outcome).to_owned()
}

#[test]
fn what_has_one_meaning_is_repaired_and_the_rest_keeps_its_text() {
    for (sent, repaired) in [
        (r#"{"free":[1.10,18446744073709551617],"n":"2"}"#, r#"{"free":[1.10,18446744073709551617],"n":2}"#),
        (r#"{"n":"18446744073709551617","b":"true","s":1.10}"#, r#"{"n":18446744073709551617,"b":true,"s":"1.10"}"#),
        (r#"{"level":"2","ids":"7","tags":"a"}"#, r#"{"level":2,"ids":[7],"tags":["a"]}"#),
        (r#"{"ids":"[\"1\", 2]","tags":null}"#, r#"{"ids":[1, 2],"tags":null}"#),
        (r#"{"s":null,"n":"","ids":"null","b":false}"#, r#"{"b":false}"#),
        (r#"{"notify":"None","maybe":{"op":"EQ"}}"#, r#"{"notify":"none","maybe":{"op":"eq"}}"#),
        (r#"{"page_size":"null","rows":"x"}"#, r#"{"pageSize":null,"rows":[["x"]]}"#),
        (r#"{"type":"object","properties":{"Page-Size":"2"},"required":[]}"#, r#"{"pageSize":2}"#),
        (r#"{"n":"1","s":"\ud83d","n":"2","free":1e999}"#, r#"{"n":1,"s":"\ud83d","n":2,"free":1e999}"#),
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
        (
            r#"{"params":{"filters":[{"op":"eq"},{},{"op":"ne"}]}}"#,
            "params.filters[1].op is required; params.filters[2].op must be one of: eq, lt, gt",
        ),
        (r#"{"params":{"filters":[{"op":null}]}}"#, "params.filters[0].op must be one of: eq, lt, gt"),
        (r#"{"maybe":{"op":"ne"}}"#, "maybe.op must be one of: eq, lt, gt"),
        (r#"{"n":"2","param":1}"#, "? param is not a known argument (did you mean params?)"),
        (
            r#"{"pageSize":1,"page_size":2,"b":2}"#,
            "page_size is not a known argument (did you mean pageSize?); b must be a boolean",
        ),
    ] {
        assert_eq!(outcome(&tool(), sent), problem);
    }
}

#[test]
fn a_value_with_two_readings_is_named_so_and_never_sent() {
    let strings = json!({"type": "array", "items": {"type": "string"}});
    for (schema, raw) in [
        (json!({"type": "array", "items": strings}), r#"["x","y","z"]"#),
        (json!({"type": "array", "items": strings}), r#"[["x"],"y"]"#),
        (json!({"anyOf": [{"type": "array", "items": strings}, {"type": "null"}]}), r#""[1,2]""#),
        (strings.clone(), r#""a,b""#),
        (strings.clone(), r#""ls -l""#),
        (strings.clone(), r#""a.txt b.txt""#),
        (json!({"anyOf": [{"anyOf": [{"not": {}}, {"enum": ["none"]}]}, {"type": "null"}]}), r#""None""#),
        (strings.clone(), r#""None""#),
        (strings, r#""""#),
        (json!({"type": "array"}), "{}"),
        (json!({"type": "array"}), r#"{"item":[1,2]}"#),
        (json!({"type": "array", "items": {"properties": {"text": {}}}}), r#"{"item":[{"text":"a"}]}"#),
        (json!({"type": "array", "items": {"properties": {"name": {}, "value": {}}}}), r#"{"Accept":"json"}"#),
        (json!({"enum": ["1m", "1h"]}), r#""1M""#),
        (json!({"anyOf": [{"type": "integer"}, {"type": "array"}]}), r#""2""#),
        (json!({"enum": ["MB", "Mb"]}), r#""mb""#),
        (json!({"enum": ["all", "some"]}), r#""None""#),
        (json!({"enum": ["all", "none"], "default": "all"}), "null"),
        (json!({"anyOf": [{"enum": ["all", "none"]}, {"type": "null"}]}), r#""None""#),
        (json!({"type": "integer", "default": 10}), r#""None""#),
        (json!({"type": "string", "minLength": 1}), r#""""#),
    ] {
        let outcome = outcome_of_value(schema.clone(), raw);
        assert!(
            outcome.starts_with("v ") && outcome.matches("two readings").count() == 1,
            "{raw} under {schema}: {outcome}"
        );
    }
}

#[test]
fn null_is_sent_however_the_schema_allows_it() {
    for schema in [
        json!({"type": ["string", "null"], "enum": ["a"]}),
        json!({"type": "string", "enum": ["a", null]}),
        json!({"type": "string", "nullable": true, "enum": ["a"]}),
        json!({"type": "string", "x-nullable": true}),
        json!({"type": "string", "default": null}),
        json!({"allOf": [{"type": "object"}], "nullable": true}),
        json!({"allOf": [{"type": "object"}, {"nullable": true}]}),
        json!({"oneOf": [{"type": "null"}, {}]}),
        json!({"type": "string", "description": "Pass null to unassign."}),
        json!({"type": "string", "description": "If not null, the new assignee. Null unassigns."}),
        json!({"type": "string", "description": "负责人，传null表示清空"}),
    ] {
        assert_eq!(outcome_of_value(schema.clone(), "null"), "null", "{schema}");
    }
    assert_eq!(outcome_of_value(json!({"type": "string"}), "null"), "{}");
    assert_eq!(outcome_of_value(json!({"type": "string", "description": "Must not be null."}), "null"), "{}");
    let map = json!({"additionalProperties": {"type": "string"}});
    assert_eq!(outcome_of_value(map, r#"{"a":null}"#), "v.a must be a string");
}

#[test]
fn a_blank_that_is_described_as_clearing_is_sent_wherever_the_description_stands() {
    let (clears, text) = ("Set a field to null to clear it.", json!({"type": "string"}));
    let patch = json!({"type": "object", "properties": {"a": text}});
    for (schema, raw) in [
        (json!({"description": clears, "properties": {"a": text}}), r#"{"a":null}"#),
        (json!({"description": clears, "$ref": "#/properties/v/$defs/p", "$defs": {"p": patch}}), r#"{"a":null}"#),
        (json!({"description": clears, "anyOf": [patch, {"type": "null"}]}), r#"{"a":null}"#),
        (json!({"description": clears, "items": patch}), r#"[{"a":null}]"#),
        (json!({"description": clears, "additionalProperties": text}), r#"{"a":null}"#),
        (json!({"description": "Use null to skip a cell.", "items": text}), r#"["x",null]"#),
        (json!({"description": "An empty string removes the limit.", "type": "integer"}), r#""""#),
    ] {
        assert_eq!(outcome_of_value(schema.clone(), raw), raw, "{schema}");
    }
    let beside = json!({"properties": {"patch": {"description": clears}, "other": patch}});
    assert_eq!(outcome_of_value(beside, r#"{"patch":{},"other":{"a":null}}"#), r#"{"patch":{},"other":{}}"#);
}

#[test]
fn a_required_field_with_a_default_may_be_left_out() {
    let tool = tool_with_schema(json!({
        "properties": {"limit": {"$ref": "#/$defs/limit"}, "topic": {}},
        "required": ["limit", "topic"],
        "$defs": {"limit": {"default": 10}}
    }));
    assert_eq!([r#"{"topic":1}"#, "{}"].map(|raw| outcome(&tool, raw)), [r#"{"topic":1}"#, "topic is required"]);
    let in_parts = json!({"allOf": [{"required": ["a", "id", "b"]}, {"properties": {"a": {"default": 1}, "id": {"readOnly": true}}}]});
    assert_eq!(outcome_of_value(in_parts, "{}"), "v.b is required");
}

#[test]
fn a_bound_is_kept_if_the_server_may_measure_it_so() {
    assert_eq!(outcome_of_value(json!({"minLength": 2, "maxLength": 2}), r#""😀""#), r#""😀""#);
    assert_eq!(outcome_of_value(json!({"minLength": 2}), r#""é""#), "v must have at least 2 characters");
    let largest = i64::MAX.to_string();
    assert_eq!(outcome_of_value(json!({"exclusiveMaximum": 1_u64 << 63}), &largest), largest);
}

#[test]
fn a_key_in_another_style_is_respelt_unless_the_schema_may_mean_it() {
    let tool = tool_with_schema(json!({"properties": {"templateId": {}, "dryRun": {}}, "required": ["templateId"]}));
    assert_eq!(outcome(&tool, r#"{"templateId":1,"dry_run":true}"#), r#"{"templateId":1,"dryRun":true}"#);
    for schema in [
        json!({"properties": {"dryRun": {}}, "additionalProperties": true}),
        json!({"allOf": [{"properties": {"dryRun": {}}}, {"properties": {"dry_run": {}}}]}),
    ] {
        assert_eq!(outcome(&tool_with_schema(schema), r#"{"dry_run":true}"#), r#"{"dry_run":true}"#);
    }
    assert_eq!(outcome(&tool, r#"{"template_id":1,"dry_run":true}"#), r#"{"templateId":1,"dryRun":true}"#);
    assert_eq!(outcome(&tool, r#"{"template_id":1,"TemplateID":2}"#), "templateId is required");
}

#[test]
fn only_a_dummy_is_dropped_for_a_tool_without_arguments() {
    let tool = tool_with_schema(json!({"type": "object", "properties": {}, "additionalProperties": false}));
    for dummy in [
        r#"{"random_string":"x"}"#,
        r#"{"_placeholder":true}"#,
        r#"{"input":""}"#,
        r#"{"type":"object","properties":{}}"#,
    ] {
        assert_eq!(outcome(&tool, dummy), "{}");
    }
    for meant in [r#"{"dry_run":true}"#, r#"{"ignore":"*.log"}"#, r#"{"dummy_data":false}"#, r#"{"comment":"Fine"}"#] {
        assert!(outcome(&tool, meant).ends_with("is not a known argument"), "{meant}");
    }
}

#[test]
fn the_shape_of_a_schema_stays_where_the_tool_may_take_one() {
    let wrapped = r#"{"type":"object","properties":{"title":"x"}}"#;
    assert_eq!(outcome(&tool_with_schema(json!({"properties": {"title": {}}})), wrapped), r#"{"title":"x"}"#);
    for schema in [
        json!({}),
        json!({"properties": {"type": {}, "properties": {}, "title": {}}}),
        json!({"properties": {"type": {}, "title": {}}}),
    ] {
        assert_eq!(outcome(&tool_with_schema(schema), wrapped), wrapped);
    }
    let tool = tool_with_schema(json!({"properties": {"title": {}}}));
    let feature = r#"{"type":"Feature","properties":{"title":"x"}}"#;
    assert_eq!(outcome(&tool, feature), feature);
    let described = r#"{"type":"object","description":"kept","properties":{"title":"x"}}"#;
    assert_eq!(outcome(&tool, described), r#"{"title":"x","description":"kept"}"#);
}

#[test]
fn patterns_and_schemas_that_nothing_satisfies_are_for_the_server_to_judge() {
    let closed = |key: &str| json!({"properties": {key: {}}, "required": [key], "additionalProperties": false});
    for (schema, raw) in [
        (json!({"type": "string", "pattern": "^[a-z]+$"}), r#""Docs""#),
        (json!({"anyOf": [{"type": "string", "pattern": "^[a-z]+$"}, {"type": "array"}]}), r#""Docs""#),
        (json!({"allOf": [closed("a"), closed("b")]}), r#"{"a":1,"b":2}"#),
        (json!({"required": ["a"], "additionalProperties": false}), "{}"),
        (json!({"type": "string", "enum": [1, 2]}), "1"),
        (json!({"type": "array", "enum": ["a"]}), r#"["a"]"#),
        (json!({"allOf": [{"type": "string"}, {"type": "object"}]}), "{}"),
        (json!({"minimum": 5, "maximum": 1}), "3"),
        (json!({"exclusiveMinimum": 5, "allOf": [{"maximum": 9}, {"maximum": 5}]}), "5"),
        (json!({"type": "string", "format": "duration"}), "90"),
        (json!({"enum": []}), "1"),
        (json!({"not": {}}), "1"),
    ] {
        assert!(outcome_of_value(schema.clone(), raw).starts_with("? "), "{schema}");
    }
    assert_eq!(outcome_of_value(json!({"anyOf": [{"not": {}}, {"type": "integer"}]}), "true"), "v must be an integer");
    assert!(outcome_of_value(json!({"pattern": "^a", "maxLength": 1}), r#""bb""#).starts_with("v must match"));
}

#[test]
fn a_slip_deep_in_a_recursive_union_is_repaired() {
    let node = json!({"$ref": "#/$defs/node"});
    let form = |kind: u8| json!({"properties": {"content": {"type": "array", "items": node}, "type": {"const": kind}}, "required": ["content"]});
    let mut forms: Vec<_> = (0..10).map(form).collect();
    forms.push(json!({"properties": {"text": {"type": "string"}}, "required": ["text"]}));
    let tool = tool_with_schema(json!({"$ref": "#/$defs/node", "$defs": {"node": {"anyOf": forms}}}));
    let document =
        |leaf: &str| format!(r#"{}{{"text":{leaf}}}{}"#, r#"{"type":9,"content":["#.repeat(60), "]}".repeat(60));
    assert_eq!(outcome(&tool, &document("42")), document(r#""42""#));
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
        "EQ",
        "None",
        "null",
        "a,b",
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
    object(
        &[
            "n",
            "s",
            "b",
            "level",
            "ids",
            "tags",
            "either",
            "params",
            "maybe",
            "free",
            "notify",
            "pageSize",
            "page_size",
            "rows",
        ],
        value.boxed(),
    )
    .prop_map(|tree| format!("{tree:#}"))
}

/// Returns the text of every scalar, in lower case and without those that stand for nothing. JSON in a string is opened.
fn scalars_of(value: Json, found: &mut Vec<String>) {
    let inner = value.string().filter(|text| text.starts_with(['[', '{'])).and_then(|text| lenient::parse(&text));
    let text = value.string_or_text().to_lowercase();
    if let Some(inner) = inner {
        scalars_of(inner.as_json(), found);
    } else if value.is_object() || value.is_array() {
        for child in value.entries().map(|(_, member)| member).chain(value.items().into_iter().flatten()) {
            scalars_of(child, found);
        }
    } else if !["", "null", "none"].contains(&text.as_str()) {
        found.push(text);
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 2_000, ..seeded() })]
    #[test]
    fn a_repair_is_idempotent_loses_no_value_and_echoes_nothing(raw in any_arguments()) {
        let tool = tool();
        let given = Json::parse(&raw).unwrap();
        let checked = check(&tool, given, &Budget::full()).unwrap();
        let text = checked.problems.as_ref().map(|problems| problems.lines.concat());
        prop_assert!(text.as_ref().is_none_or(|text| !text.is_empty() && !text.contains("SECRET") && !text.contains("987654")));
        if let Some(repaired) = &checked.repaired {
            let again = check(&tool, repaired.as_json(), &Budget::full()).unwrap();
            prop_assert_eq!(again.repaired, None);
            prop_assert_eq!(again.problems.map(|problems| problems.lines.concat()), text);
            let (mut before, mut after) = (Vec::new(), Vec::new());
            scalars_of(given, &mut before);
            scalars_of(repaired.as_json(), &mut after);
            prop_assert_eq!(before, after);
            // These two could hold the choice `none`, or the item "None".
            for key in ["notify", "rows"].into_iter().filter(|key| given.get(key).is_some_and(|value| value.as_str() == r#""None""#)) {
                prop_assert!(repaired.as_json().get(key).is_some());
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
