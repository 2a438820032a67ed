//! `inheritEnv: false`, and the secrets that a command prints.

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Server};
use tool_guardian_clients::remote::Remote;

use crate::context::*;

const SECRET: &str = "swordfish-9f3k2";

fn printing(script: &str) -> Value {
    json!({"command": ["sh", "-c", script]})
}

#[test]
fn a_server_that_inherits_nothing_gets_its_own_variables_and_the_basic_ones() {
    let entry = json!({"inheritEnv": false, "env": {"OWN": "${FROM_DOTENV}"}, "env_vars": ["NAMED"]});
    let home = Home::with_servers(json!({"p": merged(probe(json!({})), entry), "old": probe(json!({}))}));
    home.write(".tool-guardian/.env", "FROM_DOTENV=one\nLANGUAGE=of-dotenv");
    let mut router = home.env("OTHER", "two").env("NAMED", "three").env("LANG", "C").serve();
    let mut values = |server| {
        ["OWN", "NAMED", "LANG", "FROM_DOTENV", "OTHER", "LANGUAGE"]
            .map(|name| router.identity(server, name)["value"].take())
    };
    assert_eq!(json!(values("p")), json!(["one", "three", "C", null, null, null]));
    assert_eq!(json!(values("old")), json!([null, "three", "C", "one", "two", "of-dotenv"]));
    assert!(router.identity("p", "PATH")["value"].is_string() && router.identity("p", "HOME")["value"].is_string());
    assert_has(
        &home.done(&["doctor"]),
        &["variables: the basic ones, such as PATH, and OWN\n", "all of the router's, and FROM_DOTENV"],
    );
}

#[test]
fn a_command_runs_without_a_shell_at_each_start_and_not_before() {
    let env = json!({"TEXT": {"command": ["echo", "a; echo b", "$(id)", "${WORD}"]}, "COUNT": printing("echo >>runs; wc -l <runs")});
    let home = Home::with_servers(json!({"p": merged(probe(json!({})), json!({"env": env, "lazy": true}))}))
        .env("WORD", "c d");
    home.done(&["--selftest"]);
    let mut router = home.serve();
    router.tools();
    assert_eq!(home.read(".tool-guardian/runs"), "\n");
    assert_eq!(router.identity("p", "TEXT")["value"], "a; echo b $(id) c d");
    assert_eq!(router.identity("p", "COUNT")["value"].as_str().unwrap().trim(), "2");
}

#[test]
fn what_a_command_prints_is_never_shown_or_stored() {
    let leaking = json!({"command": "sh", "args": ["-c", r#"echo "bad key $KEY" >&2; exit 1"#], "bareVariables": false, "env": {"KEY": printing("cat ../vault")}});
    let failing = merged(probe(json!({})), json!({"env": {"KEY": printing("cat ../vault; cat ../vault >&2; exit 3")}}));
    let home = Home::with_servers(json!({"leaking": leaking, "failing": failing}))
        .env("TOOL_GUARDIAN_LOG", ".tool-guardian/log");
    home.write("vault", SECRET);
    let doctor = home.run(&["doctor", "--show-secrets"]);
    assert_has(
        &doctor.stdout,
        &["bad key ***", "The command `sh` that gives its KEY failed (exit status: 3)", "KEY (from a command)"],
    );
    let mut router = home.serve();
    let stored: String = home.stored_files().into_iter().map(|(_, content)| content).collect();
    assert_lacks(
        &[doctor.stdout, doctor.stderr, router.ok("list_capabilities", "{}"), router.stderr(), stored].concat(),
        &[SECRET],
    );
    assert_eq!(home.read("journal"), "");
}

#[test]
fn a_command_that_gives_no_value_stops_its_server_and_says_why() {
    for (value, cause) in [
        (json!({"command": ["op read x"]}), "`op` that gives its KEY was not found"),
        (json!({"command": "op read x"}), r#""env.KEY" must be a string, or {"command": ["#),
        (json!({"command": ["true"], "shell": true}), r#""env.KEY" must be"#),
        (printing("echo"), "printed nothing"),
        (printing("yes"), "limit of 64 KiB"),
        (printing(r"printf 'a\0b'"), "other than text"),
        (printing("sleep 60"), "did not end within 2 s"),
    ] {
        let home = Home::with_servers(
            json!({"p": merged(probe(json!({})), json!({"env": {"KEY": value}, "startTimeout": 2}))}),
        );
        assert_has(&home.run(&["doctor"]).stdout, &[cause]);
    }
}

#[test]
fn an_agent_that_a_command_leaves_behind_does_not_hold_up_the_start() {
    let entry = json!({"env": {"KEY": printing("sleep 8 & echo value")}, "startTimeout": 5});
    let mut router = Home::with_servers(json!({"p": merged(probe(json!({})), entry)})).serve();
    assert_eq!(router.identity("p", "KEY")["value"], "value");
}

#[test]
fn a_header_gets_its_prefix_and_is_masked_where_the_server_repeats_it() {
    let mut remote = Remote::default();
    let server = Server::start(move |request| match request.body["method"] == "tools/call" {
        true => Reply::json(403, &json!({"refused": request.header("authorization")})),
        false => remote.answer(request),
    })
    .unwrap();
    let header = json!({"command": ["cat", "../vault"], "prefix": "Bearer "});
    let home = Home::with_servers(
        json!({"far": {"url": format!("{}/mcp", server.origin), "headers": {"Authorization": header}}}),
    );
    home.write("vault", format!("{SECRET}\r\n"));
    assert_has(&home.serve().run("far.echo", "{}").text(), &["Bearer ***"]);
    assert_eq!(server.requests()[0].header("authorization"), Some(format!("Bearer {SECRET}").as_str()));
    assert_has(&home.run(&["login", "far"]).stderr, &["has an Authorization header"]);
    home.write("vault", "one\ntwo");
    assert_has(&home.run(&["doctor"]).stdout, &["more than the one line"]);
}
