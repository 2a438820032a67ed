//! `--prove` against scripted endpoints on loopback.

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Request, Server};
use tool_guardian_fixtures::tasks::{FULL, Suite};

use crate::context::*;

/// Lists two models, and gives each chat request to `chat`.
fn endpoint(mut chat: impl FnMut(&Value) -> Reply + Send + 'static) -> Server {
    Server::start(move |request: &Request| match request.path.as_str() {
        "/v1/models" => Reply::json(200, &json!({"data": [{"id": "nomic-embed-text"}, {"id": "scripted"}]})),
        "/v1/chat/completions" => chat(&request.body),
        _ => Reply::json(404, &json!({})),
    })
    .unwrap()
}

fn reply(message: Value) -> Reply {
    let usage = json!({"prompt_tokens": 700, "completion_tokens": 20});
    Reply::json(200, &json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}))
}

fn says(text: &str) -> Reply {
    reply(json!({"content": text}))
}

fn calls(name: &str, arguments: Value) -> Reply {
    reply(json!({"content": null, "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}))
}

fn results(request: &Value) -> Vec<&str> {
    let messages = request["messages"].as_array().unwrap().iter();
    messages.filter(|message| message["role"] == "tool").filter_map(|message| message["content"].as_str()).collect()
}

/// Makes this call, and then repeats what it got.
fn once(name: &'static str, arguments: Value) -> impl Fn(&Value) -> Reply {
    move |request| results(request).first().map_or_else(|| calls(name, arguments.clone()), |result| says(result))
}

fn competent(request: &Value) -> Reply {
    match request["messages"][1]["content"].as_str().unwrap() {
        prompt if prompt.contains("backup") => {
            once("search_capabilities", json!({"query": "schedule backup"}))(request)
        }
        prompt if prompt.contains("door") => once("call_tool", json!(r#"{"tool": "get_door_code"}"#))(request),
        _ => {
            let filter = json!({"field": "status", "op": "eq", "value": "refunded"});
            once("call_tool", json!({"tool": "query_orders", "args": {"filter": filter}}))(request)
        }
    }
}

fn prove(server: &Server, flags: &[&str]) -> Output {
    Home::empty().env("TOOL_GUARDIAN_PROVE_URL", &server.origin).run(&[&["--prove"], flags].concat())
}

fn report(server: &Server, flags: &[&str]) -> Value {
    let output = prove(server, &[&["--json"], flags].concat());
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr))
}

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
    let models: [(&str, Model); 14] = [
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

/// Knows each task's calls, but gets every code from a result.
fn solver(request: &Value) -> Reply {
    let suite: Suite = serde_json::from_str(FULL).unwrap();
    let task = suite.tasks.iter().find(|task| request["messages"][1]["content"] == task.prompt).unwrap();
    let results = results(request);
    let Some(call) = task.calls.get(results.len()) else {
        return says(&results.last().map_or_else(|| task.answer.concat(), |result| (*result).to_owned()));
    };
    let words = results.iter().flat_map(|result| result.split(|c: char| !c.is_alphanumeric()));
    let link = words.into_iter().find(|word| word.len() == 7 && word[2..].parse::<u32>().is_ok()).unwrap_or_default();
    let args: Value = serde_json::from_str(&call.args.to_string().replace("{link}", link).replace('*', "")).unwrap();
    let offered: Vec<_> =
        request["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect();
    let spellings = [call.tool.replace('.', "_"), call.tool.split_once('.').unwrap().1.to_owned()];
    match spellings.iter().find(|name| offered.contains(&name.as_str())) {
        Some(name) => calls(name, args),
        None => calls("call_tool", json!({"tool": call.tool, "args": args})),
    }
}

#[test]
fn all_24_tasks_can_be_passed_directly_and_through_the_router() {
    let report = report(&endpoint(solver), &["--suite", "full", "--arms", "direct,router"]);
    let failed: Vec<_> = report["trials"].as_array().unwrap().iter().filter(|trial| trial["passed"] != true).collect();
    assert_eq!(failed, Vec::<&Value>::new());
    assert_eq!((&report["arms"][0]["passed"], &report["arms"][1]["passed"]), (&json!(24), &json!(24)));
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
