//! `setup import`, over each client's file as people save it.

use serde_json::{Value, json};

use crate::context::*;

#[cfg(target_os = "linux")]
const FILES: [(&str, &str); 12] = [
    (
        ".claude.json",
        r#"{"numStartups": 9, "mcpServers": {"code": {"type": "stdio", "command": "a", "args": ["${KEY:-x}", "pa$HOME"]},
        "tool-guardian": {"command": "/bin/tool-guardian"}}}"#,
    ),
    (
        ".codex/config.toml",
        "# mine\n[mcp_servers.codex]\ncommand = 'b'\nenv_vars = ['B_KEY']\nenabled_tools = ['read']\n\
        startup_timeout_ms = 2500\n[mcp_servers.web]\nurl = 'https://example.com/mcp'\nbearer_token_env_var = 'WEB'\nenabled = false\n",
    ),
    (
        ".config/Claude/claude_desktop_config.json",
        "\u{feff}{\r\n\"mcpServers\": {\"desktop\": {\"command\": \"c\", \"args\": [\"--token\", \"hunter2-secret\"]}}}\r\n",
    ),
    (
        ".cursor/mcp.json",
        r#"{"mcpServers": {"cursor": {"command": "d", "args": ["${userHome}/x", "${env:D}"]}, "desktop": {"command": "other"}}}"#,
    ),
    (
        ".config/opencode/opencode.jsonc",
        r#"{ // mine
        "mcp": {"open": {"type": "local", "command": ["e", "-v"], "environment": {"E": "{env:E}"}, "timeout": 3000, "enabled": false,},}}"#,
    ),
    (
        ".cline/data/settings/cline_mcp_settings.json",
        r#"{"mcpServers": {"cline": {"command": "f", "timeout": 60, "autoApprove": ["x"], "disabled": false}}}"#,
    ),
    (
        ".continue/config.yaml",
        "name: mine\nmcpServers:\n  - name: continue\n    command: g\n    env:\n      G: ${{ secrets.G }}\n  - uses: hub/block\n",
    ),
    (
        ".gemini/settings.json",
        r#"{"mcp": {"excluded": ["gemini"]}, "mcpServers": {"gemini": {"command": "h", "args": ["$H"], "timeout": 600000, "excludeTools": ["rm"]}}}"#,
    ),
    (
        ".config/Code/User/mcp.json",
        r#"{"servers": {"vscode": {"type": "stdio", "command": "i", "env": {"I": "${input:api-key}"}}}, /* kept */ "inputs": []}"#,
    ),
    (
        ".codeium/windsurf/mcp_config.json",
        r#"{"mcpServers": {"twin": {"command": "f", "args": [], "disabledTools": ["y"]}, "sse": {"serverUrl": "https://example.com/sse"}}}"#,
    ),
    (
        ".config/zed/settings.json",
        r#"{"context_servers": {"zed": {"command": {"path": "j", "args": ["1"]}}, "extension": {"settings": {}}}}"#,
    ),
    (".lmstudio/mcp.json", r#"{"mcpServers": {"broken": "#),
];

#[cfg(target_os = "linux")]
#[test]
fn every_client_is_found_and_a_second_run_adds_nothing() {
    let home = Home::empty();
    for (path, text) in FILES.iter() {
        home.write(path, text);
    }
    let output = home.run(&["setup", "import", "--yes"]);
    assert_eq!(output.code, 0, "{}", output.stderr);
    assert_lacks(&output.stdout, &["hunter2"]);
    let written = home.read(CONFIG);
    insta::assert_snapshot!(format!("{}\n{}", output.stdout, home.anonymous(&written)));
    assert_has(&home.run(&["setup", "import", "--yes"]).stdout, &["nothing new"]);
    assert_eq!(home.read(CONFIG), written);
    for (path, text) in FILES.iter() {
        assert_eq!(home.read(path), *text);
    }
}

#[test]
fn without_a_terminal_or_yes_nothing_is_written() {
    let home = Home::empty();
    home.write("servers.json", r#"{"mcpServers": {"a": {"command": "a"}}}"#);
    let output = home.run(&["setup", "import", "--from", "servers.json"]);
    assert_eq!(output.code, 2);
    assert_has(&output.stderr, &["--yes"]);
    assert!(!home.path(CONFIG).exists());
}

#[test]
fn what_was_text_in_the_client_stays_text_and_its_filters_hold() {
    let home = Home::empty();
    let server = merged(
        probe(json!({})),
        json!({"env": {"V": "pa$HOME"}, "disabledTools": ["die"], "includeTools": ["whoami", "die"]}),
    );
    home.write(".cursor/mcp.json", json!({"mcpServers": {"p": server}}).to_string());
    home.run(&["setup", "import", "--yes"]);
    let mut router = home.serve();
    assert_eq!(router.identity("p", "V")["value"], "pa$HOME");
    assert_has(&router.ok("list_capabilities", "{}"), &["1 tool"]);
}

#[test]
fn a_projects_servers_come_only_when_named() {
    let home = Home::empty();
    home.write(".vscode/mcp.json", r#"{"servers": {"a": {"command": "a", "args": ["${workspaceFolder}/x"]}}}"#);
    assert_has(&home.run(&["setup", "import", "--yes"]).stdout, &["skipped", "--from"]);
    home.run(&["setup", "import", "--yes", "--from", ".vscode/mcp.json", "--to", "own.json"]);
    let written: Value = serde_json::from_str(&home.anonymous(&home.read("own.json"))).unwrap();
    assert_eq!(
        written["mcpServers"]["a"],
        json!({"command": "a", "args": ["~/x"], "cwd": ".", "inheritEnv": "client", "callTimeout": 100_000})
    );
}
