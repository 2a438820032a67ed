//! YAML, mcp-slim-guard's file, `init`, consent and `validate`.

use serde_json::json;

use crate::context::*;

fn slim_guard_file(more: &str) -> String {
    let server = probe(json!({"tools": [{"name": "rows_delete_all"}]}));
    format!(
        r#"version: 2
tools: {{allow: ["upstream_*"], deny: ["*_delete_*"]}}
ssrf: {{mode: off, block_private_ips: true, allow_domains: [], block_domains: []}}
rate_limit: {{default: "60/min"}}
injection_detection: {{enabled: true, sensitivity: medium, mode: block}}
audit: {{output: file, filePath: audit.log}}
servers:
  upstream: {server}
{more}"#
    )
}

#[test]
fn validate_reads_mcp_slim_guards_file_and_lists_its_decisions_without_a_call() {
    let home = Home::empty();
    let text = format!("\u{feff}{}", slim_guard_file("").replace('\n', "\r\n"));
    home.write("guard.yml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let output = home.run(&["validate", "--config", "guard.yml"]);
    assert_eq!(output.code, 0, "{}", output.stderr);
    assert_has(
        &output.stdout,
        &[
            "13 allowed, 1 denied",
            "allowed  upstream.echo",
            "denied   upstream.rows_delete_all",
            "injection_detection (block), rate_limit, audit",
        ],
    );
    assert!(home.journal("tools/call").is_empty());
}

#[test]
fn a_mistake_in_a_policy_is_an_error_and_starts_no_server() {
    let file = slim_guard_file("");
    let mistakes = [
        (file.replace("version: 2", "version: 1"), "line 1: version 1"),
        (slim_guard_file("compressor: {enabled: true}"), "Remove the block"),
        (file.replace("ssrf:", "srrf:"), "line 3: \"srrf\" is not a policy block"),
        (file.replace("deny:", "denny:"), "unknown field `denny`"),
        (file.replace("mode: block", "mode: blok"), "injection_detection.mode: unknown variant `blok`"),
        (file.replace("60/min", "60 a minute"), "such as \"60/min\""),
        (file.replace("*_delete_*", "[delete"), "tools.deny"),
        (file.replace(r#"["*_delete_*"]"#, "\"*_delete_*\""), "tools.deny"),
        (slim_guard_file("tools: {}"), "Merge the two"),
        (slim_guard_file("  other: {command: x, tools: {deny: [a]}}"), "inside the server other"),
    ];
    let in_json = [
        r#""rateLimit": {}"#,
        r#""toolGuardian": {"ssrf": {}}"#,
        r#""deny": []"#,
        r#""tools": {"deny": ["a"], "deny": []}"#,
    ];
    let in_json = in_json.map(|member| {
        ("c.json", format!(r#"{{"mcpServers": {{"p": {}}}, {member}}}"#, probe(json!({}))), "c.json, line 1")
    });
    for (name, text, cause) in mistakes.map(|(text, cause)| ("c.yml", text, cause)).into_iter().chain(in_json) {
        let home = Home::empty();
        home.write(name, text);
        let output = home.run(&["validate", "--config", name]);
        assert_eq!(output.code, 2, "{cause}");
        assert_has(&output.stderr, &[cause]);
        assert_has(
            &home.serve_with(&["start", "--config", name], json!({})).refused("find_tool", json!({"query": "echo"})),
            &[cause],
        );
        assert!(home.journal("initialize").is_empty());
    }
}

#[test]
fn without_consent_start_runs_no_server_at_all_until_init_adopts_the_file() {
    for name in ["mcp-slim-guard.yml", "tool-guardian.yml"] {
        let home = Home::with_probe();
        home.write(name, slim_guard_file(""));
        for mode in MODES {
            assert_has(&home.start(mode).descriptions(), &["tool-guardian init", "--config"]);
        }
        assert!(home.journal("initialize").is_empty());
        assert_has(&home.run(&["init"]).stdout, &["Adopted", "upstream"]);
        assert_eq!(home.read(name), slim_guard_file(""));
        assert_has(&home.start("compact").use_tool("upstream", "rows_delete_all", "{}").text(), &["tools.deny"]);

        home.write(name, slim_guard_file("").replace("60/min", "9/min"));
        assert_eq!(home.run(&["validate"]).code, 0);
        home.write(name, slim_guard_file("  added: {command: anything}"));
        assert_has(&home.start("compact").descriptions(), &["tool-guardian init"]);
    }
}

#[test]
fn init_carries_a_projects_servers_unchanged_into_a_file_whose_examples_work() {
    let home = Home::empty();
    assert_eq!(home.run(&["init"]).code, 2);
    let awkward = "no: #\"${UNSET}\" \\ é\n*x";
    let server = merged(probe(json!({})), json!({"env": {"ODD": awkward, "NO": "007"}}));
    home.write(
        ".mcp.json",
        json!({"mcpServers": {"a: b": server, "guardian": {"command": "tool-guardian"}}}).to_string(),
    );
    assert_eq!(home.run(&["init"]).code, 0);
    let mut router = home.serve();
    assert_eq!([&router.identity("a: b", "ODD")["value"], &router.identity("a: b", "NO")["value"]], [awkward, "007"]);

    let written = home.read("tool-guardian.yml");
    let is_example = |line: &str| line.starts_with("#  ") || line.starts_with('#') && line.ends_with(':');
    home.write(
        "tool-guardian.yml",
        written
            .lines()
            .map(|line| format!("{}\n", if is_example(line) { &line[2..] } else { line }))
            .collect::<String>(),
    );
    assert_has(
        &home.run(&["validate"]).stdout,
        &["ssrf (block), injection_detection (log), rate_limit, audit", "\"*delete*\" in tools.deny matches no tool"],
    );
}
