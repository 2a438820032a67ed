//! A proxy in front of a scripted model that speaks all four chat APIs, whole or streamed.

use std::collections::VecDeque;

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Request, Server};
use tool_guardian_clients::proxy::RunningProxy;
use tool_guardian_fixtures::{Recording, SEVEN};

use crate::context::Home;

pub const CHAT: &str = "/v1/chat/completions";
pub const OLLAMA: &str = "/api/chat";
pub const MESSAGES: &str = "/v1/messages";
pub const RESPONSES: &str = "/v1/responses";
pub const APIS: [&str; 4] = [CHAT, OLLAMA, MESSAGES, RESPONSES];

/// One reply of the model. Each call is a name and its arguments.
#[derive(Clone, Default)]
pub struct Turn(pub &'static str, pub Vec<(&'static str, Value)>);

pub struct Setup {
    pub model: Server,
    pub proxy: RunningProxy,
}

impl Setup {
    pub fn with_server(home: &Home, model: Server) -> Self {
        Self { proxy: RunningProxy::start(&mut home.command(&[]), &model.origin).unwrap(), model }
    }

    /// After these turns the model says "Done."
    pub fn new(turns: &[Turn]) -> Self {
        let mut turns = VecDeque::from(turns.to_vec());
        let answer = move |request: &Request| reply(request, &turns.pop_front().unwrap_or(Turn("Done.", Vec::new())));
        Self::with_server(&Home::empty(), Server::start(answer).unwrap())
    }

    pub fn post(&self, path: &str, body: impl ToString) -> reqwest::blocking::RequestBuilder {
        client().post(format!("{}{path}", self.proxy.origin)).body(body.to_string())
    }

    /// Returns the text of the reply that the client gets.
    pub fn send(&self, path: &str, body: impl ToString) -> String {
        self.post(path, body).send().unwrap().text().unwrap()
    }

    pub fn last_body(&self) -> Value {
        self.model.requests().pop().unwrap().body
    }

    /// Returns the names of the tools that the model gets for this request.
    pub fn forwarded(&self, path: &str, body: &Value) -> Vec<String> {
        self.send(path, body);
        names(&self.last_body())
    }
}

pub fn client() -> reqwest::blocking::Client {
    reqwest::blocking::Client::builder()
        .no_proxy()
        .no_gzip()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

pub fn names(request: &Value) -> Vec<String> {
    let name =
        |tool: &Value| tool["name"].as_str().or(tool["function"]["name"].as_str()).unwrap_or_default().to_owned();
    request["tools"].as_array().unwrap().iter().map(name).collect()
}

pub fn tool(path: &str, name: &str, description: &Value, schema: &Value) -> Value {
    match path {
        MESSAGES => json!({"name": name, "description": description, "input_schema": schema}),
        RESPONSES => json!({"type": "function", "name": name, "description": description, "parameters": schema}),
        _ => json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}}),
    }
}

pub fn tools_of(path: &str, server: &str, prefix: &str) -> Vec<Value> {
    let recording = Recording::named(server).unwrap();
    let convert = |definition: &&str| {
        let own: Value = serde_json::from_str(definition).unwrap();
        tool(path, &format!("{prefix}{}", own["name"].as_str().unwrap()), &own["description"], &own["inputSchema"])
    };
    recording.definitions().iter().map(convert).collect()
}

/// Returns a request with a shell and the 95 tools of the seven.
pub fn request(path: &str, words: &str, is_streamed: bool) -> Value {
    let mut tools: Vec<_> = SEVEN.iter().flat_map(|server| tools_of(path, server, &format!("{server}__"))).collect();
    tools.push(tool(path, "bash", &json!("Runs a command. ".repeat(50)), &json!({"type": "object", "properties": {}})));
    let mut request = json!({"model": "m", "stream": is_streamed, "tools": tools});
    request[history_key(path)] = json!([{"role": "user", "content": words}]);
    request
}

pub fn history_key(path: &str) -> &'static str {
    if path == RESPONSES { "input" } else { "messages" }
}

/// Adds a call to the history, as the client does before it runs the tool.
pub fn push_call(path: &str, request: &mut Value, id: &str, name: &str) {
    let entry = match path {
        MESSAGES => {
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": name, "input": {}}]})
        }
        RESPONSES => json!({"type": "function_call", "call_id": id, "name": name, "arguments": "{}"}),
        _ => json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": name, "arguments": "{}"}}]}),
    };
    request[history_key(path)].as_array_mut().unwrap().push(entry);
}

/// Returns each JSON value in a reply, whether it is whole or streamed.
pub fn events(reply: &str) -> Vec<Value> {
    reply.lines().filter_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok()).collect()
}

/// Returns the values at these pointers in all the reply's events.
pub fn found(reply: &str, pointers: &[&str]) -> Vec<Value> {
    let in_event =
        |event: Value| pointers.iter().filter_map(|pointer| event.pointer(pointer).cloned()).collect::<Vec<_>>();
    events(reply).into_iter().flat_map(in_event).filter(|value| !value.is_null()).collect()
}

