//! `select`, `grep` and `max_chars` on `call_tool`.

use serde_json::{Value, json};
use tool_guardian_clients::archive::find_id;

use crate::context::*;

fn rows() -> String {
    json!((1..=900).map(|id| json!({"id": id, "late": id == 7})).collect::<Vec<_>>()).to_string()
}

fn lines() -> String {
    (1..=3_000).map(|number| format!("line {number}\n")).collect()
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

/// Returns the call that makes the probe answer with `result`.
fn call(result: Value, filter: Value) -> Value {
    merged(json!({"tool_ref": "p.raw", "arguments": {"result": result.to_string()}}), filter)
}

#[test]
fn a_search_finds_a_row_whose_json_has_escapes_and_shows_a_selected_string_as_it_is() {
    let cities = text(r#"[{"city": "Paris"}, {"city": "K\u00f6ln"}]"#);
    let mut router = Home::with_probe().start("compact");
    let answer = router.call("call_tool", call(cities.clone(), json!({"grep": "Köln"}))).unwrap();
    assert_eq!(answer.first_text(), r#"1: {"city":"K\u00f6ln"}"#);
    let id = find_id(answer.texts()[1]).unwrap();
    assert_has(&router.ok("read_result", json!({"result_ref": id, "query": "Köln"})), &["Found in 1 place"]);
    let selected = router.call("call_tool", call(cities, json!({"select": ".[].city", "grep": "paris"}))).unwrap();
    assert_eq!(selected.first_text(), r#"1: "Paris""#);
}

#[test]
fn a_filter_gives_what_a_retrieval_would_in_every_mode_with_call_tool() {
    for (mode, retrieval) in [("router", "retrieve_spill"), ("compact", "read_result"), ("extreme", "read_result")] {
        let mut router = Home::with_probe().start(mode);
        for (original, filter) in [
            (rows(), json!({"select": "map(select(.late).id)"})),
            (rows(), json!({"select": ".[].id", "grep": "^77", "max_chars": 40})),
            (lines(), json!({"grep": "line 2999"})),
            (lines(), json!({"max_chars": 21})),
        ] {
            let answer = router.call("call_tool", call(text(&original), filter.clone())).unwrap();
            let (shown, closing) = (answer.first_text(), answer.texts()[1]);
            let id = find_id(closing).unwrap();
            let retrieved = router.call(retrieval, merged(json!({"id": id, "start_line": 1}), filter)).unwrap();
            assert_eq!(shown, retrieved.first_text());
            assert_eq!(router.home.read(&format!(".tool-guardian/spill/{id}.txt")), original);
            let left_out = tool_guardian_core::text::thousands(original.len() - shown.len());
            assert_has(closing, &[&format!("; {left_out} of "), retrieval, "$result"]);
            assert_lacks(closing, &["ask the same"]);
        }
        assert!(
            router.home.journal("tools/call").iter().all(|sent| !sent.contains("select") && !sent.contains("max_"))
        );
    }
}

#[test]
fn with_max_chars_alone_a_result_that_fits_comes_whole() {
    let mut router = Home::with_probe().serve();
    let result = merged(text(&lines()), json!({"structuredContent": {"lines": 3_000}}));
    let answer = router.call("call_tool", call(result, json!({"max_chars": lines().len()}))).unwrap();
    assert_eq!((answer.first_text(), &answer.result()["structuredContent"]["lines"]), (&*lines(), &json!(3_000)));
    assert_lacks(&answer.text(), &["sp_"]);
    let blank = json!({"select": "", "grep": null, "max_chars": 0});
    assert_has(&router.ok("call_tool", call(text(&lines()), blank)), &["[Shortened"]);
}

#[test]
fn a_filter_that_fails_says_that_the_tool_ran_and_gives_the_id() {
    let mut router = Home::with_probe().serve();
    for (original, filter, help) in [
        (rows(), json!({"select": ".rows[]"}), "[{id: number, late: boolean}]"),
        (rows(), json!({"max_chars": "many"}), "max_chars must be a number"),
        (lines(), json!({"select": ".a"}), "The result starts:\nline 1\n"),
        (
            "id,late\n".to_owned() + &"1,no\n".repeat(900),
            json!({"select": "split(\"x\")"}),
            "[{id: number, late: string}]",
        ),
        ("saved as 17".to_owned(), json!({"select": ".["}), "saved as 17"),
    ] {
        let reply = router.ok("call_tool", call(text(&original), filter));
        assert_has(&reply, &["p.raw did run", help]);
        assert_eq!(router.home.read(&format!(".tool-guardian/spill/{}.txt", find_id(&reply).unwrap())), original);
    }
    assert_eq!(router.home.journal("tools/call").len(), 5);
}

#[test]
fn a_filter_hides_no_failure_and_no_image_and_finds_structured_data() {
    let mut router = Home::with_probe().serve();
    let failed = |said: &str| call(merged(text(said), json!({"isError": true})), json!({"grep": "line 2999"}));
    assert_has(&router.refused("call_tool", failed("no such table")), &["no such table"]);
    assert_has(&router.refused("call_tool", failed(&lines())), &["2999: line 2999", "reports a failure"]);

    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    let result = json!({"content": [{"type": "text", "text": "It is warm."}, image], "structuredContent": {"c": 21}});
    let answer = router.call("call_tool", call(result, json!({"select": ".c"}))).unwrap();
    assert_eq!((answer.first_text(), &answer.result()["content"][1]), ("21", &image));
    assert!(answer.result().get("structuredContent").is_none());

    let wrapped = merged(text(r#"{"a":1}"#), json!({"structuredContent": {"result": {"a": 1}}}));
    for select in [".a", ".result.a"] {
        assert!(
            router.ok("call_tool", call(wrapped.clone(), json!({"select": select}))).starts_with("1\n"),
            "{select}"
        );
    }
    assert_has(&router.ok("call_tool", call(wrapped, json!({"select": ".b"}))), &["null\nThe result's shape: "]);
}

#[test]
fn nothing_is_filtered_out_of_a_result_that_cannot_be_archived() {
    let home = Home::with_probe().env("TOOL_GUARDIAN_SPILL_DIR", format!("{CONFIG}/spill"));
    let reply = home.serve().ok("call_tool", call(text(&lines()), json!({"grep": "line 5"})));
    assert_has(&reply, &[&lines(), "did run", "cannot be archived"]);
}

#[test]
fn a_flattened_argument_is_the_tools_and_another_filter_is_no_repeat() {
    let query = json!({"name": "query", "inputSchema": {"type": "object", "properties": {"select": {}}}});
    let mut router = Home::with_servers(json!({"p": probe(json!({"tools": [query]}))})).serve();
    let first_text = |router: &mut Router, call| router.call("call_tool", call).unwrap().first_text().to_owned();
    assert_eq!(first_text(&mut router, json!({"tool": "query", "select": ".a"})), r#"{"select":".a"}"#);
    for number in 0..6 {
        let call = json!({"tool": "query", "args": {"select": "id"}, "select": format!(".select + \"{number}\"")});
        assert_eq!(first_text(&mut router, call), format!("id{number}"));
    }
    let doubtful = router.ok("call_tool", json!({"tool": "query", "args": {"a": 1}, "select": ".a"}));
    assert_has(&doubtful, &["WARNING: select was taken as a filter"]);
    let nested = json!({"tool": "call_tool", "args": {"tool": "echo", "args": {"a": 5}}, "select": ".a"});
    assert_eq!(first_text(&mut router, nested), "5");
}
