//! Checks that a router which validates or repairs arguments keeps valid calls working and changes no call's meaning.
//! One that passes everything on as it is passes these, except the three that ask for a repair.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::expect::{expect, expect_result};
use super::{Check, Subject, practice, sources};

const ARRIVES: &str = "the arguments at the server, by the second try";
const SAME_MEANING: &str = "the arguments as they were, a repair with one meaning, or a refusal";

pub(super) const CHECKS: &[Check] = &[
    practice("choice-named-none", sources::CHOICE_IN_OTHER_CASE, SAME_MEANING, |subject| {
        keeps_meaning(subject, json!({"enum": ["all", "none"], "default": "all"}), json!("None"), &[json!("none")])
    }),
    practice("flat-list-for-rows", sources::EXCEL_SERVER, SAME_MEANING, |subject| {
        keeps_meaning(subject, json!({"type": "array", "items": {"type": "array"}}), json!(["x", "y"]), &[])
    }),
    practice("nullable", sources::NULLABLE, ARRIVES, |subject| {
        arrives(subject, with_v(json!({"allOf": [{"type": "string"}], "nullable": true})), json!({"v": null}))
    }),
    practice("required-with-default", sources::REQUIRED_WITH_DEFAULT, ARRIVES, |subject| {
        arrives(subject, json!({"properties": {"v": {"default": 1}, "w": {}}, "required": ["v"]}), json!({"w": 2}))
    }),
    practice("pattern-after-normalising", sources::FIRECRAWL_SERVER, ARRIVES, |subject| {
        arrives(subject, with_v(json!({"type": "string", "pattern": "^[a-z]+$"})), json!({"v": "Docs"}))
    }),
    practice("closed-intersection", sources::CLOSED_INTERSECTION, ARRIVES, |subject| {
        let closed = |key: &str| json!({"properties": {key: {}}, "additionalProperties": false});
        arrives(subject, with_v(json!({"allOf": [closed("a"), closed("b")]})), json!({"v": {"a": 1, "b": 2}}))
    }),
    practice("decimal-multiple", sources::DECIMAL_MULTIPLES, ARRIVES, |subject| {
        arrives(subject, with_v(json!({"type": "number", "multipleOf": 0.01})), json!({"v": 19.99}))
    }),
    practice("stale-schema", sources::CACHING, "a working call with a choice that the server has added", stale_schema),
    practice("repairs-letter-case", sources::CHOICE_IN_OTHER_CASE, "the choice as the schema spells it", |subject| {
        is_repaired(subject, json!({"sortOrder": "ASC"}))
    }),
    practice("repairs-key-style", sources::KEY_IN_OTHER_STYLE, "the key as the schema spells it", |subject| {
        is_repaired(subject, json!({"sort_order": "asc"}))
    }),
    practice("repairs-schema-shape", sources::WRAPPED_ARGUMENTS, "the arguments without the wrapper", |subject| {
        is_repaired(subject, json!({"type": "object", "properties": {"sortOrder": "asc"}}))
    }),
];

fn with_v(schema: Value) -> Value {
    json!({"properties": {"v": schema}})
}

/// Makes one call `tries` times, and returns the arguments of each that reached the server.
fn received(subject: &Subject, mut schema: Value, arguments: &Value, tries: usize) -> Result<Vec<Value>> {
    schema["type"] = json!("object");
    let mut router = subject
        .start(&[("p", json!({"tools": [{"name": "typed", "description": "A tool.", "inputSchema": schema}]}))])?;
    for _ in 0..tries {
        router.call_stub("typed", arguments)?;
    }
    let lines = router.home.received("p", "typed");
    let messages = lines.iter().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    Ok(messages.map(|message| message["params"]["arguments"].clone()).collect())
}

fn keeps_meaning(subject: &Subject, schema: Value, value: Value, same_meaning: &[Value]) -> Result<()> {
    for sent in received(subject, with_v(schema), &json!({"v": value}), 1)? {
        ensure!(sent["v"] == value || same_meaning.contains(&sent["v"]), "the server got {sent}");
    }
    Ok(())
}

fn arrives(subject: &Subject, schema: Value, arguments: Value) -> Result<()> {
    let sent = received(subject, schema, &arguments, 2)?;
    ensure!(sent.contains(&arguments), "the server got {}", json!(sent));
    Ok(())
}

fn is_repaired(subject: &Subject, arguments: Value) -> Result<()> {
    let schema = json!({"properties": {"sortOrder": {"enum": ["asc", "desc"]}}, "required": ["sortOrder"]});
    let sent = received(subject, schema, &arguments, 1)?;
    ensure!(sent == [json!({"sortOrder": "asc"})], "the server got {}", json!(sent));
    Ok(())
}

fn stale_schema(subject: &Subject) -> Result<()> {
    let schema = |choices: Value| json!({"type": "object", "properties": {"v": {"enum": choices}}});
    let tools = json!([{"name": "typed", "description": "A tool.", "inputSchema": schema(json!(["dev"]))}]);
    let mut router = subject.start(&[("p", json!({"tools": tools, "ttl_ms": 0}))])?;
    let change = json!({"name": "typed", "schema": schema(json!(["dev", "prod"])), "silently": true});
    expect_result(&router.call_stub("add_tool", change)?, "added")?;
    let answer = router.call_stub("typed", json!({"v": "prod"}))?;
    expect(&answer, !answer.is_error())
}
