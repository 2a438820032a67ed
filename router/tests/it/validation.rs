//! Who has the last word on arguments: `validateArgs`, the server, and the policy.

use serde_json::{Value, json};
use tool_guardian_clients::web::Served;

use crate::context::*;

const PROMISE: &str = "Sending the call again unchanged will pass it on.";

fn server(entry: Value, script: Value) -> Value {
    let properties = json!({"v": {"type": "string", "pattern": "^[a-z]+$"}, "n": {"type": "integer"}});
    let tools =
        ["a", "b"].map(|name| json!({"name": name, "inputSchema": {"type": "object", "properties": properties}}));
    merged(probe(merged(json!({"tools": tools}), script)), entry)
}

/// Returns whether each of three equal calls ran. Exactly the refusals that are followed by a run must promise that.
fn runs(router: &mut Router, tool: &str, args: &str) -> [bool; 3] {
    let answers = [(); 3].map(|()| router.run(tool, args));
    let ran = answers.each_ref().map(|answer| !answer.is_error());
    assert_eq!(answers[0].text().contains(PROMISE), !ran[0] && ran[1], "{}", answers[0].line);
    ran
}

#[test]
fn validation_is_set_for_a_server_or_a_tool_and_is_strict_under_a_policy() {
    const NEVER: [bool; 3] = [false; 3];
    const INSISTED: [bool; 3] = [false, true, true];
    let servers = json!({
        "p": server(json!({}), json!({})),
        "q": server(json!({"validateArgs": {"a": false, "*": true}}), json!({})),
        "r": server(json!({}), json!({})),
    });
    let mut router = Home::with_servers(servers.clone()).serve();
    assert_eq!(runs(&mut router, "p.a", r#"{"v":"A","n":"1"}"#), INSISTED);
    assert_has(&router.home.journal("tools/call")[0], &[r#"{"v":"A","n":1}"#]);
    assert_eq!(runs(&mut router, "p.a", r#"{"v":"A","n":"x"}"#), NEVER);

    let settings = json!({"validateArgs": {"r.b": "strict", "r.b*": true, "r": true, "r.typo": false}});
    let mut router =
        Home::with_config(json!({"mcpServers": servers, "toolGuardian": settings, "tools": {"deny": ["die"]}})).serve();
    let outcomes = ["p.a", "q.a", "q.b", "r.a", "r.b"].map(|tool| runs(&mut router, tool, r#"{"v":"A"}"#));
    assert_eq!(outcomes, [NEVER, [true; 3], INSISTED, INSISTED, NEVER]);
    let shown = ["q.a  (validateArgs: false)", "(validateArgs): strict", r#""r.typo" in validateArgs matches no tool"#];
    assert_has(&router.home.run(&["validate"]).stdout, &shown);
}

#[test]
fn a_client_without_a_session_can_insist_too() {
    let home = Home::with_servers(json!({"p": server(json!({}), json!({}))}));
    let patience = std::time::Duration::from_secs(30);
    let served =
        Served::start(&mut home.command(&["start", "--mode", "native"]), &["--http", "{port}"], patience).unwrap();
    let call =
        || served.stateless(&json!({})).request("tools/call", json!({"name": "a", "arguments": {"v": "A"}})).unwrap();
    assert_has(&call().text(), &[PROMISE]);
    assert!(!call().is_error());
}

#[test]
fn a_fresh_listing_is_not_fetched_again_before_a_refusal() {
    let mut router = Home::with_servers(json!({"p": server(json!({}), json!({"ttl_ms": 600_000}))})).serve();
    assert!(router.run("p.a", r#"{"n":"x"}"#).is_error());
    assert_eq!(router.home.journal("tools/list").len(), 1);
}

#[test]
fn an_expired_listing_is_fetched_again_before_a_repair() {
    let mut router = Home::with_servers(json!({"p": server(json!({}), json!({"ttl_ms": 0}))})).serve();
    router.run(
        "p.add_tool",
        json!({"name": "a", "schema": {"properties": {"v": {"type": "integer"}}}, "silently": true}),
    );
    assert_eq!(router.run("p.a", r#"{"v":5}"#).first_text(), r#"{"v":5}"#);
}

#[test]
fn past_the_bound_validation_lets_a_call_through_and_a_rule_on_arguments_refuses_it() {
    let link = |n: usize| (n.to_string(), json!({"anyOf": [{"$ref": format!("#/$defs/{}", n + 1)}]}));
    let schema = json!({"type": "object", "$ref": "#/$defs/0", "$defs": (0..300).map(link).collect::<Value>()});
    let tools = ["free", "ruled"].map(|name| json!({"name": name, "inputSchema": schema}));
    let rules = json!({"param_restrictions": {"p.ruled": {"path": {"pattern": "^/safe"}}}});
    let mut router =
        Home::with_config(json!({"mcpServers": {"p": probe(json!({"tools": tools}))}, "tools": rules})).serve();
    assert!(!router.run("p.free", "{}").is_error());
    assert_has(
        &router.run("p.ruled", "{}").text(),
        &["Not sent", "param_restrictions", "too large or too deeply nested"],
    );
}

#[test]
fn text_that_a_json_library_dislikes_is_validated_and_judged() {
    let rules = json!({"param_restrictions": {"p.b": {"o.k": {"required": true, "max_length": 2}}}});
    let mut router =
        Home::with_config(json!({"mcpServers": {"p": server(json!({}), json!({}))}, "tools": rules})).serve();
    for odd in [r#""x":"\ud83d""#, r#""x":1e999"#, r#""n":1"#] {
        assert_has(&router.run("p.a", format!(r#"{{"n":"x",{odd}}}"#)).text(), &["n must be an integer"]);
    }
    for twice in [r#"{"o":{"k":1,"k":null}}"#, r#"{"o":{"k":1},"o":{}}"#, r#"{"o":{},"o":{"k":1}}"#] {
        assert_has(&router.run("p.b", twice).text(), &["o.k is required"]);
    }
    assert!(!router.run("p.b", r#"{"o":{"k":1,"k":2}}"#).is_error());
    assert_has(&router.run("p.b", r#"{"o":{"k":1,"K":100}}"#).text(), &["o.k is longer"]);
}

#[test]
fn the_routers_own_tools_get_the_same_repairs() {
    let mut router = Home::with_probe().start("compact");
    let like_schema = |arguments: Value| json!({"type": "object", "properties": arguments, "required": []});
    assert_has(&router.ok("find_tool", like_schema(json!({"Query": "echo"}))), &["p.echo"]);
    let through_call_tool = json!({"toolRef": "find_tool", "arguments": like_schema(json!({"query": "echo"}))});
    assert_has(&router.ok("call_tool", like_schema(through_call_tool)), &["p.echo"]);
    assert_lacks(&router.refused("read_result", json!({"resultRef": "sp_0"})), &["missing"]);
}

#[test]
fn a_failure_of_the_tool_is_not_blamed_on_the_call() {
    let failed = json!({"content": [{"type": "text", "text": "3 tests failed, exit code 1"}], "isError": true});
    assert_lacks(&Home::with_probe().serve().relay(failed).text(), &["correct the call"]);
}
