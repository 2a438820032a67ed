//! What the router leaves on disk.

use serde_json::{Value, json};

use crate::context::*;

#[test]
fn each_connection_and_call_gets_a_row() {
    let home = Home::with_probe();
    let mut router = home.serve();
    router.run("p.echo", r#"{"a":1}"#);
    router.refused("call_tool", json!({"tool": "nothing"}));
    let rows = home.rows(CALL_LOG);
    assert_eq!(rows.iter().map(|row| &row["kind"]).collect::<Vec<_>>(), ["session", "router", "router"]);
    assert!(rows.iter().all(|row| row["session"] == rows[0]["session"] && row["client"] == "scripted-client"));
    let keys: Vec<_> = rows[1].as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(
        keys.join(" "),
        "kind ts session client tool server target arg_keys ok ms original_chars final_chars rule spill_id"
    );
    let facts: Value = ["tool", "server", "target", "arg_keys", "ok", "original_chars"]
        .map(|key| rows[1][key].clone())
        .to_vec()
        .into();
    assert_eq!(facts, json!(["call_tool", "p", "echo", ["args", "tool"], true, 7]));
    assert_eq!(rows[2]["ok"], false);
}

#[test]
fn several_routers_share_one_log() {
    let home = Home::with_probe();
    let mut routers = [home.serve(), home.serve(), home.serve()];
    let mut last = 0;
    for number in 0..100 {
        routers.iter_mut().for_each(|router| last = router.begin("echo", json!({"n": number})));
    }
    routers.iter_mut().for_each(|router| drop(router.response(last)));
    drop(routers);
    assert_eq!(home.rows(CALL_LOG).len(), 3 * 101);
}

#[test]
fn no_value_or_secret_reaches_a_file_or_standard_error() {
    let server = merged(probe(json!({})), json!({"env": {"TOKEN": "hunter-secret"}}));
    let home = Home::with_servers(json!({"p": server})).env("TOOL_GUARDIAN_LOG", ".tool-guardian/router.log");
    let mut router = home.serve();
    router.ok("search_capabilities", json!({"query": "hunter-query"}));
    router.run("echo", json!({"a": "hunter-value"}));
    router.run("hunter-name", "{}");
    router.run("die", json!({"code": 1, "printed": "hunter-last-words"}));
    assert_has(&home.read(".tool-guardian/router.log"), &["server p is EXITED"]);
    assert_lacks(&router.stderr(), &["hunter"]);
    for (_, content) in home.stored_files().iter() {
        assert_lacks(content, &["hunter"]);
    }
    home.assert_files_are_private();
}

#[test]
fn an_empty_variable_switches_a_file_off_and_an_unwritable_one_costs_no_call() {
    let home = Home::with_probe().env("TOOL_GUARDIAN_STATE", "").env("TOOL_GUARDIAN_CACHE_DIR", "");
    assert!(!home.env("TOOL_GUARDIAN_CALL_LOG", "").serve().run("echo", "{}").is_error());
    assert_eq!(home.stored_files(), []);
    assert!(!home.env("TOOL_GUARDIAN_CALL_LOG", format!("{CONFIG}/calls")).serve().run("echo", "{}").is_error());
}
