//! `start --http`. The conformance suite has sessions, origins and what stays with one client.

use std::time::Duration;

use serde_json::{Value, json};
use tool_guardian_clients::usage;
use tool_guardian_clients::web::{Served, WebClient};

use crate::context::*;

fn serve(home: &Home) -> Served {
    Served::start(&mut home.command(&["start", "--mode", "router"]), &["--http", "{port}"], Duration::from_secs(30))
        .unwrap()
}

fn call(tool: &str, args: Value) -> Value {
    json!({"name": "call_tool", "arguments": {"tool": tool, "args": args}})
}

fn text_of(client: &mut WebClient, tool: &str, args: Value) -> String {
    client.request("tools/call", call(tool, args)).unwrap().text()
}

#[test]
fn another_address_needs_a_token_and_a_token_is_then_required_and_kept_from_servers() {
    let refused = Home::with_probe().run(&["start", "--http", "0.0.0.0:0"]);
    assert!(refused.code == 2 && refused.stderr.contains("TOOL_GUARDIAN_HTTP_TOKEN"), "{}", refused.stderr);

    let home = Home::with_probe().env("TOOL_GUARDIAN_HTTP_TOKEN", "sesame");
    let served = serve(&home);
    let mut client = served.stateless(&json!({}));
    let mut send = |token| {
        let whoami = call("p.whoami", json!({"variable": "TOOL_GUARDIAN_HTTP_TOKEN"}));
        client.send_with("tools/call", whoami, &[("authorization", token)]).unwrap()
    };
    assert_eq!(send("Bearer sesam").status, 401);
    assert_has(&send("Bearer sesame").response().unwrap().text(), &[r#""value":null"#]);
    let get = |path: &str| served.http.get(format!("{}{path}", served.origin));
    assert_eq!(["/healthz", "/metrics"].map(|path| get(path).send().unwrap().status().as_u16()), [200, 401]);
    let status_with_token = |path| get(path).bearer_auth("sesame").send().unwrap().status().as_u16();
    assert_eq!(["/healthz/", "/metrics//?x=1", "/", "//"].map(status_with_token), [200, 200, 404, 404]);
    let metrics = get("/metrics").bearer_auth("sesame").send().unwrap().text().unwrap();
    assert_has(&metrics, &["tool_guardian_calls_total{server=\"p\"} 1\n", "tool_guardian_server_up{server=\"p\"} 1\n"]);
}

#[test]
fn wrong_requests_get_their_statuses() {
    let home = Home::with_probe();
    let served = serve(&home);
    let mut client = served.stateless(&json!({}));
    let mut status = |method, header| client.send_with(method, json!({}), &[header]).unwrap().status;
    assert_eq!(status("tools/list", ("mcp-method", "tools/call")), 400);
    assert_eq!(status("tools/list", ("content-type", "text/plain")), 415);
    assert_eq!(status("ping", ("origin", "http://localhost:3000")), 404);

    let mut stream = std::net::TcpStream::connect(served.origin.trim_start_matches("http://")).unwrap();
    let head =
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: 99999999\r\n\r\n";
    std::io::Write::write_all(&mut stream, head.as_bytes()).unwrap();
    assert_has(&std::io::read_to_string(stream).unwrap(), &["413", "16 MiB"]);
}

#[test]
fn the_loop_guard_counts_for_each_client_and_idle_sessions_make_room() {
    let home = Home::with_probe();
    let served = serve(&home);
    let [mut first, mut second] = [(); 2].map(|()| served.session(&json!({})).unwrap());
    let warns = |client: &mut WebClient| text_of(client, "p.echo", json!({"n": 1})).contains("WARNING");
    assert_eq!(
        [warns(&mut first), warns(&mut first), warns(&mut second), warns(&mut first)],
        [false, false, false, true]
    );
    (0..1_023).for_each(|_| drop(served.session(&json!({})).unwrap()));
    assert_eq!([first, second].map(|mut client| client.send("ping", json!({})).unwrap().status), [200, 404]);
}

#[test]
fn closing_the_stream_cancels_a_stateless_call() {
    let home = Home::with_probe();
    let served = serve(&home);
    let params = merged(call("p.sleep", json!({"ms": 60_000, "steps": 600})), json!({"_meta": {"progressToken": 1}}));
    drop(served.stateless(&json!({})).send("tools/call", params).unwrap());
    eventually("the server is told", || home.journal("notifications/cancelled").len() == 1);
}

#[test]
fn an_edit_restarts_only_what_changed_and_a_broken_one_changes_nothing() {
    let with_level = |level: &str| merged(probe(json!({})), json!({"env": {"LEVEL": level}}));
    let home =
        Home::with_servers(json!({"gone": probe(json!({})), "kept": probe(json!({})), "changed": with_level("one")}));
    let served = serve(&home);
    let mut client = served.stateless(&json!({}));
    let mut who = |server: &str| text_of(&mut client, &format!("{server}.whoami"), json!({"variable": "LEVEL"}));
    let (kept, gone) = (who("kept"), who("gone"));

    home.write(CONFIG, json!({"mcpServers": {"changed": with_level("two"), "kept": probe(json!({}))}}).to_string());
    eventually("the edit is in use", || who("changed").contains("two"));
    assert_eq!(who("kept"), kept);
    let pid = serde_json::from_str::<Value>(gone.lines().next().unwrap()).unwrap()["pid"].as_u64().unwrap();
    eventually("the removed server has ended", || !usage::is_running(pid as u32));

    home.write(CONFIG, "{\"mcpServers\": {");
    eventually("the edit is refused", || served.process.stderr().contains("the old one stays"));
    assert_eq!(who("kept"), kept);
}

#[cfg(unix)]
#[test]
fn term_lets_a_call_finish_and_ends_a_listener() {
    let home = Home::with_probe();
    let mut served = serve(&home);
    let mut client = served.stateless(&json!({}));
    let mut listener = client.send("subscriptions/listen", json!({"notifications": {}})).unwrap();
    let params = merged(call("p.sleep", json!({"ms": 1_500, "steps": 9})), json!({"_meta": {"progressToken": 1}}));
    let mut running = client.send("tools/call", params).unwrap();
    usage::terminate(served.process.pid());
    assert_has(&running.response().unwrap().text(), &["slept"]);
    assert_eq!(listener.response().unwrap().result()["resultType"], "complete");
    assert!(served.process.wait_for_exit().unwrap().success());
}

#[test]
fn an_edit_keeps_subscriptions_and_the_count_of_a_rate_limit() {
    let config = |level: &str| {
        let server = merged(probe(json!({"library": "a"})), json!({"env": {"LEVEL": level}}));
        json!({"mcpServers": {"p": server}, "rate_limit": {"default": "1/hour"}}).to_string()
    };
    let home = Home::with_config(config("one"));
    let served = serve(&home);
    let mut client = served.session(&json!({})).unwrap();
    client.request("resources/subscribe", json!({"uri": "note://shared"})).unwrap();
    assert_lacks(&text_of(&mut client, "p.echo", json!({})), &["rate_limit"]);
    home.write(CONFIG, config("two"));
    eventually("the new process is subscribed", || home.journal("resources/subscribe").len() == 2);
    assert_has(&text_of(&mut client, "p.echo", json!({})), &["rate_limit"]);
}

#[test]
fn a_question_that_may_be_for_a_cancelled_call_goes_to_no_other_client() {
    let home = Home::with_probe();
    let served = serve(&home);
    let params = merged(call("p.sleep", json!({"ms": 60_000, "steps": 600})), json!({"_meta": {"progressToken": 1}}));
    drop(served.stateless(&json!({})).send("tools/call", params).unwrap());
    eventually("it is cancelled", || home.journal("notifications/cancelled").len() == 1);
    let mut other = served.session(&json!({"elicitation": {}})).unwrap();
    let question = json!({"method": "elicitation/create", "params": {}});
    assert_has(&text_of(&mut other, "p.ask", question), &["cannot tell which client"]);
}

#[test]
fn a_call_that_waits_for_its_server_outlives_an_edit_and_a_changed_server_keeps_its_tools() {
    let config = |level: &str, budget: u32| {
        let server = merged(probe(json!({"held_by": "hold"})), json!({"env": {"LEVEL": level}}));
        json!({"mcpServers": {"p": server}, "toolGuardian": {"budget": budget}}).to_string()
    };
    let home = Home::with_config(config("one", 600));
    let hold = home.write("hold", "");
    let served = serve(&home);
    let edit = |config: String, count: usize| {
        home.write(CONFIG, config);
        eventually("the edit is in use", || served.process.stderr().matches("is in use").count() == count);
    };
    let mut client = served.stateless(&json!({}));
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| text_of(&mut client, "p.echo", json!({"mark": 1})));
        edit(config("one", 700), 1);
        std::fs::remove_file(&hold).unwrap();
        assert_has(&waiting.join().unwrap(), &["mark"]);
    });

    home.write("hold", "");
    edit(config("two", 700), 2);
    assert_has(&client.request("tools/list", json!({})).unwrap().line, &["whoami"]);
    std::fs::remove_file(&hold).unwrap();
}

