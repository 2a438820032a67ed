//! `lazy` and `idleTimeout`. The engine's own tests have the timing, on a paused clock.

use std::time::Duration;

use serde_json::{Value, json};
use tool_guardian_clients::web::with_envelope;

use crate::context::*;

/// Returns a home in which the servers have run once.
fn warmed(servers: Value, settings: Value) -> Home {
    let home = Home::with_config(json!({"mcpServers": servers, "toolGuardian": settings}));
    home.done(&["--selftest"]);
    home.write("journal", "");
    home
}

fn starts(home: &Home) -> usize {
    home.journal("initialize").len()
}

fn wait_for_status(router: &mut Router, status: &str) {
    eventually(status, || router.ok("list_capabilities", "{}").contains(status));
}

#[test]
fn the_default_holds_for_each_server_that_does_not_say_otherwise() {
    let eager = merged(stub(json!("time")), json!({"lazy": false}));
    let home = warmed(json!({"p": probe(json!({})), "eager": eager}), json!({"lazy": true}));
    let mut router = home.serve();
    wait_for_status(&mut router, "eager (OK");
    assert_has(&router.ok("search_capabilities", json!({"query": "arguments exactly"})), &["p.echo"]);
    assert_eq!(starts(&home), 0);
    assert_lacks(&router.run("echo", "{}").text(), &["restarted"]);
    assert_eq!(starts(&home), 1);
}

#[test]
fn listing_resources_and_prompts_starts_no_server_and_reading_one_starts_only_its_own() {
    let servers = json!({"a": probe(json!({"library": "a"})), "b": stub(json!({"library": "b", "stateless": true}))});
    let mut router = warmed(servers, json!({"lazy": true})).serve();
    for (method, item) in
        [("prompts/list", "b_greet"), ("resources/list", "note://b/own"), ("resources/templates/list", "note://a/")]
    {
        assert_has(&router.request(method, "{}").unwrap().line, &[item]);
    }
    assert_has(&router.ok("list_capabilities", "{}"), &["a (IDLE", "b (IDLE"]);
    assert_has(&router.request("resources/read", json!({"uri": "note://b/own"})).unwrap().line, &["of b"]);
    assert_has(&router.ok("list_capabilities", "{}"), &["a (IDLE", "b (OK"]);
}

#[test]
fn a_change_of_the_entry_or_the_dotenv_lists_the_tools_again_once() {
    let home = warmed(json!({"p": probe(json!({}))}), json!({"lazy": true}));
    let changes = [json!({"env": {"A": "1"}}), json!({"env": {"A": "1"}, "inheritEnv": false}), json!({})];
    for (position, change) in changes.into_iter().enumerate() {
        home.write(
            CONFIG,
            json!({"mcpServers": {"p": merged(probe(json!({})), change)}, "toolGuardian": {"lazy": true}}).to_string(),
        );
        home.write(".tool-guardian/.env", format!("TOOLSETS={position}"));
        wait_for_status(&mut home.serve(), "p (OK");
        assert_has(&home.serve().ok("list_capabilities", "{}"), &["p (IDLE"]);
        assert_eq!(starts(&home), position + 1);
    }
}

#[test]
fn a_start_replaces_the_cached_tools() {
    let home =
        Home::with_servers(json!({"p": merged(stub(json!({"catalogue": "tools.json"})), json!({"lazy": true}))}));
    home.write("tools.json", json!({"server": "p", "tools": [{"name": "kept"}, {"name": "old"}]}).to_string());
    home.done(&["--selftest"]);
    home.write("tools.json", json!({"server": "p", "tools": [{"name": "kept"}, {"name": "fresh"}]}).to_string());
    assert_has(&home.serve().run("p.old", "{}").text(), &["no longer offered"]);
    assert_has(&home.serve().ok("list_capabilities", "{}"), &["p (IDLE", "fresh"]);
}

