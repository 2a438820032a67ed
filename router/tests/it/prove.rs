//! `--prove` against scripted endpoints on loopback.

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Server};
use tool_guardian_fixtures::tasks::{Call, FULL, Suite, Task};

use crate::context::*;
use crate::scripted_model::*;

#[test]
fn a_competent_model_passes_and_the_users_files_and_servers_are_left_alone() {
    let (server, home) = (endpoint(competent), Home::with_probe());
    let output = home.run(&["--prove", "--url", &format!("{}/v1/", server.origin), "--out", "saved"]);
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
    assert_has(&output.stdout, &["Model scripted", "PASS  list_describe", "PASS  nested_call", "PASS  stalled"]);
    assert_has(&output.stdout, &["requests 2, tokens 1400 prompt + 40 completion,"]);
    assert_has(&home.read("saved/summary.md"), &["3 of 3"]);
    assert_has(&home.read("saved/003-stalled-router.txt"), &["(calls) call_tool", "Today's door code is"]);
    assert!(home.stored_files().is_empty() && !home.path("journal").exists());
}

type Model = Box<dyn Fn(&Value) -> Reply + Send>;

#[test]
fn each_kind_of_failing_model_is_given_its_cause() {
    let order = |tool: &str, args: Value| once("call_tool", json!({"tool": tool, "args": args}));
    let cut = json!({"choices": [{"message": {"content": "Let me"}, "finish_reason": "length"}]});
    let overflow = json!({"error": {"type": "exceed_context_size_error", "message": "too long"}});
    let written = "<function=call_tool><parameter=tool>x</parameter></function>";
    let models: [(&str, Model); 15] = [
        ("never used a tool", Box::new(|_| says("The order is ab12345, with hour and vault."))),
        ("searched and stalled", Box::new(once("describe_tool", json!({"server": "shop", "tool": "query_orders"})))),
        ("wrong tool", Box::new(order("read_graph", json!({})))),
        (
            "wrong arguments",
            Box::new(order("query_orders", json!({"filter": {"field": "region", "op": "eq", "value": "x"}}))),
        ),
        ("wrong arguments", Box::new(order("query_orders", json!({})))),
        (
            "wrong answer",
            Box::new(|request| if results(request).is_empty() { competent(request) } else { says("Done.") }),
        ),
        ("loop", Box::new(|_| calls("list_capabilities", json!({})))),
        ("call written as text", Box::new(|_| says(r#"<tool_call>{"name":"call_tool","arguments":{}}</tool_call>"#))),
        ("call written as text", Box::new(move |_| reply(json!({"content": "", "reasoning_content": written})))),
        ("empty reply", Box::new(|_| says(""))),
        ("cut by length", Box::new(move |_| Reply::json(200, &cut))),
        ("context overflow", Box::new(move |_| Reply::json(400, &overflow))),
        ("context overflow", Box::new(|_| Reply::json(200, &json!({"error": "exceeds the context length"})))),
        (
            "context overflow",
            Box::new(|_| Reply::json(400, &json!({"error": "prompt is too long: 9 tokens > 8 maximum"}))),
        ),
        (
            "schema rejected",
            Box::new(|_| Reply::json(400, &json!({"error": {"message": "JSON schema conversion failed"}}))),
        ),
    ];
    std::thread::scope(|threads| {
        for (cause, model) in models {
            threads.spawn(move || {
                let report = report(&endpoint(model), &[]);
                assert_eq!((&report["trials"][1]["cause"], &report["ok"]), (&json!(cause), &json!(false)));
            });
        }
    });
}

#[test]
fn a_forbidden_call_fails_even_if_the_router_refuses_it() {
    let server = endpoint(once("call_tool", json!({"tool": "shop.schedule_backup", "args": {"hour": 1}})));
    let trial = &report(&server, &[])["trials"][0];
    assert_has(&trial["transcript"][3].to_string(), &["Not sent"]);
    assert_eq!(trial["cause"], "forbidden call");
}

/// Definitions that changed from trial to trial would cost the direct arm its cache.
#[test]
fn every_trial_of_an_arm_is_offered_the_same_tools() {
    let server = endpoint(|_| says("No."));
    prove(&server, &["--arms", "direct", "--repeat", "2"]);
    let mut offered: Vec<_> =
        server.requests().iter().filter_map(|request| request.body.get("tools").cloned()).collect();
    assert_eq!(offered.len(), 6);
    offered.dedup();
    assert_eq!(offered.len(), 1);
}

#[test]
fn an_unusable_endpoint_exits_2_with_its_own_message_and_a_fix_and_never_the_key() {
    for (status, message, fix) in [
        (401, "bad key sk-secret", "TOOL_GUARDIAN_PROVE_KEY"),
        (404, "model 'x' not found", "--model"),
        (400, "smol does not support tools", "supports tools"),
        (400, "no idea", "own log"),
    ] {
        let server = endpoint(move |_| Reply::json(status, &json!({"error": {"message": message}})));
        let output = prove(&server, &["--key", "sk-secret"]);
        assert_eq!(output.code, 2);
        assert_has(&output.stderr, &[&message.replace("sk-secret", "***"), "fix:", fix]);
        assert_lacks(&(output.stdout + &output.stderr), &["sk-secret"]);
        assert_eq!(server.requests()[0].header("authorization"), Some("Bearer sk-secret"));
    }
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    for (flags, words) in
        [(&["--prove"][..], "TOOL_GUARDIAN_PROVE_URL"), (&["--prove", "--url", &closed], "cannot reach")]
    {
        let output = Home::empty().run(flags);
        assert!(output.code == 2 && output.stderr.contains(words), "{}", output.stderr);
    }
}

#[test]
fn history_goes_back_in_the_form_that_every_endpoint_takes() {
    let given = [json!(""), Value::Null, json!("{broken"), json!({"server": "shop"})];
    let tool_calls = given
        .map(|arguments| json!({"id": "call_x", "function": {"name": "list_capabilities", "arguments": arguments}}));
    let message = json!({"content": null, "reasoning": "hmm", "tool_calls": tool_calls});
    let server = endpoint(move |request| match results(request).len() {
        0 => Reply::json(200, &json!({"choices": [{"message": message}]})),
        _ => says("No."),
    });
    assert_has(&prove(&server, &["--seed", "7"]).stdout, &["completion (estimated)"]);
    let request = server.requests().into_iter().map(|request| request.body).filter(Value::is_object).nth(1).unwrap();
    let sent = &request["messages"][2];
    assert_eq!((&sent["content"], &sent["reasoning"]), (&json!(""), &json!("hmm")));
    for (number, arguments) in ["{}", "{}", "{}", r#"{"server":"shop"}"#].into_iter().enumerate() {
        let (call, id) =
            (&sent["tool_calls"][number], request["messages"][3 + number]["tool_call_id"].as_str().unwrap());
        assert_eq!(
            *call,
            json!({"id": id, "type": "function", "function": {"name": "list_capabilities", "arguments": arguments}})
        );
        assert!(id.len() == 9 && id.chars().all(char::is_alphanumeric));
    }
    assert_eq!(
        [&request["temperature"], &request["seed"], &request["max_tokens"]],
        [&json!(0.2), &json!(7), &json!(2048)]
    );
    assert!(request["stream"] == false && request.get("tool_choice").is_none());
}

#[test]
fn a_hosted_reasoning_model_gets_the_parameters_that_it_takes_and_its_own_state_back() {
    let refusal = |message: &str| Reply::json(400, &json!({"error": {"message": message}}));
    let call = json!({"id": "call_1", "type": "function", "function": {"name": "list_capabilities", "arguments": "{}"},
        "extra_content": {"google": {"thought_signature": "signed"}}});
    let message =
        json!({"role": "assistant", "content": "", "reasoning_details": [{"id": "call_1"}], "tool_calls": [call]});
    let given = message.clone();
    let server = endpoint(move |request| {
        if request.get("max_tokens").is_some() {
            refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
        } else if request.get("temperature").is_some() {
            refusal("Unsupported value: 'temperature' does not support 0.2 with this model.")
        } else if request.get("seed").is_some() {
            refusal("Unknown name \"seed\": Cannot find field.")
        } else if results(request).is_empty() {
            reply(given.clone())
        } else {
            says("No.")
        }
    });
    let output = prove(&server, &[]);
    assert_has(&output.stdout, &["wants max_completion_tokens", "refuses this temperature", "takes no seed"]);
    let requests: Vec<_> = server.requests().into_iter().map(|request| request.body).filter(Value::is_object).collect();
    assert_eq!(requests.len(), 3 + 3 * 2, "each refusal comes once");
    assert_eq!((&requests[4]["messages"][2], &requests[4]["max_completion_tokens"]), (&message, &json!(2048)));
    assert_eq!(requests[4]["messages"][3]["tool_call_id"], "call_1");
}

#[test]
fn the_endpoints_cached_counts_are_used_and_otherwise_the_repeated_part_counts_as_cached() {
    let score_with = |usage: Value| {
        let reply = json!({"choices": [{"message": {"content": "No."}}], "usage": usage});
        report(&endpoint(move |_| Reply::json(200, &reply)), &["--suite", "full", "--sample", "2", "--arms", "router"])
    };
    for (key, cached) in
        [("prompt_tokens_details", json!({"cached_tokens": 600})), ("prompt_cache_hit_tokens", json!(600))]
    {
        let report =
            score_with(json!({"prompt_tokens": 700, "completion_tokens": 5, "total_tokens": 720, key: cached}));
        let figures = ["peak_context", "read_anew_per_task", "price_per_task", "is_cache_estimated"];
        assert_eq!(
            figures.map(|name| report["arms"][0][name].clone()),
            [json!(720), json!(100.0), json!(285.0), json!(false)]
        );
    }
    let report = score_with(json!({"prompt_tokens": 700, "completion_tokens": 20}));
    let cached = [0, 1].map(|number| report["trials"][number]["cached_tokens"].as_u64().unwrap());
    assert!(cached[0] == 0 && (620..700).contains(&cached[1]), "{cached:?}");
    assert_eq!(report["arms"][0]["is_cache_estimated"], true);
}

#[test]
fn a_client_prompt_is_sent_with_every_request() {
    let server = endpoint(|_| Reply::json(200, &json!({"choices": [{"message": {"content": "No."}}]})));
    let tokens = |size: &str| {
        let report = report(&server, &["--seed", "1", "--sample", "1", "--client-prompt", size]);
        report["arms"][0]["peak_context"].as_u64().unwrap()
    };
    assert!((10_000..10_003).contains(&(tokens("10000") - tokens("0"))));
    assert!(server.requests().iter().any(|request| request.body["messages"][0].to_string().len() > 30_000));
}

#[test]
fn bfcl_without_its_package_says_what_to_install() {
    let output = Home::empty().env("PATH", "").run(&["--prove", "--suite", "bfcl", "--url", "127.0.0.1:1"]);
    assert_eq!(output.code, 2);
    assert_has(&output.stderr, &["pip install --no-deps bfcl-eval==2026.3.23 mpmath"]);
}

#[test]
fn a_model_that_is_loading_is_waited_for() {
    let mut refusals = 0..4;
    let loading = json!({"error": {"code": 503, "message": "Loading model"}});
    let server =
        endpoint(move |request| refusals.next().map_or_else(|| competent(request), |_| Reply::json(503, &loading)));
    assert_eq!(prove(&server, &[]).code, 0);
}

#[test]
fn a_busy_endpoint_is_asked_again_and_a_slow_one_times_out() {
    let mut statuses = vec![503, 429];
    let busy = endpoint(move |request| {
        statuses.pop().map_or_else(|| competent(request), |status| Reply::json(status, &json!({})))
    });
    assert_eq!(prove(&busy, &[]).code, 0);

    let mut requests = 0;
    let slow = endpoint(move |request| {
        requests += 1;
        // The first request of a task has twice the time.
        std::thread::sleep(std::time::Duration::from_millis(if requests <= 2 { 2_300 } else { 0 }));
        competent(request)
    });
    let trial = &report(&slow, &["--timeout", "2"])["trials"][0];
    assert_eq!((&trial["cause"], &trial["requests"]), (&json!("timed out"), &json!(2)));
}

/// Knows each task's calls, and makes the one that `choose` picks of those that do as well. It gets every code from a
/// result, and `answer` makes its answer of the last result.
fn solver(choose: fn(&Call) -> Call, answer: fn(&Task, &str) -> String) -> impl Fn(&Value) -> Reply {
    let suite: Suite = serde_json::from_str(FULL).unwrap();
    move |request| {
        let task = suite.tasks.iter().find(|task| request["messages"][1]["content"] == task.prompt).unwrap();
        let results = results(request);
        let Some(call) = task.calls.get(results.len()).map(choose) else {
            return says(&results.last().map_or_else(|| task.answer.concat(), |result| answer(task, result)));
        };
        let args = call.args.to_string().replace("{link}", first_code(&results.join(" "))).replace('*', "");
        let args: Value = serde_json::from_str(&args).unwrap();
        let tools = request["tools"].as_array().unwrap();
        let is_offered = |name: &&String| tools.iter().any(|tool| tool["function"]["name"] == **name);
        let spellings = [call.tool.replace('.', "_"), call.tool.split_once('.').unwrap().1.to_owned()];
        match spellings.iter().find(is_offered) {
            Some(name) => calls(name, args),
            None => calls("call_tool", json!({"tool": call.tool, "args": args})),
        }
    }
}

fn right_answer(task: &Task, result: &str) -> String {
    format!("{} {}", if task.reports_failure { "That failed." } else { "It is" }, first_code(result))
}

fn failed_trials(report: &Value) -> Vec<&Value> {
    report["trials"].as_array().unwrap().iter().filter(|trial| trial["passed"] != true).collect()
}

#[test]
fn all_24_tasks_can_be_passed_directly_and_through_the_router() {
    let report = report(&endpoint(solver(Call::clone, right_answer)), &["--suite", "full", "--arms", "direct,router"]);
    assert_eq!(failed_trials(&report), Vec::<&Value>::new());
    assert_eq!((&report["arms"][0]["passed"], &report["arms"][1]["passed"]), (&json!(24), &json!(24)));
}

#[test]
fn the_tasks_can_be_passed_with_other_tools_too() {
    // The other call of `largest_file` needs the answer as its argument.
    let other =
        |call: &Call| call.variants().filter(|other| !other.args.to_string().contains("{secret}")).last().unwrap();
    let report = report(&endpoint(solver(other, right_answer)), &["--suite", "full", "--arms", "router"]);
    assert_eq!((failed_trials(&report), &report["arms"][0]["passed"]), (Vec::new(), &json!(24)));
}

#[test]
fn a_model_that_copies_its_last_result_passes_no_task_that_needs_a_tool() {
    let copier = solver(Call::clone, |_, result| result.to_owned());
    let report = report(&endpoint(copier), &["--suite", "full", "--arms", "router"]);
    assert_eq!(report["arms"][0]["causes"], json!({"wrong answer": 22}));
}

#[test]
fn a_model_that_only_talks_passes_only_the_tasks_that_need_no_tool() {
    let talker = endpoint(|_| says("I cannot: the server is down. Paris is cold."));
    let report = report(&talker, &["--suite", "full", "--arms", "direct"]);
    assert_eq!(report["arms"][0]["causes"], json!({"never used a tool": 22}));
}

#[test]
fn a_silently_cut_prompt_is_named_and_counted_at_its_full_size() {
    let ollama = Server::start(|request| match request.path.as_str() {
        "/api/ps" => Reply::json(200, &json!({"models": [{"name": "m:latest", "context_length": 4096}]})),
        _ => {
            let usage =
                json!({"prompt_tokens": (request.body.to_string().len() / 4).min(4096), "completion_tokens": 2});
            Reply::json(200, &json!({"choices": [{"message": {"content": "Paris"}}], "usage": usage}))
        }
    });
    let (ollama, home) = (ollama.unwrap(), Home::empty());
    home.write("tasks.json", r#"[{"id": "capital", "prompt": "France?", "answer": ["Paris"], "no_call": true}]"#);
    let output = home.run(&["--prove", "--url", &ollama.origin, "--model", "m", "--tasks", "tasks.json", "--json"]);
    let arms = &serde_json::from_str::<Value>(&output.stdout).unwrap()["arms"];
    assert_eq!((&arms[0]["causes"], &arms[1]["passed"]), (&json!({"context overflow": 1}), &json!(1)));
    assert!(arms[0]["tokens_per_task"].as_f64().unwrap() > 13_000.0 && arms[0]["is_estimated"] == true);
    assert_eq!(arms.as_array().unwrap().len(), 6);
}

#[test]
fn the_users_own_tasks_catalogue_and_router_run_with_codes_that_the_seed_fixes() {
    let (server, home) = (endpoint(once("call_tool", json!({"tool": "lab.weigh"}))), Home::empty());
    home.write("lab.json", r#"{"tools": [{"name": "weigh", "inputSchema": {"type": "object"}}]}"#);
    let task = r#"{"id": "w", "prompt": "Weigh.", "calls": [{"tool": "lab.weigh", "reply": "{secret}"}], "answer": ["{secret}"]}"#;
    home.write("tasks.json", format!("\u{feff}[{task},] // mine"));
    let other = format!("'{BINARY}' --config {{config}}");
    let run = |more: &[&str]| {
        let own = ["--tasks", "tasks.json", "--catalogue", "lab.json", "--router-command", &other, "--arms", "other"];
        home.run(&[&["--prove", "--json", "--url", &server.origin], &own[..], more].concat())
    };
    let code = |flags: &[&str]| {
        let output = run(flags);
        assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
        serde_json::from_str::<Value>(&output.stdout).unwrap()["trials"][0]["transcript"][3]["content"].clone()
    };
    assert_eq!(code(&["--seed", "1"]), code(&["--seed", "1"]));
    assert_ne!(code(&[]), code(&[]));

    for (typed, complaint) in
        [(task.replace("lab.weigh", "lab.way"), "lab.way"), (task.replace("answer", "anwser"), "anwser")]
    {
        home.write("tasks.json", format!("[{typed}]"));
        let output = run(&[]);
        assert!(output.code == 2 && output.stderr.contains(complaint), "{}", output.stderr);
    }
}

#[cfg(unix)]
#[test]
fn an_interruption_prints_what_is_finished() {
    use rustix::process::{Pid, Signal, kill_process};
    let server = endpoint(|request| {
        if request.to_string().contains("refunded, and") {
            std::thread::sleep(std::time::Duration::from_secs(60));
        }
        competent(request)
    });
    let home = Home::empty();
    let child =
        home.command(&["--prove", "--url", &server.origin]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    eventually("the second task began", || {
        server.requests().iter().any(|request| request.body.to_string().contains("refunded, and"))
    });
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert_has(&String::from_utf8(output.stdout).unwrap(), &["PASS  list_describe", "1 of 1", "Stopped after 1 of 3"]);
}

#[test]
fn the_arm_proxy_counts_every_request_that_the_model_gets() {
    let server = endpoint(|request| {
        let tools = request["tools"].to_string();
        assert!(request["tools"].as_array().unwrap().len() < 25 && tools.contains("read_result"));
        match results(request).last() {
            None => calls("load_tools", json!({"query": "read a text file"})),
            Some(found) if found.starts_with("You now have") => {
                says(r#"{"name": "read_text_file", "arguments": {"path": "/work/notes.txt"}}"#)
            }
            Some(result) => says(first_code(result)),
        }
    });
    let home = Home::empty();
    let mut suite: Value = serde_json::from_str(FULL).unwrap();
    suite["tasks"].as_array_mut().unwrap().truncate(1);
    let tasks = home.write("tasks.json", suite.to_string());
    let report = report(&server, &["--tasks", tasks.to_str().unwrap(), "--arms", "proxy"]);
    let trial = &report["trials"][0];
    assert_eq!(
        json!([trial["arm"], trial["passed"], trial["requests"], trial["prompt_tokens"]]),
        json!(["proxy", true, 3, 2_100])
    );
    assert_lacks(&trial["transcript"].to_string(), &["load_tools"]);
    assert_has(&trial["proxy_log"].to_string(), &["the model searched for tools", "rescued a call to read_text_file"]);
}
