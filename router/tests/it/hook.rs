//! `--hook-pretooluse`.

use serde_json::{Value, json};

use crate::context::*;

fn home() -> Home {
    let home = Home::empty();
    home.write(
        ".tool-guardian/state.json",
        r#"{"catalogue": {"servers": {"fs": ["read_text_file"]}}, "sessions": [], "version": 1}"#,
    );
    home
}

/// The reason, if the call is denied.
fn denial(home: &Home, args: &[&str], event: &str) -> Option<String> {
    let input = std::fs::File::open(home.write("event.json", event)).unwrap();
    let output = home.command(&[&["--hook-pretooluse"], args].concat()).stdin(input).output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    let decision = Some(output.stdout)
        .filter(|text| !text.is_empty())
        .map(|text| serde_json::from_slice::<Value>(&text).unwrap()["hookSpecificOutput"].take())?;
    assert_eq!(decision["permissionDecision"], "deny");
    decision["permissionDecisionReason"].as_str().map(str::to_owned)
}

fn bash(command: &str) -> String {
    json!({"session_id": "abc", "tool_name": "Bash", "tool_input": {"command": command}}).to_string()
}

#[test]
fn a_bypass_is_logged_by_name_and_denied_only_when_asked() {
    let (home, bypass) = (home(), bash("read_text_file hunter2"));
    assert_eq!(denial(&home, &[], &bypass), None);
    assert_has(&denial(&home, &["--mode", "deny"], &bypass).unwrap(), &["call_tool with server \"fs\""]);
    let compact = home.env("TOOL_GUARDIAN_HOOK_MODE", "deny").env("TOOL_GUARDIAN_MODE", "compact");
    assert_has(&denial(&compact, &[], &bypass).unwrap(), &["tool_ref \"fs.read_text_file\""]);
    assert_eq!(denial(&compact, &[], &bash("grep read_text_file src/")), None);
    assert_eq!(
        home.rows(CALL_LOG).iter().map(|row| row["mode"].as_str().unwrap()).collect::<Vec<_>>(),
        ["log", "deny", "deny"]
    );
    assert_lacks(&home.read(CALL_LOG), &["hunter2"]);
}

#[test]
fn a_fault_of_its_own_lets_the_command_pass() {
    let bypass = bash("read_text_file a");
    assert_eq!(denial(&home(), &["--mode", "deny"], "not json"), None);
    assert_eq!(denial(&home(), &["--mode", "deny", "--no-such-flag"], &bypass), None);
    assert_eq!(denial(&Home::empty(), &["--mode", "deny"], &bypass), None);
}

#[test]
fn a_deny_rule_wins_and_an_allow_rule_only_skips_the_check() {
    let (home, args) = (home(), ["--mode", "deny", "--rules", "rules.json"]);
    assert!(denial(&home, &args, &bash("read_text_file a")).is_some());
    let deny =
        json!([{"tool": "("}, {"tool": "Bash", "args": {"command": r"\brm\s+-rf\b"}, "reason": "no"}, {"tool": "Web"}]);
    home.write("rules.json", json!({"deny": deny, "allow": [{"tool": "Bash"}]}).to_string());
    assert_eq!(denial(&home, &args, &bash("rm -rf x")).as_deref(), Some("no"));
    assert_eq!(denial(&home, &args, &bash("read_text_file a")), None);
    assert!(
        denial(&home, &args, r#"{"tool_name": "Web"}"#).is_some()
            && denial(&home, &args, r#"{"tool_name": "WebFetch"}"#).is_none()
    );
}
