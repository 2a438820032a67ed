//! `--bypass-summary` and `stats`.

use serde_json::{Value, json};

use crate::context::*;

const PYTHON_ROWS: &str = r#"{"kind": "session", "event": "start", "client": "idle", "ts": "2020-01-01T10:00:00", "session": "s1"}
{"kind": "router", "tool": "search_capabilities", "ok": true, "ts": "2020-01-01T10:01:00", "session": "s2"}
{"kind": "router", "tool": "call_to
{"kind": "bypass", "tool": "Bash", "server": "fs", "target": "read_text_file", "mode": "log", "session": "cc-a", "ts": "2020-01-01T10:02:00"}
"#;

#[test]
fn the_summary_reads_the_python_versions_rows_past_a_torn_one() {
    let home = Home::with_probe();
    home.write(CALL_LOG, PYTHON_ROWS);
    home.serve().run("p.echo", "{}");
    let summary = |args: &[&str]| home.run(&[&["--bypass-summary"], args].concat()).stdout;
    insta::assert_snapshot!(summary(&["--session", "all"]));
    assert_has(&summary(&[]), &["last 24 hours", "1 router call, 0 bypasses"]);
    assert_has(&summary(&["--session", "last"]), &["1 router call, 0 bypasses"]);
    assert_has(&summary(&["--session", "a"]), &["0 router calls, 1 bypass\n"]);
}

#[test]
fn stats_name_the_tool_whose_results_keep_being_retrieved() {
    let home = Home::with_probe();
    let mut router = home.serve();
    for bytes in 50_000..50_003 {
        let text = router.run("p.fill", json!({"bytes": bytes})).text();
        router.ok("retrieve_spill", json!({"id": id_in(&text)}));
    }
    router.relay(json!({"content": [], "isError": true}));
    drop(router);
    let stats: Value = serde_json::from_str(&home.run(&["stats", "--json"]).stdout).unwrap();
    assert_eq!(
        (&stats["most_used"][0], &stats["servers"][0]["failures"]),
        (&json!({"tool": "p.fill", "calls": 3}), &json!(1))
    );
    assert!(
        stats["result_tokens_saved"].as_i64() > Some(10_000) && stats["definition_tokens_saved_per_request"].is_i64()
    );
    assert_has(&home.run(&["stats"]).stdout, &["p.fill: 3 of 3", "exempt_tools"]);
}
