//! The sandbox, against decoy files and a listener on loopback. `clients/e2e/sandbox.test.js` has real servers.

use std::net::TcpListener;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::context::*;

/// Where the kernel cannot confine a server, the refusal is all that can be tested.
pub fn has_landlock() -> bool {
    let is_able = tool_guardian_engine::sandbox::check_system().is_ok();
    if !is_able {
        let home = Home::with_servers(json!({"p": merged(probe(json!({})), json!({"sandbox": true}))}));
        assert_has(&home.run(&["doctor"]).stdout, &["was not started", "needs Landlock"]);
    }
    is_able
}

fn home_with_decoys() -> Home {
    let home = Home::empty().env("OTHERS_KEY", "k-123456");
    for name in ["decoy", "notes/a", "work/a", ".tool-guardian/.env", ".tool-guardian/tokens/a"] {
        home.write(name, "");
    }
    home
}

/// Runs each line in a child of a sandboxed server, where `$H` is the user's home. Returns those that succeeded.
fn succeeding<'a>(home: &Home, sandbox: Value, lines: &[&'a str]) -> Vec<&'a str> {
    let attempts = lines
        .iter()
        .enumerate()
        .map(|(number, line)| format!("({line}) &>/dev/null </dev/null && echo ok-{number}- >&2\n"));
    let script = attempts.collect::<String>() + "echo finished >&2";
    let entry = json!({"command": "bash", "args": ["-c", script], "bareVariables": false, "env": {"H": "${HOME}"}, "sandbox": sandbox});
    home.write(CONFIG, json!({"mcpServers": {"s": entry}}).to_string());
    let report: Value = serde_json::from_str(&home.run(&["--selftest", "--json", "--show-secrets"]).stdout).unwrap();
    let said = report["servers"][0]["error"].as_str().unwrap();
    assert_has(said, &["finished"]);
    lines
        .iter()
        .enumerate()
        .filter(|(number, _)| said.contains(&format!("ok-{number}-")))
        .map(|(_, line)| *line)
        .collect()
}

#[track_caller]
fn assert_allows_only(home: &Home, sandbox: Value, allowed: &[&str], denied: &[&str]) {
    assert_eq!(succeeding(home, sandbox, &[allowed, denied].concat()), allowed);
}

fn doctor(home: &Home, entry: Value) -> String {
    home.write(CONFIG, json!({"mcpServers": {"s": entry}}).to_string());
    home.run(&["doctor"]).stdout
}

#[test]
fn a_server_and_its_children_reach_their_lists_and_nothing_else() {
    if !has_landlock() {
        return;
    }
    let home = home_with_decoys();
    symlink(home.path("decoy"), home.path("work/link")).unwrap();
    let allowed = [
        "cat $H/notes/a /etc/passwd",
        "echo >$H/work/new && mkdir $H/work/d && mv $H/work/new $H/work/d",
        "[ $HOME != $H ] && echo >$HOME/own && mktemp",
        "sleep 5 & kill $!",
    ];
    let denied = [
        "cat $H/decoy",
        "ls $H",
        "ls /tmp",
        "echo >$H/notes/a",
        "rm $H/notes/a",
        "cat $H/work/link",
        "ln $H/decoy $H/work/hard",
        "cat $H/.tool-guardian/.env",
        "ls $HOME/../..",
        "printenv OTHERS_KEY",
        "kill -0 $PPID",
        "cat /proc/$PPID/environ",
        "cat /proc/$PPID/cwd/decoy",
        "prlimit --pid $PPID --core=0",
    ];
    assert_allows_only(&home, json!({"read": ["~/notes"], "write": ["../work"]}), &allowed, &denied);
}

#[test]
fn the_routers_files_stay_closed_inside_a_listed_folder() {
    if !has_landlock() {
        return;
    }
    let home = home_with_decoys().env("TOOL_GUARDIAN_SPILL_DIR", "work/spill");
    let home = home.env("TOOL_GUARDIAN_CALL_LOG", "work/calls");
    home.write("work/spill/a", "");
    home.write("work/calls.1", "");
    symlink(home.path(".tool-guardian"), home.path("shortcut")).unwrap();
    let denied = [
        "cat $H/.tool-guardian/.env",
        "cat $H/shortcut/tokens/a",
        "ls $H/.tool-guardian",
        "echo >>$H/.tool-guardian/mcp.json",
        "mv $H/.tool-guardian $H/notes",
        "cat $H/work/spill/a",
        "cat $H/work/calls.1",
        "ls $HOME/../..",
    ];
    for sandbox in [json!({"write": ["~"]}), json!({"read": ["/"], "write": ["~/notes"]})] {
        assert_allows_only(&home, sandbox, &["cat $H/decoy $H/work/a", "echo >$H/notes/new"], &denied);
    }
}

