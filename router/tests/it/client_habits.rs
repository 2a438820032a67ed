//! What depends on the client: the choice of `auto`, the marks for a client that defers, and its own scripts.

use serde_json::{Value, json};
use tool_guardian_clients::web::Served;
use tool_guardian_fixtures::SEVEN;

use crate::context::*;

const CODEX: &str = "codex-mcp-client";

fn is_routed(home: &Home, client: &str) -> bool {
    home.start_for(client, "auto").tools().iter().any(|tool| tool["name"] == "call_tool")
}

fn marked(name: &str, meta: Value) -> Value {
    json!({"name": name, "description": "Does a thing.", "inputSchema": {"type": "object"}, "_meta": meta})
}

#[test]
fn auto_passes_tools_through_to_a_client_that_defers_unless_there_are_too_many() {
    let seven = Home::with_servers(recorded(SEVEN));
    assert_eq!(["claude-code", CODEX, "opencode"].map(|client| is_routed(&seven, client)), [false, false, true]);
    assert!(is_routed(&seven.env("ENABLE_TOOL_SEARCH", "false"), "claude-code"));
    seven.write(".codex/config.toml", "model = 'qwen3:8b'");
    assert!(is_routed(&seven, CODEX));

    let with = |tools: usize| Home::with_servers(json!({"big": stub(json!({"generated_tools": tools}))}));
    assert_eq!(["claude-code", CODEX].map(|client| is_routed(&with(1_500), client)), [true, false]);
    assert!(is_routed(&with(2_100), CODEX));
}

#[test]
fn over_http_each_client_gets_its_own_choice() {
    let home = Home::with_servers(recorded(SEVEN));
    let mut command = home.command(&["start", "--mode", "auto"]);
    let served = Served::start(&mut command, &["--http", "{port}"], std::time::Duration::from_secs(30)).unwrap();
    let listed = ["claude-code", "other"].map(|name| {
        let mut params = tool_guardian_clients::web::with_envelope(json!({}), &json!({}));
        params["_meta"]["io.modelcontextprotocol/clientInfo"] = json!({"name": name});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": params});
        let headers = [("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/list")];
        let answer = served.stateless(&json!({})).post(&request, &headers).unwrap().response().unwrap();
        answer.result()["tools"].as_array().unwrap().len()
    });
    assert_eq!(listed, [96, 6]);
}

#[test]
fn a_servers_marks_are_passed_on_and_used_when_routing() {
    let tools = [
        marked("first", json!({"anthropic/alwaysLoad": true})),
        marked("second", json!({"anthropic/searchHint": "zebra"})),
    ];
    let home = Home::with_servers(json!({"p": stub(json!({"tools": tools})), "time": stub(json!("time"))}));
    let native = home.start_for("claude-code", "native").tools();
    let meta = |name: &str| &native.iter().find(|tool| tool["name"] == name).unwrap()["_meta"];
    assert!(meta("first")["anthropic/alwaysLoad"] == true && *meta("second") == tools[1]["_meta"]);
    assert_eq!(*meta("convert_time"), json!({"anthropic/searchHint": "time"}));

    let mut router = home.start_for("claude-code", "compact");
    let listed = router.tools();
    assert_eq!(
        Vec::from_iter(listed.iter().map(|tool| &tool["name"])),
        ["find_tool", "call_tool", "read_result", "first"]
    );
    assert!(listed.iter().all(|tool| tool["_meta"]["anthropic/alwaysLoad"] == true));
    assert_has(&router.ok("find_tool", json!({"query": "zebra"})), &["p.second"]);
}

#[test]
fn codex_gets_a_servers_instructions_with_its_tools_alone() {
    let server = stub(json!({"tools": [marked("first", json!({}))], "instructions": "Be brief."}));
    let home = Home::with_servers(json!({"p": server, "time": stub(json!("time"))}));
    assert_eq!(home.start_for(CODEX, "native").descriptions().matches("Does a thing.\np: Be brief.").count(), 1);
    assert_lacks(&home.start_for("opencode", "native").descriptions(), &["Be brief."]);
}

#[test]
fn instructions_that_do_not_fit_among_the_routers_still_reach_the_model() {
    let server = |name: &str| stub(json!({"tools": [marked(name, json!({}))], "instructions": name.repeat(1_100)}));
    let home = Home::with_servers(json!({"a": server("a"), "b": server("b"), "c": server("c")}));
    for client in ["claude-code", "opencode"] {
        let descriptions = home.start_for(client, "native").descriptions();
        assert_eq!(
            ["a", "b", "c"].map(|name| descriptions.matches(&name.repeat(1_100)).count()),
            [0, 1, 1],
            "{client}"
        );
    }
}

#[test]
fn a_clients_script_gets_each_result_whole_and_bare() {
    let home = Home::with_probe();
    home.write("log", build_log());
    let with_scripts = home.env("OPENCODE_EXPERIMENTAL_CODE_MODE", 1);
    for (home, client, meta, is_whole) in [
        (&home, CODEX, json!({"callId": "exec-1"}), true),
        (&home, CODEX, json!({"callId": "call_1"}), false),
        (&with_scripts, "opencode", json!({}), true),
        (&with_scripts, "cursor", json!({}), false),
    ] {
        let mut router = home.start_for(client, "router");
        let call =
            json!({"name": "call_tool", "arguments": {"tool": "p.file", "args": {"path": "log"}}, "_meta": meta});
        for _ in 0..if is_whole { 7 } else { 1 } {
            assert_eq!(
                router.request("tools/call", &call).unwrap().texts() == [build_log()],
                is_whole,
                "{client} {meta}"
            );
        }
    }
}

#[test]
fn native_mode_answers_the_routers_tools_unless_a_server_has_the_name() {
    let own = marked("find_tool", json!({}));
    let mut router = Home::with_servers(json!({"p": probe(json!({"tools": [own]}))})).start("native");
    assert_eq!(router.run("p.echo", json!({"a": 1})).texts(), [r#"{"a":1}"#]);
    assert_eq!(router.ok("find_tool", json!({"query": "x"})), r#"{"query":"x"}"#);
}
