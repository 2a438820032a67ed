//! Listing, searching, describing and groups.

use serde_json::{Value, json};

use crate::context::*;

fn all_recorded() -> Router {
    let servers = recorded(tool_guardian_fixtures::names());
    let mut router =
        Home::with_config(json!({"mcpServers": servers, "toolGuardian": {"discoveryLimit": 1000}})).serve();
    // Under Wine, so many servers take longer to start than a lookup waits. Each poll counts towards the limit above.
    if cfg!(windows) {
        eventually("all have started", || !router.ok("list_capabilities", "{}").contains("STARTING"));
    }
    router
}

fn hits(router: &mut Router, arguments: Value) -> Vec<String> {
    let text = router.ok("search_capabilities", arguments);
    let names = text.lines().filter(|line| !line.starts_with(' ')).filter_map(|line| line.split(':').next());
    names.filter(|name| name.contains('.') && !name.contains(' ')).map(str::to_owned).collect()
}

#[test]
fn listings_of_the_recorded_servers() {
    let mut router = all_recorded();
    insta::assert_snapshot!("all_servers", router.ok("list_capabilities", "{}"));
    for server in ["everything", "filesystem", "notion"] {
        insta::assert_snapshot!(format!("list_{server}"), router.ok("list_capabilities", json!({"server": server})));
    }
}

#[test]
fn searches_of_the_recorded_servers() {
    let mut router = all_recorded();
    let queries =
        ["create a pull request", "take a screenshot", "what time is it in Tokyo", "read a txet file", "zzzz"];
    let replies =
        queries.map(|query| format!("> {query}\n{}", router.ok("search_capabilities", json!({"query": query}))));
    insta::assert_snapshot!(replies.join("\n\n"));
}

#[test]
fn an_exact_name_comes_first_and_server_and_limit_narrow_the_hits() {
    let mut router = all_recorded();
    assert_eq!(hits(&mut router, json!({"query": "get_issue"}))[0], "github.get_issue");
    assert_eq!(hits(&mut router, json!({"query": "create a pull request"}))[0], "github.create_pull_request");
    assert_eq!(hits(&mut router, json!({"query": "search_nodes", "server": "n8n-mcp"}))[0], "n8n-mcp.search_nodes");
    assert!(hits(&mut router, json!({"query": "list", "server": "git"})).iter().all(|hit| hit.starts_with("git.")));
    assert_eq!(hits(&mut router, json!({"query": "take a screnshot"}))[0], "chrome-devtools.take_screenshot");
    assert_eq!(hits(&mut router, json!({"query": "get"})).len(), 5);
    assert_eq!(hits(&mut router, json!({"query": "get", "limit": "2", "unknown": true})).len(), 2);
    assert_eq!(hits(&mut router, json!({"query": "get", "limit": 999})).len(), 25);
}

#[test]
fn configured_hints_lead_to_a_server() {
    let hinted = merged(stub(json!("time")), json!({"hints": ["jetlag"]}));
    let mut router = Home::with_servers(json!({"memory": stub(json!("memory")), "time": hinted})).serve();
    assert_eq!(hits(&mut router, json!({"query": "jetlag"})), ["time.get_current_time", "time.convert_time"]);
}

