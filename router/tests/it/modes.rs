//! The five ways to show the tools.

use serde_json::{Value, json};
use tool_guardian_fixtures::generated::tables::{self, Format, Oddity};
use tool_guardian_fixtures::{Recording, SEVEN};

use crate::context::*;
use crate::shortening::{build_log, ids, text_result};

fn names(router: &mut Router) -> Vec<String> {
    router.tools().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn start_is_compact_and_names_the_seven_within_230_tokens() {
    let home = Home::empty();
    let report = parsed(&home.run(&["start", "--selftest", "--json", "--demo"]).stdout);
    assert!(report["mode"] == "compact" && report["router_tokens"].as_u64().unwrap() <= 230, "{report}");
    let mut router = home.serve_with(&["start", "--demo"], json!({}));
    assert_has(&router.descriptions(), &SEVEN);
    insta::assert_snapshot!(router.tools().iter().map(|tool| format!("{tool}\n")).collect::<String>());
}

#[test]
fn find_tool_gives_three_whole_schemas_and_the_servers_that_are_down() {
    let mut router = Home::with_servers(merged(recorded(["notion"]), json!({"gone": {"command": "no-such-program"}})))
        .start("compact");
    let found = parsed(&router.ok("find_tool", json!({"query": "API-post-page", "wait_for_previous": true})));
    let recording = Recording::named("notion").unwrap();
    let original =
        recording.definitions().into_iter().map(parsed).find(|tool| tool["name"] == "API-post-page").unwrap();
    let expected = json!({"tool_ref": "notion.API-post-page", "name": "API-post-page", "description": original["description"], "inputSchema": original["inputSchema"]});
    assert_eq!((&found["matches"][0], found["matches"].as_array().unwrap().len()), (&expected, 3));
    assert_eq!(found["unavailable"][0]["server"], "gone");

    router.ok("find_tool", json!({"query": "😀".repeat(256)}));
    for wrong in [json!({"query": "😀".repeat(257)}), json!({"query": "page", "limit": 9}), json!({})] {
        router.refused("find_tool", wrong);
    }
}

#[test]
fn a_result_of_8000_rows_among_100_tools_is_recovered_exactly_with_one_call() {
    let planted = tables::table(Format::Array, 8_000, Oddity::Failed, 1);
    for mode in MODES {
        let home = Home::with_servers(json!({"p": probe(json!({"generated_tools": 89}))}));
        let (path, mut router) = (home.write("rows.json", &planted.text), home.start(mode));
        let answer = router.use_tool("p", "file", json!({"path": path}));
        assert_has(answer.first_text(), &[&planted.answer]);
        assert!(answer.text().len() < 2_400);
        let id = ids(answer.first_text()).remove(0);
        let reads_chunks = names(&mut router).contains(&"read_result".to_owned());
        assert_has(answer.first_text(), &[if reads_chunks { "result_ref" } else { "retrieve_spill" }]);
        let joined = if reads_chunks { router.all_chunks(&id) } else { router.all_pages(&id) };
        assert!(joined == planted.text, "{mode}");
        assert_eq!(home.journal("tools/call").len(), 1);
    }
}

#[test]
fn each_mode_leaves_results_alone_up_to_its_own_size() {
    let log = build_log(1);
    for (mode, most) in [("compact", 12_000), ("native", 12_000), ("auto", 12_000), ("extreme", 2_400)] {
        let mut router = Home::with_probe().start(mode);
        let mut relay = |chars: usize| {
            router.use_tool("p", "raw", json!({"result": text_result(&log[..chars]).to_string()})).text()
        };
        assert_eq!(relay(most), log[..most], "{mode}");
        assert!(relay(most + 1).len() <= most / 2, "{mode}");
    }
}

#[test]
fn extreme_delivers_no_more_than_compact() {
    for text in [build_log(1), "row\tis fine\n".repeat(5_000), "x".repeat(60_000)] {
        let arguments = json!({"result": text_result(&text).to_string()});
        let [compact, extreme] = ["compact", "extreme"]
            .map(|mode| Home::with_probe().start(mode).use_tool("p", "raw", &arguments).text().len());
        assert!(extreme <= compact.min(2_400), "{extreme} and {compact}");
    }
}

#[test]
fn read_result_finds_at_most_three_snippets_and_refuses_a_wrong_cursor() {
    let mut router = Home::with_probe().start("compact");
    let original = "é".repeat(9_000) + &build_log(1);
    let id = ids(&router.use_tool("p", "raw", json!({"result": text_result(&original).to_string()})).text()).remove(0);
    assert_eq!(router.all_chunks(&id), original);
    assert_has(
        &router.ok("read_result", json!({"result_ref": id, "query": "why LINKER error"})),
        &["the linker gave up"],
    );
    let many = router.ok("read_result", json!({"result_ref": id, "query": "Compiling"}));
    assert!(many.matches("[around line").count() == 3 && many.len() < 2_500, "{many}");
    for wrong in
        [json!({"query": "a", "cursor": 0}), json!({"cursor": 1}), json!({"cursor": -4}), json!({"cursor": 9_999_999})]
    {
        router.refused("read_result", merged(json!({"result_ref": id}), wrong));
    }
}

#[test]
fn a_call_that_fails_validation_says_so_in_structured_content() {
    for mode in ["compact", "extreme", "native", "auto"] {
        let answer = Home::with_servers(recorded(["time"])).start(mode).use_tool(
            "time",
            "convert_time",
            json!({"time": {"a": "hunter2"}}),
        );
        let details = &answer.result()["structuredContent"];
        assert!(answer.is_error() && details["upstream_invoked"] == false, "{}", answer.line);
        assert_has(&details["problems"].to_string(), &["source_timezone is required", "time must be a string"]);
        assert_has(details["signature"].as_str().unwrap(), &["time: string"]);
        assert_lacks(&answer.line, &["hunter2"]);
    }
}

#[test]
fn native_shows_each_tool_as_its_server_defined_it_and_adds_nothing_to_results() {
    let mut router = Home::with_servers(merged(
        recorded(["memory", "n8n-mcp"]),
        json!({"p": probe(json!({"tools": [{"name": "bare"}]}))}),
    ))
    .start("native");
    let tools = router.tools();
    let mut original = parsed(Recording::named("memory").unwrap().definitions()[0]);
    original.as_object_mut().unwrap().shift_remove("outputSchema").unwrap();
    assert!(tools.contains(&original) && tools.iter().all(|tool| tool["inputSchema"]["type"] == "object"));
    assert_has(
        &names(&mut router).join(" "),
        &["read_result", " memory_search_nodes", " n8n-mcp_search_nodes", " read_graph"],
    );
    assert_has(&router.ok("memory_search_nodes", json!({"query": "a"})), &["search_nodes received"]);
    assert_eq!(
        router.ok("echo", r#"{"args":{"tool":"echo"},"wait_for_previous":true}"#),
        r#"{"args":{"tool":"echo"}}"#
    );
    assert_eq!(router.ok("raw", json!({"result": r#"{"content":[]}"#})), "");
    assert_lacks(&router.refused("ecko", "{}"), &["NEXT STEP"]);
}

#[test]
fn where_nothing_is_shortened_native_keeps_the_output_schema_and_what_it_requires() {
    let raw = json!({"name": "raw", "inputSchema": {"type": "object"}, "outputSchema": {"type": "object"}});
    let mut router =
        Home::with_servers(json!({"p": probe(json!({"tools": [raw]}))})).env("TOOL_GUARDIAN_LADDER", 0).start("native");
    assert_eq!(router.tools()[0], raw);
    let result = json!({"content": [], "structuredContent": {"n": 1}}).to_string();
    let third = (0..3).map(|_| router.call("raw", json!({"result": result})).unwrap()).last().unwrap();
    assert!(third.text().contains("WARNING") && third.result()["structuredContent"]["n"] == 1);
}

#[test]
fn native_waits_for_a_slow_server_and_names_one_that_is_still_missing() {
    let servers = json!({"slow": stub(json!({"catalogue": "time", "start_delay_ms": 2_500})), "stuck": stub(json!({"start_delay_ms": 60_000}))});
    let mut router = Home::with_servers(servers).start("native");
    assert_eq!(names(&mut router), ["read_result", "get_current_time", "convert_time"]);
    assert_has(&router.descriptions(), &["have not started: stuck"]);
}

#[test]
fn native_names_a_missing_server_whichever_of_its_own_tools_are_on() {
    let home =
        Home::with_servers(json!({"broken": stub(json!({"exit_code_at_start": 1}))})).env("TOOL_GUARDIAN_LADDER", 0);
    home.write("skills/a/SKILL.md", "Step one");
    for home in [home.env("TOOL_GUARDIAN_SKILLS", "skills"), home] {
        for flags in [&[][..], &["--scripts"]] {
            let mut router = home.serve_with(&[&["start", "--mode", "native"], flags].concat(), json!({}));
            assert_has(&router.descriptions(), &["have not started: broken"]);
        }
    }
}

#[test]
fn pinned_tools_stand_beside_the_routers_own() {
    let home =
        Home::with_config(json!({"mcpServers": recorded(["git", "time"]), "toolGuardian": {"pinned": ["time.get_*"]}}));
    for (mode, count) in [("router", 7), ("compact", 4)] {
        let mut router = home.start(mode);
        assert_eq!(
            (names(&mut router).len(), names(&mut router).pop().unwrap()),
            (count, "get_current_time".to_owned())
        );
        assert_has(&router.ok("get_current_time", json!({"timezone": "UTC"})), &["received"]);
    }
}

#[test]
fn auto_is_native_for_few_tools_and_otherwise_pins_the_most_used_within_the_budget() {
    let few = Home::with_servers(recorded(["time"]));
    assert_eq!(names(&mut few.start("auto")), ["read_result", "get_current_time", "convert_time"]);
    assert_has(
        &few.run(&["start", "--mode", "auto", "--selftest"]).stdout,
        &["auto chooses native", "with every tool loaded"],
    );

    let many = Home::with_servers(recorded(SEVEN));
    let mut first = many.start("auto");
    for number in 0..4 {
        first.run("everything.get-sum", json!({"a": number, "b": 1}));
        first.run(
            "sequentialthinking",
            json!({"thought": "t", "nextThoughtNeeded": true, "thoughtNumber": number + 1, "totalThoughts": 9}),
        );
    }
    assert_eq!(names(&mut first).len(), 6);
    assert_eq!(names(&mut many.start("auto"))[6..], ["get-sum"]);
    let report = parsed(&many.run(&["--selftest", "--json", "--mode", "auto"]).stdout);
    assert!(report["auto"]["mode"] == "router" && report["router_tokens"].as_u64().unwrap() <= 680, "{report}");
}

#[test]
fn only_read_only_tools_run_through_the_second_call_tool_or_with_read_only() {
    let home = Home::with_servers(recorded(["memory"]));
    let (reading, writing) =
        (json!({"tool": "read_graph"}), json!({"tool": "delete_entities", "args": {"entityNames": ["a"]}}));
    let mut both = home.serve_with(&["--read-only-call-tool"], json!({}));
    assert!(
        both.tools()
            .iter()
            .any(|tool| tool["name"] == "call_read_only_tool" && tool["annotations"]["readOnlyHint"] == true)
    );
    both.ok("call_read_only_tool", &reading);
    both.ok("call_tool", &writing);
    for call in [writing.clone(), json!({"tool": "call_tool", "args": writing})] {
        assert_has(&both.refused("call_read_only_tool", call), &["not annotated as read-only"]);
    }
    let mut only = home.serve_with(&["--read-only"], json!({}));
    assert_has(&only.ok("list_capabilities", "{}"), &["3 tools): read_graph, search_nodes, open_nodes"]);
    assert_has(&only.refused("call_tool", writing), &["read-only", "nothing was sent"]);
}
