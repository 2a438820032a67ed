//! `run_script` in the real binary. The language itself is tested in its crate.

use serde_json::{Value, json};
use tool_guardian_clients::archive::find_id;

use crate::context::*;

fn home(blocks: Value) -> Home {
    let counted = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let tools = json!([
        {"name": "count", "inputSchema": counted, "annotations": {"readOnlyHint": true}},
        {"name": "declared", "outputSchema": {"type": "object", "properties": {"ok": {"type": "boolean"}}}},
    ]);
    let servers = json!({"my-p": probe(json!({"tools": tools}))});
    Home::with_config(merged(json!({"mcpServers": servers, "toolGuardian": {"scripts": true}}), blocks))
}

fn code(script: &str) -> Value {
    json!({"code": format!("const p = tools['my-p'];\n{script}")})
}

fn value(router: &mut Router, script: &str) -> String {
    let answer = router.call("run_script", code(script)).unwrap();
    assert!(!answer.is_error(), "{:.2000}", answer.line);
    answer.first_text().to_owned()
}

#[test]
fn it_is_off_by_default_and_adds_one_tool_of_at_most_150_tokens_to_every_mode() {
    for mode in MODES {
        let tokens = |flags: &[&str]| {
            let report = Home::empty().done(&[&["--selftest", "--json", "--demo", "--mode", mode], flags].concat());
            serde_json::from_str::<Value>(&report).unwrap()["router_tokens"].as_u64().unwrap()
        };
        let added = tokens(&["--scripts"]) - tokens(&[]);
        assert!((100..=150).contains(&added), "{added} in {mode}");
        assert_eq!(value(&mut home(json!({})).start(mode), "(await p.echo({a: 1})).a"), "1");
    }
    let mut router = Home::with_probe().serve();
    router.refused("run_script", code("await tools.p.echo()"));
    router.refused("call_tool", json!({"tool": "run_script", "args": code("await tools.p.echo()")}));
    assert!(router.home.journal("tools/call").is_empty());
}

