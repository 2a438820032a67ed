//! A client's guards go on applying after `install`: in the router, or because their server stays in the client.
#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::context::*;
use crate::install_entries::{CLAUDE, CURSOR, GEMINI, OPENCODE, VSCODE, file_of};

const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const POLICY: &str = ".gemini/policies/mine.toml";

/// Returns a home in which the client has the servers `db` and `other`, `settings` in its own file, and one more file.
fn home_with((host, path): (&str, &str), settings: Value, (other_path, content): (&str, Value)) -> Home {
    let server = |names: &[&str]| {
        let tools = names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
        stub(json!({"tools": Vec::from_iter(tools)}))
    };
    let servers = json!({"db": server(&["read", "write.row", "drop"]), "other": server(&["look"])});
    let home = Home::empty();
    home.write(path, merged(file_of(host, servers), settings).to_string());
    home.write(other_path, content.as_str().map_or_else(|| content.to_string(), str::to_owned));
    home
}

fn hook(event: &str, matcher: &str) -> Value {
    json!({"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": "false"}]}]}})
}

fn rule(tool: &str, decision: &str, priority: u32) -> String {
    format!("[[rule]]\nmcpName = 'db'\ntoolName = '{tool}'\ndecision = '{decision}'\npriority = {priority}\n")
}

#[test]
fn denials_are_carried_by_the_clients_own_matching_and_priority() {
    let none = || ("unused", json!(""));
    let claude = |permissions: Value| (CLAUDE, json!({}), (CLAUDE_SETTINGS, json!({"permissions": permissions})));
    for ((client, settings, file), allowed) in [
        (
            claude(json!({"deny": ["mcp__*__write_*", "mcp__d", "Bash"], "allow": ["mcp__db__write_row"]})),
            "read drop look",
        ),
        (claude(json!({"deny": ["mcp__db"], "ask": ["mcp__*"]})), "look"),
        ((CLAUDE, json!({}), (CLAUDE_SETTINGS, hook("PreToolUse", "mcp__db|Bash"))), "read write.row drop look"),
        ((OPENCODE, json!({"tools": {"db_*": false}, "permission": {"db_read": "allow"}}), none()), "read look"),
        ((OPENCODE, json!({"permission": {"db_read": "allow", "db_*": "deny"}}), none()), "look"),
        ((OPENCODE, json!({"permission": {"db_drop": "deny", "*": "allow"}}), none()), "read write.row drop look"),
        ((GEMINI, json!({}), (POLICY, json!(rule("read", "allow", 2) + &rule("*", "deny", 1)))), "read look"),
        ((GEMINI, json!({"tools": {"exclude": ["drop"]}, "mcp": {"allowed": []}}), none()), "read write.row look"),
        (
            (CURSOR, json!({}), (".cursor/cli-config.json", json!({"permissions": {"deny": ["Mcp(*:drop)"]}}))),
            "read write.row look",
        ),
    ] {
        let case = format!("{settings} {file:?}");
        let home = home_with(client, settings, file);
        assert_has(&home.done(&["install", "--host", client.0, "--yes"]), &[": db, other."]);
        let listed = home.done(&["validate"]);
        let tools = listed.lines().filter_map(|line| Some(line.strip_prefix("  allowed  ")?.split_once('.')?.1));
        assert_eq!(Vec::from_iter(tools).join(" "), allowed, "{case}");
    }
}

#[test]
fn a_guard_that_cannot_be_carried_keeps_its_server_in_the_client() {
    let agent = |front: &str| json!(format!("---\ndescription: for this: that\n{front}\n---\nText."));
    let claude = |path, content| (CLAUDE, json!({}), (path, content));
    let claude_state = |project: Value| (CLAUDE, json!({"projects": {"/other": project}}), ("unused", json!("")));
    for ((client, settings, file), reason) in [
        (claude(CLAUDE_SETTINGS, hook("PreToolUse", "mcp__.*__write.*")), "a hook"),
        (claude(CLAUDE_SETTINGS, hook("PostToolUse", "Edit|mcp__db__drop")), "a hook"),
        ((OPENCODE, json!({"permission": {"db_drop": "ask"}}), ("unused", json!(""))), "the client asks"),
        (claude(CLAUDE_SETTINGS, json!({"permissions": {"deny": ["mcp__db__drop(table:users)"]}})), "the rule"),
        (claude(CLAUDE_SETTINGS, json!({"deniedMcpServers": [{"serverName": "db"}]})), "it is switched off"),
        (claude(".claude/agents/team/a.md", agent("disallowedTools: Write, mcp__db")), "the rule mcp__db of a"),
        (claude_state(json!({"disabledMcpServers": ["db"]})), "disabledMcpServers"),
        (claude_state(json!({"mcpServers": {"db": {"command": "read-only"}}})), "another entry"),
        (
            claude(".claude/.credentials.json", json!({"mcpOAuth": {"db|1": {"serverName": "db"}}})),
            "the client holds its login",
        ),
        (
            (OPENCODE, json!({}), (".config/opencode/agents/a.md", agent("tools:\n  '*_drop': false"))),
            "the rule *_drop of the agent a",
        ),
        ((OPENCODE, json!({}), ("opencode.json", json!({"permission": {"db_drop": "deny"}}))), "db_drop applies"),
        ((GEMINI, hook("BeforeTool", "drop"), ("unused", json!(""))), "a hook"),
        ((GEMINI, json!({}), (POLICY, json!(rule("drop", "deny", 1) + "argsPattern = 'users'"))), "the rule db.drop"),
        (
            (GEMINI, json!({}), (".gemini/mcp-server-enablement.json", json!({"db": {"enabled": false}}))),
            "it is switched off",
        ),
        (claude(".claude/agents/a.md", agent("tools: \"Read\", \"mcp__db__read\"")), "a file that cannot be parsed"),
        ((CURSOR, json!({}), (".cursor/hooks.json", hook("preToolUse", "MCP:drop"))), "a hook"),
        ((VSCODE, json!({}), (".github/agents/a.agent.md", agent("tools: ['db/read']"))), "the rule db/read"),
    ] {
        let printed = home_with(client, settings, file).done(&["plan", "--host", client.0]);
        assert_has(&printed, &[&format!("db stays where it is: {reason}"), ": other."]);
    }
}

