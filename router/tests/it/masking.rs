//! No command prints a value that may be secret, or a character that a terminal would obey or hide.
#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::context::*;

const ARGUMENTS: [&str; 6] = [
    "napi_CANARY1",
    r#"{"team":"a","apiKey":"CANARY\"2"}"#,
    "host=localhost password=CANARY3 dbname=d",
    "postgres://me:CANARY%404@localhost/db",
    "http://127.0.0.1/s/CANARY5/mcp?id=CANARY6",
    "${UNSET:-CANARY7}",
];

#[test]
fn what_a_server_repeats_of_its_entry_is_masked_unless_the_user_asks() {
    let script = r#"echo "usage: $* $V CANARY3 CANARY@4" >&2; exit 1"#;
    let program = Home::empty();
    let args = [&[program.write("fails.sh", script).to_str().unwrap()][..], &ARGUMENTS].concat().join("\n");
    let entry = json!({"command": "sh", "args": Vec::from_iter(args.lines()), "env": {"V": "CANARY8"}});
    let home = Home::with_servers(json!({"s": entry})).env("TOOL_GUARDIAN_LOG", "log");
    assert_lacks(&(home.serve().run("s.any", "{}").text() + &home.read("log")), &["CANARY"]);
    for command in [&["doctor", "--json"][..], &["setup", "list", "--json"], &["--selftest", "--json"]] {
        let output = home.run(command);
        assert_has(&serde_json::from_str::<Value>(&output.stdout).unwrap().to_string(), &["***"]);
        assert_lacks(&(output.stdout + &output.stderr), &["CANARY"]);
        assert_has(&home.run(&[command, &["--show-secrets"]].concat()).stdout, &["napi_CANARY1"]);
    }
}

#[test]
fn a_plan_masks_values_however_their_file_writes_them() {
    let server =
        format!("\"command\": \"sh\", \"args\": [\"-c\", \"exec {BINARY} internal-stub time\", \"\\u0043ANARY1\"]");
    for (host, path, text) in [
        (
            "cursor",
            ".cursor/mcp.json",
            format!("{{\"apiKey\": \"CANARY2\", \"mcpServers\": {{\"s\": {{{server}}} /* \"K\": \"CANARY3\" */}}}}"),
        ),
        (
            "codex",
            ".codex/config.toml",
            format!(
                "[mcp_servers.s]\ncommand = '{BINARY}'\nargs = ['internal-stub', 'time'] # CANARY1\nenv.K = '''\nCANARY2\nCANARY3'''\n"
            ),
        ),
        (
            "continue",
            ".continue/config.yaml",
            format!(
                "mcpServers:\n  - name: s\n    command: {BINARY}\n    args: [internal-stub, time]\n    env:\n      K: >\n        CANARY1\n        CANARY2\n"
            ),
        ),
    ] {
        let home = Home::empty();
        home.write(path, text);
        assert_lacks(&home.done(&["plan", "--host", host]), &["ANARY"]);
        assert_has(&home.done(&["plan", "--host", host, "--show-secrets"]), &["CANARY1"]);
    }
}

#[test]
fn escape_codes_and_hidden_characters_are_spelled_out() {
    let odd = "a\u{1b}[2J\u{202e}\u{3164}\u{e0041}b";
    let catalogue =
        |description: &str| json!({"tools": [{"name": "t\u{200b}", "description": description, "inputSchema": {}}]});
    let home =
        Home::with_config(json!({"mcpServers": {"s": stub(json!("tools.json"))}, "tools": {"require_approval": true}}));
    home.write("tools.json", catalogue("plain").to_string());
    let mut printed = home.done(&["validate"]) + &home.done(&["search", "plain"]);
    home.write("tools.json", catalogue(odd).to_string());
    let shown = home.done(&["approve", "--yes"]);
    assert_has(&shown, &["001b", "202e", "3164", "e0041"]);
    let recorded = home.done(&["record", "s"]);
    assert_eq!(serde_json::from_str::<Value>(&recorded).unwrap()["tools"][0]["description"], odd);
    printed += &(shown + &recorded);
    assert_lacks(&printed, &["\u{1b}", "\u{202e}", "\u{3164}", "\u{e0041}", "\u{200b}"]);
}

#[test]
fn a_local_servers_error_and_a_recorded_command_are_masked_too() {
    let home = Home::with_servers(json!({"p": merged(probe(json!({})), json!({"env": {"V": "CANARY1"}}))}));
    let error = json!({"code": -32000, "message": "bad key CANARY1", "data": {"key": "CANARY1"}}).to_string();
    let reply = home.serve().run("p.raw", json!({"error": error})).line;
    assert!(reply.contains("bad key ***") && !reply.contains("CANARY"), "{reply}");
    let recorded = home.run(&["record", "s", "--", "sh", "-c", "echo usage $0 >&2", "CANARY2"]).stderr;
    assert_has(&recorded, &["usage ***"]);
}
