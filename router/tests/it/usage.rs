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

#[test]
fn the_page_has_each_part_with_its_setting_and_keeps_the_logs_text_as_text() {
    let home = Home::with_servers(json!({"time": stub(json!("time")), "fetch": stub(json!("fetch"))}));
    home.done(&["--selftest"]);
    let call = |day: u32, server: &str, more: Value| {
        let row = json!({"kind": "router", "ts": format!("2020-01-0{day}T10:00:00"), "tool": "call_tool", "server": server, "target": "convert_time", "ms": 5});
        merged(row, more).to_string() + "\n"
    };
    let rows = [
        call(1, "time", json!({"original_chars": 41_000, "final_chars": 1_000, "spill_id": "sp_1"})),
        call(2, "", json!({"tool": "retrieve_spill", "final_chars": 8_000, "spill_id": "sp_1"})),
        call(2, "time", json!({"ok": false, "ms": 120_001})),
        call(3, "<script>alert(1)</script>", json!({"ts": "<b>"})),
    ];
    home.write(CALL_LOG, rows.concat());
    assert_has(&home.done(&["stats", "--html", "page.html"]), &["Wrote page.html"]);
    let page = home.read("page.html").replace("&quot;", "\"");
    assert_has(
        &page,
        &[
            "default-src 'none'",
            "in each day",
            ">10,000<",
            ">-2,000<",
            "about 8,000 tokens",
            "120,001 ms",
            "&lt;script&gt;",
        ],
    );
    let settings = [
        r#""callTimeout": 240"#,
        r#""lazy": true"#,
        r#""excludeTools": ["get_current_time"]"#,
        r#""disabled": true"#,
        r#""tools":{"time.convert_time":{"enabled":false}}"#,
    ];
    assert_has(&page, &settings);
    assert_lacks(&page, &["<script", "http:", "https:", "src="]);

    home.write(CALL_LOG, rows.concat().replace("41000", "11000"));
    home.done(&["stats", "--html", "page.html"]);
    assert_has(&home.read("page.html").replace("&quot;", "\""), &[r#""exempt_tools":["time.convert_time"]"#]);
}

#[test]
fn the_page_of_an_empty_log_says_so_and_never_replaces_the_config() {
    let home = Home::with_probe();
    home.done(&["stats", "--html", "page.html"]);
    assert_has(&home.read("page.html"), &["0 calls", "too early to say"]);
    assert_has(&home.run(&["stats", "--html", CONFIG]).stderr, &["would replace it"]);
    assert_has(&home.run(&["stats", "--html", "no/such/page.html"]).stderr, &["cannot write no/such/page.html"]);
}
