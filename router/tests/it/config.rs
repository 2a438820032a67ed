//! Which config and `.env` are used, and how they are read.

use serde_json::{Value, json};

use crate::context::*;

fn config_naming(server: &str) -> String {
    json!({"mcpServers": {server: probe(json!({}))}}).to_string()
}

fn listing(home: &Home, args: &[&str]) -> String {
    home.anonymous(&home.serve_with(args, json!({})).call("list_capabilities", "{}").unwrap().text())
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_default_file() {
    let home = Home::with_config(config_naming("default"));
    home.write("variable.json", config_naming("variable"));
    home.write("flag.json", config_naming("flag"));
    assert_has(&listing(&home, &[]), &["default (OK"]);
    let home = home.env("TOOL_GUARDIAN_CONFIG", "variable.json");
    assert_has(&listing(&home, &[]), &["variable (OK"]);
    assert_has(&listing(&home, &["--config", "flag.json"]), &["flag (OK"]);
}

#[test]
fn a_project_config_loads_only_with_consent_which_a_found_dotenv_cannot_give() {
    let home = Home::with_config(config_naming("default"));
    home.write(".mcp.json", config_naming("project"));
    home.write(".env", "TOOL_GUARDIAN_PROJECT_CONFIG=1\nTOOL_GUARDIAN_CONFIG=.mcp.json\n");
    let output = home.run(&["--selftest"]);
    assert_has(
        &output.stderr,
        &["skipped ~/.mcp.json", "TOOL_GUARDIAN_PROJECT_CONFIG=1", "config: ~/.tool-guardian/mcp.json", ".env: ~/.env"],
    );
    assert_lacks(&output.stdout, &["project"]);
    assert_has(&listing(&home.env("TOOL_GUARDIAN_PROJECT_CONFIG", 1), &[]), &["project (OK"]);
    assert_has(&listing(&home, &["--env-file", ".env"]), &["project (OK"]);
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let text = format!("// mine\r\n{{\r\n\"servers\": {{\"café\": {}, /* last */}},\r\n}}\r\n", probe(json!({})));
    let marked = format!("\u{feff}{text}");
    let little: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<_> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.into_bytes(), marked.into_bytes(), little, big] {
        let home = Home::empty();
        home.write(CONFIG, bytes);
        assert_has(&listing(&home, &[]), &["café (OK"]);
    }
}

#[test]
fn a_broken_or_missing_config_fails_a_command_and_is_told_to_the_model() {
    let home = Home::empty();
    home.write("broken.json", "{\"mcpServers\": {\n\"a\": {}\n\"b\": {}}}");
    for (file, cause) in
        [("broken.json", "~/broken.json, line 2: Expected comma"), ("absent.json", "cannot read ~/absent.json")]
    {
        let output = home.run(&["--selftest", "--config", file]);
        assert_eq!(output.code, 2);
        assert_has(&output.stderr, &[cause]);
        let mut router = home.serve_with(&["--config", file], json!({}));
        assert_has(&home.anonymous(&router.descriptions()), &[cause]);
        assert_has(&home.anonymous(&router.refused("call_tool", json!({"tool": "a.b"}))), &[cause]);
    }
}

#[test]
fn a_wrong_disabled_or_own_entry_costs_only_itself() {
    let home = Home::with_servers(json!({
        "wrong": {"command": "x", "args": "not a list"},
        "off": merged(probe(json!({})), json!({"disabled": true})),
        "myself": {"command": BINARY},
        "python": {"command": "uvx", "args": ["tool-guardian"]},
        "p": probe(json!({})),
    }));
    let text = listing(&home, &[]);
    assert_has(&text, &["wrong is UNKNOWN", r#""args" must be a list"#, "p (OK"]);
    assert_lacks(&text, &["off (", "myself", "python"]);
}

#[test]
fn variables_expand_from_the_environment_and_then_from_dotenv() {
    let env = json!({"ALL": "${A} $B %A% ${env:B} ${NONE:-fallback} ${NONE}", "PORT": 8080});
    let home = Home::with_servers(json!({"p": merged(probe(json!({})), json!({"env": env, "cwd": "../work"}))}));
    home.write("work/file", "");
    home.write(".env", "A=from-file\nB=C:\\Users\\pa$$word\nTOOL_GUARDIAN_HINTS=0\n");
    let mut router = home.env("A", "real").env("INHERITED", "kept").serve();
    let identity = router.identity("p", "ALL");
    assert_eq!(identity["value"], r"real C:\Users\pa$$word real C:\Users\pa$$word fallback ${NONE}");
    assert!(identity["cwd"].as_str().unwrap().ends_with("work"));
    assert_eq!(router.identity("p", "PORT")["value"], "8080");
    assert_eq!(router.identity("p", "INHERITED")["value"], "kept");
    assert_lacks(&router.ok("list_capabilities", "{}"), &["NEXT STEP"]);
    eventually("the warning is printed", || router.stderr().contains("NONE is not set"));
}

#[test]
fn a_variable_beats_the_file_and_a_misspelt_setting_is_named() {
    let settings = json!({"descWords": 2, "descWrods": 9});
    let home = Home::with_config(json!({"mcpServers": recorded(["memory"]), "toolGuardian": settings}));
    let purpose = |home: &Home| home.serve().ok("search_capabilities", json!({"query": "read_graph", "limit": 1}));
    assert_has(&purpose(&home), &["Read the…"]);
    assert_has(&purpose(&home.env("TOOL_GUARDIAN_DESC_WORDS", 3)), &["Read the entire…"]);
    assert_has(&home.run(&["--selftest"]).stderr, &["toolGuardian.descWrods is not a setting"]);
}

#[test]
fn the_python_routers_state_file_keeps_what_it_held() {
    let home = Home::with_servers(recorded(["time"]));
    let sessions = json!([{"id": "s1", "groups": ["web"]}]);
    home.write(".tool-guardian/state.json", json!({"version": 1, "sessions": sessions}).to_string());
    home.serve().ok("list_capabilities", "{}");
    let state: Value = serde_json::from_str(&home.read(".tool-guardian/state.json")).unwrap();
    assert_eq!(state["sessions"], sessions);
    assert_eq!(state["catalogue"]["servers"], json!({"time": ["get_current_time", "convert_time"]}));
}

#[test]
fn a_slip_in_an_entry_is_named() {
    let entry =
        merged(stub(json!("time")), json!({"hint": "clock", "lazy": "maybe", "idleTimeout": "10m", "alwaysAllow": []}));
    let stderr = Home::with_servers(json!({"time": entry})).run(&["--selftest"]).stderr;
    assert_has(
        &stderr,
        &[
            "hint is ignored; did you mean hints?",
            "lazy is ignored: it must be true or false",
            "idleTimeout is ignored",
        ],
    );
    assert_lacks(&stderr, &["alwaysAllow"]);
}