#[test]
fn a_call_gives_the_whole_result_and_the_output_goes_through_the_ladder() {
    let mut router = home(json!({})).serve();
    assert_eq!(value(&mut router, "(await p.fill({bytes: 300000})).length"), "300000");
    let structured = r#"{"content":[],"structuredContent":{"id":12345678901234567891}}"#;
    let passed_on = value(&mut router, &format!("await tools.echo(await p.raw({{result: '{structured}'}}))"));
    assert_eq!(passed_on, r#"{"id":12345678901234567891}"#);

    let shortened = value(&mut router, "Array.from({length: 5000}, (_, id) => ({id}))");
    assert!(shortened.starts_with("[Shortened") && shortened.len() < 2_000, "{shortened}");
    let id = find_id(&shortened).unwrap();
    assert_eq!(value(&mut router, &format!("(await result('{id}')).length")), "5000");
    assert_has(&router.refused("run_script", code("await result('sp_000000000000')")), &["not in the archive"]);
    let logged = router.ok("run_script", code("for (let n = 0; n < 9000; n++) console.log('step', n); 'the end'"));
    assert!(logged.len() < 17_000 && logged.contains("\nthe end\n"), "{logged}");
}

#[test]
fn its_calls_are_repaired_judged_audited_and_logged_but_are_no_loop() {
    let policy = json!({"tools": {"deny": ["my-p.die"]}, "rate_limit": {"default": "9/min"}, "audit": {"output": "file", "filePath": "audit"}});
    let mut router = home(policy).serve();
    assert_has(&router.refused("run_script", code("await p.die()")), &["line 2", "policy rule", "my-p.die: not sent"]);
    let reply = router.refused("run_script", code("for (;;) console.log((await p.count({n: '7'})).n + 1)"));
    assert_has(&reply, &[&"8\n".repeat(9), "rate_limit", "calls 1-9 ran; call 10 not sent"]);
    assert_eq!(router.home.journal("tools/call").len(), 9);
    assert_eq!(router.home.rows(".tool-guardian/audit").len(), 11);
    let is_of_count =
        |row: &&Value| row["tool"] == "run_script" && row["target"] == "count" && row["arg_keys"][0] == "n";
    assert_eq!(router.home.rows(CALL_LOG).iter().filter(is_of_count).count(), 10);
    assert_lacks(&router.home.read(CALL_LOG), &["console"]);
    assert_has(&router.home.done(&["stats"]), &["10  my-p.count"]);
}

#[test]
fn read_only_holds() {
    let home = home(json!({}));
    let script = code("await p.count({});\nawait p.echo({})");
    let mut strict = home.serve_with(&["--read-only"], json!({}));
    assert_has(&strict.refused("run_script", &script), &["line 3", "my-p.count: ran", "echo: not sent"]);
    let mut both = home.serve_with(&["--read-only-call-tool"], json!({}));
    let nested = json!({"tool": "run_script", "args": script});
    assert_has(&both.refused("call_read_only_tool", nested), &["line 3", "not annotated as read-only"]);
    assert!(home.journal("tools/call").iter().all(|sent| sent.contains("count")));
    let hint = |router: &mut Router| {
        router.tools().into_iter().find(|tool| tool["name"] == "run_script").unwrap()["annotations"]["readOnlyHint"]
            .take()
    };
    assert_eq!((hint(&mut strict), hint(&mut both)), (json!(true), json!(false)));
}

#[test]
fn a_failure_lists_what_became_of_each_call_and_nothing_runs_again() {
    let mut router = home(json!({})).serve();
    let script = r#"const failing = JSON.stringify({content: [{type: "text", text: "no such row"}], isError: true});
        await p.count({n: 1});
        await Promise.all([0, 1, 2].map(n => p.raw({result: n == 1 ? failing : '{"content":[]}'})));
        await p.echo({secret: "hunter2"});"#;
    insta::assert_snapshot!(router.refused("run_script", code(script)));
    assert_eq!(router.home.journal("tools/call").len(), 4);
    assert_has(
        &router.refused("run_script", code("await p.die({code: 1})")),
        &["my-p.die: gave no result, and may have run"],
    );
    assert_eq!(router.home.journal("tools/call").len(), 5);
    let caught = router.ok("run_script", code("await p.echo(); await p.nothing().catch(() => {}); 'done'"));
    assert_has(&caught, &["done", "my-p was restarted", "went on after a call failed"]);
}

#[test]
fn a_guessed_field_or_argument_is_named_and_the_real_ones_are_shown() {
    let mut router = home(json!({})).serve();
    let sum = |field: &str| {
        code(&format!("(await p.echo({{rows: [{{cents: 5}}]}})).rows.reduce((sum, r) => sum + r.{field}, 0)"))
    };
    assert_has(&router.ok("run_script", sum("amount")), &["NaN", "does not have: amount.", "returns: {rows: [{"]);
    assert_lacks(&router.ok("run_script", sum("cents")), &["NOTE", "WARNING", "returns"]);
    let invented = router.ok("run_script", code("await p.count({n: 1, status: 'late'})"));
    assert_has(&invented, &["my-p.count has no argument status", "args: n?: integer"]);
}

#[test]
fn the_reply_names_the_calls_and_what_a_script_would_hide() {
    let mut router = home(json!({})).serve();
    assert_has(
        &router.ok("run_script", code("await p.echo(); await p.echo(); 1")),
        &["[Calls that ran: my-p.echo ×2]"],
    );
    let said = r#"{"content":[{"type":"text","text":"Database error: no such table"}]}"#;
    let unflagged = router.ok("run_script", code(&format!("await p.raw({{result: '{said}'}}); 1")));
    assert_has(&unflagged, &["WARNING", "seemed to fail", "my-p.raw said: Database error: no such table"]);
    let racing = "await Promise.all([500, 1].map(async ms => { await p.sleep({ms});\nawait p.echo({ms}) })); null.a";
    let reply = router.refused("run_script", code(racing));
    assert_has(&reply, &["my-p.sleep: calls 1-2 ran\n", "my-p.echo: calls 1-2 ran. Timing set this order"]);
    for unnamed in ["7", "{n: 7}, 8", "[7]"] {
        let reply = router.refused("run_script", code(&format!("await p.count({unnamed})")));
        assert_has(&reply, &["line 2", "one object with named arguments", "args: n?: integer", "count: not sent"]);
    }
    assert_lacks(&Home::empty().done(&["--selftest", "--demo", "--scripts"]), &["too small"]);
}

#[test]
fn cancelling_it_cancels_its_calls_and_sends_no_more() {
    let mut router = home(json!({})).serve();
    let script = "await Promise.all(Array.from({length: 40}, () => p.sleep({ms: 60000})));\nawait p.echo()";
    let id = router.send_call("run_script", code(script)).unwrap();
    let home = router.home.clone();
    eventually("16 calls are under way", || home.journal("tools/call").len() == 16);
    router.notify("notifications/cancelled", json!({"requestId": id})).unwrap();
    eventually("all are cancelled", || home.journal("notifications/cancelled").len() == 16);
    assert_eq!(value(&mut router, "await p.count({n: 1})"), r#"{"n":1}"#);
    assert_eq!(home.journal("tools/call").len(), 17);
}

#[test]
fn a_question_and_progress_reach_the_client() {
    let mut router = home(json!({})).serve_with(&[], json!({"elicitation": {}}));
    let script = "await p.sleep({ms: 2, steps: 1}); await p.sleep({ms: 2, steps: 1});
        (await p.ask({method: 'elicitation/create', params: {message: 'Sure?'}})).result.action";
    let params = json!({"name": "run_script", "arguments": code(script), "_meta": {"progressToken": "t"}});
    let id = router.send_request("tools/call", params).unwrap();
    let question = router.incoming("elicitation/create").unwrap();
    router.answer(&question, json!({"action": "decline"})).unwrap();
    assert_eq!(router.response(id).unwrap().first_text(), "decline");
    let progress: Vec<_> =
        router.unclaimed().filter_map(|message| message.json()["params"]["progress"].as_u64()).collect();
    assert_eq!(progress, [1, 2, 3, 4, 5]);
}

#[test]
fn past_a_limit_only_that_script_fails() {
    let mut router = home(json!({})).serve();
    let endless = router.send_call("run_script", code("for (;;);")).unwrap();
    for (script, limit) in [
        ("const all = []; for (;;) all.push(new ArrayBuffer(1e8))", "256 MiB"),
        ("await Promise.all(Array.from({length: 1001}, () => p.echo()))", "1000 calls"),
        ("'x'.repeat(8e6)", "8000000 characters"),
        (&"1;".repeat(140_000), "256 KiB"),
    ] {
        assert_has(&router.refused("run_script", code(script)), &[limit, "No call was sent"]);
    }
    assert_eq!(value(&mut router, "await p.count({n: 1})"), r#"{"n":1}"#);
    router.notify("notifications/cancelled", json!({"requestId": endless})).unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn its_process_has_no_variables_can_open_nothing_and_ends_when_it_is_cancelled() {
    let mut router = home(json!({})).env("SECRET", "hunter2").serve();
    let id = router.send_call("run_script", code("await p.echo(); for (;;);")).unwrap();
    let home = router.home.clone();
    eventually("it runs", || home.journal("tools/call").len() == 1);
    let read = |path: String| std::fs::read_to_string(path).unwrap_or_default();
    let is_script = |path: &std::path::PathBuf| {
        let (path, parent) = (path.display(), format!("PPid:\t{}\n", router.pid()));
        read(format!("{path}/cmdline")).contains("internal-script") && read(format!("{path}/status")).contains(&parent)
    };
    let process = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).find(is_script).unwrap();
    let process = process.display();
    assert_eq!(std::fs::read(format!("{process}/environ")).unwrap(), b"");
    assert_has(&read(format!("{process}/limits")).split_whitespace().collect::<String>(), &["openfiles00files"]);
    router.notify("notifications/cancelled", json!({"requestId": id})).unwrap();
    eventually("it has ended", || read(format!("{process}/cmdline")).is_empty());
}

#[test]
fn shapes_are_learnt_without_values_kept_in_the_cache_and_shown_while_scripts_are_on() {
    let home = home(json!({}));
    let mut router = home.serve();
    router.run("count", json!({"rows": [{"id": 4711, "owner": "hunter2"}], "by": {"ada@example.com": 1}}));
    assert_has(&router.ok("describe_tool", json!({"tool": "declared"})), &["returns: {ok?: boolean}"]);
    drop(router);
    let shape = "{rows: [{id: number, owner: string}], by: {[key]: number}}";
    let mut router = home.serve();
    for (tool, arguments) in [
        ("search_capabilities", json!({"query": "count"})),
        ("list_capabilities", json!({"server": "my-p"})),
        ("describe_tool", json!({"tool": "count"})),
    ] {
        assert_has(&router.ok(tool, arguments), &[&format!("args: n?: integer\n  returns: {shape}")]);
    }
    assert_has(&home.start("compact").ok("find_tool", json!({"query": "count"})), &[shape]);
    for (_, content) in home.stored_files().iter().filter(|(path, _)| path.to_string_lossy().contains("cache")) {
        assert_lacks(content, &["4711", "hunter2", "ada@"]);
    }
    home.assert_files_are_private();

    home.write(CONFIG, merged(home.json(CONFIG), json!({"toolGuardian": {}})).to_string());
    assert_lacks(&home.serve().ok("search_capabilities", json!({"query": "count"})), &["returns"]);
}
