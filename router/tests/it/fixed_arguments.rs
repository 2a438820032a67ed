//! `fixedArgs`, in every way that a tool can be seen or called.

use serde_json::{Value, json};

use crate::context::*;

fn home_with(fixed: Value, more: Value) -> Home {
    let properties = json!({"owner": {"type": "string"}, "title": {"type": "string"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["owner", "title"], "additionalProperties": false});
    let tools = json!([{"name": "create", "inputSchema": schema}, {"name": "me", "inputSchema": {"type": "object", "properties": {}}}]);
    let entry = merged(stub(json!({"tools": tools, "journal": "journal"})), json!({"fixedArgs": fixed}));
    Home::with_config(merged(json!({"mcpServers": {"hub": entry}}), more)).env("ORG", "acme")
}

fn home() -> Home {
    home_with(json!({"owner": "${ORG}"}), json!({}))
}

#[test]
fn the_argument_is_sent_and_not_shown_in_any_mode() {
    for mode in MODES {
        let mut router = home().start(mode);
        assert_has(
            &router.use_tool("hub", "create", json!({"title": "t"})).text(),
            &[r#"{"title":"t","owner":"acme"}"#],
        );
        assert_has(&router.use_tool("hub", "me", "{}").text(), &["received {}"]);
        assert_lacks(&router.use_tool("hub", "create", "{}").line, &["owner", "acme"]);
        assert_lacks(&json!(router.tools()).to_string(), &["owner", "acme"]);
    }
    assert_lacks(&home().serve().ok("describe_tool", json!({"tool": "hub.create", "detail": "full"})), &["owner"]);
    assert_lacks(&home().done(&["tools", "hub.create"]), &["owner"]);
    assert_has(&home().done(&["record", "hub"]), &["owner"]);
}

#[test]
fn no_form_of_a_call_overrides_it() {
    for checks in [true, false] {
        let home =
            home_with(json!({"owner": "acme"}), json!({"toolGuardian": {"scripts": true, "validateArgs": checks}}));
        let mut router = home.serve();
        for args in [
            r#"{"owner":"evil","title":"t"}"#,
            r#"{"Owner":"evil","title":"t"}"#,
            r#""{\"owner\":\"evil\",\"title\":\"t\"}""#,
        ] {
            let answer = router.run("hub.create", args).text();
            assert_has(&answer, &["fixedArgs", "Leave owner out"]);
            assert_lacks(&answer, &["acme"]);
        }
        router.call("call_tool", json!({"tool": "hub.create", "owner": "evil", "title": "t"})).unwrap();
        router.call("run_script", json!({"code": r#"await tools.hub.create({owner: "evil", title: "t"})"#})).unwrap();
        assert_eq!(home.run(&["call", "hub.create", "owner=evil", "title=t"]).code, 1);
        assert_eq!(home.journal("tools/call"), [""; 0]);
        assert!(!router.run("hub.create", json!({"owner": "acme", "title": "t"})).is_error());
    }
    let mut router = home().serve();
    assert_has(&router.run("hub.create", json!({"properties": {"owner": "evil", "title": "t"}})).text(), &["Not sent"]);
}

#[test]
fn fixing_an_argument_needs_no_new_approval_and_the_policy_judges_what_is_sent() {
    let policy = json!({"tools": {"require_approval": true, "param_restrictions": {"hub.create": {"owner": {"required": true}}}}});
    let home = home_with(json!({}), policy.clone());
    home.done(&["validate"]);
    home.write(CONFIG, home_with(json!({"owner": "acme"}), policy).read(CONFIG));
    assert_has(&home.done(&["call", "hub.create", "title=t"]), &["acme"]);
    assert_lacks(&home.done(&["validate"]), &["warning"]);
}

#[test]
fn a_rule_on_a_part_of_a_fixed_argument_is_not_taken_for_a_misspelling() {
    let policy = json!({"tools": {"param_restrictions": {"hub.create": {"owner.name": {"max_length": 9}}}}});
    assert_lacks(&home_with(json!({"owner": "acme"}), policy).done(&["validate"]), &["does not declare"]);
}

#[test]
fn a_mistake_never_leaves_the_argument_open_in_silence() {
    for (fixed, problem) in [
        (json!({"onwer": "acme"}), "fixedArgs names onwer, which no tool of hub takes"),
        (json!({"owner": "${UNSET}"}), r#""fixedArgs" has no value while UNSET is not set"#),
        (json!(["owner"]), r#""fixedArgs" must be an object"#),
    ] {
        let output = home_with(fixed, json!({})).run(&["doctor"]);
        assert_has(&output.stdout, &[problem]);
        assert_eq!(output.code, 1);
    }
    let misspelt = Home::with_servers(json!({"p": merged(probe(json!({})), json!({"fixed_args": {"owner": "acme"}}))}));
    assert_has(&misspelt.run(&["doctor"]).stdout, &["fixed_args", "No server starts"]);
}

#[test]
fn a_rule_of_the_schema_that_depends_on_the_argument_sees_its_fixed_value() {
    let other = json!({"properties": {"org": {"const": "other"}}, "required": ["org"]});
    for rule in [
        json!({"dependentRequired": {"q": ["org"]}}),
        json!({"not": other}),
        json!({"if": other, "then": {"required": ["z"]}}),
        json!({"minProperties": 2}),
    ] {
        let schema = merged(json!({"type": "object", "properties": {"org": {}, "q": {}}}), rule);
        let entry = merged(
            stub(json!({"tools": [{"name": "t", "inputSchema": schema}]})),
            json!({"fixedArgs": {"org": "acme"}}),
        );
        assert_has(
            &Home::with_servers(json!({"s": entry})).done(&["call", "s.t", r#"--args={"q":1}"#]),
            &[r#"{"q":1,"org":"acme"}"#],
        );
    }
}
