//! Which tools the proxy sends to the model, and in what form.

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Request, Server};
use tool_guardian_clients::proxy::RunningProxy;
use tool_guardian_core::tokens;

use crate::context::{Home, assert_has, assert_lacks, eventually};
use crate::proxy_context::*;

const TASK: &str = "<system-reminder>Take a screenshot.</system-reminder>Get issue 42 of acme/zebra on GitHub";

#[test]
fn each_api_gets_the_tools_that_fit_and_nothing_else_is_changed() {
    let setup = Setup::new(&[]);
    for path in APIS {
        let mut sent = request(path, TASK, false);
        let text = sent.to_string().replacen('{', r#"{"seed":18446744073709551617,"top_p":1.10,"#, 1);
        setup.send(path, &text);
        let received = setup.model.requests().pop().unwrap();
        assert_has(&received.text, &[r#"{"seed":18446744073709551617,"top_p":1.10,"model":"m","#]);
        assert_eq!(received.body[history_key(path)], sent[history_key(path)]);
        assert_eq!(names(&received.body)[..3], ["bash", "load_tools", "github__get_issue"], "{path}");
        let (bash, chosen) = received.body["tools"].as_array().unwrap().split_first().unwrap();
        assert_eq!(Some(bash), sent["tools"].as_array_mut().unwrap().pop().as_ref());
        assert!(tokens::exact(&json!(chosen).to_string()) <= 1_200);
        assert_lacks(&received.body["tools"].to_string(), &["screenshot"]);
    }
    eventually("each request is logged", || setup.proxy.log().matches("96 tools offered").count() == APIS.len());
    assert_has(&setup.proxy.log(), &["github__get_issue"]);
    assert_lacks(&setup.proxy.log(), &["zebra", "Done"]);
}

#[test]
fn a_list_that_fits_and_a_request_that_hides_the_task_pass_byte_for_byte() {
    let setup = Setup::new(&[]);
    let few = json!({"messages": [{"role": "user", "content": TASK}], "tools": tools_of(CHAT, "time", "")});
    let mut continued = request(RESPONSES, TASK, false);
    continued["previous_response_id"] = json!("resp_1");
    let mut several = request(CHAT, TASK, false);
    several["n"] = json!(2);
    for (path, body) in [(CHAT, few), (RESPONSES, continued), (CHAT, several), (CHAT, request(CHAT, "", false))] {
        setup.send(path, format!("{body:#}"));
        assert!(setup.model.requests().pop().unwrap().text == format!("{body:#}"), "{path}");
    }
}

#[test]
fn the_list_only_grows_at_its_end_and_a_restart_changes_nothing() {
    for path in APIS {
        let setup = Setup::new(&[]);
        let mut body = request(path, TASK, false);
        let mut last = setup.forwarded(path, &body);
        for (called, words, added) in [
            ("github__get_issue", "Thanks, go on.", None),
            ("memory__read_graph", "Good.", Some("memory__read_graph")),
            ("bash", "Now take a screenshot", Some("playwright__browser_take_screenshot")),
        ] {
            let earlier = setup.last_body()["tools"].take();
            push_call(path, &mut body, "call_1", called);
            body[history_key(path)].as_array_mut().unwrap().push(json!({"role": "user", "content": words}));
            let now = setup.forwarded(path, &body);
            assert!(setup.last_body()["tools"].as_array().unwrap().starts_with(earlier.as_array().unwrap()));
            assert_eq!(now.get(last.len()).map(String::as_str), added, "{path}");
            last = now;
        }
        let restarted = Setup::new(&[]);
        restarted.send(path, &body);
        assert_eq!(restarted.last_body(), setup.last_body());
    }
}

#[test]
fn a_user_who_interrupts_and_a_name_that_two_servers_share_change_nothing_before_the_end() {
    let setup = Setup::new(&[]);
    let tools = ["memory", "n8n-mcp", "playwright", "github"].map(|server| tools_of(CHAT, server, "")).concat();
    let said = |words: &str| json!({"role": "user", "content": words});
    let first = setup.forwarded(CHAT, &json!({"tools": tools, "messages": [said("take a screenshot")]}));
    let messages = [said("take a screenshot"), said("no, create an issue")];
    let second = setup.forwarded(CHAT, &json!({"tools": tools, "messages": messages}));
    assert!(
        second.len() < 30 && second.starts_with(&first) && second.contains(&"create_issue".to_owned()),
        "{second:?}"
    );
}

#[test]
fn pinned_tools_and_one_that_is_demanded_are_listed() {
    let home = Home::with_config(json!({"toolGuardian": {"pinned": ["memory.read_graph"], "budget": 10}}));
    let setup =
        Setup::with_server(&home, Server::start(|request: &Request| reply(request, &Turn("Hi", Vec::new()))).unwrap());
    let mut body = request(CHAT, TASK, false);
    body["tool_choice"] = json!({"type": "function", "function": {"name": "everything__echo"}});
    let names = setup.forwarded(CHAT, &body);
    assert_eq!(names[..4], ["memory__read_graph", "bash", "load_tools", "github__get_issue"]);
    assert_eq!(names.last().unwrap(), "everything__echo");
}

#[test]
fn the_budget_is_that_of_the_flag() {
    let model = Server::start(|request: &Request| reply(request, &Turn("Hi", Vec::new()))).unwrap();
    let proxy = RunningProxy::start(&mut Home::empty().command(&["--budget", "170"]), &model.origin).unwrap();
    assert_eq!(
        Setup { model, proxy }.forwarded(CHAT, &request(CHAT, TASK, false)),
        ["bash", "load_tools", "github__get_issue"]
    );
}

#[test]
fn a_schema_that_an_endpoint_would_lose_is_written_out_even_if_all_tools_fit() {
    let setup = Setup::new(&[]);
    let schema =
        json!({"properties": {"id": {"$ref": "#/$defs/Id"}}, "$defs": {"Id": {"type": "integer", "minimum": 1}}});
    let tools = [tools_of(CHAT, "time", ""), vec![tool(CHAT, "get", &json!("Gets."), &schema)]].concat();
    setup.send(CHAT, json!({"messages": [], "tools": tools}));
    let received = setup.last_body()["tools"].take();
    assert_eq!(received.as_array().unwrap()[..2], tools[..2]);
    let plain = json!({"type": "object", "properties": {"id": {"type": "integer", "description": "(min 1)"}}});
    assert_eq!(received[2]["function"]["parameters"], plain);
}

#[test]
fn namespaces_are_flattened_for_the_model_and_restored_for_the_client() {
    let namespace = |server: &str| json!({"type": "namespace", "name": format!("mcp__{server}"), "tools": tools_of(RESPONSES, server, "")});
    let tools = json!([namespace("memory"), namespace("n8n-mcp"), namespace("github"), {"type": "web_search"}]);
    let earlier = json!({"type": "function_call", "call_id": "c", "namespace": "mcp__n8n-mcp", "name": "search_nodes"});
    let input = json!([{"role": "user", "content": "Search the knowledge graph, and read it"}, earlier]);
    for is_streamed in [false, true] {
        let setup = Setup::new(&[Turn("", vec![("mcp__memory__search_nodes", json!({})), ("read_graph", json!({}))])]);
        let answer = setup.send(RESPONSES, json!({"stream": is_streamed, "input": input, "tools": tools}));
        let received = setup.last_body();
        assert_lacks(&received.to_string(), &["\"namespace\""]);
        assert_has(
            &names(&received).join(" "),
            &["mcp__memory__search_nodes", " read_graph", "mcp__n8n-mcp__search_nodes"],
        );
        assert_eq!(
            (&received["tools"][0], &received["input"][1]["name"]),
            (&tools[3], &json!("mcp__n8n-mcp__search_nodes"))
        );

        let calls = found(&answer, &["/output/0", "/output/1", "/item", "/response/output/0", "/response/output/1"]);
        let is_restored = |call: &Value| call["namespace"] == "mcp__memory" && !call["name"].to_string().contains("__");
        assert!(calls.len() >= 2 && calls.iter().all(is_restored), "{answer}");
    }
}