#[test]
fn describe_gives_every_argument_or_the_original_definition() {
    let definition = r#"{"name":"t","x-own":1.10,"inputSchema":{"type":"object"}}"#;
    let script = format!(r#"{{"catalogue":"notion","tools":[{definition}]}}"#);
    let mut router = Home::with_servers(json!({"notion": stub(json!(script))})).serve();
    insta::assert_snapshot!(router.ok("describe_tool", json!({"server": "notion", "tool": "API-post-page"})));
    let full = router.ok("describe_tool", json!({"tool": "notion.t", "detail": "full"}));
    assert_eq!(full.lines().next(), Some(definition));
}

#[test]
fn groups_follow_the_selectors_and_show_one_that_matches_nothing() {
    let groups = json!({"reading": ["filesystem.read_*", "memory.read_graph"], "clock": ["time", "tme.*"]});
    let home = Home::with_config(json!({"mcpServers": recorded(["filesystem", "memory", "time"]), "groups": groups}));
    let text = home.serve().ok("list_groups_with_costs", "{}");
    assert_has(&text, &["reading: 5 tools, ~", "clock: 2 tools, ~", "match nothing: tme.*", "other: 18 tools, ~"]);
}

#[test]
fn the_eighth_look_up_without_a_call_gets_a_nudge_and_still_its_answer() {
    let mut router = Home::with_probe().serve();
    let replies: Vec<_> = (0..8).map(|_| router.ok("search_capabilities", json!({"query": "echo"}))).collect();
    assert_lacks(&replies[6], &["NOTE"]);
    assert_has(&replies[7], &["p.echo", "8 look-ups and no call"]);
    router.run("echo", "{}");
    assert_lacks(&router.ok("search_capabilities", json!({"query": "echo"})), &["NOTE"]);
}

#[test]
fn every_reply_ends_with_a_next_step_in_words_unless_hints_are_off() {
    let requests = [
        ("list_capabilities", json!({})),
        ("list_capabilities", json!({"server": "nobody"})),
        ("search_capabilities", json!({"query": "echo"})),
        ("describe_tool", json!({"server": "p", "tool": "echo"})),
        ("list_groups_with_costs", json!({})),
        ("call_tool", json!({"tool": "echo"})),
        ("call_tool", json!({"tool": "ecko"})),
    ];
    let home = Home::with_probe();
    let (mut hinting, mut silent) = (home.serve(), home.env("TOOL_GUARDIAN_HINTS", 0).serve());
    for (tool, arguments) in requests {
        let text = hinting.call(tool, &arguments).unwrap().text();
        let last = text.lines().last().unwrap();
        assert!(last.starts_with("NEXT STEP: ") && !last.contains(['(', '{', '=']), "{last}");
        assert_lacks(&silent.call(tool, &arguments).unwrap().text(), &["NEXT STEP"]);
    }
}

#[test]
fn a_capped_listing_says_how_many_tools_it_left_out() {
    let home = Home::with_servers(recorded(["github"])).env("TOOL_GUARDIAN_PRESET", "small");
    let text = home.serve().ok("list_capabilities", json!({"name": "github"}));
    assert!(text.len() < 1_700, "{text}");
    assert_has(&text, &["more tools not shown"]);
}

#[test]
fn pages_are_followed_however_the_last_cursor_looks() {
    for last_cursor in ["absent", "empty", "repeated", "endless"] {
        let server = stub(json!({"catalogue": "github", "page_size": 10, "last_cursor": last_cursor}));
        assert_has(
            &Home::with_servers(json!({"s": server})).serve().ok("list_capabilities", "{}"),
            &["s (OK, 26 tools)"],
        );
    }
}

#[test]
fn a_broken_tool_costs_only_itself() {
    let tools = json!([{"description": "no name"}, 7, {"name": "bare"}, {"name": "odd", "inputSchema": {"type": 5}}]);
    let mut router = Home::with_servers(json!({"p": probe(json!({"tools": tools}))})).serve();
    for tool in ["bare", "odd", "echo"] {
        assert_eq!(router.run(tool, r#"{"a":1}"#).first_text(), r#"{"a":1}"#);
    }
}

#[test]
fn a_call_that_names_no_tool_is_shown_those_that_its_words_fit_and_swapped_names_are_put_right() {
    let mut router = Home::with_servers(recorded(["playwright", "memory"])).serve();
    // There are no suggestions while a server is still starting, and a search waits for all of them.
    hits(&mut router, json!({"query": "graph"}));
    let args = json!({"url": "https://secret.test", "command": "browser_navigate"});
    for server in ["playwright", "acme"] {
        let reply = router.refused("call_tool", json!({"tool": "playwright", "server": server, "args": args}));
        assert_has(&reply, &["Not sent", "These may fit:\nplaywright.browser_navigate:", "args: url: string"]);
        assert_lacks(&reply, &["secret"]);
    }
    assert_has(&router.ok("call_tool", json!({"tool": "memory", "server": "read_graph"})), &["read_graph"]);
}

#[test]
fn a_new_tool_is_found_whether_or_not_its_server_announces_it() {
    let mut router = Home::with_probe().serve();
    router.tools();
    router.run("add_tool", json!({"name": "announced"}));
    router.incoming("notifications/tools/list_changed").unwrap();
    assert_has(&router.descriptions(), &["announced"]);
    assert_eq!(hits(&mut router, json!({"query": "announced"}))[0], "p.announced");
    router.run("add_tool", json!({"name": "quiet", "silently": true}));
    assert_eq!(router.run("p.quiet", "{}").first_text(), "{}");
}
