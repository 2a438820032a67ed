//! Several clients use one config, and what is done for one changes nothing for another.
#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::context::*;
use crate::install_entries::{CLAUDE, CURSOR, GEMINI, file_of, with};

const CLAUDE_SETTINGS: &str = ".claude/settings.json";

fn install(home: &Home, (host, path): (&str, &str), servers: Value) -> String {
    home.write(path, file_of(host, servers).to_string());
    home.done(&["install", "--host", host, "--yes"])
}

fn edit_config(home: &Home, edit: impl FnOnce(&mut Value)) {
    let mut config = home.json(CONFIG);
    edit(&mut config["mcpServers"]);
    home.write(CONFIG, config.to_string());
}

fn plain() -> Value {
    with(json!({}))
}

#[test]
fn one_clients_denial_takes_no_tool_from_another() {
    let home = Home::empty();
    install(&home, CURSOR, json!({"a": plain(), "b": plain()}));
    home.write(CLAUDE_SETTINGS, json!({"permissions": {"deny": ["mcp__a__die"]}}).to_string());
    assert_has(&install(&home, CLAUDE, json!({})), &["does not get the router's server a: the client denies"]);
    let servers = &home.json(CONFIG)["mcpServers"];
    assert_eq!(json!([servers["a"]["clients"], servers["a"]["excludeTools"]]), json!([["cursor"], null]));
    assert_eq!(servers["b"]["clients"], json!(["cursor", "claude-code"]));
}

#[test]
fn guards_apply_to_a_new_config_and_a_server_that_was_left_out_can_be_forced() {
    let home = Home::empty();
    home.write(CLAUDE_SETTINGS, json!({"permissions": {"ask": ["mcp__a__die(code:1)"]}}).to_string());
    install(&home, CLAUDE, json!({"b": plain()}));
    home.write("team.json", file_of("", json!({"a": plain(), "z": plain()})).to_string());
    let again = |more: &[&str]| home.done(&[&["install", "--host", "claude-code", "--yes"], more].concat());
    assert_has(&again(&["--config", "team.json"]), &["does not get the router's server a: the rule"]);
    assert_has(&again(&[]), &["does not get the router's server a", "installed already"]);
    assert_has(&again(&["--force", "a"]), &["because of --force, although the rule"]);
    assert_lacks(&home.read(CLAUDE.1), &["--without"]);
    assert_lacks(&again(&[]), &["does not get"]);
}

#[test]
fn install_names_each_other_entry_that_gets_the_new_servers() {
    let home = Home::empty();
    let unnamed = json!({"command": BINARY, "args": ["start", "--config", home.path(CONFIG)]});
    home.write(CLAUDE.1, file_of("", json!({"tool-guardian": unnamed})).to_string());
    assert_has(&install(&home, CURSOR, json!({"a": plain()})), &["Claude Code gets these servers too"]);
    assert_lacks(&install(&home, GEMINI, json!({"b": plain()})), &["Cursor gets"]);

    home.write("shop/.cursor/mcp.json", file_of("", json!({"c": plain()})).to_string());
    let mut in_project = home.command(&["plan", "--host", "cursor", "--scope", "project", "--config"]);
    let printed = in_project.arg(home.path(CONFIG)).current_dir(home.path("shop")).output().unwrap().stdout;
    assert_has(&String::from_utf8(printed).unwrap(), &["Cursor has this config in another scope too (user)"]);
}

#[test]
fn a_server_keeps_its_name_unless_the_client_would_get_it_twice() {
    let home = Home::empty();
    install(&home, CURSOR, json!({"a": plain()}));
    install(&home, GEMINI, json!({"prod": plain()}));
    assert_eq!(home.json(CONFIG)["mcpServers"]["prod"]["clients"], json!(["gemini"]));

    home.write(CONFIG, file_of("", json!({"a": plain()})).to_string());
    assert_has(&install(&home, CLAUDE, json!({"mine": plain()})), &["mine is the same as the router's server a"]);
}

#[test]
fn a_timeout_that_the_user_wrote_is_not_taken_for_a_default() {
    let own = || json!({"a": with(json!({"timeout": 300_000})), "b": plain()});
    let usual = || json!({"a": plain(), "b": plain()});
    for order in [[(CURSOR, usual()), (CLAUDE, own())], [(CLAUDE, own()), (CURSOR, usual())]] {
        let home = Home::empty();
        let [_, second] = order.map(|(client, servers)| install(&home, client, servers));
        assert_has(&second, &["a that differs in callTimeout", ": b."]);
        install(&home, GEMINI, json!({"b": plain()}));
        assert_eq!(home.json(GEMINI.1)["mcpServers"]["tool-guardian"]["timeout"], Value::Null);
    }
}

#[test]
fn rollback_keeps_an_entry_that_the_user_has_edited() {
    for edit in [json!({"env": {"V": "rotated"}}), json!({"description": "mine"})] {
        let home = Home::empty();
        install(&home, CURSOR, json!({"a": plain(), "b": plain()}));
        edit_config(&home, |servers| servers["a"] = merged(servers["a"].take(), edit.clone()));
        let edited = merged(home.json(CONFIG)["mcpServers"]["a"].take(), json!({"clients": []}));
        assert_has(&home.done(&["rollback", "--host", "cursor"]), &["keeps a, for no client"]);
        assert_eq!(home.json(CONFIG)["mcpServers"], json!({"a": edited}));
    }

    let home = Home::empty();
    install(&home, CURSOR, json!({"a": plain()}));
    edit_config(&home, |servers| servers["a"]["env"] = json!({"V": "rotated"}));
    install(&home, GEMINI, json!({}));
    for host in ["cursor", "gemini"] {
        home.done(&["rollback", "--host", host]);
    }
    assert_has(&home.read(CONFIG), &["rotated"]);
}

#[test]
fn a_replacement_keeps_the_guards_and_a_misspelled_list_of_clients_is_an_error() {
    let home = Home::empty();
    install(&home, CURSOR, json!({"a": with(json!({"excludeTools": ["die"]}))}));
    home.done(&["setup", "add", "a", "--replace", "--", "true"]);
    let expected = json!({"command": "true", "args": [], "clients": ["cursor"], "excludeTools": ["die"]});
    assert_eq!(home.json(CONFIG)["mcpServers"]["a"], expected);

    for key in ["client", "Clients"] {
        home.write(CONFIG, file_of("", json!({"a": with(json!({key: ["cursor"]}))})).to_string());
        let outcome = home.run(&["validate"]);
        assert_ne!(outcome.code, 0);
        assert_has(&(outcome.stdout + &outcome.stderr), &[key]);
    }
}
