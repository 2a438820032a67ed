//! What the proxy does with the model's replies: its searches for tools, its empty replies, and calls written as text.

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Request, Server};

use crate::context::{Home, assert_has, assert_lacks};
use crate::proxy_context::*;

const TASK: &str = "Get issue 42 of acme/shop on GitHub";
const SCREENSHOT: &str = "playwright__browser_take_screenshot";
const TEXT: [&str; 3] = ["/choices/0/message/content", "/choices/0/delta/content", "/message/content"];
const CALLS: [&str; 3] = ["/choices/0/message/tool_calls/0", "/choices/0/delta/tool_calls/0", "/message/tool_calls/0"];
const ENDINGS: [&str; 6] =
    ["/choices/0/finish_reason", "/done_reason", "/stop_reason", "/delta/stop_reason", "/status", "/response/status"];

fn search() -> (&'static str, Value) {
    ("load_tools", json!({"query": "take a screenshot"}))
}

fn every_way(paths: &[&'static str]) -> Vec<(&'static str, bool)> {
    paths.iter().flat_map(|path| [(*path, false), (*path, true)]).collect()
}

fn text_of(answer: &str) -> String {
    found(answer, &TEXT).iter().filter_map(Value::as_str).collect()
}

#[test]
fn an_ordinary_reply_passes_byte_for_byte() {
    for (path, is_streamed) in every_way(&APIS) {
        let turn = Turn("Let me see: 1 < 2.", vec![("memory__read_graph", json!({"a": "b c"}))]);
        let (setup, body) = (Setup::new(&[turn.clone(), turn]), request(path, TASK, is_streamed));
        let direct = client().post(format!("{}{path}", setup.model.origin)).json(&body).send().unwrap().text().unwrap();
        assert_eq!(setup.send(path, &body), direct);
    }
}

#[test]
fn the_proxy_answers_a_search_and_the_found_tools_stay_after_a_restart() {
    for (path, is_streamed) in every_way(&APIS) {
        let setup = Setup::new(&[Turn("One moment.", vec![search()]), Turn("", vec![(SCREENSHOT, json!({}))])]);
        let mut body = request(path, TASK, is_streamed);
        let answer = setup.send(path, &body);
        assert_has(&answer, &[SCREENSHOT]);
        assert_lacks(&answer, &["load_tools", "take a", "query"]);
        assert_eq!(found(&answer, &ENDINGS).len(), 1, "{answer}");
        assert!(
            answer.matches("event: message_start").count() + answer.matches("event: response.created").count() <= 1
        );
        let numbers = found(&answer, &["/index", "/output_index"]);
        assert!(numbers.is_empty() || numbers[0] == 0 && numbers[numbers.len() - 1] == 1, "{answer}");

        let [first, second] = &setup.model.requests()[..] else { panic!("{path}") };
        assert!(names(&second.body).starts_with(&names(&first.body)));
        assert_eq!(names(&second.body)[names(&first.body).len()], SCREENSHOT);
        assert_has(&second.body[history_key(path)].to_string(), &[TASK, "One moment.", "You now have these tools"]);

        let id = answer.split('"').find(|text| text.starts_with("call_0")).unwrap();
        push_call(path, &mut body, id, SCREENSHOT);
        let restarted = Setup::new(&[]);
        restarted.send(path, &body);
        assert_eq!(restarted.last_body()["tools"], second.body["tools"], "{path}");
    }
}

#[test]
fn a_search_beside_a_real_call_is_dropped_and_endless_searching_ends() {
    for (path, is_streamed) in every_way(&APIS) {
        let setup = Setup::new(&[Turn("", vec![search(), ("bash", json!({}))])]);
        let answer = setup.send(path, request(path, TASK, is_streamed));
        assert!(answer.contains("bash") && !answer.contains("load_tools") && setup.model.requests().len() == 1);
        let numbers = found(&answer, &["/index", "/output_index", "/choices/0/delta/tool_calls/0/index"]);
        assert!(numbers.iter().all(|number| number == 0), "{answer}");

        let setup = Setup::new(&vec![Turn("", vec![search()]); 9]);
        let answer = setup.send(path, request(path, TASK, is_streamed));
        assert_lacks(&answer, &["load_tools", "\"tool_calls\"}", "tool_use"]);
        assert_eq!(
            (setup.model.requests().len(), names(&setup.last_body()).contains(&"load_tools".to_owned())),
            (4, false)
        );
    }
}

#[test]
fn a_call_that_ollama_drops_is_asked_for_again_with_every_name() {
    for (path, is_streamed) in every_way(&APIS) {
        let like_ollama = |request: &Request| {
            let is_listed = names(&request.body).iter().any(|name| name == SCREENSHOT);
            reply(request, &Turn("", Vec::from_iter(is_listed.then(|| (SCREENSHOT, json!({}))))))
        };
        let setup = Setup::with_server(&Home::empty(), Server::start(like_ollama).unwrap());
        assert_has(&setup.send(path, request(path, TASK, is_streamed)), &[SCREENSHOT]);

        let setup = Setup::new(&vec![Turn::default(); 9]);
        let answer = setup.send(path, request(path, TASK, is_streamed));
        assert_eq!((setup.model.requests().len(), found(&answer, &ENDINGS).len()), (2, 1));
    }
}

#[test]
fn a_refusal_is_no_empty_reply_and_a_second_try_that_fails_leaves_the_first() {
    for message in [json!({"refusal": "No."}), json!({"content": [{"type": "text", "text": "Hi"}]})] {
        let answer = json!({"choices": [{"message": message, "finish_reason": "stop"}]});
        let setup = Setup::with_server(&Home::empty(), Server::start(move |_| Reply::json(200, &answer)).unwrap());
        setup.send(CHAT, request(CHAT, TASK, false));
        assert_eq!(setup.model.requests().len(), 1);
    }
    for (path, is_streamed) in every_way(&APIS) {
        let answer = |request: &Request| match names(&request.body).len() {
            ..50 => reply(request, &Turn::default()),
            _ => Reply::json(400, &json!({"error": "the window is full"})),
        };
        let answer = Setup::with_server(&Home::empty(), Server::start(answer).unwrap())
            .send(path, request(path, TASK, is_streamed));
        assert!(!answer.contains("error") && found(&answer, &ENDINGS).len() == 1, "{answer}");
    }
}

#[test]
fn a_streamed_call_may_begin_with_its_id_alone() {
    for (name, requests) in [("load_tools", 2), ("bash", 1)] {
        let answer = move |request: &Request| {
            if request.text.contains("call_7") {
                return reply(request, &Turn("Done.", Vec::new()));
            }
            let piece = |call: Value| json!({"choices": [{"delta": {"tool_calls": [call]}}]});
            let start = piece(json!({"index": 0, "id": "call_7", "type": "function"}));
            let rest = piece(json!({"index": 0, "function": {"name": name, "arguments": "{}"}}));
            Reply::new(200, "text/event-stream", format!("data: {start}\n\ndata: {rest}\n\ndata: [DONE]\n\n"))
        };
        let setup = Setup::with_server(&Home::empty(), Server::start(answer).unwrap());
        let calls = found(&setup.send(CHAT, request(CHAT, TASK, true)), &CALLS);
        assert_eq!((setup.model.requests().len(), calls.len()), (requests, 2 - requests));
        assert!(calls.iter().all(|call| call["id"] == "call_7" && call["function"]["name"] == "bash"));
    }
}

#[test]
fn a_call_written_as_text_is_made_even_to_a_tool_that_was_left_out() {
    const WRITTEN: &str = "I will resize it.\n<tool_call>\n<function=playwright__browser_resize>\n<parameter=width>\n3\n\
                           </parameter><parameter=height>4</parameter></function>\n</tool_call>";
    for (path, is_streamed) in every_way(&[CHAT, OLLAMA]) {
        let answer = Setup::new(&[Turn(WRITTEN, Vec::new())]).send(path, request(path, TASK, is_streamed));
        assert_eq!(text_of(&answer).trim_end(), "I will resize it.");
        let arguments = json!({"width": 3, "height": 4});
        let arguments = if path == CHAT { json!(arguments.to_string()) } else { arguments };
        assert_eq!(
            found(&answer, &CALLS)[0]["function"],
            json!({"name": "playwright__browser_resize", "arguments": arguments})
        );
        assert_eq!(found(&answer, &ENDINGS), [if path == CHAT { "tool_calls" } else { "stop" }]);

        let setup = Setup::new(&[Turn(r#"{"name": "load_tools", "arguments": {"query": "screenshot"}}"#, Vec::new())]);
        assert_eq!(text_of(&setup.send(path, request(path, TASK, is_streamed))), "Done.");
        assert!(names(&setup.last_body()).contains(&SCREENSHOT.to_owned()));
    }
}

#[test]
fn text_that_only_looks_like_a_call_arrives_whole() {
    const CALL: &str = r#"<tool_call>{"name": "bash", "arguments": {}}</tool_call>"#;
    for (path, is_streamed) in every_way(&[CHAT, OLLAMA]) {
        for (text, setting) in [
            (r#"<tool_call>{"name": "unknown", "arguments": {}}</tool_call>"#, json!({})),
            (r#"For example: <tool_call>{"name": "bash", "arguments": {}}</tool_call>"#, json!({})),
            (r#"<tool_call>{"name": "bash", "arguments": {"a"#, json!({})),
            ("It ends in <", json!({})),
            (CALL, json!({"tool_choice": "none"})),
            (CALL, json!({"response_format": {"type": "json_object"}})),
        ] {
            let body = crate::context::merged(request(path, TASK, is_streamed), setting);
            let answer = Setup::new(&[Turn(text, Vec::new())]).send(path, body);
            assert_eq!((text_of(&answer).as_str(), found(&answer, &CALLS)), (text, Vec::new()));
        }
    }
}

#[test]
fn an_error_after_a_search_reaches_the_client() {
    for (path, is_streamed) in every_way(&APIS) {
        let answer = |request: &Request| match request.text.contains("You now have") {
            true => Reply::json(400, &json!({"error": {"message": "the window is full"}})),
            false => reply(request, &Turn("", vec![search()])),
        };
        let setup = Setup::with_server(&Home::empty(), Server::start(answer).unwrap());
        let answer = setup.send(path, request(path, TASK, is_streamed));
        assert_eq!(found(&answer, &["/error/message"]), ["the window is full"]);
    }
}
