//! `--selftest`, `record`, `--help` and `--version`.

use serde_json::{Value, json};

use crate::context::*;

#[test]
fn the_demo_needs_no_config_and_leaves_no_file() {
    let home = Home::empty();
    let output = home.env("PATH", "").run(&["--selftest", "--demo"]);
    assert_eq!(output.code, 0, "{}", output.stderr);
    let measured =
        regex::Regex::new(r" +[\d,]+ MB +[\d,]+ ms| +- +[\d,]+ ms| +Memory +Start|( +|-+|=+)([|+])\n").unwrap();
    let rows = measured
        .replace_all(&output.stdout, |found: &regex::Captures| if found[0].ends_with('\n') { "\n" } else { "" });
    insta::assert_snapshot!(rows);
    assert!(!home.path(".tool-guardian").exists());
}

#[test]
fn the_selftest_says_when_the_router_costs_more() {
    assert_has(&Home::with_servers(recorded(["fetch"])).run(&["--selftest"]).stdout, &["would cost more"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_selftest_gives_each_servers_start_time_and_the_memory_of_all_its_processes() {
    let with_helper =
        r#""$0" internal-stub '{"outlives_input":true}' </dev/null & "$0" internal-stub '{"start_delay_ms":300}'"#;
    let heavy = json!({"command": "sh", "args": ["-c", with_helper, BINARY], "lazy": true, "idleTimeout": 0.01});
    let home = Home::with_servers(json!({"light": stub(json!({})), "heavy": heavy}));
    let report: Value = serde_json::from_str(&home.done(&["--selftest", "--json"])).unwrap();
    let [light, heavy] = [0, 1].map(|position| report["servers"][position]["memory_bytes"].as_u64().unwrap());
    assert!(light > 1_000_000 && heavy > light * 5 / 4, "{report}");
    assert!(report["servers"][1]["start_ms"].as_u64() >= Some(300), "{report}");
    assert_has(&home.done(&["--selftest"]), &["Memory", " MB ", "Start", " ms "]);
}

#[test]
fn the_selftest_exits_1_when_a_server_failed() {
    let home = Home::with_servers(json!({"time": stub(json!("time")), "bad": stub(json!({"exit_code_at_start": 5}))}));
    let output = home.run(&["--selftest", "--json"]);
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!((output.code, &report["ok"], &report["tools"]), (1, &json!(false), &json!(2)));
    assert_eq!((&report["servers"][1]["status"], &report["servers"][1]["tools"]), (&json!("UNKNOWN"), &Value::Null));
}

#[test]
fn with_no_config_a_command_says_where_to_put_one() {
    let output = Home::empty().run(&["--selftest"]);
    assert_eq!(output.code, 2);
    assert_has(&output.stderr, &["no servers are configured", "~/.tool-guardian/mcp.json"]);
}

#[test]
fn recording_a_played_catalogue_gives_the_same_file() {
    let source = ["--package", "mcp-server-time", "--package-version", "2026.10.19", "--license", "MIT"];
    let home = Home::with_servers(recorded(["time", "git"]));
    assert_eq!(home.run(&[&["record", "time", "--out", "time.json"], &source[..]].concat()).code, 0);
    assert_eq!(home.read("time.json"), include_str!("../../../fixtures/catalogues/time.json"));
    assert_eq!(home.run(&["record", "x", "--out", "x.json", "--", "no-such-program"]).code, 1);
    assert!(!home.path("x.json").exists());
}

#[test]
fn help_and_version() {
    assert_eq!(Home::empty().run(&["--version"]).stdout, format!("tool-guardian {}\n", env!("CARGO_PKG_VERSION")));
    insta::assert_snapshot!(Home::empty().run(&["--help"]).stdout);
}
