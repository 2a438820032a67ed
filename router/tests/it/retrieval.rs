//! `retrieve_spill` and `tool-guardian spill`.

use serde_json::{Value, json};
use tool_guardian_fixtures::captured;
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
fn max_chars_sets_the_size_of_a_page_up_to_its_limit() {
    let log = "é数 step done\n".repeat(10_000);
    let (mut router, id) = having_shortened(&log);
    let mut page = |more: Value| router.call("retrieve_spill", merged(json!({"id": id}), more)).unwrap();
    assert_has(&page(json!({})).text(), &["lines 1-250 of", "max_chars, up to 100,000"]);
    assert_eq!(page(json!({"max_chars": 52_000})).first_text(), "é数 step done\n".repeat(4_000));
    assert_has(&page(json!({"max_chars": 1e9})).text(), &["lines 1-7692 of", "limited to 100,000", "start_line=7693"]);
    assert_has(&page(json!({"max_chars": 4})).text(), &["é数 s\n[line 1 is cut"]);
    assert_has(&page(json!({"offset": 500})).text(), &["lines 1-250 of", "unknown field: offset"]);
    assert!(page(json!({"max_chars": "all"})).is_error());
}

#[test]
fn grep_gives_whole_records_unless_context_is_given() {
    let captured = |name: &str| captured::ALL.iter().find(|sample| sample.name == name).unwrap().text;
    let grep = |text: &str, arguments: Value| {
        let (mut router, id) = having_shortened(text);
        router.call("retrieve_spill", merged(json!({"id": id}), arguments)).unwrap().first_text().to_owned()
    };
    let commit = grep(captured("git-log"), json!({"grep": r"#150\)"}));
    assert!(
        commit.starts_with("901- commit ") && commit.contains("- Author: ") && commit.lines().count() == 6,
        "{commit}"
    );
    assert_eq!(grep(captured("git-log"), json!({"grep": r"#150\)", "context": 0})).lines().count(), 1);
    assert_eq!(grep(&build_log(1), json!({"grep": "linker", "context": 7})).lines().count(), 15);
    let row = grep(captured("sqlite-rows"), json!({"grep": "it's late"}));
    assert!(row.contains(": {'id': 1077, ") && row.ends_with("late\"}"), "{row}");

    let by_name: serde_json::Map<_, _> =
        (0..900).map(|at| (format!("p{at}"), json!({"owners": [{"n": format!("o{at}")}]}))).collect();
    assert!(
        grep(&json!(by_name).to_string(), json!({"grep": "o77\""})).ends_with(r#": {"p77":{"owners":[{"n":"o77"}]}}"#)
    );
    let csv = format!("id,note\n{}7,\"two\nneedle\"\n", "1,plain words here\n".repeat(2_000));
    assert_eq!(grep(&csv, json!({"grep": "needle"})), "1- id,note\n--\n2002- 7,\"two\n2003: needle\"");

    let planted = tables::table(Format::Nested, 400, Oddity::Failed, 1);
    let row: Value =
        serde_json::from_str(grep(&planted.text, json!({"grep": "failed"})).split_once(": ").unwrap().1).unwrap();
    assert_eq!(row["id"], planted.answer);
}

#[test]
fn the_pages_of_a_search_reach_every_record_of_one_long_line() {
    let (mut router, id) = having_shortened(&tables::table(Format::Array, 400, Oddity::Failed, 1).text);
    let (mut rows, mut start) = (Vec::new(), Some("1".to_owned()));
    while let Some(line) = start {
        let page = router.call("retrieve_spill", json!({"id": id, "grep": "parcel", "start_line": line})).unwrap();
        rows.extend(page.first_text().lines().map(str::to_owned));
        start = page.texts()[1].split_once("start_line=").map(|(_, rest)| rest.split(']').next().unwrap().to_owned());
    }
    assert_eq!(rows.len(), 400);
}

#[test]
fn read_result_takes_lines_and_filters_and_refuses_what_it_does_not_know() {
    let planted = tables::table(Format::Lines, 400, Oddity::Failed, 1);
    let mut router = Home::with_probe().serve_with(&["start"], json!({}));
    let id = ids(&router.relay(text_result(&planted.text)).text()).remove(0);
    let mut read = |more: Value| router.call("read_result", merged(json!({"result_ref": id}), more)).unwrap();
    assert_eq!(read(json!({"start_line": 400})).first_text().trim_end(), planted.text.lines().last().unwrap());
    assert_eq!(read(json!({"select": r#".[]|select(.status=="failed").id"#})).first_text(), planted.answer);
    assert_eq!(read(json!({"max_chars": 30_000})).texts(), [&planted.text[..30_000], r#"{"next_cursor":30000}"#]);
    assert!(read(json!({"query": "north shipped", "max_chars": 9_000})).text().matches("[around line").count() > 3);
    for (wrong, said) in
        [(json!({"line": 7}), "unknown field: line"), (json!({"cursor": 9, "start_line": 2}), "together")]
    {
        let answer = read(wrong);
        assert!(answer.is_error() && answer.text().contains(said), "{}", answer.text());
    }
}

#[test]
fn select_is_suggested_for_data_alone() {
    let mut router = Home::with_probe().serve();
    assert_lacks(&router.relay(text_result(&build_log(1))).text(), &["select"]);
    assert_has(
        &router.relay(text_result(&tables::table(Format::Csv, 900, Oddity::Failed, 1).text)).text(),
        &["or select"],
    );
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

#[cfg(target_os = "linux")]
#[test]
fn select_works_after_an_upgrade_has_replaced_the_program() {
    let home = Home::with_probe();
    let original = std::path::Path::new(env!("CARGO_BIN_EXE_tool-guardian"));
    let link = original.with_file_name(format!("upgraded-{}", std::process::id()));
    std::fs::hard_link(original, &link).unwrap();
    let usual = home.command(&[]);
    let mut command = std::process::Command::new(&link);
    command.args(usual.get_args()).envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut client =
        tool_guardian_clients::Client::spawn(command.current_dir(usual.get_current_dir().unwrap())).unwrap();
    client.initialize("2025-06-18", &json!({})).unwrap();
    std::fs::remove_file(link).unwrap();
    home.write(".tool-guardian/spill/sp_0123456789ab.txt", "[1,2,3]");
    assert_eq!(
        client.call("retrieve_spill", json!({"id": "sp_0123456789ab", "select": "add"})).unwrap().first_text(),
        "6"
    );
}

#[test]
fn a_model_that_takes_a_retrieval_for_a_file_reader_is_told_so_before_anything_else() {
    let mut router = Home::with_probe().start("compact");
    let reply = router.refused("read_result", json!({"result_ref": "/work/notes.txt", "query": "code", "cursor": 0}));
    assert_has(&reply, &["no files", "use find_tool now"]);
}
