//! Servers that are slow, fail, exit or leave processes behind.

// Tests start in the order of their names. This one waits for 12 seconds, which costs nothing unless it comes last.
#[cfg(target_os = "linux")]
mod soak;

use serde_json::json;

use crate::context::*;

/// The server `slow` starts once the file `hold` is gone.
fn with_held_server() -> Home {
    let home = Home::with_servers(
        json!({"p": probe(json!({})), "slow": stub(json!({"catalogue": "time", "held_by": "hold"}))}),
    );
    home.write("hold", "");
    home
}

fn release(home: &Home) {
    std::fs::remove_file(home.path("hold")).unwrap();
}

#[test]
fn a_slow_server_is_named_at_first_and_its_tools_follow() {
    let mut router = with_held_server().serve();
    let descriptions = router.descriptions();
    assert!(descriptions.contains("\nslow") && !descriptions.contains("convert_time"), "{descriptions}");
    assert!(!router.run("p.echo", "{}").is_error());
    let waiting = router.begin("slow.get_current_time", json!({"timezone": "UTC"}));
    release(&router.home);
    assert_has(router.response(waiting).unwrap().first_text(), &["get_current_time received"]);
    router.incoming("notifications/tools/list_changed").unwrap();
    assert_has(&router.descriptions(), &["convert_time"]);
}

#[test]
fn a_cached_catalogue_serves_until_its_server_is_up() {
    let home = with_held_server();
    release(&home);
    assert_eq!(home.run(&["--selftest"]).code, 0);
    home.write("hold", "");
    let mut router = home.serve();
    assert_has(&router.descriptions(), &["convert_time"]);
    assert_has(
        &router.ok("search_capabilities", json!({"query": "convert time"})),
        &["slow.convert_time", "slow is STARTING"],
    );
}

#[test]
fn a_lazy_server_that_is_cached_starts_on_its_first_call() {
    let home = Home::with_servers(json!({"p": merged(probe(json!({})), json!({"lazy": true}))}));
    assert_has(&home.serve().ok("list_capabilities", "{}"), &["p (OK"]);
    let mut router = home.serve();
    assert_has(&router.ok("list_capabilities", "{}"), &["p (IDLE", "echo"]);
    assert_eq!(home.journal("initialize").len(), 1);
    assert!(!router.run("echo", "{}").is_error());
    assert_eq!(home.journal("initialize").len(), 2);
}

#[test]
fn a_failed_start_shows_its_exit_code_and_last_words_everywhere_without_secrets() {
    let failing = stub(json!({"exit_code_at_start": 3, "stderr_banner": "bad key sk-0123456789"}));
    let failing = merged(failing, json!({"env": {"API_KEY": "sk-0123456789"}}));
    let mut router = Home::with_servers(json!({"broken": failing, "p": probe(json!({}))})).serve();
    let replies = [
        router.ok("list_capabilities", "{}"),
        router.ok("search_capabilities", json!({"query": "anything"})),
        router.refused("list_capabilities", json!({"server": "broken"})),
        router.refused("call_tool", json!({"server": "broken", "tool": "any"})),
    ];
    for text in replies {
        assert_has(&text, &["broken is UNKNOWN", "code 3", "bad key ***"]);
    }
    assert!(!router.run("echo", "{}").is_error());
    assert_lacks(&router.stderr(), &["sk-0123456789"]);
}

#[test]
fn a_missing_or_silent_or_remote_server_says_what_is_wrong() {
    let silent = merged(stub(json!({"start_delay_ms": 60_000})), json!({"startTimeout": 0.3}));
    let servers = json!({"gone": {"command": "no-such-program"}, "mute": silent, "far": {"url": "http://127.0.0.1:9/mcp?key=hunter2"}});
    let text = Home::with_servers(servers).serve().ok("list_capabilities", "{}");
    assert_has(&text, &["`no-such-program` was not found", "did not start within 0.3 s", "far is UNKNOWN"]);
    assert_lacks(&text, &["hunter2"]);
}

#[test]
fn a_server_that_dies_in_a_call_restarts_and_the_call_is_not_repeated() {
    let mut router = Home::with_probe().serve();
    assert_has(&router.refused("call_tool", json!({"tool": "die", "code": 9})), &["may have run", "code 9"]);
    assert_has(&router.run("echo", "{}").text(), &["was restarted", "state from earlier calls is gone"]);
    assert_lacks(&router.run("echo", r#"{"again":1}"#).text(), &["restarted"]);
    assert_eq!(router.home.read("journal").matches(r#""name":"die""#).count(), 1);

    router.run("die", json!({"code": 9}));
    assert_has(&router.refused("call_tool", json!({"tool": "p.echo"})), &["Not sent", "p is DOWN", "tried again in"]);
}

#[cfg(target_os = "linux")]
mod processes {
    use std::process::Command;

    use tool_guardian_clients::usage::is_running;

    use super::*;

    /// A probe that a shell starts after running `prelude`, as `npx` does.
    fn behind_shell(prelude: &str) -> Home {
        let script = format!(r#"{prelude} echo $! > helper; exec "$0" internal-stub '{{"probes":true}}'"#);
        Home::with_servers(json!({"p": {"command": "sh", "args": ["-c", script, BINARY]}}))
    }

    fn signal(name: &str, pid: impl ToString) {
        assert!(Command::new("sh").args(["-c", "kill -s $0 $1", name, &pid.to_string()]).status().unwrap().success());
    }

    #[test]
    fn the_end_of_input_and_each_signal_end_a_servers_whole_group() {
        for ending in ["input", "TERM", "INT"] {
            let mut router = behind_shell("(trap '' TERM; exec sleep 600) &").serve();
            let server = router.identity("p", "")["pid"].as_u64().unwrap() as u32;
            let helper = router.home.read("helper").trim().parse().unwrap();
            assert!(is_running(server) && is_running(helper));
            if ending == "input" {
                router.close_input()
            } else {
                signal(ending, router.pid())
            }
            router.wait_for_exit().unwrap();
            eventually("no process is left", || !is_running(server) && !is_running(helper));
        }
    }

    #[test]
    fn an_exit_is_noticed_while_an_escaped_helper_holds_the_pipe() {
        let mut router = behind_shell("setsid sleep 100 &").serve();
        let answer = router.run("die", json!({"code": 4}));
        signal("KILL", router.home.read("helper").trim());
        assert_has(&answer.text(), &["code 4"]);
    }

    #[test]
    fn a_router_that_starts_itself_through_a_wrapper_stops_there() {
        let servers = json!({"again": {"command": "sh", "args": ["-c", r#"exec "$0""#, BINARY]}});
        let mut router = Home::with_servers(servers).serve();
        assert_has(&router.run("again.list_capabilities", "{}").text(), &["Tool Guardian itself"]);
    }
}
