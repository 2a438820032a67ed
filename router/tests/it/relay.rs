//! What passes between client and server during a call: progress, cancellation, questions and timeouts.

use std::time::Duration;

use serde_json::{Value, json};

use crate::context::*;

fn with_meta(tool: &str, args: Value, meta: Value) -> Value {
    json!({"name": "call_tool", "arguments": {"tool": tool, "args": args}, "_meta": meta})
}

#[test]
fn a_slow_call_does_not_hold_up_a_later_one() {
    let mut router = Home::with_probe().serve_with(&[], json!({"elicitation": {}}));
    let slow = router.begin("ask", json!({"method": "elicitation/create", "params": {"message": "Sure?"}}));
    let question = router.incoming("elicitation/create").unwrap();
    assert_eq!(question.json()["params"]["message"], "Sure?");
    assert!(!router.run("echo", "{}").is_error());
    router.answer(&question, json!({"action": "decline"})).unwrap();
    assert_has(router.response(slow).unwrap().first_text(), &["decline"]);
}

#[test]
fn meta_is_relayed_as_meta_and_never_as_an_argument() {
    let mut router = Home::with_probe().serve();
    let answer = router.request("tools/call", with_meta("echo", json!({"a": 1}), json!({"trace": "x"}))).unwrap();
    assert_eq!(answer.first_text(), r#"{"a":1}"#);
    assert_has(&router.home.journal("tools/call")[0], &[r#""_meta":{"trace":"x","#]);
}

#[test]
fn progress_is_relayed_with_the_clients_token_and_resets_the_timeout() {
    let mut router = Home::with_probe().env("TOOL_GUARDIAN_CALL_TIMEOUT", 1.5).serve();
    let call = with_meta("sleep", json!({"ms": 2500, "steps": 24}), json!({"progressToken": "mine"}));
    assert_eq!(router.request("tools/call", call).unwrap().first_text(), "slept 2500");
    assert_eq!(router.unclaimed().filter(|message| message.json()["params"]["progressToken"] == "mine").count(), 24);
}

#[test]
fn a_question_to_the_user_pauses_the_timeout() {
    let mut router =
        Home::with_probe().env("TOOL_GUARDIAN_CALL_TIMEOUT", 1).serve_with(&[], json!({"elicitation": {}}));
    let id = router.begin("ask", json!({"method": "elicitation/create", "params": {}}));
    let question = router.incoming("elicitation/create").unwrap();
    std::thread::sleep(Duration::from_millis(1500));
    router.answer(&question, json!({"action": "accept"})).unwrap();
    assert_has(router.response(id).unwrap().first_text(), &["accept"]);
}

#[test]
fn a_cancellation_reaches_the_server_under_its_own_id_and_gets_no_reply() {
    let mut router = Home::with_probe().serve();
    let id = router.begin("sleep", json!({"ms": 60_000}));
    eventually("the call arrived", || router.home.journal("tools/call").len() == 1);
    router.notify("notifications/cancelled", json!({"requestId": id})).unwrap();
    eventually("the cancellation arrived", || router.home.journal("notifications/cancelled").len() == 1);
    let received = |method| serde_json::from_str::<Value>(&router.home.journal(method)[0]).unwrap();
    assert_eq!(received("notifications/cancelled")["params"]["requestId"], received("tools/call")["id"]);
    assert!(!router.run("echo", "{}").is_error());
    assert_eq!(router.unclaimed().count(), 0);
}

#[test]
fn a_call_that_times_out_is_cancelled_and_its_server_stays() {
    let server = merged(probe(json!({})), json!({"callTimeout": 1}));
    let mut router = Home::with_servers(json!({"p": server})).serve();
    let pid = router.identity("p", "")["pid"].clone();
    assert_has(
        &router.refused("call_tool", json!({"tool": "sleep", "ms": 60_000})),
        &["timed out after 1 s", "may have run"],
    );
    assert_eq!(router.identity("p", "")["pid"], pid);
    assert_eq!(router.home.journal("notifications/cancelled").len(), 1);
}

#[test]
fn a_hung_process_is_replaced() {
    let mut router = Home::with_probe().env("TOOL_GUARDIAN_CALL_TIMEOUT", 0.5).serve();
    let pid = router.identity("p", "")["pid"].clone();
    assert!(router.run("freeze", json!({"ms": 600_000})).is_error());
    assert_ne!(router.identity("p", "")["pid"], pid);
}

#[test]
fn roots_asked_for_at_the_start_are_answered_before_the_first_call() {
    let home = Home::with_servers(json!({"p": probe(json!({"asks_for_roots": true}))}));
    let mut router = home.serve_with(&[], json!({"roots": {"listChanged": true}, "sampling": {}}));
    let id = router.begin("echo", "{}");
    let question = router.incoming("roots/list").unwrap();
    router.answer(&question, json!({"roots": [{"uri": "file:///project"}]})).unwrap();
    router.response(id).unwrap();
    let journal = home.read("journal");
    assert!(journal.find("file:///project").unwrap() < journal.find("tools/call").unwrap());
    assert_has(&home.journal("initialize")[0], &[r#""capabilities":{"roots":{"listChanged":true},"sampling":{}}"#]);
    router.notify("notifications/roots/list_changed", "{}").unwrap();
    eventually("the server heard of the change", || home.journal("notifications/roots/list_changed").len() == 1);
}

#[test]
fn requests_that_the_client_does_not_serve_are_refused() {
    let mut router = Home::with_probe().serve();
    for method in ["roots/list", "elicitation/create", "sampling/createMessage", "no/such"] {
        assert_has(router.run("ask", json!({"method": method, "params": {}})).first_text(), &["-32601"]);
    }
    assert_has(router.run("ask", json!({"method": "ping", "params": {}})).first_text(), &[r#""result":{}"#]);
}

#[test]
fn progress_that_the_client_did_not_ask_for_still_resets_the_timeout() {
    let mut router = Home::with_probe().env("TOOL_GUARDIAN_CALL_TIMEOUT", 1.5).serve();
    assert_eq!(router.run("sleep", json!({"ms": 2500, "steps": 24})).first_text(), "slept 2500");
    assert_eq!(router.unclaimed().count(), 0);
}

#[test]
fn the_question_of_a_cancelled_call_is_withdrawn_and_stops_no_other_clock() {
    let mut router =
        Home::with_probe().env("TOOL_GUARDIAN_CALL_TIMEOUT", 1).serve_with(&[], json!({"elicitation": {}}));
    let id = router.begin("ask", json!({"method": "elicitation/create", "params": {}}));
    let question = router.incoming("elicitation/create").unwrap();
    router.notify("notifications/cancelled", json!({"requestId": id})).unwrap();
    assert_eq!(router.incoming("notifications/cancelled").unwrap().json()["params"]["requestId"], question.id);
    assert_has(&router.run("sleep", json!({"ms": 600_000})).text(), &["timed out"]);
}

#[test]
fn an_error_without_an_id_after_a_notification_fails_no_call() {
    let mut router = Home::with_probe().serve();
    let slow = router.begin("p.sleep", json!({"ms": 500}));
    eventually("it has the call", || router.home.journal("tools/call").len() == 1);
    router.notify("notifications/roots/list_changed", "{}").unwrap();
    let refusal = router.begin("p.raw", json!({"error": r#"{"code":-32600,"message":"Invalid"}"#, "without_id": true}));
    assert_has(&router.response(slow).unwrap().text(), &["slept"]);
    // The error is taken to be about the notification, so nothing answers the call that made the stub send it.
    assert!(!router.run("p.echo", "{}").is_error() && router.unclaimed().all(|message| message.id != refusal));
}