#[test]
fn a_rule_that_asks_moves_with_its_server_unless_it_has_an_exception() {
    let rules = json!({"permissions": {"ask": ["mcp__db__d*"], "allow": ["mcp__db"]}});
    let home = home_with(CLAUDE, json!({}), (CLAUDE_SETTINGS, rules));
    assert_has(&home.done(&["install", "--host", "claude-code", "--yes"]), &["asks where the client did: db.d*."]);
    assert_has(&home.done(&["validate"]), &["asks     db.drop  (tools.ask)", "allowed  db.read"]);

    let entry = |name: &str, rules: &str| {
        format!("[mcp_servers.{name}]\ncommand = '{BINARY}'\nargs = ['internal-stub', '{name}']\n{rules}\n")
    };
    let asks_for_one = entry("git", "tools.git_reset.approval_mode = 'prompt'");
    let spares_one =
        entry("time", "default_tools_approval_mode = 'prompt'\ntools.convert_time.approval_mode = 'approve'");
    let home = Home::empty();
    home.write(".codex/config.toml", asks_for_one + &spares_one);
    let printed = home.done(&["install", "--host", "codex", "--yes"]);
    assert_has(&printed, &["did: git.git_reset.", "time stays where it is: the client asks"]);
}

#[test]
fn an_administrators_guard_cannot_be_forced_and_a_rule_against_the_router_stops_the_install() {
    let home = home_with(GEMINI, json!({}), ("system.json", hook("BeforeTool", "mcp_db_")));
    let home = home.env("GEMINI_CLI_SYSTEM_SETTINGS_PATH", home.path("system.json").display());
    assert_has(&home.done(&["plan", "--host", "gemini", "--force", "db"]), &["db stays where it is: a hook"]);

    let home = home_with(OPENCODE, json!({"permission": {"*": "deny", "db_*": "allow"}}), ("unused", json!("")));
    assert_has(&home.run(&["install", "--host", "opencode", "--yes"]).stderr, &["would shut out the router"]);
}

#[test]
fn an_import_carries_the_same_denials_and_leaves_out_what_a_hook_may_watch() {
    let settings =
        merged(hook("PreToolUse", "mcp__other__.*"), json!({"permissions": {"deny": ["mcp__db__write_row"]}}));
    let home = home_with(CLAUDE, json!({}), (CLAUDE_SETTINGS, settings));
    assert_has(&home.done(&["setup", "import", "--yes"]), &["other: left out: a hook"]);
    assert_has(&home.done(&["validate"]), &["denied   db.write.row"]);
}

#[test]
fn a_server_of_the_routers_config_offers_no_way_around_a_guard() {
    let home = home_with(CLAUDE, json!({}), (CLAUDE_SETTINGS, hook("PreToolUse", "mcp__db__.*")));
    let servers = home.json(CLAUDE.1);
    let offered = || home.done(&["verify", "--host", "claude-code"]);
    home.done(&["install", "--host", "claude-code", "--yes"]);
    home.write(CURSOR.1, servers.to_string());
    home.done(&["install", "--host", "cursor", "--yes"]);
    assert_has(&home.done(&["verify", "--host", "cursor"]), &["server db", "server other"]);
    assert_lacks(&offered(), &["server db"]);
    for host in ["claude-code", "cursor"] {
        home.done(&["rollback", "--host", host]);
    }

    // These entries are for every client.
    home.write(CONFIG, servers.to_string());
    home.write(CLAUDE.1, "{}");
    home.write(
        CLAUDE_SETTINGS,
        merged(home.json(CLAUDE_SETTINGS), json!({"permissions": {"deny": ["mcp__other__look"]}})).to_string(),
    );
    assert_has(
        &home.done(&["install", "--host", "claude-code", "--yes"]),
        &["does not get the router's server db: a hook"],
    );
    assert_has(&offered(), &["server other: 0 tools"]);
    assert_lacks(&offered(), &["server db"]);
}

#[test]
fn a_projects_server_that_was_passed_over_for_approval_stays() {
    let home = home_with(
        ("claude-code", ".mcp.json"),
        json!({}),
        (".claude/settings.local.json", json!({"enabledMcpjsonServers": ["other"]})),
    );
    let printed = home.done(&["install", "--host", "claude-code", "--scope", "project", "--yes"]);
    assert_has(&printed, &["db stays where it is: you have approved other", ": other."]);
}
