//! `retrieve_spill` and `tool-guardian spill`.

use serde_json::json;
use tool_guardian_fixtures::generated::tables::{self, Format, Oddity};

use crate::context::*;
use crate::shortening::{build_log, ids, text_result};

fn having_shortened(text: &str) -> (Router, String) {
    let mut router = Home::with_probe().serve();
    let id = ids(&router.relay(text_result(text)).text()).remove(0);
    (router, id)
}

#[test]
fn following_the_pages_gives_every_byte_without_calling_the_server() {
    for original in [build_log(1), format!("first\r\n{}\nlast", "数é😀 ".repeat(9_000))] {
        let (mut router, id) = having_shortened(&original);
        assert_eq!(router.all_pages(&id), original);
        assert_eq!(router.home.journal("tools/call").len(), 1);
    }
}

#[test]
fn a_window_is_the_lines_asked_for_also_through_call_tool() {
    let log = build_log(1);
    let (mut router, id) = having_shortened(&log);
    let page = router.run("retrieve_spill", json!({"spill_id": id, "start_line": 10, "max_lines": 3}));
    assert_eq!(page.first_text(), log.split_inclusive('\n').skip(9).take(3).collect::<String>());
    assert_has(page.texts()[1], &["lines 10-12 of 3000", "start_line=13"]);
    assert_has(&router.refused("retrieve_spill", json!({"id": id, "start_line": 3001})), &["only 3,000 lines"]);
}

#[test]
fn grep_numbers_its_matches_gives_context_and_takes_a_bad_regex_as_text() {
    let log: String =
        (1..=3_000).map(|number| format!("step {number} of sum(a{}\n", if number == 70 { "[" } else { ")" })).collect();
    let (mut router, id) = having_shortened(&log);
    let mut grep = |pattern: &str| router.ok("retrieve_spill", json!({"id": id, "grep": pattern}));
    assert_has(
        &grep(r"^STEP 15\d\d of.*\)$"),
        &["1499- step 1499", "1500: step 1500", "1601- ", "100 of 100 matching lines"],
    );
    assert_has(
        &grep("sum(a["),
        &["68- step 68 of sum(a)\n69- step 69 of sum(a)\n70: step 70 of sum(a[\n71- ", "1 of 1 matching line"],
    );
    assert_has(&grep("sum(a)"), &["of 2,999 matching lines", "start_line="]);
    assert_has(&grep("absent"), &["No line matches"]);
}

#[test]
fn grep_finds_a_match_anywhere_in_one_huge_line() {
    let (mut router, id) = having_shortened(&format!("{}needle{}", "x".repeat(29_997), "y".repeat(90_000)));
    let found = router.ok("retrieve_spill", json!({"id": id, "grep": "needle"}));
    assert!(found.starts_with("10: …x") && found.contains("xneedley") && found.len() < 1_000, "{found}");
}

#[test]
fn select_filters_json_and_csv() {
    for format in [Format::Array, Format::Csv] {
        let planted = tables::table(format, 400, Oddity::Failed, 1);
        let (mut router, id) = having_shortened(&planted.text);
        let mut select = |filter: &str| router.call("retrieve_spill", json!({"id": id, "select": filter})).unwrap();
        assert_eq!(select(r#"map(select(.status=="failed"))|length"#).first_text(), "1");
        assert_eq!(select(r#".[]|select(.status=="failed").id"#).first_text(), planted.answer);
        assert_has(select(".[]").texts()[1], &["of 400", "start_line="]);
        assert_has(&select("map(status").text(), &["not a valid jq filter"]);
    }
}

#[test]
fn a_filter_without_end_is_stopped_and_stalls_nothing() {
    let (mut router, id) = having_shortened(&tables::table(Format::Array, 400, Oddity::Failed, 1).text);
    let endless = router.send_call("retrieve_spill", json!({"id": id, "select": "def f: f; f"})).unwrap();
    assert!(!router.run("echo", "{}").is_error());
    assert_has(
        &router.refused("retrieve_spill", json!({"id": id, "select": r#""x" | last(recurse(. + .))"#})),
        &["was stopped"],
    );
    assert_has(&router.response(endless).unwrap().text(), &["was stopped"]);
}

#[test]
fn an_id_is_never_a_path() {
    let home = Home::with_probe();
    let private = home.write(".tool-guardian/private.txt", "hunter2");
    let mut router = home.serve();
    for id in [json!("../private"), json!(private.with_extension("")), json!("sp_/../../priv"), json!(null)] {
        assert_has(&router.refused("retrieve_spill", json!({"id": id})), &["no id"]);
    }
}

#[test]
fn an_entry_of_the_python_router_opens_and_a_person_can_list_show_and_prune() {
    let (home, id) = (Home::with_probe(), "sp_0123456789ab");
    home.write(&format!(".tool-guardian/spill/{id}.txt"), "één\r\ntwo");
    home.write(
        &format!(".tool-guardian/spill/{id}.json"),
        format!(r#"{{"id": "{id}", "tool": "bash", "rule": "shell", "chars": 8}}"#),
    );
    assert_eq!(home.serve().call("retrieve_spill", json!({"id": id})).unwrap().first_text(), "één\r\ntwo");
    assert_has(&home.run(&["spill", "list"]).stdout, &[id, "shell", "bash"]);
    assert_eq!(home.run(&["spill", "show", id]).stdout, "één\r\ntwo");
    assert_has(&home.run(&["spill", "prune"]).stdout, &["Removed 0 results", "1 left"]);
    assert_has(&home.run(&["spill", "prune", "--all"]).stdout, &["Removed 1 result", "0 left"]);
    assert_eq!((home.run(&["spill", "show", id]).code, home.run(&["spill", "show", "../x"]).code), (1, 2));
    assert_has(&Home::empty().run(&["spill", "list"]).stdout, &["is empty"]);
}
