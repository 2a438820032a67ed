//! `plan`, `install`, `verify` and `rollback`, over each host's file as people save it.
#![cfg(target_os = "linux")]

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::context::*;

const STANDARD: &str = "{\n  // my servers\n  \"mcpServers\": {\n    \"git\": {\"command\": \"BIN\", \"args\": [\"internal-stub\", \"git\"], \"env\": {\"K\": \"${env:GIT_KEY}\", \"P\": \"hunter2-secret\"}},\n    \"gone\": {\"command\": \"no-such-program\"},\n  },\n  \"theme\": \"dark\"\n}\n";

const HOSTS: [(&str, &str, &str); 9] = [
    (
        "claude-code",
        ".claude.json",
        r#"{"numStartups":9,"mcpServers":{"git":{"type":"stdio","command":"BIN","args":["internal-stub","git"]}}}"#,
    ),
    (
        "codex",
        ".codex/config.toml",
        "model = 'm' # mine\r\n\r\n# my servers\r\n[mcp_servers.git]\r\ncommand = 'BIN'\r\nargs = ['internal-stub', 'git']\r\nenv_vars = ['GIT_KEY']\r\ndisabled_tools = ['git_reset']\r\n\r\n[tui]\r\ntheme = 'dark'\r\n",
    ),
    (
        "claude-desktop",
        ".config/Claude/claude_desktop_config.json",
        "\u{feff}{\r\n\t\"mcpServers\": {\r\n\t\t\"git\": {\"command\": \"BIN\", \"args\": [\"internal-stub\", \"git\"]}\r\n\t}\r\n}",
    ),
    ("cursor", ".cursor/mcp.json", STANDARD),
    (
        "opencode",
        ".config/opencode/opencode.jsonc",
        "{\n  // my servers\n  \"mcp\": {\n    \"git\": {\"type\": \"local\", \"command\": [\"BIN\", \"internal-stub\", \"git\"]}\n  },\n  \"permission\": {\"git_git_diff*\": \"deny\", \"git_git_diff\": \"allow\"}\n}\n",
    ),
    ("cline", ".cline/data/settings/cline_mcp_settings.json", STANDARD),
    (
        "continue",
        ".continue/config.yaml",
        "name: mine\n# my servers\nmcpServers:\n  - name: git\n    command: BIN\n    args:\n      - internal-stub\n      - git\n  - uses: hub/block\nrules: [] # none\n",
    ),
    ("gemini", ".gemini/settings.json", STANDARD),
    (
        "vscode",
        ".config/Code/User/mcp.json",
        "{\n\t\"servers\": {\n\t\t\"git\": {\"command\": \"BIN\", \"args\": [\"internal-stub\", \"git\"]},\n\t\t// needs a key\n\t\t\"paid\": {\"command\": \"x\", \"env\": {\"K\": \"${input:key}\"}}\n\t}\n}",
    ),
];

fn home_with(path: &str, text: &str) -> (Home, String) {
    let (home, text) = (Home::empty().env("GIT_KEY", "key"), text.replace("BIN", BINARY));
    home.write(path, &text);
    (home, text)
}

#[test]
fn each_host_is_planned_installed_verified_and_restored() {
    for (host, path, text) in HOSTS {
        let (home, original) = home_with(path, text);
        let plan = home.done(&["plan", "--host", host]);
        assert!(!home.path(".tool-guardian").exists() && home.read(path) == original, "{host}");
        assert_lacks(&plan, &["hunter2"]);

        home.done(&["install", "--host", host, "--yes"]);
        let installed = home.read(path);
        insta::assert_snapshot!(host, format!("{plan}\n{}", home.anonymous(&installed)).replace('\r', ""));
        assert_eq!(
            (installed.contains('\r'), installed.contains('\u{feff}')),
            (original.contains('\r'), original.contains('\u{feff}'))
        );
        assert!(home.path(".tool-guardian/cache").exists());
        assert_has(&home.done(&["setup", "install", "--host", host, "--yes"]), &["installed already"]);

        let files = home.stored_files();
        assert_has(&home.done(&["verify", "--host", host]), &["handshake", "server git"]);
        assert_eq!((home.stored_files(), home.read(path)), (files, installed));
        home.done(&["rollback", "--host", host]);
        assert_eq!(home.read(path), original, "{host}");
        assert_eq!(home.run(&["verify", "--host", host]).code, 1);
    }
}

