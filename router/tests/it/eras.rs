//! Revision 2026-07-28 beside the older ones. The conformance suite has the plain pairs.

use serde_json::{Value, json};
use tool_guardian_clients::Received;
use tool_guardian_clients::web::with_envelope;

use crate::context::*;

fn ask_stateless(router: &mut Router, method: &str, params: Value) -> Received {
    router.request(method, with_envelope(params, &json!({"elicitation": {}, "roots": {}}))).unwrap()
}

#[test]
fn a_server_that_the_probe_ends_or_hangs_is_probed_once_and_is_not_blamed() {
    for behaviour in ["exit", "hang", "ignore"] {
        let home = Home::with_servers(json!({"p": probe(json!({"on_probe": behaviour}))}));
        for _ in 0..2 {
            let mut router = home.serve();
            assert_lacks(&router.run("p.echo", "{}").text(), &["restarted", "Not sent"]);
            assert_lacks(&router.stderr(), &["UNKNOWN", "EXITED"]);
        }
        // On other systems `initialize` goes first.
        assert_eq!(home.journal("server/discover").len(), usize::from(cfg!(target_os = "linux")), "{behaviour}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_slow_start_is_not_taken_for_a_hang() {
    let home = Home::with_servers(json!({"p": probe(json!({"stateless": true, "start_delay_ms": 2_600}))}));
    assert!(!home.serve().run("p.echo", "{}").is_error());
    assert_eq!((home.journal("server/discover").len(), home.journal("initialize").len()), (1, 0));
}

#[test]
fn an_older_server_sees_nothing_of_the_envelope() {
    let mut router = Home::with_probe().spawn(&["--mode", "native"]);
    ask_stateless(&mut router, "tools/call", json!({"name": "echo", "_meta": {"traceparent": "t"}}));
    let call = &router.home.journal("tools/call")[0];
    assert!(call.contains("traceparent") && !call.contains("io.modelcontextprotocol"), "{call}");
}

#[test]
fn a_request_state_is_good_once_and_only_for_its_own_request() {
    let mut router = Home::with_probe().spawn(&["--mode", "native"]);
    let mut params = json!({"name": "ask", "arguments": {"method": "elicitation/create", "params": {}}});
    params["requestState"] = ask_stateless(&mut router, "tools/call", params.clone()).result()["requestState"].clone();
    let for_another = merged(params.clone(), json!({"name": "echo"}));
    assert_eq!(ask_stateless(&mut router, "tools/call", for_another).json()["error"]["code"], -32602);

    let asked_again = ask_stateless(&mut router, "tools/call", params.clone());
    params["requestState"] = asked_again.result()["requestState"].clone();
    params["inputResponses"] = json!({"input-1": {"action": "decline"}});
    assert_has(&ask_stateless(&mut router, "tools/call", params.clone()).text(), &["decline"]);
    assert!(ask_stateless(&mut router, "tools/call", params).is_error());
    assert_eq!(router.home.journal("tools/call").len(), 1);
}

#[test]
fn a_server_that_wanted_roots_at_its_start_hears_of_them_before_its_first_call() {
    let mut router =
        Home::with_servers(json!({"p": probe(json!({"asks_for_roots": true}))})).spawn(&["--mode", "native"]);
    let interim = ask_stateless(&mut router, "tools/call", json!({"name": "echo"}));
    assert_eq!(interim.result()["inputRequests"]["input-1"]["method"], "roots/list");
    assert!(router.home.journal("tools/call").is_empty());
    let answers = json!({"name": "echo", "requestState": interim.result()["requestState"], "inputResponses": {"input-1": {"roots": []}}});
    assert_eq!(ask_stateless(&mut router, "tools/call", answers).result()["resultType"], "complete");
    assert_eq!(router.home.journal("notifications/roots/list_changed").len(), 1);
}

#[test]
fn a_listener_hears_of_a_new_tool_from_a_server_of_either_revision() {
    for is_stateless in [false, true] {
        let mut router =
            Home::with_servers(json!({"p": probe(json!({"stateless": is_stateless}))})).spawn(&["--mode", "native"]);
        ask_stateless(&mut router, "tools/list", json!({}));
        let filter = with_envelope(json!({"notifications": {"toolsListChanged": true}}), &json!({}));
        let id = router.send_request("subscriptions/listen", filter).unwrap();
        router.incoming("notifications/subscriptions/acknowledged").unwrap();
        ask_stateless(&mut router, "tools/call", json!({"name": "add_tool", "arguments": {"name": "fresh"}}));
        let change = router.incoming("notifications/tools/list_changed").unwrap();
        assert_eq!(change.json()["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], id);
    }
}

#[test]
fn an_older_servers_sign_in_becomes_a_question_and_the_call_is_then_sent_once_more() {
    let question = json!({"mode": "url", "elicitationId": "e", "url": "http://127.0.0.1:9/in", "message": "Sign in."});
    let error = json!({"code": -32042, "message": "Sign in.", "data": {"elicitations": [question]}});
    let mut params = json!({"name": "raw", "arguments": {"error": error.to_string()}});
    let mut router = Home::with_probe().spawn(&["--mode", "native"]);
    let mut call = |params: &Value| {
        router.request("tools/call", with_envelope(params.clone(), &json!({"elicitation": {"url": {}}}))).unwrap()
    };
    let interim = call(&params);
    assert_eq!(interim.result()["inputRequests"]["input-1"]["params"], question);
    params["requestState"] = interim.result()["requestState"].clone();
    params["inputResponses"] = json!({"input-1": {"action": "accept"}});
    assert_lacks(&call(&params).line, &["127.0.0.1"]);
    assert_eq!(router.home.journal("tools/call").len(), 2);
}

#[test]
fn an_array_as_structured_data_is_wrapped_only_for_an_older_client() {
    let params = json!({"name": "raw", "arguments": {"result": r#"{"content":[],"structuredContent":[1.10]}"#}});
    let mut router = Home::with_probe().spawn(&["--mode", "native"]);
    assert_has(&ask_stateless(&mut router, "tools/call", params.clone()).line, &[r#""structuredContent":[1.10]"#]);
    assert_has(&router.request("tools/call", params).unwrap().line, &[r#""structuredContent":{"result":[1.10]}"#]);
}
