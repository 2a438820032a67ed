//! The handshake and JSON-RPC, towards the client and towards servers.

use serde_json::{Value, json};

use crate::context::*;

#[test]
fn each_revision_is_spoken_on_both_sides() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut router = Home::with_servers(json!({"p": probe(json!({"revision": revision}))})).spawn(&[]);
        assert_eq!(router.initialize(revision, &json!({})).unwrap().result()["protocolVersion"], revision);
        assert!(!router.run("echo", "{}").is_error());
    }
    let answer = Home::with_probe().spawn(&[]).initialize("1999-01-01", &json!({})).unwrap();
    assert_eq!(answer.result()["protocolVersion"], "2025-11-25");
}

#[test]
fn an_unknown_method_is_refused_and_the_handshake_still_works() {
    let mut router = Home::with_probe().spawn(&[]);
    for method in ["tasks/list", "no/such"] {
        assert_eq!(router.request(method, "{}").unwrap().json()["error"]["code"], -32601);
    }
    assert_eq!(router.initialize("2025-11-25", &json!({})).unwrap().result()["serverInfo"]["name"], "tool-guardian");
}

#[test]
fn ids_come_back_as_they_were_written() {
    let mut router = Home::with_probe().serve();
    for id in [r#""seven""#, "0", "-3", "18446744073709551617"] {
        router.send_line(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#)).unwrap();
        assert_eq!(router.wait_for(|_| true).unwrap().line, format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{}}}}"#));
    }
}

#[test]
fn a_malformed_message_costs_only_itself() {
    let mut router = Home::with_probe().serve();
    for (line, code) in [(&b"{not json"[..], -32700), (b"\xff\xfe", -32700), (b"7", -32600), (b"[]", -32600)] {
        router.send_line(line).unwrap();
        assert_eq!(router.response(Value::Null).unwrap().json()["error"]["code"], code);
    }
    assert_eq!(router.request("tools/call", "{}").unwrap().json()["error"]["code"], -32602);
    assert!(!router.run("echo", "{}").is_error());
}

#[test]
fn a_batch_is_answered_as_one() {
    let mut router = Home::with_probe().serve();
    let call = json!({"jsonrpc": "2.0", "id": "b", "method": "tools/call", "params": {"name": "list_capabilities"}});
    router.send_line(json!([{"jsonrpc": "2.0", "id": "a", "method": "ping"}, call]).to_string()).unwrap();
    let answers = router.wait_for(|message| message.line.starts_with('[')).unwrap();
    assert_eq!((&answers.json()[0]["id"], &answers.json()[1]["id"]), (&json!("a"), &json!("b")));
}

#[test]
fn requests_piped_in_before_the_end_of_input_are_answered() {
    let mut router = Home::with_probe().serve();
    let id = router.begin("echo", r#"{"last":1}"#);
    router.close_input();
    assert_eq!(router.response(id).unwrap().first_text(), r#"{"last":1}"#);
    assert!(router.wait_for_exit().unwrap().success());
}

#[test]
fn noise_on_either_stream_of_a_server_does_no_harm() {
    let mut router = Home::with_servers(json!({"p": probe(json!({"stdout_banner": "Listening {on stdio}"}))})).serve();
    assert_eq!(router.run("shout", json!({"bytes": 600_000})).first_text(), "done");
    assert_eq!(router.unclaimed().count(), 0);
}