#[test]
fn claude_codes_denials_stay_in_force_and_its_other_rules_get_a_hook() {
    let (home, _) = home_with(HOSTS[0].1, HOSTS[0].2);
    let settings =
        json!({"permissions": {"deny": ["mcp__git__git_reset", "Bash(rm:*)"], "allow": ["mcp__git"]}}).to_string();
    home.write(".claude/settings.json", &settings);
    assert_has(
        &home.done(&["install", "--host", "claude-code", "--hook", "--yes"]),
        &["git.git_reset", "A hook applies", "defers"],
    );
    assert_has(&home.read(".claude/settings.json"), &["PreToolUse", "--hook-pretooluse"]);
    assert_has(&home.serve().run("git.git_reset", r#"{"repo_path":"."}"#).text(), &["tools.deny"]);
    home.done(&["rollback", "--host", "claude-code"]);
    assert_eq!(home.read(".claude/settings.json"), settings);
}

#[test]
fn a_projects_servers_get_a_config_of_their_own() {
    let (home, _) = home_with(".mcp.json", HOSTS[0].2);
    home.done(&["install", "--host", "claude-code", "--scope", "project", "--yes"]);
    assert_has(&home.read(".mcp.json"), &[".tool-guardian/projects/"]);
    assert!(!home.path(CONFIG).exists());
    home.done(&["verify", "--host", "claude-code", "--scope", "project"]);
}

#[test]
fn a_link_and_its_permissions_stay() {
    let (home, _) = home_with("dotfiles/cursor.json", STANDARD);
    std::fs::set_permissions(home.path("dotfiles/cursor.json"), PermissionsExt::from_mode(0o640)).unwrap();
    std::fs::create_dir(home.path(".cursor")).unwrap();
    std::os::unix::fs::symlink("../dotfiles/cursor.json", home.path(".cursor/mcp.json")).unwrap();
    home.done(&["install", "--host", "cursor", "--yes"]);
    assert!(home.path(".cursor/mcp.json").is_symlink() && home.read("dotfiles/cursor.json").contains("--mode"));
    assert_eq!(home.path(".cursor/mcp.json").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    home.assert_files_are_private();
}

#[test]
fn rollback_keeps_later_changes_and_refuses_an_edited_entry() {
    let (home, original) = home_with(HOSTS[0].1, HOSTS[0].2);
    home.done(&["install", "--host", "claude-code", "--yes"]);
    let later = home.read(".claude.json").replace(":9", ":10");

    home.write(".claude.json", later.replace("native", "extreme"));
    let refused = home.run(&["rollback", "--host", "claude-code"]);
    assert_has(&refused.stderr, &["mcpServers.tool-guardian", "fix:"]);
    assert!(refused.code == 1 && home.read(".claude.json").contains("extreme") && home.path(CONFIG).exists());

    home.write(".claude.json", later);
    home.done(&["rollback", "--host", "claude-code"]);
    let data = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(data(&home.read(".claude.json")), data(&original.replace(":9", ":10")));
}

#[test]
fn nothing_is_written_without_an_answer_or_over_a_broken_file() {
    for (text, args, cause) in [(STANDARD, &[][..], "--yes"), ("{\"mcpServers\": {\n", &["--yes"], "line")] {
        let (home, original) = home_with(".cursor/mcp.json", text);
        let output = home.run(&[&["install", "--host", "cursor"], args].concat());
        assert_has(&output.stderr, &[cause]);
        assert!(output.code == 2 && home.read(".cursor/mcp.json") == original && !home.path(".tool-guardian").exists());
    }
}

#[test]
fn a_long_timeout_and_a_secret_in_the_env_file_move_with_their_server() {
    let (home, _) = home_with(
        HOSTS[1].1,
        "[mcp_servers.git]\ncommand = 'BIN'\nargs = ['internal-stub', 'git']\ntool_timeout_sec = 900\n",
    );
    home.done(&["install", "--host", "codex", "--yes"]);
    assert_has(&home.read(HOSTS[1].1), &["tool-guardian]", "tool_timeout_sec = 900"]);

    let server = json!({"command": "BIN", "args": ["internal-stub", "git"], "env": {"K": "${input:key}"}});
    let (home, _) = home_with(HOSTS[8].1, &json!({"servers": {"paid": server}}).to_string());
    home.write(".tool-guardian/.env", "key=abc");
    assert_has(&home.done(&["plan", "--host", "vscode"]), &["mode native: paid."]);
}

#[test]
fn the_hook_knows_the_users_tools_after_a_projects_router_has_started() {
    let (home, _) = home_with(HOSTS[0].1, HOSTS[0].2);
    home.done(&["install", "--host", "claude-code", "--yes"]);
    home.write(".mcp.json", json!({"mcpServers": recorded(["memory"])}).to_string());
    home.done(&["install", "--host", "claude-code", "--scope", "project", "--yes"]);
    for (command, is_denied) in [("git_status", true), ("read_graph", true), ("git_status() { git status; }", false)] {
        let event = home.write("event", json!({"tool_name": "Bash", "tool_input": {"command": command}}).to_string());
        let hook =
            home.command(&["--hook-pretooluse", "--mode", "deny"]).stdin(std::fs::File::open(event).unwrap()).output();
        assert_eq!(!hook.unwrap().stdout.is_empty(), is_denied, "{command}");
    }
}
