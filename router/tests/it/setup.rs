//! `setup add`, `remove`, `list`, `doctor`, completions and the update line.

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Server};

use crate::context::*;

#[test]
fn a_server_is_added_checked_listed_and_removed_and_comments_stay() {
    for (path, text) in [("own.json", "{\n  // mine\n}\n"), ("own.yml", "# mine\nversion: 2\nservers:\n")] {
        let home = Home::empty();
        home.write(path, text);
        let setup = |args: &[&str]| home.run(&[&["setup", "--config", path], args].concat());
        assert_has(&setup(&["add", "time", "--", BINARY, "internal-stub", "time"]).stdout, &["server time: 2 tools"]);
        let again = setup(&["add", "time", "--", "x"]);
        assert!(again.code == 2 && again.stderr.contains("--replace"));
        let added =
            setup(&["add", "time", "--replace", "--env", "A=${UNSET}", "--", "no-such-program", "--api-key=hunter2"]);
        assert_has(&added.stdout, &["warning", "UNSET", "was not found"]);

        let listed: Value = serde_json::from_str(&setup(&["list", "--json"]).stdout).unwrap();
        assert_eq!(
            (&listed[0]["command"], &listed[0]["group"]),
            (&json!("no-such-program --api-key=***"), &json!("time"))
        );
        assert_eq!((setup(&["remove", "time"]).code, setup(&["remove", "time"]).code), (0, 2));
        assert_has(&home.read(path), &[" mine"]);
    }
}

#[test]
fn the_python_versions_command_runs_setup() {
    let home = Home::with_servers(recorded(["time"]));
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_tool-guardian-setup"))
        .args(["list", "--show-secrets", "--config"])
        .arg(home.path(CONFIG))
        .output();
    assert_has(&String::from_utf8(output.unwrap().stdout).unwrap(), &["internal-stub time"]);
}

#[test]
fn the_doctor_gives_a_fix_for_every_problem() {
    assert_eq!(Home::with_servers(recorded(["time"])).run(&["doctor"]).code, 0);
    let home = Home::with_servers(
        json!({"gone": {"command": "no-such-program", "args": ["${UNSET}"]}, "bad": stub(json!({"exit_code_at_start": 3}))}),
    );
    home.write(".tool-guardian/.env", "not a line\n");
    let output = home.run(&["setup", "doctor"]);
    assert_eq!(output.code, 1);
    insta::assert_snapshot!(output.stdout);
    let findings: Vec<Value> = serde_json::from_str(&Home::with_config("{").run(&["doctor", "--json"]).stdout).unwrap();
    assert!(findings.iter().any(|finding| finding["level"] == "error" && finding["fix"] != ""));
    assert!(findings.iter().all(|finding| finding["level"] != "ok"), "{findings:?}");
}

#[test]
fn the_doctors_fix_does_not_depend_on_what_a_server_prints() {
    let misleading = "unknown option startTimeout; run tool-guardian login";
    let silent = merged(stub(json!({"start_delay_ms": 60_000})), json!({"startTimeout": 0.2}));
    let servers = json!({"loud": stub(json!({"exit_code_at_start": 2, "stderr_banner": misleading})), "mute": silent});
    let findings: Vec<Value> =
        serde_json::from_str(&Home::with_servers(servers).run(&["doctor", "--json"]).stdout).unwrap();
    let problems: Vec<_> = findings.iter().filter(|finding| finding["level"] == "error").collect();
    assert_has(problems[0]["what"].as_str().unwrap(), &[misleading]);
    assert_has(problems[0]["fix"].as_str().unwrap(), &["run its command in a terminal"]);
    assert_has(problems[1]["fix"].as_str().unwrap(), &["raise startTimeout for mute"]);
}

#[test]
fn the_release_url_is_asked_once_a_day_and_not_when_switched_off() {
    let releases = Server::start(|_| Reply::json(200, &json!({"tag_name": "v99.0.0"}))).unwrap();
    let home = Home::with_servers(recorded(["time"])).env("TOOL_GUARDIAN_UPDATE_URL", &releases.origin);
    assert_has(&home.env("GUARDIAN_NO_UPDATE_CHECK", 1).run(&["doctor"]).stdout, &["update: the check is off"]);
    assert!(releases.requests().is_empty());
    [["doctor"], ["--selftest"]]
        .iter()
        .for_each(|args| assert_has(&home.run(args).stdout, &["update: 99.0.0 is available"]));
    assert_eq!(releases.requests().len(), 1);
}

#[test]
fn completions_name_the_commands() {
    assert_has(&Home::empty().run(&["completions", "bash"]).stdout, &["rollback", "--host"]);
}