#[test]
fn a_first_call_waits_for_a_server_that_asks_for_roots_late_and_a_client_that_answers_late() {
    let home = warmed(json!({"p": probe(json!({"asks_for_roots_after_ms": 300}))}), json!({"lazy": true}));
    for delay in [0, 1_300] {
        home.write("journal", "");
        let mut router = home.serve_with(&[], json!({"roots": {}}));
        let call = router.begin("p.echo", "{}");
        let question = router.incoming("roots/list").unwrap();
        std::thread::sleep(Duration::from_millis(delay));
        router.answer(&question, json!({"roots": [{"uri": "file:///project"}]})).unwrap();
        router.response(call).unwrap();
        let journal = home.read("journal");
        assert!(journal.find("file:///project").unwrap() < journal.find("tools/call").unwrap(), "{journal}");
    }
}

#[test]
fn a_server_that_does_not_ask_for_roots_is_waited_for_only_once() {
    let home = warmed(json!({"p": probe(json!({}))}), json!({"lazy": true}));
    assert!(!home.serve_with(&[], json!({"roots": {}})).run("p.echo", "{}").is_error());
    assert!(home.stored_files().iter().any(|(_, content)| content.contains(r#""asks_for_roots":"never""#)));
}

#[test]
fn a_subscription_keeps_a_server_running_and_the_model_hears_of_the_stop_after_it() {
    let servers = json!({"p": probe(json!({"library": "p"})), "kept": merged(stub(json!("time")), json!({"idleTimeout": 0})), "clock": stub(json!("fetch"))});
    let mut router = warmed(servers, json!({"idleTimeout": 0.2})).serve();
    router.request("resources/subscribe", json!({"uri": "note://p/own"})).unwrap().result();
    let first = router.identity("p", "")["pid"].clone();
    router.run("clock.fetch", json!({"url": "http://localhost/"}));
    wait_for_status(&mut router, "clock (IDLE");
    assert_eq!(router.identity("p", "A")["pid"], first);

    router.request("resources/unsubscribe", json!({"uri": "note://p/own"})).unwrap();
    wait_for_status(&mut router, "p (IDLE");
    #[cfg(target_os = "linux")]
    eventually("its process ended", || !tool_guardian_clients::usage::is_running(first.as_u64().unwrap() as u32));
    assert_has(&router.ok("list_capabilities", "{}"), &["kept (OK"]);
    assert_has(&router.run("p.echo", "{}").text(), &["state from earlier calls is gone"]);
    assert_lacks(&router.stderr(), &["EXITED", "DOWN"]);
}

#[test]
fn install_makes_only_a_new_config_lazy() {
    for (config, expected) in [(None, json!(true)), (Some("{}"), Value::Null)] {
        let home = config.map_or_else(Home::empty, Home::with_config);
        home.write(".cursor/mcp.json", json!({"mcpServers": {"p": probe(json!({"library": "p"}))}}).to_string());
        home.done(&["install", "--host", "cursor", "--yes"]);
        assert_eq!(home.json(CONFIG)["toolGuardian"]["lazy"], expected);
        let mut router = home.serve();
        router.request("prompts/list", "{}").unwrap();
        assert_eq!(router.ok("list_capabilities", "{}").contains("p (IDLE"), expected == true);
    }
}

#[test]
fn a_question_that_came_back_as_a_result_keeps_its_server_running() {
    let entry = merged(probe(json!({"stateless": true})), json!({"idleTimeout": 0.1}));
    let mut router = Home::with_servers(json!({"p": entry})).spawn(&["--mode", "native"]);
    let question = json!({"method": "elicitation/create", "params": {"message": "Sure?"}});
    let mut call = |more: Value| {
        let params = merged(json!({"name": "ask", "arguments": question}), more);
        router.request("tools/call", with_envelope(params, &json!({"elicitation": {}}))).unwrap()
    };
    let asked = call(json!({})).result().clone();
    std::thread::sleep(Duration::from_millis(500));
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let answer = call(json!({"inputResponses": {key: {"action": "accept"}}, "requestState": asked["requestState"]}));
    assert_has(&answer.text(), &["accept"]);
    assert_lacks(&answer.text(), &["restarted"]);
}
