//! Passing a stated limit costs only the request that did.

use serde_json::json;

use crate::context::*;

const PAST_128_MIB: usize = 128 * 1024 * 1024 + 1;

#[test]
fn an_oversized_message_in_either_direction_is_refused() {
    let mut router = Home::with_probe().serve();
    let request = router.run("echo", format_args!(r#"{{"a":"{}"}}"#, "x".repeat(PAST_128_MIB)));
    assert_has(&request.line, &["128 MiB", "Nothing was sent"]);
    let reply = router.run("fill", json!({"bytes": PAST_128_MIB}));
    assert!(reply.is_error());
    assert_has(&reply.text(), &["128 MiB", "may have run"]);
    assert_lacks(&router.run("echo", "{}").text(), &["restarted"]);
}

#[test]
fn arguments_may_nest_128_levels_and_no_more() {
    let nested = |levels: usize| format!(r#"{}1{}"#, r#"{"a":"#.repeat(levels), "}".repeat(levels));
    let mut router = Home::with_probe().serve();
    for levels in [129, 200_000] {
        assert_has(&router.run("echo", nested(levels)).text(), &["Not sent", "128 levels"]);
    }
    assert_eq!(router.run("echo", nested(128)).first_text(), nested(128));
}

#[test]
fn a_server_past_100_000_tools_is_refused_and_the_others_stay() {
    let tools: Vec<_> = (0..100_001).map(|number| format!(r#"{{"name":"t{number}"}}"#)).collect();
    let home = Home::with_servers(json!({"many": stub(json!("many.json")), "p": probe(json!({}))}));
    home.write("many.json", format!(r#"{{"tools":[{}]}}"#, tools.join(",")));
    let mut router = home.serve();
    assert_has(&router.refused("call_tool", json!({"tool": "many.t1"})), &["100,000 tools"]);
    assert!(!router.run("p.echo", "{}").is_error());
}

#[test]
fn the_call_after_1024_in_flight_is_refused_and_they_all_finish() {
    let home = Home::with_servers(json!({"p": probe(json!({"held_by": "hold"}))}));
    let hold = home.write("hold", "");
    let mut router = home.serve();
    let ids: Vec<_> = (0..1024).map(|number| router.begin("p.echo", json!({"n": number}))).collect();
    assert_has(&router.refused("call_tool", json!({"tool": "p.echo"})), &["Not sent", "1024 calls"]);
    std::fs::remove_file(hold).unwrap();
    for (number, id) in ids.into_iter().enumerate() {
        assert_eq!(router.response(id).unwrap().first_text(), format!(r#"{{"n":{number}}}"#));
    }
}

#[test]
fn a_server_that_does_not_read_is_sent_no_more_than_32_mib() {
    let mut router = Home::with_probe().serve();
    router.begin("p.freeze", json!({"ms": 60_000}));
    eventually("it is frozen", || router.home.journal("tools/call").len() == 1);
    let args = json!({"padding": "x".repeat(12 << 20)}).to_string();
    for _ in 0..5 {
        router.begin("p.echo", &args);
    }
    let refusal = router.wait_for(|message| message.is_error()).unwrap();
    assert_has(&refusal.text(), &["never sent", "32 MiB"]);
}

#[cfg(unix)]
#[test]
fn the_systems_limits_on_files_neither_end_the_router_nor_undercut_its_own() {
    let home = Home::with_probe();
    let mut command = std::process::Command::new("sh");
    let script = r#"ulimit -f 100; ulimit -Sn 256; exec "$0""#;
    command.args(["-c", script, BINARY]).env_clear().env("HOME", home.path("")).current_dir(home.path(""));
    let mut client = tool_guardian_clients::Client::spawn(&mut command).unwrap();
    let answer = client.call("call_tool", json!({"tool": "p.fill", "args": {"bytes": 300_000}})).unwrap();
    assert_eq!(answer.first_text().len(), 300_000);
    #[cfg(target_os = "linux")]
    {
        let limits = std::fs::read_to_string(format!("/proc/{}/limits", client.pid())).unwrap();
        assert_lacks(limits.lines().find(|line| line.contains("open files")).unwrap(), &[" 256 "]);
    }
}