#[test]
fn the_network_is_off_on_or_some_ports() {
    if !has_landlock() {
        return;
    }
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [open, other] = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
    let lines = [("tcp", open), ("tcp", other), ("udp", other)]
        .map(|(kind, port)| format!("echo >/dev/{kind}/127.0.0.1/{port}"));
    let lines = lines.each_ref().map(String::as_str);
    for (sandbox, count) in
        [(json!({}), 0), (json!({"network": false}), 0), (json!({"network": [open]}), 1), (json!({"network": true}), 3)]
    {
        assert_eq!(succeeding(&Home::empty(), sandbox, &lines), lines[..count]);
    }
}

#[test]
fn a_confined_server_answers_keeps_its_home_and_gets_its_variables_only_once_confined() {
    if !has_landlock() {
        return;
    }
    let env =
        json!({"KEY": {"command": ["cat", "../decoy"]}, "LD_DEBUG_OUTPUT": "${HOME}/escaped", "LD_DEBUG": "libs"});
    let entry = merged(stub(json!({"probes": true})), json!({"sandbox": true, "inheritEnv": "client", "env": env}));
    let home =
        Home::with_servers(json!({"p": entry, "q": merged(stub(json!({"probes": true})), json!({"sandbox": {}}))}));
    home.write("decoy", "read outside");
    let mut router = home.env("OTHERS_KEY", "k").serve();
    assert_eq!(router.identity("p", "KEY")["value"], "read outside");
    assert_eq!(router.identity("p", "OTHERS_KEY")["value"], Value::Null);
    assert_has(&router.run("p.file", json!({"path": home.path("decoy")})).text(), &["Permission denied"]);
    let own = router.identity("p", "HOME");
    assert_eq!(own["cwd"], own["value"]);
    assert_ne!(router.identity("q", "HOME")["value"], own["value"]);
    assert_eq!(home.serve().identity("p", "HOME")["value"], own["value"]);
    let files = std::fs::read_dir(home.path("")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_lacks(&files.collect::<String>(), &["escaped"]);
}

#[test]
fn a_sandbox_that_cannot_be_what_was_asked_starts_nothing() {
    if !has_landlock() {
        return;
    }
    let home = home_with_decoys();
    symlink(home.path("notes"), home.path("work/link")).unwrap();
    for (sandbox, cause) in [
        (json!({"reed": ["~"]}), "has the key reed"),
        (json!({"network": ["example.com"]}), "cannot name hosts"),
        (json!({"network": [70_000]}), "a list of ports"),
        (json!({"read": ["${EMPTY:-}"]}), "none of them empty"),
        (json!("yes"), "must be an object"),
        (json!({"write": ["~/gone"]}), "~/gone in sandbox.write cannot be opened"),
        (json!({"read": ["~/.tool-guardian/tokens"]}), "among the router's own files"),
        (json!({"read": ["~/work/link"], "write": ["~/work"]}), "could point elsewhere"),
    ] {
        assert_has(
            &doctor(&home, merged(probe(json!({})), json!({"sandbox": sandbox}))),
            &["problem: server s", cause],
        );
    }
    assert_has(&doctor(&home, merged(probe(json!({})), json!({"sandbx": {"read": []}}))), &["No server starts"]);
    for near_miss in [json!({"Sandbox": {}}), json!({"inherit_env": false})] {
        assert_has(&doctor(&home, merged(probe(json!({})), near_miss)), &["No server starts"]);
    }
    home.write(CONFIG, json!({"mcpServers": {"s": probe(json!({}))}, "toolGuardian": {"sandbox": {}}}).to_string());
    assert_has(&home.run(&["doctor"]).stdout, &["No server starts"]);
    doctor(&home, merged(probe(json!({})), json!({"sandbox": {"reed": []}})));
    assert_has(&home.run(&["call", "s.echo"]).stderr, &["has the key reed"]);
    assert_has(&doctor(&home, json!({"url": "http://127.0.0.1:9", "sandbox": {}})), &[r#"cannot have a "sandbox""#]);
    assert_has(&doctor(&home, json!({"command": "no-such", "sandbox": {}})), &["`no-such` was not found"]);
    assert_eq!(home.read("journal"), "");
}

#[test]
fn the_doctor_gives_the_line_that_lets_a_server_start() {
    if !has_landlock() {
        return;
    }
    let home = home_with_decoys();
    let entry = |first: &str, sandbox: Value| {
        let script = format!(r#"{first} && exec "$0" internal-stub time"#);
        json!({"command": "sh", "args": ["-c", script, BINARY], "sandbox": merged(json!({"read": [BINARY]}), sandbox)})
    };
    for (first, what, line, sandbox) in [
        (
            "cat ${HOME}/notes/a",
            "to read ~/notes/a",
            r#""read": ["[BINARY]","~/notes/a"]"#,
            json!({"read": [BINARY, "~/notes/a"]}),
        ),
        ("touch ${HOME}/work/new", "to write ~/work/new", r#""write": ["~/work"]"#, json!({"write": ["~/work"]})),
    ] {
        assert_has(&doctor(&home, entry(first, json!({}))), &["probably denied it the right", what, line]);
        assert_has(&doctor(&home, entry(first, sandbox)), &["ok: server s: 2 tools"]);
    }
    assert_has(
        &doctor(&home, entry("echo OTHERS_KEY is required >&2; false", json!({}))),
        &[r#""env_vars": ["OTHERS_KEY"]"#],
    );
    let described = doctor(&home, entry("true", json!({"write": ["~"], "network": [443]})));
    assert_has(&described, &["its own program, [BINARY]\n", "the router's own ~/.local", "on the ports 443"]);
}

#[test]
fn the_doctor_suggests_the_servers_own_project_and_the_folder_of_its_database() {
    if !has_landlock() {
        return;
    }
    let home = home_with_decoys();
    home.write("app/pyproject.toml", "");
    home.write("app/src/more", "");
    for (script, line) in [
        (r#"echo "ModuleNotFoundError: No module named 'more'" >&2"#, r#""read": ["~/app"]"#),
        (r#"cat "${0%/*}/more""#, r#""read": ["~/app"]"#),
        ("echo unable to open database file >&2", r#""write": ["~/work"]"#),
        ("echo something else >&2", "a HOME of its own"),
    ] {
        let args = json!([home.write("app/src/main.sh", script), "--db", home.path("work/new.db")]);
        assert_has(&doctor(&home, json!({"command": "sh", "args": args, "sandbox": {}})), &[line]);
    }
}

#[test]
fn a_failed_call_says_what_the_sandbox_probably_denied() {
    if !has_landlock() {
        return;
    }
    let home = home_with_decoys();
    home.write(
        CONFIG,
        json!({"mcpServers": {"p": merged(stub(json!({"probes": true})), json!({"sandbox": {"read": ["~/notes"]}}))}})
            .to_string(),
    );
    let mut router = home.serve();
    let mut failing = |text: String| {
        home.anonymous(&router.relay(json!({"isError": true, "content": [{"type": "text", "text": text}]})).text())
    };
    let denied = |name| format!("EACCES: permission denied, open '{}'", home.path(name).display());
    assert_has(&failing(denied("decoy")), &["probably denied it the right to read ~/decoy", "Only the user"]);
    assert_has(&failing(denied("notes/a")), &[r#""write": ["~/notes"]"#]);
    assert_has(&failing(denied(".tool-guardian/.env")), &["no sandbox opens"]);
    assert_has(&failing("connect EACCES 127.0.0.1:5432".to_owned()), &[r#""network": [5432]"#]);
    for said in ["the issue was not found", "EACCES: open '/no-such/file'", "EACCES: open '/proc/1/environ'"] {
        assert_lacks(&failing(said.to_owned()), &["sandbox"]);
    }
    let result = json!({"isError": true, "content": [{"type": "text", "text": denied("decoy")}]});
    assert_has(
        &home.run(&["call", "p.raw", &format!("--args={}", json!({"result": result.to_string()}))]).stdout,
        &["to read ~/decoy"],
    );
}
