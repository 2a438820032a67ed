//! Scripted chat endpoints on loopback, and `--prove` run against them.

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Request, Server};

use crate::context::*;

/// Lists two models, and gives each chat request to `chat`.
pub fn endpoint(mut chat: impl FnMut(&Value) -> Reply + Send + 'static) -> Server {
    Server::start(move |request: &Request| match request.path.as_str() {
        "/v1/models" => Reply::json(200, &json!({"data": [{"id": "nomic-embed-text"}, {"id": "scripted"}]})),
        "/v1/chat/completions" => chat(&request.body),
        _ => Reply::json(404, &json!({})),
    })
    .unwrap()
}

pub fn reply(message: Value) -> Reply {
    let usage = json!({"prompt_tokens": 700, "completion_tokens": 20});
    Reply::json(200, &json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}))
}

pub fn says(text: &str) -> Reply {
    reply(json!({"content": text}))
}

pub fn calls(name: &str, arguments: Value) -> Reply {
    reply(json!({"content": null, "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}))
}

pub fn results(request: &Value) -> Vec<&str> {
    let messages = request["messages"].as_array().unwrap().iter();
    messages.filter(|message| message["role"] == "tool").filter_map(|message| message["content"].as_str()).collect()
}

/// Returns the first word that has the form of `{secret}` and `{link}`.
pub fn first_code(text: &str) -> &str {
    let is_code = |word: &&str| word.len() == 7 && word.starts_with(|c| c >= 'k') && word[2..].parse::<u32>().is_ok();
    text.split(|c: char| !c.is_ascii_alphanumeric()).find(is_code).unwrap_or_default()
}

/// Makes this call, and then answers with the code that it got, in words that suit each task of the quick check.
pub fn once(name: &'static str, arguments: Value) -> impl Fn(&Value) -> Reply {
    move |request| match results(request).first() {
        Some(result) => says(&format!("hour and vault_{}", first_code(result))),
        None => calls(name, arguments.clone()),
    }
}

pub fn competent(request: &Value) -> Reply {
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

pub fn prove(server: &Server, flags: &[&str]) -> Output {
    Home::empty().env("TOOL_GUARDIAN_PROVE_URL", &server.origin).run(&[&["--prove"], flags].concat())
}

pub fn report(server: &Server, flags: &[&str]) -> Value {
    let output = prove(server, &[&["--json"], flags].concat());
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr))
}