pub fn reply(request: &Request, turn: &Turn) -> Reply {
    let is_streamed = request.body["stream"] == true;
    let events = match request.path.split('?').next().unwrap() {
        OLLAMA => ollama(turn, is_streamed),
        MESSAGES => messages(turn, is_streamed),
        RESPONSES => responses(turn, is_streamed),
        _ => chat(turn, is_streamed),
    };
    if !is_streamed {
        return Reply::json(200, &events[0]);
    } else if request.path == OLLAMA {
        return Reply::new(200, "application/x-ndjson", events.iter().map(|event| format!("{event}\n")).collect());
    }
    let name = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    let stream: String = events.iter().map(|event| format!("{}data: {event}\n\n", name(event))).collect();
    Reply::new(200, "text/event-stream", stream + if request.path == CHAT { "data: [DONE]\n\n" } else { "" })
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive([' ', '_', '"'])
}

fn chat(Turn(text, calls): &Turn, is_streamed: bool) -> Vec<Value> {
    let call = |number: usize, name: &str, arguments: &str| json!({"index": number, "id": format!("call_{number}"), "function": {"name": name, "arguments": arguments}});
    let reason = if calls.is_empty() { "stop" } else { "tool_calls" };
    let usage = json!({"prompt_tokens": 700, "completion_tokens": 20});
    if !is_streamed {
        let calls: Vec<_> =
            (0..).zip(calls).map(|(number, (name, given))| call(number, name, &given.to_string())).collect();
        let message = json!({"role": "assistant", "content": text, "tool_calls": calls});
        return vec![json!({"choices": [{"message": message, "finish_reason": reason}], "usage": usage})];
    }
    let mut deltas: Vec<_> = pieces(text).map(|piece| json!({"content": piece})).collect();
    for (number, (name, arguments)) in calls.iter().enumerate() {
        deltas.push(json!({"tool_calls": [call(number, name, "")]}));
        let piece = |piece: &str| json!({"tool_calls": [{"index": number, "function": {"arguments": piece}}]});
        deltas.extend(pieces(&arguments.to_string()).map(piece));
    }
    let chunks =
        deltas.into_iter().map(|delta| json!({"id": "r", "choices": [{"delta": delta, "finish_reason": null}]}));
    let ending = [json!({"choices": [{"delta": {}, "finish_reason": reason}]}), json!({"choices": [], "usage": usage})];
    chunks.chain(ending).collect()
}

fn ollama(Turn(text, calls): &Turn, is_streamed: bool) -> Vec<Value> {
    let call = |(number, (name, arguments))| json!({"id": format!("call_{number}"), "function": {"name": name, "arguments": arguments}});
    let calls: Vec<_> = (0..).zip(calls.iter().cloned()).map(call).collect();
    let last = |message: Value| json!({"message": message, "done": true, "done_reason": "stop", "eval_count": 20});
    if !is_streamed {
        return vec![last(json!({"content": text, "tool_calls": calls}))];
    }
    let messages =
        pieces(text).map(|piece| json!({"content": piece})).chain([json!({"content": "", "tool_calls": calls})]);
    messages.map(|message| json!({"message": message, "done": false})).chain([last(json!({"content": ""}))]).collect()
}

fn messages(Turn(text, calls): &Turn, is_streamed: bool) -> Vec<Value> {
    let call = |(number, (name, input))| json!({"type": "tool_use", "id": format!("call_{number}"), "name": name, "input": input});
    let text = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
    let blocks: Vec<_> = text.into_iter().chain((0..).zip(calls.iter().cloned()).map(call)).collect();
    let (reason, usage) = (if calls.is_empty() { "end_turn" } else { "tool_use" }, json!({"output_tokens": 20}));
    if !is_streamed {
        return vec![json!({"type": "message", "content": blocks, "stop_reason": reason, "usage": usage})];
    }
    let mut events = vec![json!({"type": "message_start", "message": {}})];
    for (index, mut block) in blocks.into_iter().enumerate() {
        let delta = match block.get_mut("input") {
            Some(input) => json!({"partial_json": std::mem::replace(input, json!({})).to_string()}),
            None => json!({"text": std::mem::replace(&mut block["text"], json!(""))}),
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}));
    events.into_iter().chain([json!({"type": "message_stop"})]).collect()
}

fn responses(Turn(text, calls): &Turn, is_streamed: bool) -> Vec<Value> {
    let call = |(number, (name, given)): (usize, (&str, Value))| json!({"type": "function_call", "call_id": format!("call_{number}"), "name": name, "arguments": given.to_string()});
    let text =
        (!text.is_empty()).then(|| json!({"type": "message", "content": [{"type": "output_text", "text": text}]}));
    let items: Vec<_> = text.into_iter().chain(calls.iter().cloned().enumerate().map(call)).collect();
    let response = json!({"status": "completed", "output": items, "usage": {"output_tokens": 20}});
    if !is_streamed {
        return vec![response];
    }
    let mut events = vec![json!({"type": "response.created", "response": {}})];
    for (index, item) in items.iter().enumerate() {
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": item}));
        if let Some(arguments) = item.get("arguments") {
            events.push(
                json!({"type": "response.function_call_arguments.delta", "output_index": index, "delta": arguments}),
            );
        }
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    events.into_iter().chain([json!({"type": "response.completed", "response": response})]).collect()
}
