//! `tools.ask`, and the hook that applies Claude Code's rules to the tool inside a call.

use serde_json::{Value, json};

use crate::context::*;

fn server() -> Value {
    let marked = json!({"name": "marked", "inputSchema": {"type": "object"}, "_meta": {"anthropic/requiresUserInteraction": true}});
    let typed = json!({"name": "typed", "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}}});
    probe(json!({"tools": [marked, typed]}))
}

fn home() -> Home {
    let tools = json!({"ask": ["p.ech*", "typed"]});
    Home::with_config(json!({"mcpServers": {"p": server()}, "tools": tools, "toolGuardian": {"scripts": true}}))
}

fn sent(home: &Home) -> usize {
    home.journal("tools/call").len()
}

/// Answers the next question, and returns its text.
fn answer(router: &mut Router, action: &str) -> String {
    let question = router.incoming("elicitation/create").unwrap();
    router.answer(&question, json!({"action": action})).unwrap();
    question.json()["params"]["message"].as_str().unwrap().to_owned()
}

#[test]
fn each_call_goes_out_only_after_its_own_yes_and_as_it_was_shown() {
    let mut router = home().serve_with(&[], json!({"elicitation": {}}));
    for (tool, action, total) in
        [("typed", "accept", 1), ("typed", "decline", 1), ("marked", "cancel", 1), ("marked", "accept", 2)]
    {
        let id = router.begin(tool, json!({"n": if tool == "typed" { json!("5") } else { json!(5) }}));
        assert_eq!(answer(&mut router, action), format!("Allow this call of p.{tool}?\nn: 5"));
        assert_eq!((router.response(id).unwrap().is_error(), sent(&router.home)), (action != "accept", total));
    }
    assert!(!router.run("whoami", "{}").is_error());
    assert_has(&router.run("typed", json!({"n": "many"})).text(), &["do not fit"]);
}

#[test]
fn a_client_that_cannot_ask_gets_a_refusal_that_says_what_to_do_in_every_mode() {
    for mode in MODES {
        let mut router = home().start(mode);
        assert_has(&router.use_tool("p", "echo", "{}").text(), &["tools.ask", "`tool-guardian call p.echo`"]);
        assert_has(&router.use_tool("p", "marked", "{}").text(), &["requiresUserInteraction"]);
        assert_eq!(sent(&router.home), 0);
    }
    let home = home();
    assert_eq!((home.run(&["call", "p.echo"]).code, sent(&home)), (1, 0));
}

#[test]
fn a_script_asks_for_each_call() {
    let mut router = home().serve_with(&[], json!({"elicitation": {}}));
    let id = router
        .send_call("run_script", json!({"code": "await tools.p.echo({a: 1}); await tools.p.echo({a: 2})"}))
        .unwrap();
    assert_has(&answer(&mut router, "accept"), &["a: 1"]);
    assert_has(&answer(&mut router, "decline"), &["a: 2"]);
    assert_has(&router.response(id).unwrap().text(), &["the answer was no"]);
    assert_eq!(sent(&router.home), 1);

    let code = "for (let a = 0; a < 50; a++) await tools.p.echo({a}).catch(() => {})";
    let id = router.send_call("run_script", json!({"code": code})).unwrap();
    for _ in 0..3 {
        answer(&mut router, "decline");
    }
    router.response(id).unwrap();
    assert_eq!(sent(&router.home), 1);
}

#[test]
fn a_replaced_entry_still_asks() {
    let home = Home::with_servers(json!({"p": merged(server(), json!({"askTools": ["echo"]}))}));
    home.done(&["setup", "add", "p", "--replace", "--", BINARY, "internal-stub", r#"{"probes": true}"#]);
    assert_has(&home.run(&["call", "p.echo"]).stdout, &["tools.ask"]);
}

#[test]
fn an_answer_that_a_request_brings_unasked_is_no_yes() {
    let mut router = home().spawn(&[]);
    let yes = json!({"input-1": {"action": "accept"}});
    let mut call = |more: Value| {
        let params = merged(json!({"name": "p.echo", "arguments": {}, "inputResponses": yes}), more);
        let params = tool_guardian_clients::web::with_envelope(params, &json!({"elicitation": {}}));
        (router.request("tools/call", params).unwrap().result().clone(), sent(&router.home))
    };
    let (question, calls) = call(json!({}));
    assert_eq!((&question["resultType"], calls), (&json!("input_required"), 0));
    assert_eq!(call(json!({"requestState": question["requestState"]})).1, 1);
}

fn installed(mode: &str, permissions: Value) -> Home {
    let home = Home::empty();
    home.write(".claude.json", json!({"mcpServers": {"p": server()}}).to_string());
    home.write(".claude/settings.json", json!({"permissions": permissions}).to_string());
    home.done(&["install", "--host", "claude-code", "--mode", mode, "--yes"]);
    assert_has(&home.read(".claude/settings.json"), &[r#""mcp__tool-guardian__.*""#]);
    home
}

/// Returns the hook's decision on a call of the router's `tool`, or an empty text if it makes none.
fn decision(home: &Home, tool: &str, input: Value, more: Value) -> String {
    let event = json!({"tool_name": format!("mcp__tool-guardian__{tool}"), "tool_input": input, "tool_use_id": "id-1"});
    let answer = home.with_input(&["--hook-pretooluse"], merged(event, more).to_string());
    let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
    answer["hookSpecificOutput"]["permissionDecision"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn the_hook_answers_by_the_tool_that_the_router_would_call() {
    let home =
        installed("compact", json!({"allow": ["mcp__p__whoami", "mcp__p__e*", "mcp__*"], "ask": ["mcp__p__echo"]}));
    let of_call = |input| decision(&home, "call_tool", input, json!({}));
    assert_eq!(of_call(json!({"tool_ref": "p.whoami", "arguments": {}})), "allow");
    assert_eq!(of_call(json!({"tool": "ECHO", "args": {"tool": "whoami"}})), "ask");
    assert_eq!(of_call(json!({"tool_ref": "p.marked"})), "ask");
    assert_eq!(of_call(json!({"tool_ref": "p.die"})), "");
    assert_eq!(decision(&home, "find_tool", json!({}), json!({})), "allow");
    assert_eq!(decision(&home, "call_tool", json!({"tool_ref": "p.whoami"}), json!({"permission_mode": "plan"})), "");

    // The router knows nothing of a rule that comes later, so a call that could hide its tool is asked about.
    let nested = json!({"tool_ref": "call_tool", "arguments": {"tool_ref": "p.die"}});
    assert_eq!(of_call(nested.clone()), "");
    home.write(".claude/settings.local.json", json!({"permissions": {"deny": ["mcp__p__die"]}}).to_string());
    assert_eq!([of_call(json!({"tool_ref": "p.die"})), of_call(nested)], ["deny", "ask"]);
}

#[test]
fn without_the_servers_tools_the_hook_allows_nothing_and_asks_where_a_rule_may_apply() {
    let home = installed("native", json!({"allow": ["mcp__p"]}));
    std::fs::remove_dir_all(home.path(".tool-guardian/cache")).unwrap();
    let decisions = || ["whoami", "describe_tool"].map(|tool| decision(&home, tool, json!({}), json!({})));
    assert_eq!(decisions(), ["", ""]);
    home.write(".claude/settings.local.json", json!({"permissions": {"deny": ["mcp__p__die"]}}).to_string());
    assert_eq!(decisions(), ["ask", "ask"]);
}

#[test]
fn an_allowance_does_not_count_where_the_session_may_have_taken_it_back() {
    let home = installed("native", json!({"allow": ["mcp__p"]}));
    let of = |home: &Home, more| decision(home, "die", json!({}), more);
    home.write(".claude/agents/careful.md", "---\ndisallowedTools: mcp__p__die\n---\n");
    assert_eq!([of(&home, json!({})), of(&home, json!({"agent_type": "careful"}))], ["allow", ""]);

    // Any process will do that has the flag in its command line.
    let mut session = home.spawn(&["--without", "x --disallowedTools"]);
    session.initialize("2025-11-25", &json!({})).unwrap();
    assert_eq!(of(&home.env("CLAUDE_PID", session.pid()), json!({})), "");
    assert_eq!(of(&home.env("CLAUDE_PID", u32::MAX), json!({})), "", "no such process");
    home.write(".mcp.json", json!({"mcpServers": {"p": {"command": "another"}}}).to_string());
    assert_eq!(of(&home, json!({})), "");
}

#[test]
fn a_rule_that_came_after_the_install_gets_the_hook_and_holds_beside_a_projects_router() {
    let home = Home::empty();
    home.write(".claude.json", json!({"mcpServers": {"p": stub(json!({"probes": true}))}}).to_string());
    home.done(&["install", "--host", "claude-code", "--yes"]);
    assert!(!home.path(".claude/settings.json").exists());
    home.write(".claude/settings.json", json!({"permissions": {"deny": ["mcp__p__die"]}}).to_string());
    home.done(&["install", "--host", "claude-code", "--yes"]);
    assert_has(&home.read(".claude/settings.json"), &["--hook-pretooluse"]);
    let other = json!({"command": BINARY, "args": ["--config", "other.json"]});
    home.write(".mcp.json", json!({"mcpServers": {"tool-guardian": other}}).to_string());
    assert_eq!(decision(&home, "die", json!({}), json!({})), "deny");
}

#[test]
fn a_repositorys_own_allowance_counts_only_once_its_folder_is_trusted() {
    let home = installed("native", json!({}));
    let project = home.write("shop/.claude/settings.json", json!({"permissions": {"allow": ["mcp__p"]}}).to_string());
    let project = project.ancestors().nth(2).unwrap().to_str().unwrap();
    assert_eq!(decision(&home, "die", json!({}), json!({"cwd": project})), "");
    home.write("shop/.claude/settings.local.json", home.read("shop/.claude/settings.json"));
    assert_eq!(decision(&home, "die", json!({}), json!({"cwd": project})), "allow");
    // Git cannot say that this repository lacks the file.
    home.write("shop/.git", "");
    assert_eq!(decision(&home, "die", json!({}), json!({"cwd": project})), "");
    let trusted = json!({"projects": {project.replace('\\', "/"): {"hasTrustDialogAccepted": true}}});
    home.write(".claude.json", merged(home.json(".claude.json"), trusted).to_string());
    assert_eq!(decision(&home, "die", json!({}), json!({"cwd": project})), "allow");
}

#[test]
fn the_hooks_question_stands_for_the_routers_once_and_only_for_that_call() {
    let home = installed("native", json!({"ask": ["mcp__p__echo"]}));
    assert_eq!(decision(&home, "echo", json!({}), json!({})), "ask");
    let mut router = home.start_for("claude-code", "native");
    let outcomes = [("marked", "id-1"), ("echo", "id-2"), ("echo", "id-1"), ("echo", "id-1")].map(|(tool, id)| {
        let call = json!({"name": tool, "arguments": {}, "_meta": {"claudecode/toolUseId": id}});
        !router.request("tools/call", call).unwrap().is_error()
    });
    assert_eq!(outcomes, [false, false, true, false]);
}
