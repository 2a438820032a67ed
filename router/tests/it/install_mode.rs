//! The mode that `install` writes.

use serde_json::{Value, json};
use tool_guardian_fixtures::SEVEN;

use crate::context::*;

fn mode_in(home: &Home, host: &str, more: &[&str]) -> String {
    home.done(&[&["install", "--host", host, "--yes"], more].concat());
    let file = home.json(if host == "cursor" { ".cursor/mcp.json" } else { ".claude.json" });
    file["mcpServers"]["tool-guardian"]["args"][2].as_str().unwrap().to_owned()
}

fn home_with(servers: Value) -> Home {
    let home = Home::empty();
    for path in [".claude.json", ".cursor/mcp.json"] {
        home.write(path, json!({"mcpServers": servers}).to_string());
    }
    home
}

#[test]
fn it_is_the_cheapest_for_the_client_and_its_servers() {
    let many = || json!({"big": stub(json!({"generated_tools": 1_500}))});
    let long_name = json!({"p": stub(json!({"tools": [{"name": "n".repeat(50)}]}))});
    assert_eq!(mode_in(&home_with(recorded(SEVEN)), "claude-code", &[]), "native");
    assert_eq!(mode_in(&home_with(many()), "claude-code", &[]), "router");
    assert_eq!(mode_in(&home_with(recorded(["time"])), "cursor", &[]), "native");
    assert_eq!(mode_in(&home_with(recorded(SEVEN)), "cursor", &[]), "router");
    assert_eq!(mode_in(&home_with(long_name), "cursor", &[]), "router");

    let not_deferring = home_with(json!({"big": stub(json!({"generated_tools": 400}))}));
    assert_has(&not_deferring.done(&["plan", "--host", "claude-code"]), &["mode native"]);
    not_deferring.write(".claude/settings.json", json!({"env": {"ENABLE_TOOL_SEARCH": "false"}}).to_string());
    assert_eq!(mode_in(&not_deferring, "claude-code", &[]), "router");
}

#[test]
fn a_chosen_mode_wins_and_stays_and_a_measured_one_is_measured_again() {
    let home = home_with(recorded(["time"]));
    assert_eq!(mode_in(&home, "cursor", &[]), "native");
    home.done(&["setup", "add", "big", "--", BINARY, "internal-stub", r#"{"generated_tools": 400}"#]);
    assert_eq!(mode_in(&home, "cursor", &[]), "router");
    assert_eq!(mode_in(&home, "cursor", &["--mode", "router"]), "router");
    home.done(&["setup", "remove", "big"]);
    assert_eq!(mode_in(&home, "cursor", &[]), "router");
    home.done(&["setup", "add", "big", "--", BINARY, "internal-stub", r#"{"generated_tools": 400}"#]);
    assert_eq!(mode_in(&home, "cursor", &["--mode", "native"]), "native");
    assert_eq!(mode_in(&home, "cursor", &[]), "native");
    assert_has(&home.done(&["plan", "--host", "cursor"]), &["no router", "add --mode router"]);
}
