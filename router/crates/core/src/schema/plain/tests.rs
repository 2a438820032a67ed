use super::*;
use crate::testing::recorded;

const WHOLE: Limits = Limits { choices: 50, required: usize::MAX, optional: Some(usize::MAX) };

fn required_property(property: Value) -> Value {
    let definitions = json!({"Id": {"type": "integer", "description": "An id."}});
    let schema = json!({"properties": {"x": property}, "required": ["x"], "$defs": definitions});
    rewrite(&schema, WHOLE).schema["properties"]["x"].take()
}

#[test]
fn what_an_endpoint_drops_is_written_out_or_put_in_words() {
    for (property, plain) in [
        (json!({"$ref": "#/$defs/Id"}), json!({"type": "integer", "description": "An id."})),
        (
            json!({"allOf": [{"$ref": "#/$defs/Id"}], "minimum": 1, "maximum": 9_007_199_254_740_991_u64, "default": 5}),
            json!({"type": "integer", "description": "An id. (default 5, min 1)"}),
        ),
        (
            json!({"type": "string", "pattern": "\\d+", "maxLength": 2000, "format": "date", "title": "X"}),
            json!({"type": "string", "description": "(format date, pattern \\d+, max length 2000)"}),
        ),
        (json!({"oneOf": [{"const": "a"}, {"const": "b"}]}), json!({"type": "string", "enum": ["a", "b"]})),
        (json!({"type": ["string", "null"]}), json!({"anyOf": [{"type": "string"}, {"type": "null"}]})),
        (json!({"type": "array"}), json!({"type": "array", "items": {}})),
        (
            json!({"prefixItems": [{"type": "number"}, {"type": "number"}]}),
            json!({"type": "array", "items": {"type": "number"}}),
        ),
        (json!({"type": "object"}), json!({"type": "object", "additionalProperties": true})),
        (json!({"type": "string", "description": "The x."}), json!({"type": "string"})),
        (json!(true), json!({})),
        (
            json!({"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}),
            json!({"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "integer"}]}}),
        ),
        (
            json!({"type": "object", "patternProperties": {"a": {"type": "string"}, "b": {"type": "integer"}}}),
            json!({"type": "object", "additionalProperties": true}),
        ),
        (
            json!({"oneOf": [{"const": 1, "description": "fast"}, {"const": 2, "title": "safe"}]}),
            json!({"enum": [1, 2], "description": "1 = fast; 2 = safe"}),
        ),
        (json!({"oneOf": (0..300).map(|n| json!({"const": n})).collect::<Value>()}), json!({})),
        (
            json!({"type": "dict", "properties": {"a": {"type": "float"}}}),
            json!({"type": "object", "properties": {"a": {"type": "number"}}}),
        ),
    ] {
        assert_eq!(required_property(property.clone()), plain, "{property}");
    }
}

#[test]
fn the_top_is_always_one_object_with_properties() {
    assert_eq!(rewrite(&Value::Null, WHOLE).schema, json!({"type": "object", "properties": {}}));
    let form =
        |name: &str| json!({"properties": {"kind": {"const": name}, name: {"type": "string"}}, "required": [name]});
    let Plain { schema, note } = rewrite(&json!({"oneOf": [form("id"), form("url")]}), WHOLE);
    assert_eq!(schema["properties"]["kind"]["anyOf"][1]["enum"], json!(["url"]));
    assert_eq!((&schema["properties"]["url"], schema.get("required")), (&json!({"type": "string"}), None));
    assert_eq!(note.unwrap(), "Give id, or url.");
}

#[test]
fn properties_of_some_cases_become_optional_and_a_long_list_of_choices_becomes_examples() {
    let with = |name: &str| json!({"properties": {name: {"type": "string"}}, "required": [name]});
    let schema = json!({
        "properties": {"own": {}}, "if": with("own"), "then": with("a"), "else": with("b"),
        "dependentSchemas": {"a": with("c")}, "allOf": [{"oneOf": [with("d")]}, {"oneOf": [with("e")]}],
    });
    for plain in [rewrite(&schema, WHOLE).schema, required_property(schema.clone())] {
        let mut names: Vec<_> = plain["properties"].as_object().unwrap().keys().cloned().collect();
        names.sort();
        assert_eq!(names, ["a", "b", "c", "d", "e", "own"]);
    }
    let many = required_property(json!({"type": "integer", "enum": (0..60).collect::<Value>()}));
    assert!(many.get("enum").is_none() && many["description"].as_str().unwrap().starts_with("(one of a list: 0, 1, "));
}

#[test]
fn an_argument_loses_null_only_if_that_is_its_default_and_one_marked_as_required_is_listed() {
    let properties = json!({
        "a": {"anyOf": [{"type": "integer", "minimum": 2}, {"type": "null"}], "default": null},
        "b": {"type": "string", "required": true},
        "c": {"type": ["string", "null"]},
    });
    let plain = json!({"a": {"type": "integer", "description": "(min 2)"}, "b": {"type": "string"}, "c": {"anyOf": [{"type": "string"}, {"type": "null"}]}});
    assert_eq!(
        rewrite(&json!({"properties": properties}), WHOLE).schema,
        json!({"type": "object", "properties": plain, "required": ["b"]})
    );
}

#[test]
fn recursive_and_multiplying_references_end() {
    let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}});
    let schema = json!({"properties": {"first": {"$ref": "#/$defs/Node"}}, "$defs": {"Node": node}});
    let next = &rewrite(&schema, WHOLE).schema["properties"]["first"]["properties"]["next"];
    assert_eq!(
        *next,
        json!({"type": "object", "additionalProperties": true, "description": "(nests in the same form)"})
    );

    let level = |n: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
        (n.to_string(), json!({"properties": {"a": next, "b": next, "c": {"anyOf": [next, next, next]}}}))
    };
    let schema = json!({"$ref": "#/$defs/0", "$defs": (0..60).map(level).collect::<Map<_, _>>()});
    assert!(rewrite(&schema, WHOLE).schema.to_string().len() < 100_000);
}

#[test]
fn every_recorded_schema_keeps_its_arguments_and_needs_no_second_rewrite() {
    let mut needing = 0;
    for located in recorded(tool_guardian_fixtures::names()).tools() {
        let schema = located.tool.schema();
        let plain = rewrite(schema, WHOLE).schema;
        needing += usize::from(is_needed(schema));
        assert!(!is_needed(&plain), "{plain}");
        let names = |schema: &Value| {
            schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned().collect::<Vec<_>>()
        };
        assert_eq!(names(&plain), names(schema), "{}", located.tool.name);
    }
    assert!(needing > 5);
}
