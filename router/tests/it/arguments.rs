//! What models really send, and what reaches the server.

use serde_json::{Value, json};

use crate::context::*;

fn home() -> Home {
    let filter = json!({"type": "object", "properties": {"op": {"enum": ["eq", "lt", "gt"]}}, "required": ["op"]});
    let params = json!({"type": "object", "properties": {"filters": {"type": "array", "items": filter}, "limit": {"type": "integer"}}});
    let properties =
        json!({"table": {"type": "string"}, "params": params, "tags": {"type": "array"}, "dry": {"type": "boolean"}});
    let select =
        json!({"name": "select", "inputSchema": {"type": "object", "properties": properties, "required": ["table"]}});
    Home::with_servers(json!({"my__db": probe(json!({"tools": [select]})), "p": probe(json!({}))}))
        .env("TG_LOOP_GUARD", 0)
}

#[test]
fn each_shape_of_a_call_arrives_as_the_same_arguments() {
    let args = json!({"table": "t", "params": {"limit": 2}});
    let shapes = [
        json!({"server": "my__db", "tool": "select", "args": args}),
        json!({"server": "my__db", "tool": "select", "args": args.to_string()}),
        json!({"server": "my__db", "tool": "select", "arguments": args, "wait_for_previous": true}),
        json!({"tool": "my__db.select", "table": "t", "params": {"limit": 2}}),
        json!({"tool": "my__db__select", "args": {"args": args}}),
        json!({"tool": "mcp__my__db__select", "args": {"table": "t", "params.limit": 2}}),
        json!({"name": "my__db", "tool": "select", "args": {"table": "t", "params": {"limit": "2"}}}),
        json!({"args": {"server": "my__db", "tool": "select", "args": args}}),
        json!({"tool": "select", "args": {"table": "t", "params": r#"{"limit":2}"#, "dry": null}}),
    ];
    let mut router = home().serve();
    for shape in shapes {
        let answer = router.call("call_tool", &shape).unwrap();
        assert_eq!(
            serde_json::from_str::<Value>(answer.first_text()).ok().as_ref(),
            Some(&args),
            "{shape}: {}",
            answer.line
        );
    }
}

#[test]
fn valid_arguments_keep_their_text() {
    let args = r#"{"z":9007199254740993,"table":"\u00e9","price":1.10,"huge":18446744073709551617}"#;
    assert_eq!(home().serve().run("select", args).first_text(), args);
}

#[test]
fn values_with_one_meaning_are_repaired() {
    let answer = home().serve().run("select", r#"{"table":1.10,"tags":"a","dry":"true"}"#);
    assert_eq!(answer.first_text(), r#"{"table":"1.10","tags":["a"],"dry":true}"#);
}

#[test]
fn absent_arguments_are_sent_as_an_empty_object() {
    let mut router = home().serve();
    for rest in ["", r#","args":null"#, r#","args":"""#] {
        assert_eq!(router.call("call_tool", format!(r#"{{"tool":"p.echo"{rest}}}"#)).unwrap().first_text(), "{}");
    }
    assert!(!router.request("tools/call", json!({"name": "list_capabilities"})).unwrap().is_error());
}

#[test]
fn wrong_arguments_are_explained_by_path_and_never_sent_or_echoed() {
    let mut router = home().serve();
    let args = json!({"params": {"filters": [{"op": "eq"}, {"op": "lt"}, {"op": "hunter2"}], "limit": "hunter3"}});
    insta::assert_snapshot!(router.refused("call_tool", json!({"tool": "select", "args": args})));
    let unparsable = router.refused("call_tool", json!({"tool": "p.echo", "args": r#"{"a": "hunter2"#}));
    assert_has(&unparsable, &["Not sent", "not a JSON object"]);
    assert_lacks(&unparsable, &["hunter2"]);
    assert!(router.home.journal("tools/call").is_empty());
}

#[test]
fn a_near_miss_or_a_shared_name_is_suggested_and_never_run() {
    let mut router = home().serve();
    assert_has(&router.refused("call_tool", json!({"tool": "selct"})), &["Did you mean", "my__db.select"]);
    assert_has(&router.refused("call_tool", json!({"server": "my__bd", "tool": "select"})), &["Did you mean my__db?"]);
    assert_has(&router.refused("call_tool", json!({"tool": "echo"})), &["my__db.echo, p.echo"]);
    assert!(router.home.journal("tools/call").is_empty());
}

#[test]
fn validation_can_be_switched_off() {
    assert_eq!(home().env("TG_VALIDATE_ARGS", 0).serve().run("select", r#"{"dry":7}"#).first_text(), r#"{"dry":7}"#);
}

#[test]
fn the_declared_draft_is_honoured_and_a_remote_ref_is_not_followed() {
    let pair = json!({"type": "array", "items": [{"type": "string"}, {"type": "integer"}]});
    let tools = json!([
        {"name": "draft7", "inputSchema": {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"pair": pair}}},
        {"name": "remote", "inputSchema": {"properties": {"a": {"$ref": "file:///no/such/schema.json"}}}},
    ]);
    let mut router = Home::with_servers(json!({"p": probe(json!({"tools": tools}))})).serve();
    assert!(!router.run("draft7", json!({"pair": ["a", 1]})).is_error());
    assert_has(&router.run("draft7", json!({"pair": ["a", "b"]})).text(), &["pair[1] must be"]);
    assert!(!router.run("remote", json!({"a": 1})).is_error());
}

#[test]
fn a_loop_is_warned_of_then_refused_once_and_never_starved() {
    let mut router = Home::with_probe().serve();
    let replies: Vec<_> = (0..6).map(|_| router.run("echo", r#"{"key":"Down"}"#)).collect();
    let warned: Vec<_> = replies.iter().map(|reply| reply.text().contains("WARNING")).collect();
    assert_eq!(warned, [false, false, true, true, false, false]);
    assert!(replies[4].is_error() && !replies[5].is_error());
    assert_has(&replies[4].text(), &["Not sent", "ask again and it will run"]);
    assert_eq!(router.home.journal("tools/call").len(), 5);
}

#[test]
fn a_flattened_call_never_runs_without_an_argument_that_it_meant() {
    let mut router = Home::with_servers(recorded(["playwright"])).serve();
    assert_has(
        &router.refused("call_tool", json!({"tool": "browser_file_upload", "path": "/a"})),
        &["did you mean paths?"],
    );
    assert_has(
        &router.refused("call_tool", json!({"tool": "browser_file_upload", "parameters": r#"{"paths":["/a"#})),
        &["not a JSON object"],
    );
    assert_has(
        &router.ok("call_tool", json!({"tool": "browser_file_upload", "paths": "null", "reason": "x"})),
        &["received {}"],
    );
}

#[test]
fn openapis_nullable_allows_null() {
    let schema = json!({"properties": {"due": {"type": "string", "nullable": true}}, "required": ["due"]});
    let mut router =
        Home::with_servers(json!({"p": probe(json!({"tools": [{"name": "set", "inputSchema": schema}]}))})).serve();
    assert_eq!(router.run("set", r#"{"due":null}"#).first_text(), r#"{"due":null}"#);
}