#[test]
fn a_name_that_was_shown_leads_to_the_same_tool_after_another_server_brings_that_name() {
    let server = |label: &str| merged(probe(json!({})), json!({"env": {"LABEL": label}}));
    let config = |servers: Value| json!({"mcpServers": servers, "toolGuardian": {"pinned": ["*.whoami"]}}).to_string();
    let home = Home::with_config(config(json!({"p": server("first")})));
    let served = serve(&home);
    let mut client = served.session(&json!({})).unwrap();
    assert_has(&client.request("tools/list", json!({})).unwrap().line, &[r#""whoami""#]);
    home.write(CONFIG, config(json!({"new": server("second"), "p": server("first")})));
    eventually("both are listed", || client.request("tools/list", json!({})).unwrap().line.contains("new_whoami"));
    let call = json!({"name": "whoami", "arguments": {"variable": "LABEL"}});
    assert_has(&client.request("tools/call", call).unwrap().text(), &["first"]);
}

#[test]
fn one_clients_open_question_does_not_stop_anothers_clock() {
    let home = Home::with_probe().env("TOOL_GUARDIAN_CALL_TIMEOUT", 0.3);
    let served = serve(&home);
    let question = call("p.ask", json!({"method": "elicitation/create", "params": {}}));
    let mut asked = served.session(&json!({"elicitation": {}})).unwrap();
    let mut stream = asked.send("tools/call", question).unwrap();
    let request = stream.message().unwrap();
    assert_has(&text_of(&mut served.session(&json!({})).unwrap(), "p.sleep", json!({"ms": 60_000})), &["timed out"]);
    asked.post(&json!({"jsonrpc": "2.0", "id": request.id, "result": {"action": "decline"}}), &[]).unwrap();
    assert_has(&stream.response().unwrap().text(), &["decline"]);
}
